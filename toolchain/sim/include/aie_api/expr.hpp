// The op_* functions, which change how an operand enters a product.
#pragma once

#include "arithmetic.hpp"

namespace aie {
namespace detail {

// A type that holds an integer `T` and its negative, whichever sign it is read with.
template <class T>
using roomy_t =
    model::pick<model::Float<T>, float,
                model::integer_t<(model::bits_of<T> < 8 ? 16 : 2 * model::bits_of<T>), true>>;

template <class X> struct element {
  using type = typename X::value_type;
};
template <Elem X> struct element<X> {
  using type = model::read_t<X>;
};
template <class X> using element_t = typename element<X>::type;

// A scalar has no lanes of its own, and fits any number.
template <class X> inline constexpr unsigned lane_count = X::size();
template <Elem X> inline constexpr unsigned lane_count<X> = 0;

template <class X> struct modified {
  using value_type = element_t<X>;
  using lane = roomy_t<value_type>;
  using is_factor = void;

  static constexpr unsigned size() { return lane_count<X>; }

  X value;
};

template <class X> struct signed_as : modified<X> {
  bool is_signed;

  auto peek(unsigned i) const {
    return typename signed_as::lane(model::with_sign(model::lane_of(this->value, i), is_signed));
  }
};

template <class X> struct negated_if : modified<X> {
  bool negate;

  auto peek(unsigned i) const {
    const typename negated_if::lane x = model::lane_of(this->value, i);
    return negate ? decltype(x)(-x) : x;
  }
};

template <class X>
concept Factor = Vector<X> || Elem<X> || requires { typename X::is_factor; };

// An accumulator to which the product is added, or from which it is taken, in `mac` and `msc`
// alike.
template <class Acc, bool Subtracts> struct directed {
  Acc acc;
};

template <class X> using plain_t = std::remove_cvref_t<decltype(operand(std::declval<X>()))>;

} // namespace detail

template <class T>
concept VectorOrOp = detail::Factor<T> && detail::lane_count<T> > 0;
template <class T>
concept AccumOrOp = Accum<T> || Accum<decltype(T::acc)>;

template <class X> X op_none(const X &x) { return x; }
template <Accum Acc> detail::directed<Acc, false> op_add(const Acc &acc) { return {acc}; }
template <Accum Acc> detail::directed<Acc, true> op_sub(const Acc &acc) { return {acc}; }

template <Accum Acc> NPU_SIM_INLINE Acc op_zero(const Acc &acc, bool to_zero) {
  return to_zero ? model::zeroed<Acc>() : acc;
}

template <class X>
  requires model::Integer<model::lane_t<typename X::value_type>>
auto op_sign(const X &x, bool is_signed) {
  return detail::signed_as<detail::plain_t<X>>{{x}, is_signed};
}
NPU_SIM_OTHERWISE(op_sign, "aie::op_sign takes a vector or an accumulator of integers, and a bool")

template <detail::Factor X> auto op_neg(const X &x, bool negate) {
  return detail::negated_if<detail::plain_t<X>>{{x}, negate};
}
template <Accum Acc> Acc op_neg(const Acc &acc, bool negate) {
  return negate ? aie::neg(acc) : acc;
}

auto op_abs(const auto &x) { return aie::abs(x); }
auto op_max(const Vector auto &a, const Vector auto &b) { return aie::max(a, b); }
auto op_min(const Vector auto &a, const Vector auto &b) { return aie::min(a, b); }

} // namespace aie
