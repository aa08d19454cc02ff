// aie::mmul: the product of an M x K and a K x N tile, each one row-major vector.
#pragma once

#include "../npu_sim/matrix.h"
#include "multiply.hpp"

namespace aie {

template <unsigned Rows, unsigned Depth, unsigned Columns, class TypeA, class TypeB = TypeA,
          AccumElemBaseType Tag = accauto>
class mmul {
public:
  static constexpr unsigned M = Rows, K = Depth, N = Columns;
  static constexpr unsigned size_A = M * K, size_B = K * N, size_C = M * N;
  static constexpr unsigned size() { return size_C; }

  using value_type = model::tag_of_width_t<Tag, TypeA, TypeB>;
  using accum_type = accum<value_type, size_C>;

  mmul() = default;
  mmul(const accum_type &acc) : sum_(acc) {}
  template <class Other> mmul(const accum<Other, size_C> &acc) : sum_(acc) {}
  template <class T> NPU_SIM_INLINE mmul(const vector<T, size_C> &v, int shift = 0) : sum_(v, shift) {}

  accum_type to_accum() const { return sum_; }
  operator accum_type() const { return sum_; }

  template <class T> NPU_SIM_INLINE auto to_vector(int shift = 0) const { return sum_.template to_vector<T>(shift); }

  template <class A, class B> NPU_SIM_INLINE void mul(const A &a, const B &b) {
    sum_ = accum_type();
    mac(a, b);
  }

  template <class A, class B> NPU_SIM_INLINE void mac(const A &a, const B &b) {
    static_assert(A::size() == size_A && B::size() == size_B, "an operand is not of the tile's size");
    static_assert(std::is_same_v<typename A::value_type, TypeA> && std::is_same_v<typename B::value_type, TypeB>,
                  "an operand is not of the tile's type");
    model::add_matrix_product<M, K, N>(sum_, detail::factor(a), detail::factor(b));
  }

private:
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
