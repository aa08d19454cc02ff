// Lane-wise addition, sign changes, shifts and bit operations.
#pragma once

#include "accum.hpp"
#include "compare.hpp"

namespace aie {
namespace detail {

template <class V, class Function> NPU_SIM_INLINE auto map(const V &v, Function function) {
  model::count_operation(V::size());
  const auto &from = operand(v);
  return model::generate<register_t<typename V::value_type, V::size()>>(
      [&](unsigned i) { return function(from.peek(i)); });
}

// The lanes of the accumulator that a vector passes through.
template <class V>
using accumulated_t = model::lanes<model::default_tag_t<typename V::value_type>, V::size()>;

template <class Acc, class X>
concept AddsTo =
    Accum<Acc> && (std::is_same_v<Acc, X> || Elem<X> || (Vector<X> && Acc::size() == X::size()));

// What can be added to an accumulator, as one.
template <class Acc, class X> NPU_SIM_INLINE Acc as_accum(const X &x) {
  if constexpr (Accum<X>)
    return x;
  else if constexpr (Elem<X>)
    return as_accum<Acc>(model::splat<model::lanes<model::read_t<X>, Acc::size()>>(x));
  else if constexpr (Acc::is_floating_point() == model::Float<typename X::value_type>)
    return model::widen<Acc>(operand(x));
  else
    npu_sim_report_unsupported("a sum of integer and floating point lanes");
}

} // namespace detail

#define NPU_SIM_ADDITION(name, function, op)                                                 \
  template <class A, class B>                                                                \
    requires detail::Operands<A, B>                                                          \
  NPU_SIM_INLINE auto name(const A &a, const B &b) {                                         \
    model::count_operation(detail::vector_of<A, B>::size());                                 \
    return model::function<detail::vector_of<A, B>>(detail::operand(a), detail::operand(b)); \
  }                                                                                          \
  template <class A, class B>                                                                \
    requires detail::AddsTo<A, B>                                                            \
  NPU_SIM_INLINE A name(const A &a, const B &b) {                                            \
    model::count_operation(A::size());                                                       \
    return model::function<A>(a, detail::as_accum<A>(b));                                    \
  }                                                                                          \
  template <class A, class B>                                                                \
    requires detail::SameFloats<A, B>                                                        \
  model::read_t<A> name(const A &a, const B &b) {                                            \
    return detail::operand(a) op detail::operand(b);                                         \
  }                                                                                          \
  NPU_SIM_OTHERWISE(name, "aie::" #name NPU_SIM_OPERANDS                                     \
                          "; or an accumulator and then its like, a vector or a scalar")     \
  template <class A, class B>                                                                \
    requires(detail::Operands<A, B> && detail::IntegerVector<detail::vector_of<A, B>> &&     \
             detail::vector_of<A, B>::type_bits() > 4)                                       \
  auto saturating_##name(const A &a, const B &b) {                                           \
    using V = detail::vector_of<A, B>;                                                       \
    using Wide = detail::accumulated_t<V>;                                                   \
    static_assert(!model::is_aie2p || V::type_bits() < 32 || V::size() <= 32,                \
                  "npu2 saturates at most 32 lanes of 32-bit integers at a time");           \
    return model::narrow<V>(model::function<Wide>(detail::operand(a), detail::operand(b)));  \
  }                                                                                          \
  NPU_SIM_OTHERWISE(saturating_##name, "aie::saturating_" #name                              \
                                       " is for integers of 8 to 32 bits, and" NPU_SIM_OPERANDS)

NPU_SIM_ADDITION(add, sum, +)
NPU_SIM_ADDITION(sub, difference, -)

// The API leaves unsigned numbers as they are.
template <Elem T> model::read_t<T> neg(const T &value) {
  if constexpr (model::is_signed<model::read_t<T>>)
    return -detail::operand(value);
  else
    return value;
}

template <class V>
  requires Vector<V> || Accum<V>
inline auto neg(const V &v) {
  return detail::map(v, [](auto x) { return model::is_signed<decltype(x)> ? decltype(x)(-x) : x; });
}

template <Vector V> inline auto abs(const V &v) {
  return detail::map(v, [](auto x) { return model::magnitude(x); });
}
template <Elem T> constexpr model::read_t<T> abs(const T &value) {
  return model::magnitude<model::read_t<T>>(value);
}
NPU_SIM_OTHERWISE(abs, "aie::abs takes a vector or one of its elements; an accumulator needs "
                       "to_vector first")

#define NPU_SIM_BITWISE(name, op)                                                              \
  template <class A, detail::IntegerVector B>                                                  \
    requires detail::Operands<A, B>                                                            \
  inline auto name(const A &a, const B &b) {                                                   \
    return detail::lanewise(a, b, [](auto x, auto y) { return x op y; });                      \
  }                                                                                            \
  NPU_SIM_OTHERWISE(name, "aie::" #name " takes two integer vectors of one type, or a scalar " \
                          "of exactly the element type and then the vector, in that order")

NPU_SIM_BITWISE(bit_and, &)
NPU_SIM_BITWISE(bit_or, |)
NPU_SIM_BITWISE(bit_xor, ^)

template <detail::IntegerVector V> inline auto bit_not(const V &v) {
  return detail::map(v, [](auto x) { return ~x; });
}

// It passes through an accumulator, so the core's saturation applies.
template <detail::IntegerVector V> inline auto upshift(const V &v, unsigned shift) {
  return model::narrow<detail::vector_of<V>>(
      model::widen<detail::accumulated_t<V>>(detail::operand(v), shift));
}

// These round down, whatever the core's mode.
template <detail::IntegerVector V> inline auto downshift(const V &v, unsigned shift) {
  using T = typename V::value_type;
  constexpr unsigned bits = model::bits_of<T>;
  if (shift > max_shift)
    npu_sim_report_unsupported("a downshift by more than aie::max_shift");
  if (!model::is_signed<T> && shift >= bits)
    return zeros<T, V::size()>();
  return detail::map(v, [=](T x) { return x >> (shift < bits ? shift : bits - 1); });
}

template <detail::IntegerVector V> inline auto logical_downshift(const V &v, unsigned shift) {
  using T = typename V::value_type;
  return vector_cast<T>(
      aie::downshift(vector_cast<model::integer_t<model::bits_of<T>, false>>(v), shift));
}

NPU_SIM_OTHERWISE(bit_not, "aie::bit_not takes a vector of integers")
NPU_SIM_OTHERWISE(upshift, "aie::upshift takes a vector of integers and a count")
NPU_SIM_OTHERWISE(downshift, "aie::downshift takes a vector of integers and a count")
NPU_SIM_OTHERWISE(logical_downshift,
                  "aie::logical_downshift takes a vector of integers and a count")

} // namespace aie
