// The C library's `assert` cannot go on after a failure, as `--allow failed-assert` asks.
// Like that one, this file may be included again with another NDEBUG.

#include <npu_sim/host.h>

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : npu_sim_assert_failed(#__VA_ARGS__))
#endif

#if !defined(__cplusplus) && !defined(static_assert)
#define static_assert _Static_assert
#endif
