// C += A * B for row-major tiles of M x K and K x N, one host vector to a row of C.
#pragma once

#include "numerics.h"

namespace npu_model {

template <class T, unsigned N> using simd __attribute__((vector_size(N * sizeof(T)))) = T;

template <class Simd> NPU_SIM_INLINE Simd read_simd(const void *from) {
  Simd value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class Simd> NPU_SIM_INLINE void write_simd(void *to, Simd value) {
  __builtin_memcpy(to, &value, sizeof value);
}

#ifdef __AVX2__
// Small integers go two rows of B at a time through the host's 16-bit dot product.
template <unsigned M, unsigned K, unsigned N, class C, class A, class B>
NPU_SIM_INLINE void add_products_in_pairs(C &c, const A &a, const B &b) {
  constexpr unsigned width = N % 8 ? 4 : 8;
  using Row = simd<int32_t, width>;
  using Half = simd<int16_t, width>;
  using Pairs = simd<int16_t, 2 * width>;
  const auto left = generate<lanes<int16_t, M * K>>([&](unsigned i) { return a.get(i); });
  const auto right = generate<lanes<int16_t, K * N>>([&](unsigned i) { return b.get(i); });
  for (unsigned n = 0; n < N; n += width) {
#pragma GCC unroll 4
    for (unsigned k = 0; k < K; k += 2) {
      const Half x = read_simd<Half>(right.cells + k * N + n);
      const Half y = read_simd<Half>(right.cells + (k + 1) * N + n);
#pragma GCC unroll 8
      for (unsigned m = 0; m < M; ++m) {
        const Pairs pair = Pairs(Row{} + read_simd<int32_t>(left.cells + m * K + k));
        Row row = read_simd<Row>(c.cells + m * N + n);
        if constexpr (width == 4)
          row += __builtin_ia32_pmaddwd128(
              pair, __builtin_shufflevector(x, y, 0, 4, 1, 5, 2, 6, 3, 7));
        else
          row += __builtin_ia32_pmaddwd256(
              pair, __builtin_shufflevector(x, y, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
        write_simd(c.cells + m * N + n, row);
      }
    }
  }
}
#endif

template <class V>
concept FitsInt16 = OneOf<typename V::lane, int4, uint4, int8_t, uint8_t, int16_t>;

template <unsigned M, unsigned K, unsigned N, class C, class A, class B>
NPU_SIM_INLINE void add_matrix_product(C &c, const A &a, const B &b) {
  using Wide = typename C::lane;
#ifdef __AVX2__
  if constexpr (std::is_same_v<Wide, int32_t> && FitsInt16<A> && FitsInt16<B> && K % 2 == 0 &&
                N % 4 == 0)
    return add_products_in_pairs<M, K, N>(c, a, b);
#endif
  for (unsigned m = 0; m < M; ++m)
    for (unsigned k = 0; k < K; ++k)
      for (unsigned n = 0; n < N; ++n)
        c.cells[m * N + n] = c.cells[m * N + n] + product<Wide>(a.get(m * K + k), b.get(k * N + n));
}

} // namespace npu_model
