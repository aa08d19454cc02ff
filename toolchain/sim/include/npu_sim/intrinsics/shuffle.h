// The `shuffle` intrinsic. Mode T<bits>_<rows>x<columns> transposes such a matrix.
#pragma once

#include "../native.h"

// A matrix that fills `two` registers has a mode for each half of the result.
// clang-format off
#define NPU_SIM_FOR_EACH_SHUFFLE(one, two) \
  two(8, 64, 2, 0) two(16, 32, 2, 2) two(32, 16, 2, 4) two(64, 8, 2, 6) \
  two(128, 4, 2, 8) two(256, 2, 2, 10) two(128, 2, 4, 12) two(64, 2, 8, 14) \
  two(32, 2, 16, 16) two(16, 2, 32, 18) two(8, 2, 64, 20) two(512, 1, 2, 22) \
  two(16, 16, 4, 24) two(16, 4, 16, 26) one(16, 8, 4, 28) one(16, 4, 8, 29) \
  two(32, 8, 4, 30) two(32, 4, 8, 32) one(32, 4, 4, 34) one(8, 8, 8, 35) \
  one(8, 16, 4, 36) one(8, 4, 16, 37) one(16, 4, 4, 39) one(16, 4, 2, 40) \
  one(16, 2, 4, 41) one(16, 8, 2, 42) one(16, 2, 8, 43) one(16, 16, 2, 44) \
  one(16, 2, 16, 45) one(8, 8, 4, 46) one(8, 4, 8, 47) one(32, 8, 2, 48) \
  one(32, 2, 8, 49) one(64, 4, 2, 50) one(64, 2, 4, 51) two(16, 8, 8, 52)
// clang-format on

#define NPU_SIM_NAME(name, mode) name = mode, shuffle_##name = mode,
#define NPU_SIM_NAME_MODE(bits, rows, columns, mode) \
  NPU_SIM_NAME(T##bits##_##rows##x##columns, mode)
#define NPU_SIM_NAME_HALVES(bits, rows, columns, mode)  \
  NPU_SIM_NAME_MODE(bits, rows, columns, mode)          \
  NPU_SIM_NAME(T##bits##_##rows##x##columns##_lo, mode) \
  NPU_SIM_NAME(T##bits##_##rows##x##columns##_hi, mode + 1)
#define NPU_SIM_NAME_INTERLEAVING(bits, twice, count)                              \
  INTLV_lo_##bits##o##twice = T##bits##_2x##count##_lo, INTLV_hi_##bits##o##twice, \
  DINTLV_lo_##bits##o##twice = T##bits##_##count##x2_lo, DINTLV_hi_##bits##o##twice,

// clang-format off
enum : unsigned {
  NPU_SIM_FOR_EACH_SHUFFLE(NPU_SIM_NAME_MODE, NPU_SIM_NAME_HALVES)
  NPU_SIM_NAME_INTERLEAVING(8, 16, 64) NPU_SIM_NAME_INTERLEAVING(16, 32, 32)
  NPU_SIM_NAME_INTERLEAVING(32, 64, 16) NPU_SIM_NAME_INTERLEAVING(64, 128, 8)
  NPU_SIM_NAME_INTERLEAVING(128, 256, 4) NPU_SIM_NAME_INTERLEAVING(256, 512, 2)
  NPU_SIM_NAME(T16_1x2_flip, 38)
};
// clang-format on

namespace npu_model {

struct transposition {
  unsigned element_bytes, rows, columns, half;
};

#define NPU_SIM_MODE_CASE(bits, rows, columns, number) \
  case number:                                         \
    return {bits / 8, rows, columns, 0};
#define NPU_SIM_HALVES_CASE(bits, rows, columns, number) \
  case number:                                           \
  case number + 1:                                       \
    return {bits / 8, rows, columns, mode - number};

NPU_SIM_INLINE transposition transposition_of(unsigned mode) {
  switch (mode) { NPU_SIM_FOR_EACH_SHUFFLE(NPU_SIM_MODE_CASE, NPU_SIM_HALVES_CASE) }
  npu_sim_report_unsupported("this mode of shuffle");
}

} // namespace npu_model

template <npu_model::Register A, npu_model::Register B> auto shuffle(A low, B high, unsigned mode) {
  using namespace npu_model;
  static_assert(A::bits() == 512 && B::bits() == 512, "shuffle takes 512-bit registers");
  const auto both = join<lanes<uint8_t, 128>>(low, high);
  if (mode == T16_1x2_flip)
    return reinterpret<native_t<A>>(
        generate<lanes<uint8_t, 64>>([&](unsigned i) { return both.peek(i ^ 2); }));
  const transposition t = transposition_of(mode);
  return reinterpret<native_t<A>>(generate<lanes<uint8_t, 64>>([&](unsigned byte) {
    const unsigned to = (t.half * 64 + byte) / t.element_bytes, within = to % (t.rows * t.columns);
    const unsigned from = to - within + within % t.rows * t.columns + within / t.rows;
    return both.peek(from * t.element_bytes + byte % t.element_bytes);
  }));
}

template <npu_model::Register V> auto shuffle(V v, unsigned mode) {
  return shuffle(v, npu_model::undefined<V>(), mode);
}
