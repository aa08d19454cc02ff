// Reciprocals, roots, division and the transcendental functions.
#pragma once

#include "multiply.hpp"

namespace aie {
namespace detail {

template <class V>
concept FloatVector = Vector<V> && model::Float<typename V::value_type>;

template <unsigned N> accum<accfloat, N> floats(float value) {
  return model::splat<accum<accfloat, N>>(value);
}

template <class T, unsigned N>
NPU_SIM_INLINE vector<T, N> times(const vector<T, N> &a, const auto &b) {
  return aie::mul(a, b).template to_vector<T>();
}

// Where the device has no instruction, it refines a guess made from the bits and rounds each step.
// That leaves errors of a few steps of bfloat16, which show in results, so we take the same steps.
template <class T>
inline constexpr bool is_estimated = std::is_same_v<T, bfloat16> || !model::is_aie2p;

template <class T, unsigned N> vector<T, N> estimate_inverse(const vector<T, N> &x) {
  using V = vector<T, N>;
  using Bits = model::integer_t<model::bits_of<T>, true>;
  constexpr Bits pivot = 0x7eb53567 >> (32 - model::bits_of<T>);
  constexpr T gain = 1.9395974f;
  const V guess = vector_cast<T>(aie::sub(pivot, vector_cast<Bits>(x)));
  const V residue = aie::add(aie::negmul(x, guess), 1.436142f);
  const V negated = aie::negmul(times(residue, guess), gain);
  const V correction = aie::mac(floats<N>(2), negated, x);
  return aie::negmul(negated, correction);
}

template <class T, unsigned N> vector<T, N> estimate_inverse_root(const vector<T, N> &x) {
  using V = vector<T, N>;
  constexpr float gain = 0.703952253f, intercept = gain * 2.38924456f;
  constexpr T rounded_gain = gain;
  const V guess = model::compute<V>([&](unsigned i) {
    return model::decoded(0x5f1ffff9 - (int32_t(model::encoding(x.get(i))) >> 1));
  });
  const V correction = aie::msc(floats<N>(intercept), times(x, rounded_gain), times(guess, guess));
  return times(guess, correction);
}

} // namespace detail

template <detail::FloatVector V> inline detail::vector_of<V> inv(const V &v) {
  if constexpr (detail::is_estimated<typename V::value_type>)
    return detail::estimate_inverse(detail::vector_of<V>(v));
  else
    return detail::map(v, [](float x) { return 1 / x; });
}

template <detail::FloatVector V> inline detail::vector_of<V> invsqrt(const V &v) {
  if constexpr (detail::is_estimated<typename V::value_type>)
    return detail::estimate_inverse_root(detail::vector_of<V>(v));
  else
    return detail::map(v, [](float x) { return 1 / __builtin_sqrt(x); });
}

template <detail::FloatVector V> inline auto sqrt(const V &v) {
  return detail::map(v, [](float x) { return __builtin_sqrtf(x); });
}

template <model::Float T> T inv(T x) {
  if constexpr (std::is_same_v<T, bfloat16>)
    return aie::inv(vector<T, 1>(x)).get(0);
  else
    return 1 / x;
}

template <model::Float T> T invsqrt(T x) {
  if constexpr (std::is_same_v<T, bfloat16>)
    return aie::invsqrt(vector<T, 1>(x)).get(0);
  else
    return 1 / __builtin_sqrt(x);
}

template <model::Float T> T sqrt(T x) { return __builtin_sqrt(double(x)); }

template <unsigned N> auto inv(const accum<accfloat, N> &acc) {
  return accum<accfloat, N>(aie::inv(acc.to_vector()));
}
template <unsigned N> auto invsqrt(const accum<accfloat, N> &acc) {
  return accum<accfloat, N>(aie::invsqrt(acc.to_vector()));
}
template <unsigned N> auto sqrt(const accum<accfloat, N> &acc) {
  return accum<accfloat, N>(aie::sqrt(acc.to_vector()));
}

inline float div(float a, float b) { return a / b; }
template <Vector V> inline auto div(const V &a, const auto &b) { return aie::mul(a, aie::inv(b)); }

#if __AIE_ARCH__ == 21
template <model::Float To = bfloat16, unsigned N> auto tanh(const vector<float, N> &v) {
  return model::evaluated<vector<To, N>>(v, [](float x) { return __builtin_tanhf(x); });
}

template <model::Float To = bfloat16, unsigned N> auto exp2(const vector<float, N> &v) {
  return model::evaluated<vector<To, N>>(v, [](float x) { return __builtin_exp2f(x); });
}
#endif

} // namespace aie
