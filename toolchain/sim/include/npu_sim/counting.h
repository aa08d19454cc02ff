// Counts a kernel's work for `npu-build profile`. Any other build compiles none of it.
//
// The vector operations count themselves. src/tools/host/counting.rs adds the scalar work.
#pragma once

#include <stdint.h>

// As `Count` in src/machine/work.rs.
enum npu_sim_count {
  npu_sim_vector_loads,
  npu_sim_vector_stores,
  npu_sim_vector_multiplies,
  npu_sim_vector_operations,
  npu_sim_arithmetic,
  npu_sim_integer_product_bits,
  npu_sim_float_matrix_products,
  npu_sim_float_lane_products,
  npu_sim_block_products,
  npu_sim_event0,
  npu_sim_event1,
  npu_sim_first_scalar_count,
  npu_sim_counts = npu_sim_first_scalar_count + 6,
};

#ifdef NPU_SIM_COUNT

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak, visibility("hidden"))) uint64_t npu_sim_counters[npu_sim_counts];
__attribute__((weak, visibility("default"))) uint64_t *npu_sim_work = npu_sim_counters;
#ifdef __cplusplus
}
#endif

// The compiler must not know that this writes to memory, or it would optimise the kernel less.
#define NPU_SIM_ADD(count, amount)                      \
  __asm__ volatile("addq %1, npu_sim_counters+%c0(%%rip)" \
                   :                                    \
                   : "i"(8 * (count)), "er"((uint64_t)(amount)) \
                   : "cc")

__attribute__((always_inline)) static inline void npu_sim_barrier(void) { __asm__ volatile(""); }

// Peano does not vectorise a kernel's loops, so the host's compiler must not either.
#ifdef __cplusplus
#define NPU_SIM_BARRIER (__builtin_is_constant_evaluated() ? (void)0 : npu_sim_barrier())
#else
#define NPU_SIM_BARRIER npu_sim_barrier()
#endif

#else
#define NPU_SIM_ADD(count, amount) ((void)0)
#endif
