// AIE2P's block floating point: signed bytes that share an exponent.
#pragma once

#include "numerics.h"

namespace npu_model {

// As with Peano, a pointer to one of these steps in bytes.
template <unsigned Lanes> struct block_format {
  static constexpr unsigned lanes_per_exponent = Lanes;
};

// Laid out as in memory. A lane is worth mantissa * 2^(exponent - 133).
template <class Format, unsigned N> struct blocks {
  using value_type = Format;

  static_assert(is_aie2p || !N, "only npu2 has block floating point");
  static_assert(N >= 64 && is_power_of_two(N), "a block vector has 64, 128, 256, ... lanes");

  static constexpr unsigned size() { return N; }
  static constexpr unsigned block_size() { return Format::lanes_per_exponent; }
  static constexpr unsigned mantissa_bits() { return 8; }
  static constexpr unsigned exponent_bits() { return 8; }
  static constexpr unsigned memory_bytes() { return N + N / block_size(); }
  static constexpr unsigned memory_bits() { return 8 * memory_bytes(); }
  static constexpr unsigned bytes() { return memory_bytes(); }
  static constexpr unsigned bits() { return memory_bits(); }

  struct block {
    uint8_t exponent;
    int8_t mantissas[block_size()];

    double unit() const {
      return __builtin_bit_cast(double, uint64_t(1023 - 133 + exponent) << 52);
    }
  } all[N / block_size()];

  blocks() { __builtin_memset(all, undefined_byte, sizeof all); }

  blocks to_native() const { return *this; }

  float peek(unsigned i) const {
    const block &home = all[i / block_size()];
    return home.mantissas[i % block_size()] * home.unit();
  }

  template <class Floats> Floats decode() const {
    return generate<Floats>([&](unsigned i) { return peek(i); });
  }

  // Rounds by the core's mode. A mantissa that rounds past a byte is clamped.
  template <class Floats> __attribute__((noinline)) static auto encode(const Floats &floats) {
    static_assert(Floats::size() == N && Floats::is_floating_point(),
                  "blocks are made from an accfloat accumulator of as many lanes");
    const auto exponents = generate<lanes<int32_t, N>>(
        [&](unsigned i) { return encoding(floats.peek(i)) >> 23 & 255; });
    blocks out;
    lanes<int32_t, N> shared{unfilled{}};
    for (unsigned first = 0; first < N; first += block_size()) {
      int32_t top = 0;
      for (unsigned i = first; i < first + block_size(); ++i)
        top = larger(top, exponents.peek(i));
      for (unsigned i = first; i < first + block_size(); ++i)
        shared.put(top, i);
      out.all[first / block_size()].exponent = top;
    }

    // Each lane with 17 bits below the unit, the lowest of which tells of any that were lost.
    const auto fine = generate<lanes<int32_t, N>>([&](unsigned i) {
      const uint32_t bits = encoding(floats.peek(i));
      const int32_t whole = exponents.peek(i) ? (bits & 0x7fffff) | 0x800000 : 0;
      const int32_t lost = smaller(shared.peek(i) - exponents.peek(i), 31);
      const int32_t kept = whole >> lost | (whole >> lost << lost != whole);
      return bits & sign_field ? -kept : kept;
    });
    const auto mantissas = saturate<lanes<int8_t, N>>(
        shift_right_rounding(fine, 17, modes.rounding), true, saturation_on);
    for (unsigned first = 0; first < N; first += block_size())
      __builtin_memcpy(out.all[first / block_size()].mantissas, mantissas.cells + first,
                       block_size());
    return out;
  }

  template <unsigned M> blocks<Format, M> extract(unsigned index) const {
    blocks<Format, M> part;
    __builtin_memcpy(part.all, all + index % (N / M) * M / block_size(), sizeof part);
    return part;
  }

  template <unsigned M> blocks &insert(unsigned index, const blocks<Format, M> &part) {
    __builtin_memcpy(all + index % (N / M) * M / block_size(), part.all, sizeof part);
    return *this;
  }

  template <unsigned M> blocks<Format, M> grow(unsigned index = 0) const {
    return blocks<Format, M>().insert(index, *this);
  }
};

// The products of the rows of `a` with those of `b`, where a row is one block of eight.
template <class Floats, unsigned SizeA, unsigned SizeB>
__attribute__((noinline)) Floats row_products(const blocks<block_format<8>, SizeA> &a,
                                              const blocks<block_format<8>, SizeB> &b) {
  count_products<bfloat16, bfloat16, npu_sim_block_products>(Floats::size() * 8);
  constexpr unsigned columns = SizeB / 8;
  float by_depth[8][columns];
  double units[columns];
  for (unsigned n = 0; n < columns; ++n) {
    units[n] = b.all[n].unit();
    for (unsigned k = 0; k < 8; ++k)
      by_depth[k][n] = b.all[n].mantissas[k];
  }
  Floats out{unfilled{}};
  for (unsigned m = 0; m < Floats::size() / columns; ++m) {
    float exact[columns] = {};
#pragma GCC unroll 8
    for (unsigned k = 0; k < 8; ++k)
      for (unsigned n = 0; n < columns; ++n)
        exact[n] += a.all[m].mantissas[k] * by_depth[k][n];
    for (unsigned n = 0; n < columns; ++n)
      out.put(flush(exact[n] * a.all[m].unit() * units[n]), m * columns + n);
  }
  return out;
}

} // namespace npu_model

using bfp16ebs8 = npu_model::block_format<8>;
using bfp16ebs16 = npu_model::block_format<16>;
