// Comparisons, selection, minimum and maximum.
#pragma once

#include "mask.hpp"
#include "vector.hpp"

namespace aie {
namespace detail {

// Calls `function` on each pair of lanes, and `collect` on the results.
template <class A, class B, class Collect, class Function>
NPU_SIM_INLINE auto zip_lanes(const A &a, const B &b, Collect collect, Function function) {
  model::count_operation(vector_of<A, B>::size());
  const auto &left = operand(a);
  const auto &right = operand(b);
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

// Applies `function` to operands that, if they are integers, are read as signed or as unsigned.
template <class A, class B, class Function>
auto lanewise_with_sign(const A &a, const B &b, bool is_signed, Function function) {
  return lanewise(a, b, [=](auto x, auto y) {
    if constexpr (model::Float<decltype(x)>)
      return function(x, y);
    else
      return function(model::with_sign(x, is_signed), model::with_sign(y, is_signed));
  });
}

template <class T> NPU_SIM_INLINE T excess(T a, T b) {
  using Working = model::working_t<T>;
  return model::is_below(b, a) ? T(model::plus(Working(a), Working(-Working(b)))) : T{};
}

} // namespace detail

#define NPU_SIM_COMPARISON(name, op, test)                             \
  template <class A, class B>                                          \
    requires detail::Operands<A, B>                                    \
  inline auto name(const A &a, const B &b) {                           \
    return detail::compare(a, b, [](auto x, auto y) { return test; }); \
  }                                                                    \
  template <class A, class B>                                          \
    requires detail::SameFloats<A, B>                                  \
  bool name(const A &a, const B &b) {                                  \
    return detail::operand(a) op detail::operand(b);                   \
  }                                                                    \
  NPU_SIM_OTHERWISE(name, "aie::" #name NPU_SIM_OPERANDS)

NPU_SIM_COMPARISON(lt, <, model::is_below(x, y))
NPU_SIM_COMPARISON(le, <=, model::is_at_least(y, x))
NPU_SIM_COMPARISON(gt, >, model::is_below(y, x))
NPU_SIM_COMPARISON(ge, >=, model::is_at_least(x, y))
NPU_SIM_COMPARISON(eq, ==, x == y)
NPU_SIM_COMPARISON(neq, !=, x != y)

auto equal(const auto &a, const auto &b) { return aie::eq(a, b).full(); }
auto not_equal(const auto &a, const auto &b) { return !aie::equal(a, b); }
auto contains(const Elem auto &value, const Vector auto &v) { return !aie::eq(value, v).empty(); }

// Takes `b` where the mask is set.
template <class A, class B, unsigned N>
  requires(detail::Operands<A, B> && detail::vector_of<A, B>::size() == N)
inline auto select(const A &a, const B &b, const mask<N> &take_b) {
  const auto &left = detail::operand(a);
  const auto &right = detail::operand(b);
  return model::generate<detail::vector_of<A, B>>([&](unsigned i) {
    return model::choose(take_b.test(i), model::lane_of(right, i), model::lane_of(left, i));
  });
}
template <Elem A, Elem B, unsigned N> auto select(const A &a, const B &b, const mask<N> &take_b) {
  return aie::select(broadcast<model::read_t<A>, N>(a), b, take_b);
}
NPU_SIM_OTHERWISE(select, "aie::select" NPU_SIM_OPERANDS ", and then a mask of as many lanes")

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
  }                                                                                            \
  NPU_SIM_OTHERWISE(name, "aie::" #name NPU_SIM_OPERANDS)

NPU_SIM_ORDERING(max, model::larger(x, y))
NPU_SIM_ORDERING(min, model::smaller(x, y))
NPU_SIM_ORDERING(maxdiff, detail::excess(x, y))

template <class A, class B>
  requires detail::SameFloats<A, B>
model::read_t<A> max(A a, B b) {
  return model::larger<model::read_t<A>>(a, b);
}
template <class A, class B>
  requires detail::SameFloats<A, B>
model::read_t<A> min(A a, B b) {
  return model::smaller<model::read_t<A>>(a, b);
}

template <class V, class Low, class High>
  requires(detail::ElemOf<Low, V> && detail::ElemOf<High, V>) ||
          (detail::SameVectors<V, Low> && detail::SameVectors<V, High>)
auto clamp(const V &v, const Low &low, const High &high) {
  return aie::min(aie::max(v, low), high);
}
NPU_SIM_OTHERWISE(clamp, "aie::clamp takes a vector and two more of its type, or two scalars of "
                         "exactly its element type, such as int8(0) or bfloat16(1)")

template <Vector A, Vector B> auto max_cmp(const A &a, const B &b) {
  return std::tuple(aie::max(a, b), aie::lt(a, b));
}

template <Vector A, Vector B> auto min_cmp(const A &a, const B &b) {
  return std::tuple(aie::min(a, b), aie::ge(a, b));
}

} // namespace aie
