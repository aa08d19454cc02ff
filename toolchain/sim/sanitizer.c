// The run-time half of `npu-build run --sanitize`.
//
// Kernels are compiled with -fsanitize=kernel-address, which calls a function here before each
// access and needs no library of the compiler's. Tile buffers are checked against their extents.
// Locals and statics are checked against shadow memory, one byte for every eight: 0 if all of
// them may be used, 1 to 7 if only that many, and negative if none.

#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <npu_sim/host.h>

#define ADDRESS_SPACE ((uintptr_t)1 << 47)
#define GRANULE 8

static int8_t *shadow_of(uintptr_t address) {
  return (int8_t *)(NPU_SIM_SHADOW + address / GRANULE);
}

// Every copy of every library tries, and the first succeeds.
__attribute__((constructor(101))) static void map_shadow(void) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  void *mapped = mmap(shadow_of(0), ADDRESS_SPACE / GRANULE, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapped == MAP_FAILED && errno != EEXIST) {
    perror("--sanitize cannot reserve its address space (is `ulimit -v` set?)");
    _exit(1);
  }
}

static int is_usable(uintptr_t address, size_t bytes) {
  const uintptr_t slot = (address - NPU_SIM_ARENA) >> NPU_SIM_SLOT_BITS;
  if (slot < NPU_SIM_SLOTS) {
    const struct npu_sim_extent buffer = NPU_SIM_EXTENTS[slot];
    const size_t offset = address % ((size_t)1 << NPU_SIM_SLOT_BITS);
    return buffer.begin <= offset && offset <= buffer.end && bytes <= buffer.end - offset;
  }
  // The processor will catch an address that is not one.
  if (address >= ADDRESS_SPACE || bytes >= ADDRESS_SPACE - address)
    return 1;
  for (uintptr_t at = address; at < address + bytes; ++at) {
    const int8_t usable = *shadow_of(at);
    if (usable != 0 && (int8_t)(at % GRANULE) >= usable)
      return 0;
  }
  return 1;
}

static void check(uint32_t fault, uintptr_t address, size_t bytes) {
  // The table is still empty while constructors run.
  if (bytes != 0 && npu_sim.fault && !is_usable(address, bytes))
    npu_sim.fault(fault, (const void *)address, bytes, 1);
}

#define LOAD NPU_SIM_LOAD_OUT_OF_BOUNDS
#define STORE NPU_SIM_STORE_OUT_OF_BOUNDS

#define CHECKS(bytes)                                                                              \
  void __asan_load##bytes##_noabort(uintptr_t address) { check(LOAD, address, bytes); }            \
  void __asan_store##bytes##_noabort(uintptr_t address) { check(STORE, address, bytes); }

CHECKS(1)
CHECKS(2)
CHECKS(4)
CHECKS(8)
CHECKS(16)

void __asan_loadN_noabort(uintptr_t address, size_t bytes) { check(LOAD, address, bytes); }
void __asan_storeN_noabort(uintptr_t address, size_t bytes) { check(STORE, address, bytes); }

// The linker sends the kernels' calls here, and `__real_` ones to the C library.
void *__real_memmove(void *, const void *, size_t);
void *__real_memset(void *, int, size_t);

void *__wrap_memmove(void *to, const void *from, size_t bytes) {
  check(LOAD, (uintptr_t)from, bytes);
  check(STORE, (uintptr_t)to, bytes);
  return __real_memmove(to, from, bytes);
}

void *__wrap_memcpy(void *to, const void *from, size_t bytes) {
  return __wrap_memmove(to, from, bytes);
}

void *__wrap_memset(void *to, int value, size_t bytes) {
  check(STORE, (uintptr_t)to, bytes);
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
  map_shadow();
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
