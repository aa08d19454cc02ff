// Powers of two without the host's math library, so that any call of it is the kernel's own.
#pragma once

#include "access.h"

namespace npu_model {

inline constexpr double log2_of_e = 1.4426950408889634;

// Good to 12 digits, for results within the range of a float.
NPU_SIM_INLINE double two_to_the(double x) {
  const double bounded = x < -200 ? -200 : x > 200 ? 200 : x;
  const double shifted = bounded + (0x1.8p52 + 1023), whole = shifted - (0x1.8p52 + 1023);
  const double rest = (bounded - whole) / log2_of_e;
  double series = 1;
#pragma GCC unroll 10
  for (int term = 10; term > 0; --term)
    series = 1 + series * rest * (1.0 / term);
  return series * __builtin_bit_cast(double, __builtin_bit_cast(uint64_t, shifted) << 52);
}

// npu2's instruction, as inferred from its measured errors. It cuts x to a bfloat16, whose whole
// part becomes the exponent and whose fraction the mantissa: a straight line between powers of two.
NPU_SIM_INLINE float rough_two_to_the(float x) {
  if (x != x)
    return x;
  const float cut = __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, x) & 0xffff0000);
  const float steps = 128 * (cut < -127 ? -127 : cut > 128 ? 128 : cut);
  const int below = int(steps) - (int(steps) > steps);
  return __builtin_bit_cast(float, uint32_t(below + 127 * 128) << 16);
}

NPU_SIM_INLINE float hyperbolic_tangent(float x) {
  const double power = two_to_the(2 * log2_of_e * x);
  return __builtin_fabsf(x) < 0x1p-12f ? x : (power - 1) / (power + 1);
}

} // namespace npu_model
