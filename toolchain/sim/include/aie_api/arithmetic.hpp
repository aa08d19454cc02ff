// Lane-wise addition, sign changes, shifts and bit operations.
#pragma once

#include "accum.hpp"
#include "compare.hpp"

namespace aie {
namespace detail {

template <class V, class Function> NPU_SIM_INLINE auto map(const V &v, Function function) {
  using Result = register_t<typename V::value_type, V::size()>;
  const auto &from = operand<Result>(v);
  return model::generate<Result>([&](unsigned i) { return function(from.get(i)); });
}

template <class V> using accum_for = accum<model::default_tag_t<typename V::value_type>, V::size()>;

// What can be added to an accumulator, as one.
template <class Acc, class X> NPU_SIM_INLINE Acc as_accum(const X &x) {
  if constexpr (Elem<X>)
    return model::splat<Acc>(model::extend<typename Acc::lane>(x));
  else if constexpr (Vector<X>)
    return Acc(vector_of<X>(x));
  else
    return x;
}

} // namespace detail

#define NPU_SIM_ADDITION(name, function, op)                                         \
  template <class A, class B>                                                        \
    requires detail::Operands<A, B>                                                  \
  NPU_SIM_INLINE auto name(const A &a, const B &b) {                                 \
    using V = detail::vector_of<A, B>;                                               \
    return model::function<V>(detail::operand<V>(a), detail::operand<V>(b));         \
  }                                                                                  \
  template <class A, class B>                                                        \
    requires Accum<A> && (Accum<B> || Vector<B> || Elem<B>)                          \
  NPU_SIM_INLINE A name(const A &a, const B &b) {                                    \
    return model::function<A>(a, detail::as_accum<A>(b));                            \
  }                                                                                  \
  template <model::Float T> T name(T a, T b) { return a op b; }                      \
  template <class A, class B>                                                        \
    requires detail::Operands<A, B>                                                  \
  auto saturating_##name(const A &a, const B &b) {                                   \
    using V = detail::vector_of<A, B>;                                               \
    const auto wide = detail::as_accum<detail::accum_for<V>>(detail::operand<V>(a)); \
    return model::narrow<V>(aie::name(wide, detail::operand<V>(b)));                 \
  }

NPU_SIM_ADDITION(add, sum, +)
NPU_SIM_ADDITION(sub, difference, -)

template <class V>
  requires Vector<V> || Accum<V>
inline auto neg(const V &v) {
  return detail::map(v, [](auto x) { return -x; });
}
template <Elem T> T neg(T value) { return -value; }

template <RealVector V> inline auto abs(const V &v) {
  return detail::map(v, [](auto x) { return model::magnitude(x); });
}
template <RealElem T> constexpr T abs(T value) { return model::magnitude(value); }

template <ComplexElem T> T conj(T value) { return {value.real, model::part_t<T>(-value.imag)}; }
template <ComplexElem T> auto real(T value) { return value.real; }
template <ComplexElem T> auto imag(T value) { return value.imag; }

template <ComplexVector V> auto conj(const V &v) {
  return detail::map(v, [](auto x) { return aie::conj(x); });
}
template <class T, unsigned N> auto real(const vector<model::complex<T>, N> &v) {
  return model::generate<vector<T, N>>([&](unsigned i) { return v.get(i).real; });
}
template <class T, unsigned N> auto imag(const vector<model::complex<T>, N> &v) {
  return model::generate<vector<T, N>>([&](unsigned i) { return v.get(i).imag; });
}

#define NPU_SIM_BITWISE(name, op)                                                             \
  template <class A, class B>                                                                 \
    requires detail::Operands<A, B> && model::Integer<typename detail::vector_of<A, B>::lane> \
  inline auto name(const A &a, const B &b) {                                                  \
    return detail::lanewise(a, b, [](auto x, auto y) { return x op y; });                     \
  }

NPU_SIM_BITWISE(bit_and, &)
NPU_SIM_BITWISE(bit_or, |)
NPU_SIM_BITWISE(bit_xor, ^)

template <Vector V> inline auto bit_not(const V &v) {
  return detail::map(v, [](auto x) { return ~x; });
}

// Shifts pass through an accumulator, so the core's modes apply.
template <Vector V> inline auto upshift(const V &v, unsigned shift) {
  return model::narrow<detail::vector_of<V>>(
      from_vector<typename detail::accum_for<V>::value_type>(v, shift));
}

template <Vector V> inline auto downshift(const V &v, unsigned shift) {
  return model::narrow<detail::vector_of<V>>(detail::as_accum<detail::accum_for<V>>(v), shift);
}

template <Vector V> inline auto logical_downshift(const V &v, unsigned shift) {
  using T = typename V::value_type;
  return vector_cast<T>(
      aie::downshift(vector_cast<model::integer_t<model::bits_of<T>, false>>(v), shift));
}

} // namespace aie
