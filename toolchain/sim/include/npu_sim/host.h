// What a kernel library needs from the simulator that loads it.
// src/sim/ holds the other side of this layout.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Tile buffers live in one arena at a fixed address, each alone in its slot,
// so that a bounds check is a shift and a table look-up.
#define NPU_SIM_ARENA ((uintptr_t)0x200000000000)
#define NPU_SIM_SLOT_BITS 20
#define NPU_SIM_SLOTS 4096

// The bytes of a slot that belong to its buffer; both are 0 in an empty slot.
struct npu_sim_extent {
  uint32_t begin;
  uint32_t end;
};

// One extent for each slot, just below the arena.
#define NPU_SIM_EXTENTS ((const struct npu_sim_extent *)NPU_SIM_ARENA - NPU_SIM_SLOTS)

enum npu_sim_fault {
  NPU_SIM_LOAD_OUT_OF_BOUNDS,
  NPU_SIM_STORE_OUT_OF_BOUNDS,
  NPU_SIM_LOAD_MISALIGNED,
  NPU_SIM_STORE_MISALIGNED,
};

struct npu_sim_host {
  // These two never return. `alignment` is what a misaligned access needed.
  void (*fault)(uint32_t kind, const void *address, size_t bytes, size_t alignment);
  void (*unsupported)(const char *what);

  // These return once the array has let the operation through.
  void (*put_cascade)(const void *word_of_64_bytes);
  void (*get_cascade)(void *word_of_64_bytes);
  void (*put_stream)(uint32_t word, uint32_t last);
  uint32_t (*get_stream)(void);
  // `lock` is the core's own numbering. As in hardware, a negative `value`
  // acquires when the lock holds at least its magnitude.
  void (*acquire)(uint32_t lock, int32_t value);
  void (*release)(uint32_t lock, int32_t value);
};

#ifdef __cplusplus
extern "C" {
#endif

// Filled in by the simulator in each core's copy of the library, after loading.
__attribute__((weak, visibility("default"))) struct npu_sim_host npu_sim;

#ifdef __cplusplus
}
#endif
