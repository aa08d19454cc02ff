// Scheduling, placement and trace hints. None changes what a kernel computes.
#pragma once

#include "counting.h"

// Designs pass one buffer as two arguments often enough that the promise is best not taken.
#define restrict
#define __restrict

#define __aie_dm_resource_a
#define __aie_dm_resource_b
#define __aie_dm_resource_c
#define __aie_dm_resource_d
#define __aie_dm_resource_ab
#define __aie_dm_resource_ac
#define __aie_dm_resource_ad
#define __aie_dm_resource_bc
#define __aie_dm_resource_bd
#define __aie_dm_resource_cd
#define __aie_dm_resource_stack
#define __aie_register(...)
#define __aie_inline
#define __aie_noinline __attribute__((noinline))

#define chess_alignof(type) __alignof__(type)
#define chess_const(value) __builtin_constant_p(value)
#define chess_manifest(value) (__builtin_constant_p(value) && (value))
#define chess_copy(value) (value)
#define chess_dont_chain(value) (value)
#define chess_dont_care(type) ((type){0})
#define chess_keep_dead(value) (value)
#define chess_assert(condition) ((void)(condition))

#define chess_error(...)
#define chess_extra_options(...)
#define chess_flatten_loop
#define chess_keep_sw_loop
#define chess_loop_count(...)
#define chess_loop_range(...)
#define chess_memory_fence()
#define chess_modulo_scheduling_budget_ratio(...)
#define chess_no_hw_loop
#define chess_no_warn_pipelining
#define chess_no_warn_unroll
#define chess_output
#define chess_peel_pipelined_loop(...)
#define chess_pipeline_adjust_preamble(...)
#define chess_pipeline_initiation_interval(...)
#define chess_pipeline_non_leaf_loop_solution(...)
#define chess_prepare_for_pipelining
#define chess_property(...)
#define chess_protect_access
#define chess_report(...)
#define chess_require_pipelining(...)
#define chess_separator()
#define chess_separator_scheduler(...)
#define chess_separator_scheduler_local()
#define chess_unroll_loop(...)
#define chess_unroll_loop_assuming_multiple(...)
#define chess_unroll_loop_preamble
#define chess_warning(...)
#define property(...)

#ifdef __clang__
// Stock clang refuses these options of `#pragma clang loop`, so each stands for a harmless one.
#define min_iteration_count(...) vectorize_predicate(disable)
#define max_iteration_count(...) distribute(disable)
#else
#define __builtin_assume(condition) ((void)0)
#endif

static inline void event0(void) { NPU_SIM_ADD(npu_sim_event0, 1); }
static inline void event1(void) { NPU_SIM_ADD(npu_sim_event1, 1); }
static inline void event_warning(void) {}
static inline void event_error(void) {}
