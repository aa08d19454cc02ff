// mlir-aie's loop hints. The simulator checks the counts of iterations, and ignores the rest.
#pragma once

#define NPU_SIM_PRAGMA(...) _Pragma(#__VA_ARGS__)

#define AIE_ALLOCATE(...)
#define AIE_KEEP_FREE_FOR_PIPELINING(...)
#define AIE_KEEP_SW_LOOP
#define AIE_LOOP_FLATTEN
#define AIE_LOOP_GPR_REALLOC
#define AIE_LOOP_HINT(...)
#define AIE_LOOP_MAX_ITERATION_COUNT(most) NPU_SIM_PRAGMA(clang loop max_iteration_count(most))
#define AIE_LOOP_MIN_ITERATION_COUNT(least) NPU_SIM_PRAGMA(clang loop min_iteration_count(least))
#define AIE_LOOP_NO_UNROLL
#define AIE_LOOP_RANGE(least, ...) \
  AIE_LOOP_MIN_ITERATION_COUNT(least) __VA_OPT__(AIE_LOOP_MAX_ITERATION_COUNT(__VA_ARGS__))
#define AIE_LOOP_UNROLL(...)
#define AIE_LOOP_UNROLL_FULL
#define AIE_MODULO_SCHEDULING_BUDGET_RATIO(...)
#define AIE_NO_HW_LOOP
#define AIE_NO_PREPARE_FOR_PIPELINING
#define AIE_PEEL_PIPELINED_LOOP(...)
#define AIE_PREPARE_FOR_PIPELINING
#define AIE_PREPARE_FOR_POSTPIPELINING
#define AIE_TRY_INITIATION_INTERVAL(...)
