// Commands from an ELF, whose control code has had its addresses written in by the host.
//
// Such a command lists only its arguments. It relies on its code and on all that the code names too.
#include "mock.h"

enum { CODE = 2 }; // the word of either packet that has the code's address

static struct bo *required(struct file *file, u64 address, const char *what) {
  struct bo *bo = bo_at(file, address);
  if (!bo) violation("%s is at %#lx, in no buffer", what, address);
  return bo;
}

static u32 digest_of(u32 digest, const void *bytes, u64 size) {
  for (const u32 *word = bytes; size >= 4; size -= 4) digest = digest * 31 + *word++;
  return digest;
}

// XRT uploads a PDI once for each kernel that lists it, end to end. This is the digest of one.
u32 pdi_digest(struct file *file, u64 address) {
  struct bo *bo = required(file, address, "a PDI");
  if (bo->type != DEV || bo->device_address != address) violation("a PDI is not a buffer of the heap");
  const char *bytes = bo_bytes(file, bo);
  u64 copies = 16;
  while (bo->size % copies || memcmp(bytes, bytes + bo->size / copies, bo->size - bo->size / copies)) copies--;
  return digest_of(0, bytes, bo->size / copies);
}

const u32 *patched_code(struct file *file, const u32 *packet) {
  struct bo *bo = required(file, pair(&packet[CODE]), "the control code");
  const u32 *code = (u32 *)bo_bytes(file, bo);
  u32 size = packet[opcode_of(packet) == START_FULL_ELF ? 8 : 4];
  if (bo->type != DEV || bo->device_address != pair(&packet[CODE]) || size > bo->size || size != code[3])
    violation("the packet misstates its control code");
  return code;
}

const u32 *scratchpad_at(struct file *file, const u32 *instruction) {
  struct bo *bo = required(file, pair(&instruction[2]), "the scratchpad");
  if (bo->type != DEV || bo->size < instruction[1]) violation("the scratchpad is not in the heap, or too small");
  return (u32 *)bo_bytes(file, bo);
}

static void rely_on(struct file *file, struct job *job, const struct bo *bo) {
  for (u32 i = 0; i < job->pinned_count; i++)
    if (&file->bos[job->pinned[i]] == bo) return;
  if (job->pinned_count == MAX_PINNED) violation("the mock pins at most %d buffers", MAX_PINNED);
  job->pinned[job->pinned_count++] = bo - file->bos;
}

// Adds what a packet relies on to the job's buffers, and returns a digest of its code and scratchpad.
// With `shows`, it traces the code in a way that does not depend on any address.
u32 follow_patched(struct file *file, struct job *job, const u32 *packet, bool shows) {
  const u32 *code = patched_code(file, packet), *end = code + code[3] / 4;
  u32 whole = digest_of(0, code, code[3]), rest = digest_of(0, code, 16);
  rely_on(file, job, bo_at(file, pair(&packet[CODE])));
  for (const u32 *word = code + 4; word < end; word += words_of(word)) {
    u32 opcode = word[0] & 0xff;
    bool is_descriptor = opcode == BLOCK_WRITE && (word[2] & 0x1ffffff) >> 9 == 0x1d000 >> 9;
    struct bo *bo = is_descriptor ? bo_at(file, patched_address(word)) : NULL;
    if (opcode == LOAD_PDI || opcode == CREATE_SCRATCHPAD) {
      rest = digest_of(rest, word, 8);
      rely_on(file, job, required(file, pair(&word[2]), "a PDI or the scratchpad"));
    } else if (bo) {
      rest = digest_of(digest_of(rest, word, 20) + (word[6] >> 16), word + 7, word[3] - 28);
    } else {
      rest = digest_of(rest, word, 4 * words_of(word));
    }
    if (opcode == CREATE_SCRATCHPAD) whole = digest_of(whole, scratchpad_at(file, word), word[1]);
    if (bo && bo->type == CMD) rely_on(file, job, bo);
    if (!shows) continue;
    if (opcode == LOAD_PDI) trace("    load digest=%08x\n", pdi_digest(file, pair(&word[2])));
    for (u32 i = 0; opcode == CREATE_SCRATCHPAD && i < word[1] / 4; i++)
      trace("    scratchpad %u\n", scratchpad_at(file, word)[i]);
    if (!bo) continue;
    u64 offset = patched_address(word) - address_of(bo);
    trace("    transfer %s+%lu", bo_name(bo), offset);
    if (bo->type == CMD) trace(" digest=%08x", digest_of(0, bo_bytes(file, bo) + offset, 4 * word[4]));
    trace("\n");
  }
  if (shows) trace("    the rest digest=%08x\n", rest);
  return whole;
}
