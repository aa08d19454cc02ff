// What a kernel library needs from the simulator that loads it.
// src/sim/ holds the other side of this layout. A change to it needs a new ABI number.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct npu_sim_host {
  // For libraries of ABI 1.
  void (*reserved)(void);
  // Never returns.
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

// Each of these returns only if the kernel is to go on.
struct npu_sim_checks {
  // An access that shadow memory does not allow. The result asks for single-stepping.
  uint32_t (*access)(uint32_t store, uintptr_t address, size_t bytes, const void *caller);
  // Gives the address to use.
  uintptr_t (*misaligned)(uint32_t store, uintptr_t address, size_t bytes, size_t alignment,
                          const void *caller);
  void (*assert_failed)(const char *condition);
  void (*promise_broken)(int64_t iterations, int64_t promised);

  // The addresses that hold all the tile buffers.
  uintptr_t arena;
  size_t arena_bytes;
};

#define NPU_SIM_SHADOW ((uintptr_t)0x300000000000)

// A fault is traced to its line by the call that reports it, so two such calls must not be merged.
#ifdef __clang__
#define NPU_SIM_COLD __attribute__((cold, noinline, nomerge, unused))
#else
#define NPU_SIM_COLD __attribute__((cold, noinline, unused))
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Filled in by the simulator in each core's copy of the library, after loading.
__attribute__((weak, visibility("default"))) struct npu_sim_host npu_sim;
__attribute__((weak, visibility("default"))) struct npu_sim_checks npu_sim_checks;
// The column in the upper half, and the row in the lower. It stays 0 on a tile that has no place yet.
__attribute__((weak, visibility("default"))) uint32_t npu_sim_core_id;

// The tables are still empty while constructors run.
__attribute__((always_inline)) static inline void
npu_sim_report_access(uint32_t store, uintptr_t address, size_t bytes) {
  if (npu_sim_checks.access &&
      npu_sim_checks.access(store, address, bytes, __builtin_return_address(0)))
    __asm__ volatile("pushfq; orl $0x100, (%%rsp); popfq" ::: "memory"); // Single-step.
}

NPU_SIM_COLD static void npu_sim_assert_failed(const char *condition) {
  if (npu_sim_checks.assert_failed)
    npu_sim_checks.assert_failed(condition);
}

NPU_SIM_COLD static void npu_sim_promise_broken(int64_t iterations, int64_t promised) {
  if (npu_sim_checks.promise_broken)
    npu_sim_checks.promise_broken(iterations, promised);
}

#ifdef __cplusplus
}
#endif
