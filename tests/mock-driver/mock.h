// A stand-in for the amdxdna driver, loaded with LD_PRELOAD. mod.rs starts programs on it.
//
// It refuses what the kernel refuses. What the kernel lets pass but hardware would not survive,
// such as freeing memory under a command, is a violation, which fails the process.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

typedef uint32_t u32;
typedef uint64_t u64;

#define EXPORT __attribute__((visibility("default")))
#define MIB (1ull << 20)
#define HEAP_CHUNK (64 * MIB)
#define HEAP_BASE 0x4000000ull
#define HEAP_GRAIN (32ull << 10)
#define NO_ADDRESS (~0ull)
#define APERTURE 0x80000000ull

enum { MAX_FILES = 16, MAX_BOS = 8192, MAX_CONTEXTS = 256, MAX_PINNED = 512, RING = 4, MAX_TASKS = 64 };
enum { SHARE = 1, HEAP, DEV, CMD };
enum { NEW = 1, COMPLETED = 4, ERROR, ABORT, TIMEOUT = 8 };
enum { START_CU = 0, CHAIN = 19, START_PATCHED = 20, START_FULL_ELF = 22 };
enum { BLOCK_WRITE = 1, LOAD_PDI = 8, CREATE_SCRATCHPAD = 10, UPDATE = 12 }; // of control code

struct bo {
  u32 type;    // 0 if the handle is free
  u32 ordinal; // among those of its type, for the trace
  u64 size, map_offset, device_address;
  char *mapped;
  int dma_buf; // the file behind it once it is shared, or else -1
};

struct job {
  u32 command, pinned_count, pinned[MAX_PINNED];
  u32 digest; // of the control code that the host has patched, when it was submitted
};

struct descriptor {
  u64 address, size;
};

// The tasks that an S2MM channel has yet to run, oldest first.
struct channel {
  u32 count;
  struct { u32 descriptor; bool issues_token, late; } tasks[MAX_TASKS];
};

// A column's shim, which keeps its state from one command to the next.
struct shim {
  struct descriptor descriptors[16];
  struct channel outputs[2];
};

struct context {
  bool live;
  u32 columns, unit_count, units[32];
  u64 reserved; // the address of its share of the heap
  u64 submitted, finished;
  struct job ring[RING];
  u32 queued; // tasks, in all the shims
  struct shim shims[8];
  u64 pdi;        // the address that it loaded one from last
  u32 pdi_digest; // and what was there
};

struct file {
  pid_t opener;
  struct bo bos[MAX_BOS];
  // A context's syncobj has the same number, and outlives it.
  struct context *contexts[MAX_CONTEXTS];
  bool syncobjs[MAX_CONTEXTS];
  u32 highest_handle, last_context, ordinals[CMD + 1], chunks[8], chunk_count;
  bool heap_taken[8 * HEAP_CHUNK / HEAP_GRAIN];
};

// What the test has asked for, with the order that asks for it. Besides these,
// `fail CALL ERRNO [times N [after M]]` makes a call fail, `untraced` ends the trace, and
// `drain` makes the outputs that no command awaited arrive.
struct settings {
  bool early;      // `6.14`: that version of Linux
  bool legacy;     // `legacy`: AMD's legacy driver, which says 1.0
  u32 minor;       // `minor N`: version 0.N, or else 0.10
  bool npu1;       // `npu1`: or else npu4
  bool dated;      // `old-firmware`: version 1.0, which runs no full ELF
  bool iova;       // `iova`: buffers have device addresses
  bool idle;       // `idle`: commands complete without moving data
  bool lenient;    // `lenient`: another runtime's leaks and order of teardown are not violations
  bool stays_open; // `stays-open`: the process may end with the device open
  bool held;       // `hold`, `release`: commands do not complete
  bool admin;      // `admin`: the caller may change settings
  u32 foreign;     // `foreign N`: contexts that process 1 holds
  u64 heap_used;   // `heap-used N`: bytes of each heap that are already taken
  char ending[16]; // `end timeout|abort|error|new [at N]`: how a command ends
  u32 ending_step; // and how many end well before it
};

extern struct settings settings;
extern struct file *files[MAX_FILES];
extern pthread_mutex_t big_lock;
extern pthread_cond_t released;
extern const char *trace_file;

#define trace(...) (trace_file ? append_to_trace(__VA_ARGS__) : (void)0)

static inline u32 opcode_of(const u32 *packet) { return packet[0] >> 23 & 31; }
static inline u64 pair(const u32 *words) { return words[0] | (u64)words[1] << 32; }

static inline u64 address_of(const struct bo *bo) {
  return bo->device_address != NO_ADDRESS ? bo->device_address : (u64)bo->mapped;
}

// The length of an instruction, in version 0.1.
static inline u32 words_of(const u32 *word) {
  u32 opcode = word[0] & 0xff;
  if (opcode == LOAD_PDI || opcode == CREATE_SCRATCHPAD || opcode == UPDATE) return opcode == UPDATE ? 3 : 4;
  return (opcode >= 0x80 ? word[1] : opcode == BLOCK_WRITE ? word[3] : opcode == 0x03 ? word[6] : word[5]) / 4;
}

// The address that the host has written into a block write of a shim's descriptor.
static inline u64 patched_address(const u32 *word) { return (pair(&word[5]) & 0xffffffffffff) - APERTURE; }

// control.c
void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
void append_to_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
int injected_fault(const char *call);

// buffers.c
struct bo *find_bo(struct file *file, u64 handle);
const char *bo_name(const struct bo *bo);
char *bo_bytes(struct file *file, const struct bo *bo);
int heap_take(struct file *file, u64 size, u64 *address);
void heap_give(struct file *file, u64 address, u64 size);
int check_mapping(struct file *file, void *address, size_t size, u64 offset, struct bo **found);
void forget_mappings(struct file *file, char *start, size_t size);

// contexts.c
bool in_use(struct file *file, u32 handle);
u32 context_limit(void);
u32 live_contexts(void);
void destroy_contexts(struct file *file);
void drain_contexts(void);

// patched.c
u32 pdi_digest(struct file *file, u64 address);
const u32 *patched_code(struct file *file, const u32 *packet);
const u32 *scratchpad_at(struct file *file, const u32 *instruction);
u32 follow_patched(struct file *file, struct job *job, const u32 *packet, bool shows);

// firmware.c
struct bo *bo_at(struct file *file, u64 address);
void accept_job(struct file *file, struct job *job);
bool awaits_output(const struct context *context, const struct bo *bo);
void drain_outputs(struct file *file, struct context *context);
void run_job(struct file *file, struct context *context, struct job *job);

// The ioctls. Each returns 0 or an errno.
typedef int handler(struct file *file, void *argument);
handler create_bo, get_bo_info, sync_bo, gem_close, export_bo, import_bo;
handler create_context, destroy_context, configure_context, execute, timeline_wait, destroy_syncobj;
handler version, get_info, get_array, set_state;
