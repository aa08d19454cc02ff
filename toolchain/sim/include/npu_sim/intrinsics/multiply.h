// The multiplying intrinsics: mul, negmul, mac, msc and mac with a configuration, in each shape.
#pragma once

#include "../matrix.h"
#include "../native.h"

namespace npu_model {

// A unit has a default `result` type, and can `add` the product of two registers to an accumulator.
template <unsigned M, unsigned K, unsigned N> struct matrix_unit {
  // The accumulator register is of a fixed size, so fewer lanes are wider.
  template <class A, class B>
  using result = native<
      pick<A::is_floating_point(), accfloat, pick<M * N == (is_aie2p ? 64 : 32), acc32, acc64>>,
      M * N>;

  template <class C, class A, class B>
  NPU_SIM_INLINE static void add(C &c, const A &a, const B &b) {
    // npu2 has no instruction for a matrix of bfloat16.
    constexpr auto floats = is_aie2p ? npu_sim_float_lane_products : npu_sim_float_matrix_products;
    count_products<typename A::lane, typename B::lane, floats>(M * K * N);
    add_matrix_product<M, K, N>(c, part_of<lanes<typename A::lane, M * K>>(a, 0),
                                part_of<lanes<typename B::lane, K * N>>(b, 0));
  }
};

// With two `Terms`, lane i also takes the product of lanes i + N.
template <unsigned N, unsigned Terms = 1> struct lanewise_unit {
  template <class A, class B> using result = typename matrix_unit<1, 1, N>::template result<A, B>;

  template <class C, class A, class B>
  NPU_SIM_INLINE static void add(C &c, const A &a, const B &b) {
    static_assert(C::size() == N && A::size() == N * Terms && B::size() == N * Terms,
                  "the simulator has this intrinsic only for operands of its own size");
    count_products<typename A::lane, typename B::lane>(Float<typename A::lane> ? N : N * Terms);
    for (unsigned i = 0; i < N; ++i) {
      if constexpr (Terms == 1)
        c.put(plus_product(c.peek(i), a.peek(i), b.peek(i)), i);
      else
        c.put(plus_products(c.peek(i), a.peek(i), b.peek(i), a.peek(N + i), b.peek(N + i)), i);
    }
  }
};

// (+-acc) +- a * b
template <class Unit, class Acc, class A, class B>
NPU_SIM_INLINE native_t<Acc> multiply_on(const A &a, const B &b, const Acc &acc,
                                         bool negate_product, bool negate_acc) {
  using Sums = lanes<typename Acc::value_type, Acc::size()>;
  const auto negated_if = [](bool negate, const Sums &sums) {
    return negate ? difference<Sums>(Sums(), sums) : sums;
  };
  Sums sums = negated_if(negate_product != negate_acc, acc);
  Unit::add(sums, a, b);
  return reinterpret<native_t<Acc>>(negated_if(negate_product, sums));
}

// Integer accumulators can also be shifted up by 16 on the way in.
template <class Unit, class Acc, class A, class B>
NPU_SIM_INLINE auto multiply_configured(const A &a, const B &b, const Acc &acc, bool clear,
                                        bool shift, bool negate_product, bool negate_acc) {
  const auto start = generate<lanes<typename Acc::value_type, Acc::size()>>(
      [&](unsigned i) { return clear ? 0 : acc.peek(i) * (shift ? 1 << 16 : 1); });
  return multiply_on<Unit>(a, b, start, negate_product, negate_acc);
}

} // namespace npu_model

#define NPU_SIM_MULTIPLY_INTRINSICS(shape, ...)                                                    \
  template <class A, class B, class Unit = npu_model::__VA_ARGS__> auto mul_##shape(A a, B b) {    \
    return npu_model::multiply_on<Unit>(a, b, typename Unit::template result<A, B>(), false,       \
                                        false);                                                    \
  }                                                                                                \
  template <class A, class B, class Unit = npu_model::__VA_ARGS__> auto negmul_##shape(A a, B b) { \
    return npu_model::multiply_on<Unit>(a, b, typename Unit::template result<A, B>(), true,        \
                                        false);                                                    \
  }                                                                                                \
  auto mac_##shape(auto a, auto b, auto acc) {                                                     \
    return npu_model::multiply_on<npu_model::__VA_ARGS__>(a, b, acc, false, false);                \
  }                                                                                                \
  auto msc_##shape(auto a, auto b, auto acc) {                                                     \
    return npu_model::multiply_on<npu_model::__VA_ARGS__>(a, b, acc, true, false);                 \
  }                                                                                                \
  template <npu_model::Register Acc>                                                               \
    requires(!Acc::is_floating_point())                                                            \
  auto mac_##shape##_conf(auto a, auto b, Acc acc, int clear, int shift, int negate,               \
                          int negate_acc) {                                                        \
    return npu_model::multiply_configured<npu_model::__VA_ARGS__>(a, b, acc, clear, shift, negate, \
                                                                  negate_acc);                     \
  }                                                                                                \
  template <npu_model::Register Acc>                                                               \
    requires(Acc::is_floating_point())                                                             \
  auto mac_##shape##_conf(auto a, auto b, Acc acc, int clear, int negate, int negate_acc) {        \
    return npu_model::multiply_configured<npu_model::__VA_ARGS__>(a, b, acc, clear, false, negate, \
                                                                  negate_acc);                     \
  }

#define NPU_SIM_MATRIX_INTRINSICS(m, k, n) \
  NPU_SIM_MULTIPLY_INTRINSICS(m##x##k##_##k##x##n, matrix_unit<m, k, n>)

NPU_SIM_MULTIPLY_INTRINSICS(elem_16, lanewise_unit<16>)
NPU_SIM_MULTIPLY_INTRINSICS(elem_32, lanewise_unit<32>)

#if __AIE_ARCH__ == 20
NPU_SIM_MULTIPLY_INTRINSICS(elem_16_2, lanewise_unit<16, 2>)
NPU_SIM_MULTIPLY_INTRINSICS(elem_32_2, lanewise_unit<32, 2>)
NPU_SIM_MATRIX_INTRINSICS(2, 4, 8)
NPU_SIM_MATRIX_INTRINSICS(4, 2, 8)
NPU_SIM_MATRIX_INTRINSICS(4, 4, 4)
NPU_SIM_MATRIX_INTRINSICS(4, 4, 8)
NPU_SIM_MATRIX_INTRINSICS(4, 8, 4)
NPU_SIM_MATRIX_INTRINSICS(4, 8, 8)
NPU_SIM_MATRIX_INTRINSICS(4, 16, 8)
#else
NPU_SIM_MULTIPLY_INTRINSICS(elem_64, lanewise_unit<64>)
NPU_SIM_MATRIX_INTRINSICS(4, 4, 8)
NPU_SIM_MATRIX_INTRINSICS(4, 16, 16)
NPU_SIM_MATRIX_INTRINSICS(8, 2, 8)
NPU_SIM_MATRIX_INTRINSICS(8, 4, 8)
NPU_SIM_MATRIX_INTRINSICS(8, 8, 8)
#endif
