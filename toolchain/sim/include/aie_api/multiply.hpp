// Lane-wise multiplication into accumulators, and the operand modifiers that go with it.
#pragma once

#include "arithmetic.hpp"

namespace aie {
namespace detail {

// An integer vector whose sign is chosen at run time.
template <class V> struct signed_as {
  using value_type = typename V::value_type;
  using lane = decltype(model::with_sign(value_type(), true));
  using is_factor = void;

  V v;
  bool is_signed;

  static constexpr unsigned size() { return V::size(); }
  lane get(unsigned i) const { return model::with_sign(v.get(i), is_signed); }
};

// An accumulator from which `mac` is to subtract.
template <class Acc> struct subtracting {
  Acc acc;
};

template <class X>
concept VectorFactor = Vector<X> || requires { typename X::is_factor; };

template <class A, class B>
concept Factors = (VectorFactor<A> && Elem<B>) || (Elem<A> && VectorFactor<B>) ||
                  (VectorFactor<A> && VectorFactor<B> && A::size() == B::size());

template <class X> struct element {
  using type = typename X::value_type;
};
template <class V, size_t Count> struct element<std::array<V, Count>> : element<V> {};
template <Elem X> struct element<X> {
  using type = X;
};

template <class Tag, class A, class B>
using product_t =
    accum<model::tag_or_default_t<Tag, typename element<A>::type, typename element<B>::type>,
          model::pick<Elem<A>, B, A>::size()>;

// Loads what an iterator refers to; anything else is ready as it is.
template <class X> NPU_SIM_INLINE decltype(auto) factor(const X &x) {
  if constexpr (Vector<X>)
    return operand<vector_of<X>>(x);
  else
    return (x);
}

// `combine(i, a[i], b[i])` for each lane.
template <class Acc, class A, class B, class Combine>
NPU_SIM_INLINE Acc multiply(const A &a, const B &b, Combine combine) {
  static_assert(Acc::size() == model::pick<Elem<A>, B, A>::size(), "the sizes differ");
  const auto &left = factor(a);
  const auto &right = factor(b);
  return model::generate<Acc>(
      [&](unsigned i) { return combine(i, model::lane_of(left, i), model::lane_of(right, i)); });
}

} // namespace detail

template <class X> X op_none(const X &x) { return x; }
template <Accum Acc> Acc op_add(const Acc &acc) { return acc; }
template <Accum Acc> detail::subtracting<Acc> op_sub(const Acc &acc) { return {acc}; }
template <class Acc> Acc op_zero(const Acc &acc, bool to_zero) { return to_zero ? Acc() : acc; }
template <Vector V> auto op_sign(const V &v, bool is_signed) {
  return detail::signed_as<detail::vector_of<V>>{v, is_signed};
}
auto op_abs(const auto &x) { return aie::abs(x); }
auto op_conj(const auto &x) { return aie::conj(x); }
auto op_max(const auto &a, const auto &b) { return aie::max(a, b); }
auto op_min(const auto &a, const auto &b) { return aie::min(a, b); }

template <AccumElemBaseType Tag = accauto, class A, class B>
  requires detail::Factors<A, B>
NPU_SIM_INLINE auto mul(const A &a, const B &b) {
  using Acc = detail::product_t<Tag, A, B>;
  return detail::multiply<Acc>(
      a, b, [](unsigned, auto x, auto y) { return model::product<typename Acc::lane>(x, y); });
}

template <AccumElemBaseType Tag = accauto, class A, class B>
  requires detail::Factors<A, B>
NPU_SIM_INLINE auto negmul(const A &a, const B &b) {
  return aie::neg(aie::mul<Tag>(a, b));
}

template <Accum Acc, class A, class B>
  requires detail::Factors<A, B>
NPU_SIM_INLINE Acc mac(const Acc &acc, const A &a, const B &b) {
  return detail::multiply<Acc>(
      a, b, [&](unsigned i, auto x, auto y) { return model::plus_product(acc.get(i), x, y); });
}

template <Accum Acc, class A, class B>
  requires detail::Factors<A, B>
NPU_SIM_INLINE Acc msc(const Acc &acc, const A &a, const B &b) {
  return detail::multiply<Acc>(
      a, b, [&](unsigned i, auto x, auto y) { return model::minus_product(acc.get(i), x, y); });
}

template <class Acc> Acc mac(const detail::subtracting<Acc> &from, const auto &a, const auto &b) {
  return aie::msc(from.acc, a, b);
}

template <model::Float A, model::Float B> auto mul(A a, B b) { return a * b; }
template <model::Float T> T mac(T sum, model::Float auto a, model::Float auto b) {
  return sum + a * b;
}
template <model::Float T> T msc(T sum, model::Float auto a, model::Float auto b) {
  return sum - a * b;
}

template <AccumElemBaseType Tag = accauto, Vector V> inline auto mul_square(const V &v) {
  return aie::mul<Tag>(v, v);
}
inline auto mac_square(const auto &acc, const Vector auto &v) { return aie::mac(acc, v, v); }
inline auto msc_square(const auto &acc, const Vector auto &v) { return aie::msc(acc, v, v); }

template <ComplexElem T> auto abs_square(T value) {
  return model::part_t<T>(value.real * value.real + value.imag * value.imag);
}

template <class T = int32_t, ComplexVector V> auto abs_square(const V &v, int shift = 0) {
  using Tag = model::pick<V::is_floating_point(), accfloat, acc64>;
  return aie::mac_square(aie::mul_square<Tag>(aie::real(v)), aie::imag(v))
      .template to_vector<model::pick<V::is_floating_point(), float, T>>(shift);
}

// acc + coefficients[first] * data[0] + coefficients[first + 1] * data[1] + ...
template <unsigned Lanes, Accum Acc, Vector Coefficients, Vector... Data>
inline Acc accumulate(Acc acc, const Coefficients &coefficients, unsigned first,
                      const Data &...data) {
  const detail::vector_of<Coefficients> weights = coefficients;
  ((acc =
        aie::mac(acc, weights[first++], detail::vector_of<Data>(data).template extract<Lanes>(0))),
   ...);
  return acc;
}

template <unsigned Lanes, Accum Acc, Vector Data, size_t Count>
Acc accumulate(Acc acc, const Vector auto &coefficients, unsigned first,
               const std::array<Data, Count> &data) {
  for (const Data &next : data)
    acc = aie::accumulate<Lanes>(acc, coefficients, first++, next);
  return acc;
}

template <unsigned Lanes, AccumElemBaseType Tag = accauto, Vector Coefficients, class Data>
inline auto accumulate(const Coefficients &coefficients, unsigned first, const Data &data,
                       const auto &...more) {
  using Acc = accum<model::tag_or_default_t<Tag, typename Coefficients::value_type,
                                            typename detail::element<Data>::type>,
                    Lanes>;
  return aie::accumulate<Lanes>(Acc(), coefficients, first, data, more...);
}

} // namespace aie
