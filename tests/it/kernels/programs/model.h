// A scalar model of the device's arithmetic, in wide integers. It shares nothing with the headers.
#pragma once

#include <stdint.h>

namespace model {

using wide = __int128;

inline constexpr unsigned rounding_modes[] = {0, 1, 2, 3, 8, 9, 10, 11, 12, 13};
inline constexpr unsigned saturation_modes[] = {0, 1, 3};
inline constexpr unsigned nearest_even = 12;

// value / 2^shift, chosen from the two whole numbers around it.
inline wide divide(wide value, int shift, unsigned mode) {
  const wide divisor = wide{1} << shift, rest = (value % divisor + divisor) % divisor;
  const wide down = (value - rest) / divisor, up = down + 1;
  const wide inward = value < 0 ? up : down, outward = value < 0 ? down : up;
  if (rest == 0)
    return down;
  if (mode >= 8 && 2 * rest != divisor)
    return 2 * rest < divisor ? down : up;
  switch (mode) {
  case 0:
  case 8:
    return down;
  case 1:
  case 9:
    return up;
  case 2:
  case 10:
    return inward;
  case 3:
  case 11:
    return outward;
  case 12:
    return down % 2 ? up : down;
  default:
    return down % 2 ? down : up;
  }
}

template <class T> T fit(wide value, unsigned saturation) {
  const bool is_signed = T(-1) < 0;
  const wide high = (wide{1} << (8 * sizeof(T) - is_signed)) - 1;
  const wide low = !is_signed ? 0 : saturation == 3 ? -high : -high - 1;
  return T(saturation == 0 ? value : value < low ? low : value > high ? high : value);
}

// digits * 2^(exponent - 23), where the exponent is that of the encoding.
struct real {
  wide digits;
  int exponent;
};

inline real exactly(float value) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value), biased = bits >> 23 & 255;
  const wide digits = (bits & 0x7fffff) + (biased ? 1 << 23 : 0);
  return {bits >> 31 ? -digits : digits, biased ? int(biased) - 127 : -126};
}

// Of two bfloat16. The multiplier adds the exponents and does not normalise.
inline real product(float a, float b) {
  const real x = exactly(a), y = exactly(b);
  return {x.digits * y.digits / (1 << 23), x.exponent + y.exponent};
}

inline wide at_exponent(real term, int exponent, unsigned mode) {
  const int shift = exponent - term.exponent;
  return term.digits ? divide(term.digits, shift > 100 ? 100 : shift, mode) : 0;
}

// What the float adder gives for finite terms.
inline float sum(const real *terms, int count) {
  int top = -1000;
  for (int i = 0; i < count; ++i)
    if (terms[i].digits && terms[i].exponent > top)
      top = terms[i].exponent;
  wide total = 0;
  for (int i = 0; i < count; ++i)
    total += at_exponent(terms[i], top, nearest_even);
  const double exact = __builtin_ldexp(double(int64_t(total)), top - 23);
  return __builtin_fabs(exact) < 0x1p-126 ? 0 : float(exact);
}

inline float sum(real a, real b) {
  const real terms[] = {a, b};
  return sum(terms, 2);
}

inline float to_bfloat16(float value, unsigned mode) {
  if (!__builtin_isfinite(value))
    return value;
  const real x = exactly(value);
  return __builtin_ldexpf(float(int(divide(x.digits, 16, mode))), x.exponent - 7);
}

// Rounds `count` values that share an exponent to signed bytes.
inline void to_block(float *values, int count, unsigned mode) {
  int top = -127;
  for (int i = 0; i < count; ++i)
    if (values[i] != 0 && exactly(values[i]).exponent > top)
      top = exactly(values[i]).exponent;
  for (int i = 0; i < count; ++i)
    values[i] =
        __builtin_ldexpf(fit<int8_t>(at_exponent(exactly(values[i]), top + 17, mode), 1), top - 6);
}

} // namespace model
