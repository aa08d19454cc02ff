// The host's own vectors, for the few loops that compilers do not vectorise well by themselves.
#pragma once

#include "access.h"

namespace npu_model {

// In 32-bit lanes. Wider vectors than the host has would be worked on one lane at a time.
#if defined(__AVX512BW__)
inline constexpr unsigned host_lanes = 16;
#elif defined(__AVX2__)
inline constexpr unsigned host_lanes = 8;
#else
inline constexpr unsigned host_lanes = 4;
#endif

template <class T, unsigned N> using simd __attribute__((vector_size(N * sizeof(T)))) = T;

template <class Simd> NPU_SIM_INLINE Simd read_simd(const void *from) {
  Simd value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class Simd> NPU_SIM_INLINE void write_simd(void *to, Simd value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// As std::integer_sequence, whose header every kernel would have to pay for.
template <class T, T... Values> struct sequence {};
#ifdef __clang__
template <unsigned N> using up_to = __make_integer_seq<sequence, unsigned, N>;
#else
template <unsigned N> using up_to = sequence<unsigned, __integer_pack(N)...>;
#endif

// Lane i of the result is lane `Order::source(i)` of `low` followed by `high`.
template <class Order, class Simd, unsigned... I>
NPU_SIM_INLINE auto permuted(Simd low, Simd high, sequence<unsigned, I...>) {
  return __builtin_shufflevector(low, high, Order::source(I)...);
}

// As `permuted`, from a vector that may be shorter than the result.
template <class Order, unsigned N, class Simd> NPU_SIM_INLINE auto spread_to(Simd from) {
#ifndef __clang__
  // g++ would lengthen it through memory, and stall on reading it back.
  using Result = simd<std::remove_reference_t<decltype(from[0])>, N>;
  if constexpr (sizeof(Simd) < sizeof(Result)) {
    Result longer;
    asm("" : "=v"(longer) : "0"(from));
    return permuted<Order>(longer, longer, up_to<N>());
  } else
#endif
    return permuted<Order>(from, from, up_to<N>());
}

// For a row-major tile with `Columns` to a row: each lane takes entry `Entry` of its own row of a
// matrix with `Depth` to a row.
template <unsigned Columns, unsigned Depth, unsigned Entry> struct along_rows {
  static constexpr int source(unsigned lane) { return lane / Columns * Depth + Entry; }
};

// Each lane takes its own column of the row that starts at `Start`.
template <unsigned Columns, unsigned Start> struct down_columns {
  static constexpr int source(unsigned lane) { return Start + lane % Columns; }
};

} // namespace npu_model
