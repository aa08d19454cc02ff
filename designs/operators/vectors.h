// Vector arithmetic for the operators, the same on both generations.
//
// A core multiplies only bf16 at full speed, but it adds in floats. So factors here are bf16, and
// sums stay in accumulators for as long as they can.
#pragma once

#include <aie_api/aie.hpp>
#include <stdint.h>

constexpr int lanes = 32;

using Vector = aie::vector<bfloat16, lanes>;
using Sum = aie::accum<accfloat, lanes>;

// A core rounds towards minus infinity until it is told otherwise.
inline void round_to_nearest() { aie::set_rounding(aie::rounding_mode::conv_even); }

// A tile's buffers are aligned for 256 bits only, so wider vectors are moved in halves.
template <unsigned Count = lanes, class T> inline aie::vector<T, Count> load(const T *from) {
  if constexpr (Count * sizeof(T) <= 32)
    return aie::load_v<Count>(from);
  else
    return aie::concat(load<Count / 2>(from), load<Count / 2>(from + Count / 2));
}

template <unsigned Count, class T> inline void store(T *to, const aie::vector<T, Count> &whole) {
  if constexpr (Count * sizeof(T) <= 32) {
    aie::store_v(to, whole);
  } else {
    store<Count / 2, T>(to, whole.template extract<Count / 2>(0));
    store<Count / 2, T>(to + Count / 2, whole.template extract<Count / 2>(1));
  }
}

template <class T> inline Sum widened(const aie::vector<T, lanes> &values) {
  Sum sum;
  sum.from_vector(values);
  return sum;
}

inline Vector rounded(const Sum &sum) { return sum.to_vector<bfloat16>(); }

// For constants, which the compiler converts.
inline Vector all(bfloat16 value) { return aie::broadcast<bfloat16, lanes>(value); }

inline Sum all_wide(float value) { return widened(aie::broadcast<float, lanes>(value)); }

inline void clear(float *sums, int count) {
  for (int i = 0; i < count; i += lanes)
    store(sums + i, aie::zeros<float, lanes>());
}

// A float as two bf16 parts, which together keep 16 of its bits.
struct Factor {
  Vector high, low;

  explicit Factor(const Sum &value) : high(rounded(value)), low(rounded(aie::sub(value, high))) {}

  Sum times(const Vector &other) const { return aie::mac(Sum(aie::mul(other, high)), other, low); }

  Sum times(const Factor &other) const { return aie::mac(times(other.high), other.low, high); }
};

// 2^x for x up to 0, within 0.6%, and exactly 0 below -127. npu1 has no instruction for this, and
// npu2's is off by 6% and more.
inline Vector two_to_the(const Sum &x) {
  // From 128 to 255, bf16 holds just the integers. The low 7 bits of this one are the exponent
  // field of 2^round(x).
  const Sum shifted = aie::add(x, all(255.0f));
  const Vector whole = aie::max(rounded(shifted), all(128.0f));
  const auto exponent = aie::bit_and(int16_t(0x7f), whole.cast_to<int16_t>());
  const Vector power = aie::upshift(exponent, 7).cast_to<bfloat16>();

  const Vector fraction = aie::max(rounded(aie::sub(shifted, whole)), all(-1.0f));
  Vector series = all(0.0546875f);
  series = rounded(aie::mac(all_wide(0.242256f), series, fraction));
  series = rounded(aie::mac(all_wide(0.693324f), series, fraction));
  series = rounded(aie::mac(all_wide(1.0f), series, fraction));
  return rounded(aie::mul(series, power));
}

// x P(X < x) for a normal X, as max(x, 0) - |x| P(X > |x|). The logarithm of that tail is close to
// a cubic, which is fitted here.
inline Vector gelu_of(const Vector &x) {
  const Vector magnitude = aie::bit_and(int16_t(0x7fff), x.cast_to<int16_t>()).cast_to<bfloat16>();
  const Vector t = aie::min(magnitude, all(16.0f));
  Vector cubic = all(0.025390625f);
  cubic = rounded(aie::mac(all_wide(0.493722f), cubic, t));
  cubic = rounded(aie::mac(all_wide(1.138031f), cubic, t));
  const Vector tail = two_to_the(aie::msc(all_wide(-1.0f), cubic, t));
  return rounded(aie::msc(widened(aie::max(x, all(0.0f))), t, tail));
}
