// Comparisons, selection, minimum and maximum.
#pragma once

#include "mask.hpp"
#include "vector.hpp"

namespace aie {
namespace detail {

// Calls `function` on each pair of lanes, and `collect` on the results.
template <class A, class B, class Collect, class Function>
NPU_SIM_INLINE auto zip_lanes(const A &a, const B &b, Collect collect, Function function) {
  const auto &left = operand<vector_of<A, B>>(a);
  const auto &right = operand<vector_of<A, B>>(b);
  return collect(
      [&](unsigned i) { return function(model::lane_of(left, i), model::lane_of(right, i)); });
}

template <class A, class B, class Function>
NPU_SIM_INLINE auto lanewise(const A &a, const B &b, Function function) {
  return zip_lanes(a, b, [](auto at) { return model::generate<vector_of<A, B>>(at); }, function);
}

template <class A, class B, class Test>
NPU_SIM_INLINE auto compare(const A &a, const B &b, Test test) {
  return zip_lanes(a, b, [](auto at) { return mask<vector_of<A, B>::size()>::where(at); }, test);
}

// Applies `function` to integer operands read as signed or as unsigned.
template <class A, class B, class Function>
auto lanewise_with_sign(const A &a, const B &b, bool is_signed, Function function) {
  return lanewise(a, b, [=](auto x, auto y) {
    return function(model::with_sign(x, is_signed), model::with_sign(y, is_signed));
  });
}

} // namespace detail

#define NPU_SIM_COMPARISON(name, op, test)                             \
  template <class A, class B>                                          \
    requires detail::Operands<A, B>                                    \
  inline auto name(const A &a, const B &b) {                           \
    return detail::compare(a, b, [](auto x, auto y) { return test; }); \
  }                                                                    \
  template <model::Float T> bool name(T a, T b) { return a op b; }

NPU_SIM_COMPARISON(lt, <, model::is_below(x, y))
NPU_SIM_COMPARISON(le, <=, model::is_at_least(y, x))
NPU_SIM_COMPARISON(gt, >, model::is_below(y, x))
NPU_SIM_COMPARISON(ge, >=, model::is_at_least(x, y))
NPU_SIM_COMPARISON(eq, ==, x == y)
NPU_SIM_COMPARISON(neq, !=, x != y)

bool equal(const auto &a, const auto &b) { return aie::eq(a, b).full(); }
bool not_equal(const auto &a, const auto &b) { return !aie::equal(a, b); }
bool contains(Elem auto value, const Vector auto &v) { return !aie::eq(value, v).empty(); }

// Takes `b` where the mask is set.
template <class A, class B, unsigned N>
  requires detail::Operands<A, B> || (Elem<A> && Elem<B>)
inline auto select(const A &a, const B &b, const mask<N> &take_b) {
  if constexpr (Elem<A> && Elem<B>) {
    return aie::select(broadcast<A, N>(a), b, take_b);
  } else {
    using V = detail::vector_of<A, B>;
    static_assert(V::size() == N);
    const auto &left = detail::operand<V>(a);
    const auto &right = detail::operand<V>(b);
    return model::generate<V>([&](unsigned i) {
      return model::choose(take_b.test(i), model::lane_of(right, i), model::lane_of(left, i));
    });
  }
}

#define NPU_SIM_ORDERING(name, result)                                                         \
  template <class A, class B>                                                                  \
    requires detail::Operands<A, B>                                                            \
  inline auto name(const A &a, const B &b) {                                                   \
    return detail::lanewise(a, b, [](auto x, auto y) { return result; });                      \
  }                                                                                            \
  template <class A, class B>                                                                  \
    requires detail::Operands<A, B>                                                            \
  auto name(const A &a, const B &b, bool is_signed) {                                          \
    return detail::lanewise_with_sign(a, b, is_signed, [](auto x, auto y) { return result; }); \
  }

NPU_SIM_ORDERING(max, model::larger(x, y))
NPU_SIM_ORDERING(min, model::smaller(x, y))
NPU_SIM_ORDERING(maxdiff, x > y ? decltype(x)(x - y) : decltype(x)(0))

template <RealElem T> T max(T a, T b) { return model::larger(a, b); }
template <RealElem T> T min(T a, T b) { return model::smaller(a, b); }

template <Vector V> auto clamp(const V &v, const auto &low, const auto &high) {
  return aie::min(aie::max(v, low), high);
}

template <Vector A, Vector B> auto max_cmp(const A &a, const B &b) {
  return std::pair(aie::max(a, b), aie::lt(a, b));
}

template <Vector A, Vector B> auto min_cmp(const A &a, const B &b) {
  return std::pair(aie::min(a, b), aie::ge(a, b));
}

} // namespace aie
