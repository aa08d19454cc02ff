// The run-time half of the checks on memory, which is linked into each library.
//
// Kernels are compiled with -fsanitize=kernel-address, which needs no library of the compiler's.
// Before each access they look at shadow memory, which has one byte for every eight: 0 if all of
// them may be used, 1 to 7 if only that many, and negative if none. The compiler keeps the shadow
// of locals, this file that of statics, and the simulator that of tile buffers.

#include <npu_sim/host.h>

#define ADDRESS_SPACE ((uintptr_t)1 << 47)
#define GRANULE 8
#define INLINE __attribute__((always_inline)) static inline

enum { LOAD, STORE };

INLINE int8_t *shadow_of(uintptr_t address) {
  return (int8_t *)(NPU_SIM_SHADOW + address / GRANULE);
}

#define REPORTS(bytes)                                                                             \
  void __asan_report_load##bytes##_noabort(uintptr_t at) { npu_sim_report_access(LOAD, at, bytes); } \
  void __asan_report_store##bytes##_noabort(uintptr_t at) { npu_sim_report_access(STORE, at, bytes); }

REPORTS(1)
REPORTS(2)
REPORTS(4)
REPORTS(8)
REPORTS(16)

void __asan_report_load_n_noabort(uintptr_t at, size_t bytes) { npu_sim_report_access(LOAD, at, bytes); }
void __asan_report_store_n_noabort(uintptr_t at, size_t bytes) { npu_sim_report_access(STORE, at, bytes); }

INLINE void check(uint32_t store, const void *pointer, size_t bytes) {
  const uintptr_t address = (uintptr_t)pointer;
  // The processor will catch an address that is not one.
  if (bytes == 0 || address >= ADDRESS_SPACE)
    return;
  const uintptr_t last = address + (bytes < UINT32_MAX ? bytes : UINT32_MAX) - 1;
  const int8_t *shadow = shadow_of(address);
  while (shadow < shadow_of(last) && *shadow == 0)
    ++shadow;
  if (shadow < shadow_of(last) || (*shadow && (int8_t)(last % GRANULE) >= *shadow))
    npu_sim_report_access(store, address, bytes);
}

// The linker sends the kernels' calls here, and `__real_` ones to the C library.
void *__real_memmove(void *, const void *, size_t);
void *__real_memset(void *, int, size_t);

void *__wrap_memmove(void *to, const void *from, size_t bytes) {
  check(LOAD, from, bytes);
  check(STORE, to, bytes);
  return __real_memmove(to, from, bytes);
}

void *__wrap_memcpy(void *, const void *, size_t) __attribute__((alias("__wrap_memmove")));

void *__wrap_memset(void *to, int value, size_t bytes) {
  check(STORE, to, bytes);
  return __real_memset(to, value, bytes);
}

// How the compiler describes a static, which it has followed with padding.
struct global {
  uintptr_t start;
  size_t bytes;
  size_t padded_bytes;
  const void *unused[5];
};

void __asan_register_globals(const struct global *globals, size_t count) {
  for (const struct global *it = globals; it < globals + count; ++it) {
    const uintptr_t end = it->start + it->bytes;
    for (uintptr_t at = end - end % GRANULE; at < it->start + it->padded_bytes; at += GRANULE)
      *shadow_of(at) = at < end ? (int8_t)(end - at) : -1;
  }
}

// Clang marks long stretches of a frame's shadow through these.
#define MARKS(value)                                                                               \
  void __asan_set_shadow_##value(void *shadow, size_t bytes) {                                     \
    __real_memset(shadow, 0x##value, bytes);                                                       \
  }

MARKS(00)
MARKS(f1)
MARKS(f2)
MARKS(f3)
MARKS(f5)
MARKS(f8)

// Libraries are never unloaded, and a kernel that does not return is not called again.
void __asan_unregister_globals(void) {}
void __asan_handle_no_return(void) {}
void __asan_before_dynamic_init(void) {}
void __asan_after_dynamic_init(void) {}
