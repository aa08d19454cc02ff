// Reductions across the lanes of a vector.
#pragma once

#include "multiply.hpp"

namespace aie {
namespace detail {

// Combines the upper half with the lower until one lane is left. For floats the order matters.
template <class T, unsigned N, class Function>
NPU_SIM_INLINE T fold_halves(const model::lanes<T, N> &v, Function combine) {
  static_assert(model::is_power_of_two(N), "a reduction needs a power of two of lanes");
  if constexpr (N == 1)
    return v.get(0);
  else
    return fold_halves(model::generate<model::lanes<T, N / 2>>(
                           [&](unsigned i) { return T(combine(v.get(i), v.get(i + N / 2))); }),
                       combine);
}

// The lanes in the type that arithmetic on them is done in.
template <class V> NPU_SIM_INLINE auto working_lanes(const V &v) {
  using T = typename V::value_type;
  using Working = model::pick<model::Nibble<T>, int8_t, model::working_t<T>>;
  const auto &from = factor(v);
  return model::converted<model::lanes<Working, V::size()>>(from);
}

} // namespace detail

template <Vector V> inline typename V::value_type reduce_add(const V &v) {
  const auto total = detail::fold_halves(detail::working_lanes(v),
                                         [](auto x, auto y) { return model::plus(x, y); });
  if constexpr (std::is_same_v<typename V::value_type, bfloat16>)
    return bfloat16::from_bits(model::round_to_bfloat16(total, model::modes.to_bfloat16));
  else
    return typename V::value_type(total);
}

template <RealVector V> inline typename V::value_type reduce_max(const V &v) {
  return detail::fold_halves(detail::working_lanes(v),
                             [](auto x, auto y) { return model::larger(x, y); });
}

template <RealVector V> inline typename V::value_type reduce_min(const V &v) {
  return detail::fold_halves(detail::working_lanes(v),
                             [](auto x, auto y) { return model::smaller(x, y); });
}

// Every step leaves the accumulator, so each rounds and saturates.
template <AccumElemBaseType Tag = accauto, Vector V> typename V::value_type reduce_mul(const V &v) {
  using T = typename V::value_type;
  return detail::fold_halves(detail::vector_of<V>(v), [](T x, T y) {
    return aie::mul<Tag>(vector<T, 2>(x), y).template to_vector<T>().get(0);
  });
}

// The sum of each argument, one to a lane.
template <Vector V, Vector... More> auto reduce_add_v(const V &v, const More &...more) {
  return detail::vector_of<V>(aie::reduce_add(v), aie::reduce_add(more)...);
}

auto add_reduce(const Vector auto &v) { return aie::reduce_add(v); }
auto max_reduce(const Vector auto &v) { return aie::reduce_max(v); }
auto min_reduce(const Vector auto &v) { return aie::reduce_min(v); }
auto mul_reduce(const Vector auto &v) { return aie::reduce_mul(v); }
auto add_reduce_v(const Vector auto &...vectors) { return aie::reduce_add_v(vectors...); }

} // namespace aie
