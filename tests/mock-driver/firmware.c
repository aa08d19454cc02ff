// What happens to a command once it has been accepted.
//
// The array is a loop-back: all that the control code reads from the host comes out again, in
// order, at what it writes. Only linear transfers in version 0.1 are understood.
//
// An output is written as late as it can be: at the wait for its token, with what its descriptor
// holds by then. One that its command never awaited comes later still, as bytes of LATE_BYTE.
#include "mock.h"

enum { OPCODE = 2, CODE = 4, CODE_BYTES = 6, BUFFERS = 7 };     // words of a START_CU packet
enum { MEMBER_COUNT = 1, ERROR_INDEX = 3, MEMBERS = 7 };        // words of a chain
enum { MAILBOX_BYTES = 76, LIST_BYTES = 4096, MAX_TRANSFERS = 64, LATE_BYTE = 0x5a };

static bool is_patched(const u32 *packet) { return opcode_of(packet) == START_PATCHED || opcode_of(packet) == START_FULL_ELF; }
static u32 count_of(const u32 *packet) { return packet[0] >> 12 & 0x7ff; }
static u32 payload_bytes(const u32 *packet) { return 4 * (count_of(packet) - 1); }
static void set_state_of(u32 *packet, u32 state) { packet[0] = (packet[0] & ~15u) | state; }

static bool holds(const struct bo *bo, u64 address, u64 size) {
  return bo->type && bo->type != HEAP && address_of(bo) && address >= address_of(bo) &&
         address + size <= address_of(bo) + bo->size;
}

struct bo *bo_at(struct file *file, u64 address) {
  for (struct bo *bo = &file->bos[file->highest_handle]; bo > file->bos; bo--)
    if (holds(bo, address, 1)) return bo;
  return NULL;
}

// The NPU may touch only what the command has pinned.
static char *reach(struct file *file, const struct job *job, u64 address, u64 size) {
  for (u32 i = 0; i < job->pinned_count; i++) {
    struct bo *bo = &file->bos[job->pinned[i]];
    if (holds(bo, address, size)) return bo_bytes(file, bo) + (address - address_of(bo));
  }
  violation("the NPU touches %lu bytes at %#lx, in none of the command's buffers", size, address);
  return NULL;
}

static u32 *member_of(struct file *file, const u32 *chain, u32 index) {
  struct bo *bo = find_bo(file, pair(&chain[MEMBERS + 2 * index]));
  if (!bo) violation("member %u of a chain is not open", index);
  return (u32 *)bo_bytes(file, bo);
}

static void trace_words(struct file *file, const u32 *packet) {
  trace("  %08x", packet[0]);
  for (u32 i = 1; i <= count_of(packet); i++) {
    struct bo *bo = i < count_of(packet) ? bo_at(file, pair(&packet[i])) : NULL;
    if (opcode_of(packet) == CHAIN && i >= MEMBERS) {
      trace(" cmd"), i++;
    } else if (bo && (i == (is_patched(packet) ? 2 : CODE) || i >= BUFFERS)) {
      trace(" %s+%lu", bo_name(bo), pair(&packet[i]) - address_of(bo)), i++;
    } else {
      trace(" %x", packet[i]);
    }
  }
  trace("\n");
}

// Traces the job's packets, and returns a digest of those from an ELF.
static u32 follow_job(struct file *file, struct job *job, bool shows) {
  u32 *first = (u32 *)bo_bytes(file, &file->bos[job->command]), digest = 0;
  for (u32 i = 0; i <= (opcode_of(first) == CHAIN ? first[MEMBER_COUNT] : 0); i++) {
    u32 *packet = i ? member_of(file, first, i - 1) : first;
    if (shows) trace_words(file, packet);
    if (is_patched(packet)) digest = digest * 31 + follow_patched(file, job, packet, shows);
  }
  return digest;
}

void accept_job(struct file *file, struct job *job) { job->digest = follow_job(file, job, trace_file); }

struct transfer {
  char *bytes;
  u64 size;
};

// What a command has read from the host and not yet written back.
struct stream {
  u32 next, count;
  struct transfer reads[MAX_TRANSFERS];
};

static void loop_back(struct stream *stream, struct transfer written) {
  while (written.size && stream->next < stream->count) {
    struct transfer *read = &stream->reads[stream->next];
    u64 size = read->size < written.size ? read->size : written.size;
    memmove(written.bytes, read->bytes, size);
    read->bytes += size, written.bytes += size, written.size -= size;
    if (!(read->size -= size)) stream->next++;
  }
}

