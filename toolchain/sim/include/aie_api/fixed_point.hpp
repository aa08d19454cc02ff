// Conversions between floating point and integers with `shift` bits of fraction.
#pragma once

#include "expr.hpp"

namespace aie {
namespace detail {

// On npu1, AMD's conversions leave their constants undefined for more than 64 lanes.
template <class V> inline constexpr bool has_unset_constants = !model::is_aie2p && V::size() > 64;

// Rounds to nearest even and saturates. Up to 16 bits, the device adds a number so large that the
// sum's low bits are the result, so a value between about -2^24 and -2^23 comes out positive.
template <class To, class From>
inline auto rounded_to_fixed(const From &from, int shift, bool is_signed) {
  using T = typename To::value_type;
  static_assert(model::is_aie2p || model::bits_of<T> < 32 || To::size() <= 32,
                "npu1 turns at most 32 floats at a time into 32-bit integers");
  if constexpr (has_unset_constants<To>)
    return model::undefined<To>();
  const float large = model::decoded(uint32_t(0x4b01 - 128 * shift) << 16);
  const auto whole = model::generate<model::lanes<int64_t, To::size()>>([&](unsigned i) -> int64_t {
    if constexpr (model::bits_of<T> == 32)
      return model::round_to_int<T>(from.peek(i), shift);
    else
      return int32_t(model::encoding(model::plus(float(from.peek(i)), large)) -
                     model::encoding(large));
  });
  return model::saturate<To>(whole, is_signed, model::saturation_on);
}

template <class T>
concept IntegerElem = ElemBaseType<T> && model::Integer<T>;

} // namespace detail

// On npu1, AMD's saturates even an unsigned result as if it were signed.
template <detail::IntegerElem To = int32_t, model::Float From, unsigned N>
inline auto to_fixed(const vector<From, N> &v, int shift = 0) {
  return detail::rounded_to_fixed<vector<To, N>>(v, shift,
                                                 !model::is_aie2p || model::is_signed<To>);
}

template <detail::IntegerElem To = int32_t, unsigned N>
inline auto to_fixed(const accum<accfloat, N> &acc, int shift = 0) {
  return aie::to_fixed<To>(acc.to_vector(), shift);
}

// npu2 has a scalar instruction, whose result it cuts to int16. To int8, AMD's shifts after it
// has dropped the fraction.
template <class To = int32_t>
  requires model::OneOf<To, int8_t, int16_t, int32_t>
To to_fixed(float value, int shift = 0) {
  if constexpr (!model::is_aie2p)
    return aie::to_fixed<To>(broadcast<float, 16>(value), shift).get(0);
  else if constexpr (sizeof(To) == 1)
    return model::clamp_to<int32_t>(value) << shift;
  else
    return model::round_to_int<int32_t>(value, shift);
}

NPU_SIM_OTHERWISE(to_fixed,
                  "aie::to_fixed turns a vector of bfloat16 or float into integers, or one "
                  "float into int8, int16 or int32")

// On npu2, AMD's takes no notice of `is_signed`.
template <detail::IntegerElem To = int32_t, class V>
  requires(model::is_signed<To> && V::is_floating_point() &&
           model::bits_of<To> <= model::lane_bits<V>)
auto to_fixed_sign(const V &v, bool is_signed, int shift = 0) {
  return detail::rounded_to_fixed<vector<To, V::size()>>(v, shift, model::is_aie2p || is_signed);
}
NPU_SIM_OTHERWISE(to_fixed_sign,
                  "aie::to_fixed_sign turns floats into signed integers that are no wider")

// The instruction gives an int32, of which an int16 takes the low half.
template <class To = int32_t, unsigned N>
  requires model::OneOf<To, int16_t, int32_t>
inline vector<To, N> to_fixed_floor(const vector<bfloat16, N> &v, int shift = 0) {
  return model::generate<vector<To, N>>(
      [&](unsigned i) { return To(model::floor_to_int(v.peek(i), shift)); });
}
NPU_SIM_OTHERWISE(to_fixed_floor,
                  "aie::to_fixed_floor turns a vector of bfloat16 into int16 or int32")

template <model::Float To = float, class V>
  requires(model::Integer<model::lane_t<typename V::value_type>> && V::size() > 0 &&
           (Accum<V> ? std::is_same_v<To, float> : detail::Factor<V>))
inline vector<To, V::size()> to_float(const V &v, int shift = 0) {
  if constexpr (!Accum<V> && detail::has_unset_constants<V>)
    return {};
  const auto &from = detail::operand(v);
  return model::compute<vector<To, V::size()>>(
      [&](unsigned i) { return float(from.peek(i)) * model::power_of_two(-shift); });
}

template <model::Float To = float> To to_float(int value, int shift = 0) {
  return aie::to_float<To>(broadcast<int32_t, 8>(value), shift).get(0);
}

NPU_SIM_OTHERWISE(to_float,
                  "aie::to_float turns a vector of integers into bfloat16 or float, or an "
                  "accumulator of integers into float")

} // namespace aie
