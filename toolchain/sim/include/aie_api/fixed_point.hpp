// Conversions between floating point and integers with `shift` bits of fraction.
#pragma once

#include "accum.hpp"

namespace aie {
namespace detail {

// Converts the parts of a complex vector as real lanes.
template <class To, class V, class Convert> auto by_parts(const V &v, Convert convert) {
  return vector_cast<To>(convert(vector_cast<model::part_t<typename V::value_type>>(v)));
}

} // namespace detail

// The device has an instruction from bfloat16 to int32, which rounds down, and of whose result an
// int16 takes the low half. The rest goes through the float adder, which rounds to nearest even.
template <class To = int32_t, class From, unsigned N>
inline vector<To, N> to_fixed(const vector<From, N> &v, int shift = 0) {
  static_assert(detail::is_floating_point_v<From>, "to_fixed takes floating point");
  if constexpr (ComplexElem<From>)
    return detail::by_parts<To>(
        v, [=](auto parts) { return to_fixed<model::part_t<To>>(parts, shift); });
  else if constexpr (std::is_same_v<From, bfloat16> && model::OneOf<To, int16_t, int32_t>)
    return model::generate<vector<To, N>>(
        [&](unsigned i) { return To(model::floor_to_int(v.get(i), shift)); });
  else
    return model::generate<vector<To, N>>(
        [&](unsigned i) { return model::round_to_int<To>(v.get(i), shift); });
}

template <class To = int32_t> To to_fixed(float value, int shift = 0) {
  return model::round_to_int<To>(value, shift);
}

template <class To = cint32> To to_fixed(cfloat value, int shift = 0) {
  return to_fixed<To>(vector<cfloat, 1>(value), shift).get(0);
}

template <class To = float, class V>
  requires Vector<V> || Accum<V>
inline vector<To, V::size()> to_float(const V &v, int shift = 0) {
  if constexpr (ComplexElem<To>) {
    return detail::by_parts<To>(
        v, [=](auto parts) { return to_float<model::part_t<To>>(parts, shift); });
  } else {
    const auto &from = detail::operand<detail::register_t<typename V::value_type, V::size()>>(v);
    return model::compute<vector<To, V::size()>>(
        [&](unsigned i) { return float(from.get(i)) * model::power_of_two(-shift); });
  }
}

template <class To = float> To to_float(int value, int shift = 0) {
  return to_float<To>(vector<int32_t, 1>(value), shift).get(0);
}

template <class To = cfloat, ComplexElem From> To to_float(From value, int shift = 0) {
  return to_float<To>(vector<From, 1>(value), shift).get(0);
}

} // namespace aie