static void write_late(struct file *file, struct descriptor it) {
  for (struct bo *bo = file->bos; bo <= &file->bos[file->highest_handle]; bo++) {
    if (!holds(bo, it.address, it.size)) continue;
    memset(bo_bytes(file, bo) + (it.address - address_of(bo)), LATE_BYTE, it.size);
    return;
  }
  violation("the NPU writes %lu bytes at %#lx after its command, in no buffer", it.size, it.address);
}

// Runs a channel's oldest task, and says whether that issued a token.
static bool end_task(struct file *file, const struct job *job, struct shim *shim, struct channel *channel,
                     struct stream *stream) {
  __auto_type task = channel->tasks[0];
  struct descriptor it = shim->descriptors[task.descriptor];
  memmove(channel->tasks, channel->tasks + 1, --channel->count * sizeof task);
  if (task.late)
    write_late(file, it);
  else
    loop_back(stream, (struct transfer){reach(file, job, it.address, it.size), it.size});
  return task.issues_token;
}

#define FOR_EACH_OUTPUT(context) \
  for (__auto_type shim = (context)->shims; (context)->queued && shim < (context)->shims + 8; shim++) \
    for (__auto_type channel = shim->outputs; channel < shim->outputs + 2; channel++)

bool awaits_output(const struct context *context, const struct bo *bo) {
  FOR_EACH_OUTPUT(context)
    for (u32 i = 0; i < channel->count; i++)
      if (holds(bo, shim->descriptors[channel->tasks[i].descriptor].address, 1)) return true;
  return false;
}

void drain_outputs(struct file *file, struct context *context) {
  FOR_EACH_OUTPUT(context)
    for (; channel->count; context->queued--) end_task(file, NULL, shim, channel, NULL);
}

// A load resets the array, unless it is from the same address as the last.
static void load_pdi(struct file *file, struct context *context, u64 address) {
  u32 digest = pdi_digest(file, address);
  if (address == context->pdi && digest != context->pdi_digest) violation("the firmware skips the load of a new PDI");
  if (address != context->pdi) memset(context->shims, 0, sizeof context->shims), context->queued = 0;
  context->pdi = address, context->pdi_digest = digest;
}

static void run_control_code(struct file *file, struct context *context, const struct job *job, const u32 *packet) {
  bool patched = is_patched(packet), full = opcode_of(packet) == START_FULL_ELF;
  const u32 *word = patched ? patched_code(file, packet) : (u32 *)reach(file, job, pair(&packet[CODE]), packet[CODE_BYTES]);
  const u32 *scratchpad = NULL;
  if (!patched && (pair(&packet[OPCODE]) != 3 || word[3] != packet[CODE_BYTES])) violation("the packet misstates its control code");
  if ((word[0] >> 16 & 0xff) != (settings.npu1 ? 3u : 4u)) violation("the control code is for another NPU");
  if ((word[0] & 0xffff) != 0x100) return;
  struct stream stream;
  stream.next = stream.count = 0;
  const u32 *end = word + word[3] / 4;
  for (word += 4; word < end; word += words_of(word)) {
    u32 opcode = word[0] & 0xff, address = opcode == 0x81 ? word[6] : word[2], offset = address & 0x1ffffff;
    struct shim *shim = &context->shims[address >> 25 & 7];
    struct descriptor *descriptor = &shim->descriptors[offset / 0x20 % 16];
    if (opcode <= 0x01 && offset >> 9 == 0x1d000 >> 9 && offset % 0x20 == 0) {
      descriptor->size = 4ull * word[4];
      if (opcode == 0x01) descriptor->address = patched ? patched_address(word) : word[5];
    } else if (full && opcode == LOAD_PDI) {
      load_pdi(file, context, pair(&word[2]));
    } else if (full && opcode == CREATE_SCRATCHPAD) {
      scratchpad = scratchpad_at(file, word);
    } else if (scratchpad && opcode == UPDATE) {
      u64 value = scratchpad[word[0] >> 8 & 31], function = word[0] >> 16;
      u64 amount = function == 0 ? value * word[1] : function == 1 ? value + word[1] : value - word[1];
      if (offset >> 9 == 0x1d000 >> 9 && offset % 0x20 == 0) descriptor->size += 4 * amount;
      if (offset >> 9 == 0x1d000 >> 9 && offset % 0x20 == 4) descriptor->address += amount;
    } else if (opcode == 0x81) {
      if (patched) continue;
      // The firmware adds the aperture for five buffers, and the control code for the rest.
      descriptor->address = pair(&packet[BUFFERS + 2 * word[8]]) + word[10] - (word[8] < 5 ? 0 : APERTURE);
    } else if (opcode == 0x00 && (offset & ~0x8) == 0x1d214) {
      struct descriptor it = shim->descriptors[word[4] & 15];
      if (full && !context->pdi) violation("a transfer starts on an array that no PDI has configured");
      // Control packets go to the tiles' registers, and do not come back.
      if (patched && reach(file, job, it.address, it.size) && bo_at(file, it.address)->type == CMD) continue;
      if (stream.count == MAX_TRANSFERS) violation("the mock reads at most %d transfers", MAX_TRANSFERS);
      stream.reads[stream.count++] = (struct transfer){reach(file, job, it.address, it.size), it.size};
    } else if (opcode == 0x00 && (offset & ~0x8) == 0x1d204) {
      struct channel *channel = &shim->outputs[offset >> 3 & 1];
      if (channel->count == MAX_TASKS) violation("the mock queues at most %d tasks", MAX_TASKS);
      channel->tasks[channel->count++] = (__typeof__(*channel->tasks)){word[4] & 15, word[4] >> 31, false};
      context->queued++;
    } else if (opcode == 0x80 && !(word[2] & 0xffff)) {
      for (u32 column = word[2] >> 16, left = word[3] >> 16 & 0xff; left--; column++) {
        shim = &context->shims[column & 7];
        struct channel *channel = &shim->outputs[word[3] >> 24 & 1];
        for (bool has_token = false; channel->count && !has_token; context->queued--)
          has_token = end_task(file, job, shim, channel, &stream);
      }
    } else if (opcode > 0x03 && opcode < 0x80) {
      violation("the mock cannot run opcode %#x", opcode);
    }
  }
  FOR_EACH_OUTPUT(context)
    for (u32 i = 0; i < channel->count; i++) channel->tasks[i].late = true;
}

