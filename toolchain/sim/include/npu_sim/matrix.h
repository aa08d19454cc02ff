// C += A * B for row-major tiles of M x K and K x N.
#pragma once

#include "dot_product.h"
#include "numerics.h"

namespace npu_model {

// Two rows of `Columns` lanes, interleaved and repeated.
template <unsigned Columns> struct two_rows {
  static constexpr int source(unsigned lane) { return lane % 2 * Columns + lane / 2 % Columns; }
};

template <class Sums, class Pairs> NPU_SIM_INLINE Sums dot_pairs(Sums a, Pairs b) {
  Sums sums;
#ifdef __AVX__
  asm("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(a), "v"(b));
#else
  asm("pmaddwd %2, %0" : "=x"(sums) : "0"(a), "x"(b));
#endif
  return sums;
}

// Small integers go two rows of B at a time through the host's 16-bit dot product.
template <unsigned M, unsigned K, unsigned N, unsigned... Pair>
NPU_SIM_INLINE void add_products_in_pairs(int32_t *c, const int16_t *a, const int16_t *b,
                                          sequence<unsigned, Pair...>) {
  constexpr unsigned width = M * N < host_lanes ? M * N : host_lanes, rows = width / N;
  using Sums = simd<int32_t, width>;
  const simd<int16_t, 2 * width> right[] = {
      spread_to<two_rows<N>, 2 * width>(read_simd<simd<int16_t, 2 * N>>(b + 2 * Pair * N))...};
#pragma GCC unroll 4
  for (unsigned m = 0; m < M; m += rows) {
    const auto left = read_simd<simd<int32_t, rows * K / 2>>(a + m * K);
    write_simd(c + m * N,
               (read_simd<Sums>(c + m * N) + ... +
                dot_pairs(Sums(spread_to<along_rows<N, K / 2, Pair>, width>(left)), right[Pair])));
  }
}

// `Order`, for a result whose even lanes hold the first half of its `Width` sums and whose odd lanes
// hold the second. Each sum takes `Parts` lanes.
template <class Order, unsigned Width, unsigned Parts = 1> struct interleaved {
  static constexpr int source(unsigned lane) {
    const unsigned sum = lane / Parts;
    return Order::source((sum % 2 * Width / 2 + sum / 2) * Parts + lane % Parts);
  }
};

// The same for 64-bit sums. With a bias, each dot product is an unsigned half of a 64-bit lane.
template <unsigned M, unsigned K, unsigned N, unsigned... Pair>
NPU_SIM_INLINE void add_products_in_pairs(int64_t *c, const int16_t *a, const int16_t *b,
                                          sequence<unsigned, Pair...>) {
  constexpr unsigned width = M * N < host_lanes ? M * N : host_lanes, rows = width / N;
  constexpr int32_t bias = INT32_MAX; // A dot product is above -2^31, and at most 2^31.
  using Products = simd<int32_t, width>;
  using Sums = simd<uint64_t, width / 2>;
  const simd<int16_t, 2 * width> right[] = {spread_to<interleaved<two_rows<N>, width, 2>, 2 * width>(
      read_simd<simd<int16_t, 2 * N>>(b + 2 * Pair * N))...};
#pragma GCC unroll 8
  for (unsigned m = 0; m < M; m += rows) {
    const auto left = read_simd<simd<int32_t, rows * K / 2>>(a + m * K);
    const Sums both[] = {Sums(
        dot_pairs(Products(spread_to<interleaved<along_rows<N, K / 2, Pair>, width>, width>(left)),
                  right[Pair]) +
        bias)...};
    constexpr uint64_t biases = uint64_t(bias) * sizeof...(Pair);
    int64_t *const first = c + m * N, *const second = first + width / 2;
    write_simd(first, read_simd<Sums>(first) + (((both[Pair] & UINT32_MAX) + ...) - biases));
    write_simd(second, read_simd<Sums>(second) + (((both[Pair] >> 32) + ...) - biases));
  }
}

template <unsigned Rows, unsigned Columns, class Cell>
NPU_SIM_INLINE void copy_tile(Cell *to, unsigned to_stride, const Cell *from,
                              unsigned from_stride) {
#pragma GCC unroll 8
  for (unsigned row = 0; row < Rows; ++row)
    __builtin_memcpy(to + row * to_stride, from + row * from_stride, Columns * sizeof(Cell));
}

// AIE2 makes every bfloat16 shape out of its one instruction.
template <unsigned M, unsigned K, unsigned N>
NPU_SIM_INLINE void add_products_in_eights(float *c, const uint16_t *a, const uint16_t *b) {
  if constexpr (M == 4 && K == 8 && N == 4)
    return dot_product::add_4x8x4(c, a, b, up_to<K>());
  for (unsigned m = 0; m < M; m += 4)
    for (unsigned n = 0; n < N; n += 4) {
      float sums[4 * 4];
      copy_tile<4, 4>(sums, 4, c + m * N + n, N);
      for (unsigned k = 0; k < K; k += 8) {
        uint16_t left[4 * 8], right[8 * 4];
        copy_tile<4, 8>(left, 8, a + m * K + k, K);
        copy_tile<8, 4>(right, 4, b + k * N + n, N);
        dot_product::add_4x8x4(sums, left, right, up_to<8>());
      }
      copy_tile<4, 4>(c + m * N + n, N, sums, 4);
    }
}

// One lane-wise multiply-accumulate for each k, in order.
template <unsigned M, unsigned K, unsigned N, class C, class A, class B>
__attribute__((noinline)) void add_products_in_turn(C &c, const A &a, const B &b) {
  using Left = lanes<working_t<typename A::lane>, M * N>;
  using Right = lanes<working_t<typename B::lane>, M * N>;
  const auto rows = converted<lanes<typename Left::lane, M * K>>(a);
  const auto columns = converted<lanes<typename Right::lane, K * N>>(b);
  C sums = c;
  for (unsigned k = 0; k < K; ++k) {
    Left left{unfilled{}};
    Right right{unfilled{}};
#pragma GCC unroll 8
    for (unsigned m = 0; m < M; ++m)
      for (unsigned n = 0; n < N; ++n) {
        left.put(rows.peek(m * K + k), m * N + n);
        right.put(columns.peek(k * N + n), m * N + n);
      }
    sums = generate<C>(
        [&](unsigned i) { return plus_product(sums.peek(i), left.peek(i), right.peek(i)); });
  }
  c = sums;
}

// `plus_product` for each lane of the host's vectors.
template <class Floats> NPU_SIM_INLINE Floats plus_lane_products(Floats sums, Floats a, Floats b) {
  using Bits = simd<uint32_t, sizeof(Floats) / 4>;
  const auto binades = [](Floats x) { return Floats(Bits(x) & exponent_field); };
  const Floats unnormalised = binades(a) * binades(b), limit = Floats{} + 0x1p126f;
  const Floats larger = binades(sums) < unnormalised ? unnormalised : binades(sums);
  const Floats top = larger < limit ? larger : limit;
  const auto aligned = [&](Floats x) {
    const Floats step = Floats(Bits(x) & ~sign_field) < top ? top : Floats{};
    const Floats offset = Floats(Bits(step) | (Bits(x) & sign_field));
    return x + offset - offset;
  };
  const Bits total = Bits(aligned(sums) + aligned(a * b));
  return Floats((total & exponent_field) != 0 ? total : total & sign_field);
}

// `add_products_in_turn` where B is square, which compilers would do one lane at a time.
template <unsigned M, unsigned N, unsigned... K>
__attribute__((noinline)) void add_square_products(float *c, const uint16_t *a, const uint16_t *b,
                                                   sequence<unsigned, K...>) {
  constexpr unsigned rows = host_lanes / N, parts = M / rows;
  using Floats = simd<float, host_lanes>;
  const auto widened = [](const uint16_t *from) {
    using Bits = simd<uint32_t, host_lanes>;
    return Floats(__builtin_convertvector(read_simd<simd<uint16_t, host_lanes>>(from), Bits) << 16);
  };
  const Floats right[] = {spread_to<down_columns<N, K % rows * N>, host_lanes>(
      widened(b + K / rows * host_lanes))...};
#pragma GCC unroll 8
  for (unsigned i = 0; i < parts * host_lanes; i += host_lanes) {
    const Floats left = widened(a + i);
    Floats sums = read_simd<Floats>(c + i);
    ((sums = plus_lane_products(sums, spread_to<along_rows<N, N, K>, host_lanes>(left), right[K])),
     ...);
    write_simd(c + i, sums);
  }
}

template <class V>
concept FitsInt16 = OneOf<typename V::lane, int4, uint4, int8_t, uint8_t, int16_t>;

template <unsigned M, unsigned K, unsigned N, class C, class A, class B>
NPU_SIM_INLINE void add_matrix_product(C &c, const A &a, const B &b) {
  static_assert(C::size() == M * N && A::size() == M * K && B::size() == K * N,
                "an operand or the accumulator is not of this intrinsic's size");
  constexpr bool pairs_up = is_power_of_two(M * K * N) && K > 1 && N >= 4 && N <= host_lanes;
  constexpr bool has_eights = !is_aie2p && M % 4 == 0 && K % 8 == 0 && N % 4 == 0;
  constexpr bool is_square = K == 8 && N == 8 && M % 2 == 0 && N <= host_lanes;
  constexpr bool is_bfloat16 = OneOf<typename A::lane, bfloat16> && OneOf<typename B::lane, bfloat16>;
  if constexpr (OneOf<typename C::lane, int32_t, int64_t> && FitsInt16<A> && FitsInt16<B> && pairs_up)
    add_products_in_pairs<M, K, N>(c.cells, converted<lanes<int16_t, M * K>>(a).cells,
                                   converted<lanes<int16_t, K * N>>(b).cells, up_to<K / 2>());
  else if constexpr (is_bfloat16 && has_eights)
    add_products_in_eights<M, K, N>(c.cells, a.cells, b.cells);
  else if constexpr (is_bfloat16 && is_square)
    add_square_products<M, N>(c.cells, a.cells, b.cells, up_to<K>());
  else
    add_products_in_turn<M, K, N>(c, a, b);
}

} // namespace npu_model
