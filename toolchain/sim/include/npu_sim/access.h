// The check on the alignment of every vector load and store. sanitizer.c checks their bounds.
#pragma once

#include "counting.h"
#include "host.h"

#define NPU_SIM_INLINE __attribute__((always_inline)) inline

NPU_SIM_COLD inline uintptr_t npu_sim_misaligned(bool store, uintptr_t address, size_t bytes,
                                                 size_t alignment) {
  const auto report = npu_sim_checks.misaligned;
  return report ? report(store, address, bytes, alignment, __builtin_return_address(0)) : address;
}

NPU_SIM_COLD inline void npu_sim_overruns(bool store, const volatile void *pointer, size_t bytes) {
  npu_sim_report_access(store, reinterpret_cast<uintptr_t>(pointer), bytes);
}

NPU_SIM_COLD __attribute__((noreturn)) inline void npu_sim_report_unsupported(const char *what) {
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

// Returns the address that the access is to use.
template <class Pointee>
NPU_SIM_INLINE Pointee *check(access kind, Pointee *pointer, size_t bytes, size_t alignment) {
#ifdef NPU_SIM_SANITIZE
  // The compiler checks the first and the last byte, and a wide access can span a local's padding.
  if (__builtin_object_size(pointer, 0) < bytes)
    npu_sim_overruns(kind == access::store, pointer, bytes);
#endif
  // Peano aligns a variable of a register's type and the host's compiler does not, so a pointer to
  // one is checked only in a tile buffer.
  constexpr bool is_register = requires { typename Pointee::cell; };
  if (is_register && __builtin_object_size(pointer, 0) != SIZE_MAX)
    return pointer;
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
#ifdef NPU_SIM_COUNT
  // One load looks up several entries of a table. A variable of a register's type is in no memory.
  const bool is_entry = bytes < 16;
  if (!is_entry && (!is_register || address - npu_sim_checks.arena < npu_sim_checks.arena_bytes)) {
    const size_t accesses = (bytes + widest_access - 1) / widest_access;
    if (kind == access::store)
      NPU_SIM_ADD(npu_sim_vector_stores, accesses);
    else
      NPU_SIM_ADD(npu_sim_vector_loads, accesses);
  }
#endif
  if (__builtin_expect(address % alignment == 0, true) ||
      (is_register && address - npu_sim_checks.arena >= npu_sim_checks.arena_bytes))
    return pointer;
  return reinterpret_cast<Pointee *>(
      npu_sim_misaligned(kind == access::store, address, bytes, alignment));
}

} // namespace npu_model
