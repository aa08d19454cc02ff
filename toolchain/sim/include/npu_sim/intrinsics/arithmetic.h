// Lane-wise intrinsics. See lanes.h for the trailing `auto...`.
#pragma once

#include "../native.h"

namespace npu_model {

template <class A, class B>
concept AlikeRegisters = Register<A> && RegisterOf<B, typename A::value_type, A::size()>;

template <class V, class Test> auto lane_mask(Test holds) {
  pick<(V::size() > 32), uint64_t, uint32_t> mask = 0;
  for (unsigned i = 0; i < V::size(); ++i)
    mask |= decltype(mask)(holds(i)) << i;
  return mask;
}

} // namespace npu_model

#define NPU_SIM_BINARY_INTRINSIC(name, result) \
  template <class A, class B>                  \
    requires npu_model::AlikeRegisters<A, B>   \
  auto name(A a, B b, auto... none)            \
    requires(sizeof...(none) == 0)             \
  {                                            \
    using namespace npu_model;                 \
    using V = native_t<A>;                     \
    count_operation(V::size());                \
    return result;                             \
  }
#define NPU_SIM_LANEWISE_INTRINSIC(name, function)                    \
  NPU_SIM_BINARY_INTRINSIC(name, generate<V>([&](unsigned i) {        \
                             const auto x = a.peek(i), y = b.peek(i); \
                             return function;                         \
                           }))
#define NPU_SIM_COMPARING_INTRINSIC(name, test)                       \
  NPU_SIM_BINARY_INTRINSIC(name, lane_mask<V>([&](unsigned i) {       \
                             const auto x = a.peek(i), y = b.peek(i); \
                             return test;                             \
                           }))

NPU_SIM_BINARY_INTRINSIC(add, sum<V>(a, b))
NPU_SIM_BINARY_INTRINSIC(sub, difference<V>(a, b))
NPU_SIM_LANEWISE_INTRINSIC(max, larger(x, y))
NPU_SIM_LANEWISE_INTRINSIC(min, smaller(x, y))
NPU_SIM_LANEWISE_INTRINSIC(maxdiff, x > y ? x - y : 0)
NPU_SIM_LANEWISE_INTRINSIC(band, x &y)
NPU_SIM_LANEWISE_INTRINSIC(bor, x | y)
NPU_SIM_LANEWISE_INTRINSIC(bxor, x ^ y)
NPU_SIM_COMPARING_INTRINSIC(lt, is_below(x, y))
NPU_SIM_COMPARING_INTRINSIC(le, is_at_least(y, x))
NPU_SIM_COMPARING_INTRINSIC(gt, is_below(y, x))
NPU_SIM_COMPARING_INTRINSIC(ge, is_at_least(x, y))
NPU_SIM_COMPARING_INTRINSIC(eq, x == y)
NPU_SIM_COMPARING_INTRINSIC(ne, x != y)

#define NPU_SIM_UNARY_INTRINSIC(name, function)                                    \
  template <npu_model::Register A>                                                 \
  auto name(A a, auto... none)                                                     \
    requires(sizeof...(none) == 0)                                                 \
  {                                                                                \
    using namespace npu_model;                                                     \
    return generate<native_t<A>>([&](unsigned i) { return function(a.peek(i)); }); \
  }

NPU_SIM_UNARY_INTRINSIC(neg, -)
NPU_SIM_UNARY_INTRINSIC(bneg, ~)
NPU_SIM_UNARY_INTRINSIC(abs, magnitude)

template <npu_model::Register V> auto ltz(V v) { return lt(v, npu_model::zeroed<V>()); }
template <npu_model::Register V> auto gtz(V v) { return gt(v, npu_model::zeroed<V>()); }
template <npu_model::Register V> auto eqz(V v) { return eq(v, npu_model::zeroed<V>()); }