static bool is_runnable(const struct context *context, const u32 *packet, bool chained) {
  // Only a list can carry a full ELF's command, and 0.7 is the first to make one of any command.
  if (opcode_of(packet) == START_FULL_ELF)
    return !settings.npu1 && !settings.early && !settings.dated && settings.minor >= 6 &&
           (chained || (!settings.legacy && settings.minor >= 7));
  return (opcode_of(packet) == START_CU || opcode_of(packet) == START_PATCHED) && packet[1] &&
         (u32)__builtin_ctz(packet[1]) < context->unit_count;
}

// Ends a command as the test has ordered. `first` is the member that gets the report, or itself.
static void end_badly(u32 *packet, u32 *first, u32 step) {
  bool chain = packet != first, timeout = !strcmp(settings.ending, "timeout");
  u32 state = timeout ? TIMEOUT : !strcmp(settings.ending, "abort") ? ABORT : !strcmp(settings.ending, "new") ? NEW : ERROR;
  *settings.ending = 0;
  if (settings.early && timeout) state = chain ? ABORT : NEW;
  if (chain && (settings.early ? state == ERROR : state != NEW)) packet[ERROR_INDEX] = step;
  // Linux 6.14 keeps four bits of the firmware's status, which for an access error spell success.
  if (settings.early && chain && state == ERROR) state = COMPLETED;
  set_state_of(packet, state);
  if (settings.early || state == NEW) return;
  memset(first + 1, 0xff, 4092);
  if (timeout && !settings.npu1) memcpy(first + 1, (u32[]){1, 0, 7, 0x28b0, 0, 0, 0, 0}, 32);
}

void run_job(struct file *file, struct context *context, struct job *job) {
  u32 *packet = (u32 *)bo_bytes(file, &file->bos[job->command]);
  bool chain = opcode_of(packet) == CHAIN;
  u32 steps = chain ? packet[MEMBER_COUNT] : 1, list_bytes = 0;
  if ((packet[0] & 15) != NEW) violation("a packet was submitted in state %u", packet[0] & 15);
  if (chain && (!steps || count_of(packet) < 6 + 2 * steps)) return;
  if (follow_job(file, job, false) != job->digest) violation("control code has changed under its command");
  // A packet that the driver cannot pass on stays NEW.
  for (u32 step = 0; step < steps; step++) {
    u32 *member = chain ? member_of(file, packet, step) : packet;
    list_bytes += payload_bytes(member) + (settings.early ? 8 : 52);
    if (chain && opcode_of(member) != opcode_of(member_of(file, packet, 0))) return;
    if (!is_runnable(context, member, chain) || list_bytes > LIST_BYTES) return;
  }
  if (!chain && (settings.early || settings.legacy) && payload_bytes(packet) > MAILBOX_BYTES) return;
  for (u32 step = 0; step < steps; step++) {
    if (*settings.ending && settings.ending_step-- == 0)
      return end_badly(packet, chain ? member_of(file, packet, settings.legacy ? step : 0) : packet, step);
    if (!settings.idle) run_control_code(file, context, job, chain ? member_of(file, packet, step) : packet);
  }
  set_state_of(packet, COMPLETED);
}
