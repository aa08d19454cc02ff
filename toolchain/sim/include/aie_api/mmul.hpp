// aie::mmul: the product of an M x K and a K x N tile, each one row-major vector.
#pragma once

#include "../npu_sim/matrix.h"
#include "mmul_shapes.hpp"
#include "multiply.hpp"
#include "shuffle.hpp"
#include "sparse_vector.hpp"

namespace aie {
namespace detail {

// The right-hand side of a product of blocks, which holds B a column to a block.
template <class V> struct transposed_blocks {
  using value_type = typename V::value_type;

  static constexpr unsigned size() { return V::size(); }

  V columns;
};

// Kernels name this one without using it.
template <unsigned M, unsigned K, unsigned N, class A, class B, unsigned AccumBits>
struct mmul_bfp16_bfp16;

#if __AIE_ARCH__ == 21 && AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16
inline constexpr bool emulates_bfloat16_with_blocks = true;
#else
inline constexpr bool emulates_bfloat16_with_blocks = false;
#endif

template <class T, unsigned N> auto as_blocks(const vector<T, N> &v) {
  if constexpr (N < 64)
    return as_blocks(v.template grow_replicate<64>());
  else
    return block_vector<bfp16ebs8, N>::encode(v);
}
template <unsigned N> auto as_blocks(const block_vector<bfp16ebs8, N> &v) { return v; }

// AMD's mmul takes an op_neg, and does not negate.
template <class X> NPU_SIM_INLINE const X &without_negation(const X &x) { return x; }
template <class X> const X &without_negation(const negated_if<X> &x) { return x.value; }

template <class X, class T, unsigned N>
concept TileOf = std::is_same_v<typename X::value_type, T> && X::size() == N && !Accum<X> &&
                 (Vector<X> || !model::Register<X>);

} // namespace detail

template <BlockType T, unsigned N> auto op_transpose(const block_vector<T, N> &v) {
  return detail::transposed_blocks<block_vector<T, N>>{v};
}

template <unsigned Rows, unsigned Depth, unsigned Columns, class TypeA, class TypeB = TypeA,
          AccumElemBaseType Tag = accauto>
class mmul {
  using rules = detail::mmul_accumulator<Rows, Depth, Columns, TypeA, TypeB, Tag>;

public:
  static constexpr unsigned M = Rows, K = Depth, N = Columns;
  static constexpr unsigned size_A = M * K, size_B = K * N, size_C = M * N;
  static constexpr unsigned accum_bits = rules::asks_wide ? 64 : 32;
  static constexpr unsigned size() { return size_C; }

  using accum_type = accum<typename rules::tag, size_C>;

  // Whether the next `mac` starts from zero.
  bool zero = false;

  NPU_SIM_INLINE mmul() : zero(true) {}
  mmul(const accum_type &acc) : sum_(acc) {}
  mmul(const detail::directed<accum_type, false> &to) : sum_(to.acc) {}
  template <class T>
  NPU_SIM_INLINE mmul(const vector<T, size_C> &v, int shift = 0) : sum_(v, shift) {}

  template <Accum Acc>
    requires(!std::is_convertible_v<Acc, accum_type>)
  mmul(const Acc &) {
    static_assert(!sizeof(Acc), "this aie::mmul starts from another kind of accumulator: use its "
                                "accum_type, whose width depends on the shape");
  }

  mmul &operator=(const accum_type &acc) { return *this = mmul(acc); }

  accum_type to_accum() const { return sum_; }
  operator accum_type() const { return sum_; }

  template <class T> NPU_SIM_INLINE auto to_vector(int shift = 0) const {
    return sum_.template to_vector<T>(shift);
  }
  template <class T> NPU_SIM_INLINE auto to_vector_sign(bool is_signed, int shift = 0) const {
    return sum_.template to_vector_sign<T>(is_signed, shift);
  }

  template <class A, class B> NPU_SIM_INLINE auto &mul(const A &a, const B &b) {
    zero = true;
    return mac(a, b);
  }

  template <class A, class B> NPU_SIM_INLINE auto &mac(const A &a, const B &b) {
    static_assert(detail::TileOf<A, TypeA, size_A> && detail::TileOf<B, TypeB, size_B>,
                  "an aie::mmul<M, K, N> takes vectors of its own element types, with M * K and "
                  "K * N lanes");
    if (zero)
      sum_ = model::zeroed<accum_type>();
    zero = false;
    add(detail::without_negation(a), detail::without_negation(b));
    return *this;
  }

private:
  template <class A, class B> NPU_SIM_INLINE auto add(const A &a, const B &b) {
    static_assert(!BlockType<TypeB>, "an aie::mmul of blocks takes aie::op_transpose of its B");
    static_assert(rules::is_dense, NPU_SIM_GENERATION " has an aie::mmul of this shape only for a "
                                                      "B that is an aie::sparse_vector");
    if constexpr (detail::emulates_bfloat16_with_blocks && std::is_same_v<TypeB, bfloat16> &&
                  K == 8 && N == 8) {
      add(a, op_transpose(detail::as_blocks(aie::transpose(b, K, N))));
    } else {
      constexpr auto floats = K > 1 ? npu_sim_float_matrix_products : npu_sim_float_lane_products;
      model::count_products<TypeA, TypeB, floats>(M * K * N);
      model::add_matrix_product<M, K, N>(sum_, detail::operand(a), detail::operand(b));
    }
  }

  template <class A, class B> void add(const A &a, const detail::transposed_blocks<B> &b) {
    const auto products = model::row_products<accum_type>(detail::as_blocks(a), b.columns);
    sum_ = model::sum<accum_type>(sum_, products);
  }

  template <class A, class B> void add(const A &, const sparse_vector<B, size_B> &) {
    npu_sim_report_unsupported("a product with a sparse vector");
  }

  accum_type sum_;
};

template <unsigned M, unsigned K, unsigned N, AccumElemBaseType Tag = accauto, class A, class B>
auto mmul_fn(const A &a, const B &b) {
  // AMD's drops the tag on its way, unless both operands have been through an op_* function.
  using Asked = model::pick<Vector<A> || Vector<B>, accauto, Tag>;
  return mmul<M, K, N, typename A::value_type, typename B::value_type, Asked>().mul(a, b);
}

template <unsigned M, unsigned K, unsigned N, Accum C, class A, class B>
auto mmac_fn(const C &c, const A &a, const B &b) {
  using Sum = mmul<M, K, N, typename A::value_type, typename B::value_type, typename C::value_type>;
  return Sum(c).mac(a, b);
}

template <unsigned M, unsigned K, unsigned N, class A, class B, class Tag>
auto mmac_fn(mmul<M, K, N, A, B, Tag> &sum, const auto &a, const auto &b) {
  return sum.mac(a, b);
}

} // namespace aie
