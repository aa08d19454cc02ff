// Lane-wise multiplication into accumulators.
#pragma once

#include "expr.hpp"

namespace aie {
namespace detail {

// Floats of one type, or integers of which neither is more than twice as wide as the other.
template <class A, class B>
concept Multiplies =
    (model::Float<A> && std::is_same_v<A, B>) ||
    (model::Integer<A> && model::Integer<B> && model::bits_of<A> <= 2 * model::bits_of<B> &&
     model::bits_of<B> <= 2 * model::bits_of<A>);

template <class A, class B>
inline constexpr unsigned product_lanes = lane_count<A> ? lane_count<A> : lane_count<B>;

template <class A, class B>
concept Factors = Factor<A> && Factor<B> && Multiplies<element_t<A>, element_t<B>> &&
                  product_lanes<A, B> > 0 && product_lanes<A, B> == product_lanes<B, A>;

template <class Acc, class A, class B> constexpr auto check_accumulator() {
  constexpr unsigned bits = model::bits_of<A> + model::bits_of<B>;
  constexpr bool is_integral = model::Integer<A>, is_wide = Acc::accum_bits() == 64;
  static_assert(Acc::is_floating_point() != is_integral,
                "products of integers go into acc32 or acc64, and those of floats into accfloat");
  static_assert(!model::Nibble<A>, "of two factors only the second can have 4 bits, and then the "
                                   "first has 8");
  static_assert(!is_integral || !is_wide || bits > 16,
                "products of two integers of 8 bits or fewer go into acc32");
  static_assert(!is_integral || is_wide || bits != 64 || model::is_aie2p,
                "on npu1, products of two 32-bit integers go into acc64");
  static_assert(!is_integral || is_wide || bits != 48 || !model::is_aie2p,
                "on npu2, products of a 32-bit and a 16-bit integer go into acc64");
  static_assert(!is_wide || bits != 64 || Acc::size() <= 32 || !model::is_aie2p,
                "npu2 multiplies at most 32 lanes of 32-bit integers into acc64");
}

template <class Acc, class A, class B> constexpr bool accumulates() {
  constexpr unsigned a = model::bits_of<A>, b = model::bits_of<B>;
  if constexpr (model::Float<A>)
    return a == 16;
  else
    return Acc::accum_bits() == 32 ? a <= 16 && b <= 16 && a + b > 8 : a >= 16 && b >= 16;
}

// `combine(i, a[i], b[i])` for each lane.
template <class Acc, class A, class B, class Combine>
NPU_SIM_INLINE auto multiply(const A &a, const B &b, Combine combine) {
  check_accumulator<Acc, element_t<A>, element_t<B>>();
  model::count_products<element_t<A>, element_t<B>>(Acc::size());
  const auto &left = operand(a);
  const auto &right = operand(b);
  return model::generate<Acc>(
      [&](unsigned i) { return combine(i, model::lane_of(left, i), model::lane_of(right, i)); });
}

} // namespace detail

template <class A, class B>
inline constexpr bool is_valid_mul_op_v = detail::Multiplies<model::read_t<A>, model::read_t<B>>;

template <AccumElemBaseType Tag = accauto, class A, class B>
  requires detail::Factors<A, B>
NPU_SIM_INLINE auto mul(const A &a, const B &b) {
  using Acc = accum<model::tag_or_default_t<Tag, detail::element_t<A>, detail::element_t<B>>,
                    detail::product_lanes<A, B>>;
  return detail::multiply<Acc>(
      a, b, [](unsigned, auto x, auto y) { return model::product<typename Acc::lane>(x, y); });
}

template <AccumElemBaseType Tag = accauto, class A, class B>
  requires detail::Factors<A, B>
NPU_SIM_INLINE auto negmul(const A &a, const B &b) {
  static_assert(Vector<A> || !detail::lane_count<A> || !detail::lane_count<B>,
                "aie::negmul takes op_neg or op_sign only on its second vector");
  return aie::neg(aie::mul<Tag>(a, b));
}

template <Accum Acc, class A, class B>
  requires(detail::Factors<A, B> && Acc::size() == detail::product_lanes<A, B>)
NPU_SIM_INLINE auto mac(const Acc &acc, const A &a, const B &b) {
  return detail::multiply<Acc>(
      a, b, [&](unsigned i, auto x, auto y) { return model::plus_product(acc.peek(i), x, y); });
}

template <Accum Acc, class A, class B>
  requires(detail::Factors<A, B> && Acc::size() == detail::product_lanes<A, B>)
NPU_SIM_INLINE auto msc(const Acc &acc, const A &a, const B &b) {
  return detail::multiply<Acc>(
      a, b, [&](unsigned i, auto x, auto y) { return model::minus_product(acc.peek(i), x, y); });
}

template <detail::FloatScalar A, detail::FloatScalar B> auto mul(const A &a, const B &b) {
  return model::common_t<A, B>(detail::operand(a) * detail::operand(b));
}
template <detail::FloatScalar A, detail::FloatScalar B, detail::SameFloats<model::common_t<A, B>> T>
model::read_t<T> mac(const T &sum, const A &a, const B &b) {
  return detail::operand(sum) + detail::operand(a) * detail::operand(b);
}
template <detail::FloatScalar A, detail::FloatScalar B, detail::SameFloats<model::common_t<A, B>> T>
model::read_t<T> msc(const T &sum, const A &a, const B &b) {
  return detail::operand(sum) - detail::operand(a) * detail::operand(b);
}

#define NPU_SIM_FACTORS                                                                          \
  " vectors of one length, or a vector and a scalar: both bfloat16, both float, or integers of " \
  "which neither is more than twice as wide (a plain 3 has 32 bits)"
NPU_SIM_OTHERWISE(mul, "aie::mul takes two" NPU_SIM_FACTORS)
NPU_SIM_OTHERWISE(negmul, "aie::negmul takes two" NPU_SIM_FACTORS)
NPU_SIM_OTHERWISE(mac, "aie::mac takes an accumulator and two" NPU_SIM_FACTORS)
NPU_SIM_OTHERWISE(msc, "aie::msc takes an accumulator and two" NPU_SIM_FACTORS)

template <class Acc, bool Subtracts>
auto mac(const detail::directed<Acc, Subtracts> &to, const auto &a, const auto &b) {
  return Subtracts ? aie::msc(to.acc, a, b) : aie::mac(to.acc, a, b);
}
template <class Acc, bool Subtracts>
auto msc(const detail::directed<Acc, Subtracts> &to, const auto &a, const auto &b) {
  return aie::mac(to, a, b);
}

template <AccumElemBaseType Tag = accauto, Vector V> inline auto mul_square(const V &v) {
  return aie::mul<Tag>(v, v);
}
inline auto mac_square(const auto &acc, const Vector auto &v) { return aie::mac(acc, v, v); }
inline auto msc_square(const auto &acc, const Vector auto &v) { return aie::msc(acc, v, v); }

// acc + coefficients[first] * data[0] + coefficients[first + 1] * data[1] + ...
template <unsigned Lanes, Accum Acc, Vector Coefficients, Vector... Data>
inline auto accumulate(Acc acc, const Coefficients &coefficients, unsigned first,
                       const Data &...data) {
  using T = typename Coefficients::value_type;
  static_assert(Acc::size() == Lanes && ((Data::size() == Lanes) && ...),
                "aie::accumulate<Lanes> takes an accumulator and data of that many lanes");
  static_assert((detail::accumulates<Acc, T, typename Data::value_type>() && ...),
                "aie::accumulate takes bfloat16 for accfloat, integers of up to 16 bits (4 only "
                "with 8) for acc32, and those of 16 or 32 bits for acc64");
  const auto &weights = detail::operand(coefficients);
  const auto add = [&](const auto &term) {
    if constexpr (model::Nibble<T>)
      acc = aie::mac(acc, term, weights.get(first++));
    else
      acc = aie::mac(acc, weights.get(first++), term);
  };
  (add(data), ...);
  return acc;
}

template <unsigned Lanes, Accum Acc, Vector Data, size_t Count>
auto accumulate(Acc acc, const Vector auto &coefficients, unsigned first,
                const std::array<Data, Count> &data) {
  for (const Data &next : data)
    acc = aie::accumulate<Lanes>(acc, coefficients, first++, next);
  return acc;
}

template <unsigned Lanes, AccumElemBaseType Tag = accauto, Vector Coefficients, Vector Data>
inline auto accumulate(const Coefficients &coefficients, unsigned first, const Data &data,
                       const Vector auto &...more) {
  using Sum =
      model::tag_or_default_t<Tag, typename Coefficients::value_type, typename Data::value_type>;
  return aie::accumulate<Lanes>(zeros<Sum, Lanes>(), coefficients, first, data, more...);
}

template <unsigned Lanes, AccumElemBaseType Tag = accauto, Vector Data, size_t Count>
auto accumulate(const Vector auto &coefficients, unsigned first,
                const std::array<Data, Count> &data) {
  return std::apply(
      [&](const auto &...each) {
        return aie::accumulate<Lanes, Tag>(coefficients, first, each...);
      },
      data);
}

template <unsigned Lanes, unsigned First = 0, AccumElemBaseType = accauto>
auto accumulate(const Vector auto &coefficients, const Vector auto &...data) {
  return aie::accumulate<Lanes>(coefficients, First, data...);
}

} // namespace aie
