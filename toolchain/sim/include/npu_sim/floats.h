// Where the vector unit's floating point differs from IEEE 754.
//
// It gives no denormal results, and it rounds the terms of a sum to the precision of the largest
// before it adds them. These facts are AIE2's; AIE2P is taken to be alike.
#pragma once

#include "scalars.h"

namespace npu_model {

inline constexpr uint32_t sign_field = 0x80000000, exponent_field = 0x7f800000;

NPU_SIM_INLINE constexpr uint32_t encoding(float value) {
  return __builtin_bit_cast(uint32_t, value);
}
NPU_SIM_INLINE constexpr float decoded(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// For -126 <= exponent <= 127.
constexpr float power_of_two(int exponent) { return decoded(uint32_t(127 + exponent) << 23); }

// `value` with its sign and fraction cleared.
NPU_SIM_INLINE constexpr float binade(float value) {
  return decoded(encoding(value) & exponent_field);
}

NPU_SIM_INLINE constexpr float flush(float value) {
  const uint32_t bits = encoding(value);
  return decoded(bits & exponent_field ? bits : bits & sign_field);
}

// `value` rounded to the precision of the numbers in the binade `top`.
NPU_SIM_INLINE float aligned_to(float top, float value) {
  const float offset = __builtin_copysignf(__builtin_fabsf(value) < top ? top : 0, value);
  return value + offset - offset;
}

// `b_binade` is given apart, since the unit does not normalise a product before adding it.
NPU_SIM_INLINE float aligned_sum(float a, float b, float b_binade) {
  const float larger = binade(a) < b_binade ? b_binade : binade(a);
  const float top = larger < 0x1p126f ? larger : 0x1p126f;
  return flush(aligned_to(top, a) + aligned_to(top, b));
}

// The comparators order bfloat16 by sign and magnitude, so -0 is below +0. NaN is unordered.
NPU_SIM_INLINE constexpr int16_t rank(bfloat16 value) {
  return value.bits ^ (int16_t(value.bits) >> 15 & 0x7fff);
}

NPU_SIM_INLINE constexpr bool are_ordered(bfloat16 a, bfloat16 b) {
  return (int16_t(a.bits & 0x7fff) <= 0x7f80) & (int16_t(b.bits & 0x7fff) <= 0x7f80);
}

template <class T> NPU_SIM_INLINE constexpr bool is_below(T a, T b) {
  if constexpr (std::is_same_v<T, bfloat16>)
    return are_ordered(a, b) & (rank(a) < rank(b));
  else
    return a < b;
}

template <class T> NPU_SIM_INLINE constexpr bool is_at_least(T a, T b) {
  if constexpr (std::is_same_v<T, bfloat16>)
    return are_ordered(a, b) & (rank(a) >= rank(b));
  else
    return a >= b;
}

} // namespace npu_model
