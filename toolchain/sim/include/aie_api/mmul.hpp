// aie::mmul: the product of an M x K and a K x N tile, each one row-major vector.
#pragma once

#include "../npu_sim/matrix.h"
#include "multiply.hpp"
#include "shuffle.hpp"

namespace aie {
namespace detail {

// The right-hand side of a product of blocks, which holds B a column to a block.
template <class V> struct transposed_blocks {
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
  return block_vector<bfp16ebs8, N>::encode(v);
}
template <unsigned N> auto as_blocks(const block_vector<bfp16ebs8, N> &v) { return v; }

} // namespace detail

template <BlockType T, unsigned N> auto op_transpose(const block_vector<T, N> &v) {
  return detail::transposed_blocks<block_vector<T, N>>{v};
}

template <unsigned Rows, unsigned Depth, unsigned Columns, class TypeA, class TypeB = TypeA,
          AccumElemBaseType Tag = accauto>
class mmul {
public:
  static constexpr unsigned M = Rows, K = Depth, N = Columns;
  static constexpr unsigned size_A = M * K, size_B = K * N, size_C = M * N;
  static constexpr unsigned size() { return size_C; }

  using value_type =
      model::pick<BlockType<TypeB>, accfloat, model::tag_of_width_t<Tag, TypeA, TypeB>>;
  using accum_type = accum<value_type, size_C>;

  // Setting this makes the next `mac` start from zero.
  bool zero = false;

  mmul() = default;
  mmul(const accum_type &acc) : sum_(acc) {}
  template <class Other> mmul(const accum<Other, size_C> &acc) : sum_(acc) {}
  template <class T>
  NPU_SIM_INLINE mmul(const vector<T, size_C> &v, int shift = 0) : sum_(v, shift) {}

  accum_type to_accum() const { return sum_; }
  operator accum_type() const { return sum_; }

  template <class T> NPU_SIM_INLINE auto to_vector(int shift = 0) const {
    return sum_.template to_vector<T>(shift);
  }

  template <class A, class B> NPU_SIM_INLINE void mul(const A &a, const B &b) {
    zero = true;
    mac(a, b);
  }

  template <class A, class B> NPU_SIM_INLINE void mac(const A &a, const B &b) {
    static_assert(std::is_same_v<typename A::value_type, TypeA> &&
                      std::is_same_v<typename B::value_type, TypeB>,
                  "an operand is not of the tile's type");
    clear_if_asked();
    if constexpr (detail::emulates_bfloat16_with_blocks && std::is_same_v<TypeB, bfloat16> &&
                  K == 8 && N == 8)
      mac(a, op_transpose(detail::as_blocks(aie::transpose(b, K, N))));
    else
      model::add_matrix_product<M, K, N>(sum_, detail::factor(a), detail::factor(b));
  }

  template <class A, class B> void mac(const A &a, const detail::transposed_blocks<B> &b) {
    static_assert(K == 8 && A::size() == size_A && B::size() == size_B,
                  "an operand is not of the tile's size");
    clear_if_asked();
    sum_ = aie::add(sum_, model::row_products<accum_type>(detail::as_blocks(a), b.columns));
  }

private:
  NPU_SIM_INLINE void clear_if_asked() {
    if (zero)
      sum_ = accum_type();
    zero = false;
  }

  accum_type sum_;
};

template <unsigned M, unsigned K, unsigned N, AccumElemBaseType Tag = accauto, class A, class B>
auto mmul_fn(const A &a, const B &b) {
  mmul<M, K, N, typename A::value_type, typename B::value_type, Tag> product;
  product.mul(a, b);
  return product;
}

template <unsigned M, unsigned K, unsigned N, class C, class A, class B>
auto mmac_fn(const C &c, const A &a, const B &b) {
  mmul<M, K, N, typename A::value_type, typename B::value_type, typename C::value_type> sum(c);
  sum.mac(a, b);
  return sum;
}

} // namespace aie
