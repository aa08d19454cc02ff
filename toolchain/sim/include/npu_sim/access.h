// The checks on every vector load and store.
#pragma once

#include "host.h"

#define NPU_SIM_INLINE __attribute__((always_inline)) inline

#ifdef __clang__
#define NPU_SIM_REPORTS __attribute__((cold, noinline, noreturn, nomerge))
#else
#define NPU_SIM_REPORTS __attribute__((cold, noinline, noreturn))
#endif

NPU_SIM_REPORTS inline void npu_sim_report_access(bool store, uintptr_t address, size_t bytes,
                                                  size_t alignment) {
  const uint32_t kind = address % alignment
                            ? (store ? NPU_SIM_STORE_MISALIGNED : NPU_SIM_LOAD_MISALIGNED)
                            : (store ? NPU_SIM_STORE_OUT_OF_BOUNDS : NPU_SIM_LOAD_OUT_OF_BOUNDS);
  npu_sim.fault(kind, reinterpret_cast<const void *>(address), bytes, alignment);
  __builtin_trap();
}

NPU_SIM_REPORTS inline void npu_sim_report_unsupported(const char *what) {
  npu_sim.unsupported(what);
  __builtin_trap();
}

namespace npu_model {

inline constexpr bool is_aie2p = __AIE_ARCH__ == 21;

// The width of the load and store units.
inline constexpr unsigned widest_access = is_aie2p ? 64 : 32;

constexpr unsigned alignment_of_access(unsigned bytes) {
  return bytes < widest_access ? bytes : widest_access;
}

enum class access : bool { load, store };

// Memory outside the arena is the kernel's own stack or statics, laid out by the host compiler.
// Its addresses say nothing about the device's, so it is not checked.
NPU_SIM_INLINE void check(access kind, const void *pointer, size_t bytes, size_t alignment) {
  const bool is_known_variable = __builtin_object_size(pointer, 0) != SIZE_MAX;
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  const uintptr_t slot = (address - NPU_SIM_ARENA) >> NPU_SIM_SLOT_BITS;
  if (is_known_variable || __builtin_expect(slot >= NPU_SIM_SLOTS, false))
    return;
  const npu_sim_extent &buffer = NPU_SIM_EXTENTS[slot];
  const size_t offset = address % (size_t{1} << NPU_SIM_SLOT_BITS);
  if (offset % alignment || offset < buffer.begin || offset + bytes > buffer.end)
    npu_sim_report_access(kind == access::store, address, bytes, alignment);
}

} // namespace npu_model
