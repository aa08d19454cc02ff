// The data path: into an accumulator, arithmetic there, and back out.
#pragma once

#include "exponential.h"
#include "floats.h"
#include "lanes.h"

namespace npu_model {

template <class Word> struct range {
  Word low, high;

  constexpr Word clamp(Word value) const {
    value = value < low ? low : value;
    return value > high ? high : value;
  }
};

template <class Word> constexpr Word highest(unsigned bits, bool is_signed) {
  const unsigned magnitude = bits - is_signed;
  return ~uint64_t{0} >> (64 - (magnitude < bits_of<Word> ? magnitude : bits_of<Word> - 1));
}

// What the saturation mode lets into an integer of `bits` bits.
template <class Word>
NPU_SIM_INLINE range<Word> saturation_range(unsigned bits, bool is_signed, unsigned mode) {
  const Word widest = highest<Word>(bits_of<Word>, true), high = highest<Word>(bits, is_signed);
  if (mode == saturation_off)
    return {Word(-widest - 1), widest};
  return {Word(is_signed ? -high - (mode != saturation_symmetric) : 0), high};
}

// The shifts that the instruction out of an accumulator can encode.
inline constexpr int least_shift = -4, most_shift = 59;

// Kernels park floats in an integer accumulator, which keeps their bits.
template <class To, class From> NPU_SIM_INLINE To in_other_class(const From &from) {
  static_assert(lane_bits<To> < 64 && lane_bits<From> < 64,
                "an acc64 holds integers: floats go into and come out of an accfloat");
  if constexpr (To::bits() == From::bits())
    return reinterpret<To>(from);
  else
    npu_sim_report_unsupported("a move between integer and floating point lanes of two widths");
}

// Upshift: extends the lanes of `from` and shifts them left.
template <class To, class From> NPU_SIM_INLINE To widen(const From &from, int shift = 0) {
  using Wide = typename To::lane;
  using Narrow = typename From::lane;
  if constexpr (To::is_floating_point() != From::is_floating_point()) {
    return in_other_class<To>(from);
  } else if constexpr (To::is_floating_point()) {
    return generate<To>([&](unsigned i) { return float(from.peek(i)); });
  } else {
    if (shift < 0 || shift >= int(bits_of<Wide>))
      npu_sim_report_unsupported("an upshift that is negative or as wide as the accumulator");
    if (shift == 0 || bits_of<Narrow> + shift < bits_of<Wide> || modes.saturation == saturation_off)
      return generate<To>([&](unsigned i) { return Wide(from.peek(i)) << shift; });
    const auto limits = saturation_range<Wide>(bits_of<Wide>, true, modes.saturation);
    return generate<To>([&](unsigned i) {
      const Wide value = from.peek(i), shifted = value << shift;
      return shifted >> shift == value ? limits.clamp(shifted)
             : value < 0               ? limits.low
                                       : limits.high;
    });
  }
}

template <class V> inline V shift_right_rounding(const V &from, int shift, unsigned mode) {
  using Word = typename V::lane;
  using Bits = std::make_unsigned_t<Word>;
  const auto bias = integer_bias<Bits>(mode, shift);
  const Bits dropped = (Bits{1} << shift) - 1;
  return generate<V>([&](unsigned i) {
    const Word value = from.peek(i), kept = value >> shift;
    return Word(kept + (((value & dropped) + bias.of(value < 0, kept)) >> shift));
  });
}

template <class To, class From>
NPU_SIM_INLINE To saturate(const From &from, bool is_signed, unsigned mode) {
  using Narrow = typename To::lane;
  const auto limits = saturation_range<typename From::lane>(bits_of<Narrow>, is_signed, mode);
  return generate<To>([&](unsigned i) { return Narrow(limits.clamp(from.peek(i))); });
}

// The way out of an accumulator for a shift to the left, or by the lane's whole width or more.
__attribute__((cold, noinline)) inline int64_t shifted_far(int64_t value, int shift) {
  if (shift < least_shift || shift > most_shift)
    npu_sim_report_unsupported("a shift out of an accumulator that is not within -4 to 59");
  if (shift > 0) {
    const uint64_t kept = value >> shift, dropped = value - (kept << shift);
    const auto bias = integer_bias<uint64_t>(modes.rounding, shift);
    return kept + ((dropped + bias.of(value < 0, kept)) >> shift);
  }
  // No vector has lanes so wide that it could tell these bounds from those of the accumulator.
  const range<int64_t> safe{-(int64_t{1} << 58), int64_t{1} << 58};
  return (modes.saturation == saturation_off ? value : safe.clamp(value)) << -shift;
}

// Shift, round and saturate: the way out of an accumulator, under the core's modes.
template <class To, class From>
NPU_SIM_INLINE To narrow(const From &from, int shift = 0, bool is_signed = has_sign<To>) {
  using Wide = typename From::lane;
  if constexpr (To::is_floating_point() != From::is_floating_point()) {
    return in_other_class<To>(from);
  } else if constexpr (std::is_same_v<typename To::lane, bfloat16>) {
    const auto bias = modes.to_bfloat16;
    return generate<To>(
        [&](unsigned i) { return bfloat16::from_bits(round_to_bfloat16(from.peek(i), bias)); });
  } else if constexpr (To::is_floating_point()) {
    return reinterpret<To>(from);
  } else {
    using Words = lanes<Wide, From::size()>;
    if (shift == 0 && To::bits() == From::bits())
      return generate<To>([&](unsigned i) { return from.peek(i); });
    if (shift == 0)
      return saturate<To>(from, is_signed, modes.saturation);
    if (shift < 0 || shift >= int(bits_of<Wide>) || shift > most_shift)
      return saturate<To>(generate<lanes<int64_t, From::size()>>(
                              [&](unsigned i) { return shifted_far(from.peek(i), shift); }),
                          is_signed, modes.saturation);
    return saturate<To>(shift_right_rounding(reinterpret<Words>(from), shift, modes.rounding),
                        is_signed, modes.saturation);
  }
}

// Halves the width of integer lanes, under the saturation mode.
template <class To, class From> inline To packed(const From &from, bool is_signed) {
  using Word = pick<(lane_bits<From> < 32), int32_t, int64_t>;
  using Signed = integer_t<lane_bits<From>, true>;
  using Unsigned = integer_t<lane_bits<From>, false>;
  const auto words = generate<lanes<Word, From::size()>>([&](unsigned i) {
    return is_signed ? Word(Signed(from.peek(i))) : Word(Unsigned(from.peek(i)));
  });
  return saturate<To>(words, is_signed, modes.saturation);
}

// An integer read as signed or as unsigned, whatever its type says.
template <class T> constexpr auto with_sign(T value, bool is_signed) {
  using Word = pick<(bits_of<T> < 32), int32_t, int64_t>;
  return is_signed ? Word(integer_t<bits_of<T>, true>(value))
                   : Word(integer_t<bits_of<T>, false>(value));
}

template <class Wide, class A, class B> NPU_SIM_INLINE constexpr Wide product(A a, B b) {
  if constexpr (Float<Wide>)
    return flush(float(a) * float(b));
  else
    return Wide(a) * Wide(b);
}

template <class T> NPU_SIM_INLINE T plus(T a, T b) {
  if constexpr (std::is_same_v<T, float>)
    return aligned_sum(a, b, binade(b));
  else
    return T(a + b);
}

template <class Wide, class A, class B> NPU_SIM_INLINE Wide plus_product(Wide sum, A a, B b) {
  if constexpr (Float<Wide>)
    return aligned_sum(sum, float(a) * float(b), binade(a) * binade(b));
  else
    return sum + product<Wide>(a, b);
}

// sum + a * b + c * d in one step, in which floats are rounded once.
template <class Wide, class A, class B>
NPU_SIM_INLINE Wide plus_products(Wide sum, A a, B b, A c, B d) {
  if constexpr (Float<Wide>) {
    const float first = binade(a) * binade(b), second = binade(c) * binade(d);
    const float top = range<float>{binade(sum), 0x1p126f}.clamp(first < second ? second : first);
    return flush(double(aligned_to(top, sum)) + aligned_to(top, float(a) * float(b)) +
                 aligned_to(top, float(c) * float(d)));
  } else {
    return sum + product<Wide>(a, b) + product<Wide>(c, d);
  }
}

template <class Wide, class A, class B> NPU_SIM_INLINE Wide minus_product(Wide sum, A a, B b) {
  if constexpr (Float<Wide>)
    return plus_product(sum, -float(a), b);
  else
    return sum - product<Wide>(a, b);
}

// Integers wrap. Floats are computed in an accumulator and rounded once on the way out.
template <class V, class Function> NPU_SIM_INLINE V compute(Function lane_at) {
  if constexpr (std::is_same_v<typename V::lane, bfloat16>)
    return narrow<V>(generate<lanes<float, V::size()>>(lane_at));
  else
    return generate<V>(lane_at);
}

// `function` of each lane, rounded to nearest whatever the mode: for what the device approximates.
template <class To, class From, class Function>
inline To evaluated(const From &from, Function function) {
  count_operation(To::size());
  return generate<To>([&](unsigned i) {
    const float result = flush(function(from.peek(i)));
    if constexpr (std::is_same_v<typename To::lane, bfloat16>)
      return bfloat16::from_bits(round_to_bfloat16(result, bfloat16_bias(rnd_conv_even)));
    else
      return result;
  });
}

template <class V, class A, class B> NPU_SIM_INLINE V sum(const A &a, const B &b) {
  using T = working_t<typename V::lane>;
  return compute<V>([&](unsigned i) { return plus(T(lane_of(a, i)), T(lane_of(b, i))); });
}

template <class V, class A, class B> NPU_SIM_INLINE V difference(const A &a, const B &b) {
  using T = working_t<typename V::lane>;
  return compute<V>([&](unsigned i) { return plus(T(lane_of(a, i)), T(-T(lane_of(b, i)))); });
}

// `first ? a : b`, in a form that vectorises for bfloat16 too.
template <class T> constexpr T choose(bool first, T a, T b) {
  if constexpr (std::is_same_v<T, bfloat16>)
    return bfloat16::from_bits(choose(first, a.bits, b.bits));
  else
    return first ? a : b;
}

template <class T> constexpr T larger(T a, T b) { return choose(is_below(a, b), b, a); }
template <class T> constexpr T smaller(T a, T b) { return choose(is_at_least(a, b), b, a); }

template <class T> constexpr T magnitude(T value) {
  if constexpr (std::is_same_v<T, bfloat16>)
    return bfloat16::from_bits(value.bits & 0x7fff);
  else if constexpr (Float<T>)
    return __builtin_fabs(value);
  else
    return value < 0 ? T(-value) : value;
}

// A whole number as an integer of type `T`, clamped.
template <class T> inline T clamp_to(double whole) {
  const auto limits = saturation_range<int64_t>(bits_of<T>, is_signed<T>, saturation_on);
  return T(int64_t(
      range<double>{double(limits.low), double(limits.high)}.clamp(whole == whole ? whole : 0)));
}

inline int32_t floor_to_int(bfloat16 value, int shift) {
  return clamp_to<int32_t>(__builtin_floor(double(value) * power_of_two(shift)));
}

template <class T> inline T round_to_int(float value, int shift) {
  return clamp_to<T>(__builtin_rint(double(value) * power_of_two(shift)));
}

} // namespace npu_model
