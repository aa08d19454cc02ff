// Reciprocals, roots, division and the transcendental functions.
#pragma once

#include "multiply.hpp"

namespace aie {
namespace detail {

template <unsigned N> accum<accfloat, N> floats(float value) {
  return model::splat<accum<accfloat, N>>(value);
}

template <class T, unsigned N>
NPU_SIM_INLINE vector<T, N> times(const vector<T, N> &a, const auto &b) {
  return aie::mul(a, b).template to_vector<T>();
}

// npu1 has no instruction for these, so it refines a guess made from the bits and rounds each step.
// That leaves errors of a few steps of bfloat16, which show in results, so we take the same steps.
template <class T, unsigned N> vector<T, N> estimate_inverse(const vector<T, N> &x) {
  using V = vector<T, N>;
  using Bits = model::integer_t<model::bits_of<T>, true>;
  constexpr Bits pivot = 0x7eb53567 >> (32 - model::bits_of<T>);
  constexpr T gain = 1.9395974f;
  const V guess = vector_cast<T>(aie::sub(pivot, vector_cast<Bits>(x)));
  const V residue = aie::add(aie::negmul(x, guess), 1.436142f).template to_vector<T>();
  const V negated = aie::negmul(times(residue, guess), gain).template to_vector<T>();
  const V correction = aie::mac(floats<N>(2), negated, x).template to_vector<T>();
  return aie::negmul(negated, correction).template to_vector<T>();
}

template <class T, unsigned N> vector<T, N> estimate_inverse_root(const vector<T, N> &x) {
  using V = vector<T, N>;
  constexpr float gain = 0.703952253f, intercept = gain * 2.38924456f;
  constexpr T rounded_gain = gain;
  const V guess = model::compute<V>([&](unsigned i) {
    return model::decoded(0x5f1ffff9 - (int32_t(model::encoding(x.peek(i))) >> 1));
  });
  const V correction = aie::msc(floats<N>(intercept), times(x, rounded_gain), times(guess, guess))
                           .template to_vector<T>();
  return times(guess, correction);
}

// `function` of each lane in float. A bfloat16 is then rounded by the core's mode.
template <class V, class Function> inline vector_of<V> in_float(const V &v, Function function) {
  using T = typename V::value_type;
  const auto &from = operand(v);
  return model::compute<vector_of<V>>([&](unsigned i) {
    const float result = function(float(from.peek(i)));
    if constexpr (model::Float<T>)
      return result;
    else
      return model::clamp_to<T>(result);
  });
}

// npu1 refines a guess for vectors of floats, and for a scalar bfloat16.
template <class V>
concept Estimated = !model::is_aie2p && FloatVector<V>;

} // namespace detail

template <Vector V> inline detail::vector_of<V> inv(const V &v) {
  if constexpr (detail::Estimated<V>)
    return detail::estimate_inverse(detail::operand(v));
  else
    return detail::in_float(v, [](float x) { return 1 / x; });
}

template <Vector V> inline detail::vector_of<V> invsqrt(const V &v) {
  if constexpr (detail::Estimated<V>)
    return detail::estimate_inverse_root(detail::operand(v));
  else
    return detail::in_float(v, [](float x) { return 1 / __builtin_sqrt(x); });
}

template <Vector V> inline detail::vector_of<V> sqrt(const V &v) {
  return detail::in_float(v, [](float x) { return __builtin_sqrtf(x); });
}

#define NPU_SIM_SCALAR_FORM(name, of_float)                                              \
  template <Elem E, class T = model::read_t<E>> T name(E value) {                        \
    const T x = value;                                                                   \
    if constexpr (std::is_same_v<T, float>)                                              \
      return of_float;                                                                   \
    else                                                                                 \
      return aie::name(broadcast<T, 128 / model::bits_of<T>>(x)).get(0);                 \
  }                                                                                      \
  NPU_SIM_OTHERWISE(name, "aie::" #name " takes a vector or one of its elements: not a " \
                          "double, and an accumulator only after to_vector")

NPU_SIM_SCALAR_FORM(inv, 1 / x)
NPU_SIM_SCALAR_FORM(invsqrt, 1 / __builtin_sqrt(x))
NPU_SIM_SCALAR_FORM(sqrt, __builtin_sqrtf(x))

inline float div(float a, float b) { return a / b; }

template <detail::FloatVector V, class X>
  requires(detail::Operands<V, X> && (Vector<X> || detail::FloatScalar<X>))
inline auto div(const V &a, const X &b) {
  return aie::mul(a, aie::inv(b));
}
NPU_SIM_OTHERWISE(div, "aie::div is for bfloat16 or float, and" NPU_SIM_OPERANDS)

#if __AIE_ARCH__ == 21
// The instruction gives bfloat16, and AMD's has nothing behind any other result.
template <class To = bfloat16, unsigned N> auto tanh(const vector<float, N> &v) {
  if constexpr (!std::is_same_v<To, bfloat16>)
    npu_sim_report_unsupported("aie::tanh to anything but bfloat16");
  return model::evaluated<vector<To, N>>(v, [](float x) { return model::hyperbolic_tangent(x); });
}

template <class To = bfloat16, unsigned N>
  requires std::is_same_v<To, bfloat16>
auto exp2(const vector<float, N> &v) {
  return model::evaluated<vector<To, N>>(v, [](float x) { return model::rough_two_to_the(x); });
}

NPU_SIM_OTHERWISE(tanh, "aie::tanh takes a vector of float, and gives one of bfloat16")
NPU_SIM_OTHERWISE(exp2, "aie::exp2 takes a vector of float, and gives one of bfloat16")
#else
NPU_SIM_OTHERWISE(tanh, "only npu2 has aie::tanh; on npu1, use getTanhBf16 of lut_based_ops.h")
NPU_SIM_OTHERWISE(exp2, "only npu2 has aie::exp2; on npu1, use getExpBf16 of lut_based_ops.h")
#endif

} // namespace aie
