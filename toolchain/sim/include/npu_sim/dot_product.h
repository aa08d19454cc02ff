// AIE2's bfloat16 matrix instruction: C (4 x 4) += A (4 x 8) * B (8 x 4).
//
// Each lane of C rounds its old value and eight products to the precision of the largest of them,
// adds them exactly, and rounds once more. The low bits differ from a chain of IEEE additions.
#pragma once

#include "floats.h"
#include "simd.h"

namespace npu_model::dot_product {

inline constexpr unsigned width = host_lanes;
using Ints = simd<int32_t, width>;
using Floats = simd<float, width>;

// Numbers as mantissa * 2^exponent, in which form products neither overflow nor underflow.
struct split {
  Floats mantissa;
  Ints exponent;
};

inline constexpr int exponent_of_zero = -1000, exponent_of_infinity = 128;

NPU_SIM_INLINE Ints larger(Ints a, Ints b) { return a < b ? b : a; }

NPU_SIM_INLINE split split_floats(Ints bits) {
  const Ints biased = bits >> 23 & 255, sign = bits & int32_t(sign_field);
  const Floats one = Floats(sign | int32_t(encoding(1)));
  const Floats normal = Floats(Ints(one) | (bits & 0x7fffff));
  return {biased == 0 ? normal - one : normal,
          bits == sign ? Ints{} + exponent_of_zero : larger(biased, Ints{} + 1) - 127};
}

NPU_SIM_INLINE split split_bfloat16s(const uint16_t *from) {
  return split_floats(__builtin_convertvector(read_simd<simd<uint16_t, width>>(from), Ints) << 16);
}

template <class Order> NPU_SIM_INLINE split spread(const split &low, const split &high) {
  return {permuted<Order>(low.mantissa, high.mantissa, up_to<width>()),
          permuted<Order>(low.exponent, high.exponent, up_to<width>())};
}

// Term `K` of the lanes whose rows of A are at `a`.
template <unsigned K> NPU_SIM_INLINE split term(const split *a, const split *b) {
  const split &row = b[4 * K / width];
  const split left = spread<along_rows<4, 8, K>>(a[0], a[1]);
  const split right = spread<down_columns<4, 4 * K % width>>(row, row);
  return {left.mantissa * right.mantissa, left.exponent + right.exponent};
}

// In units of 2^(top - 23), rounded to nearest even.
NPU_SIM_INLINE Ints aligned(const split &term, Ints top) {
  const Floats scaled =
      term.mantissa * Floats(larger(term.exponent - top + 150, Ints{} + 64) << 23);
  Ints whole;
#ifdef __AVX__
  asm("vcvtps2dq %1, %0" : "=v"(whole) : "v"(scaled));
#else
  asm("cvtps2dq %1, %0" : "=x"(whole) : "x"(scaled));
#endif
  return whole;
}

// The bits of total * 2^(top - 23).
NPU_SIM_INLINE Ints normalised(Ints total, Ints top) {
  const Ints bits = Ints(__builtin_convertvector(total, Floats));
  const Ints biased = (bits >> 23 & 255) + top - 23;
  const Ints infinity = (bits & int32_t(sign_field)) | int32_t(exponent_field);
  const Ints number = biased > 254 ? infinity : bits + ((top - 23) << 23);
  return total == 0 ? Ints{} : biased > 0 ? number : Ints{};
}

// Infinities and NaNs pass through the sum as numbers, and flags then override the result.
__attribute__((cold, noinline)) inline void apply_flags(float *sums, const float *c,
                                                        const uint16_t *a, const uint16_t *b) {
  const auto kind = [](float x) { return __builtin_isfinite(x) ? float((x > 0) - (x < 0)) : x; };
  for (unsigned lane = 0; lane < 16; ++lane) {
    float flags = kind(c[lane]);
    for (unsigned k = 0; k < 8; ++k)
      flags += kind(bfloat16::from_bits(a[lane / 4 * 8 + k])) *
               kind(bfloat16::from_bits(b[k * 4 + lane % 4]));
    if (__builtin_isnan(flags))
      sums[lane] = decoded(encoding(sums[lane]) | exponent_field | 1);
    else if (__builtin_isinf(flags))
      sums[lane] = flags;
  }
}

template <unsigned... K>
__attribute__((noinline)) void add_4x8x4(float *c, const uint16_t *a, const uint16_t *b,
                                         sequence<unsigned, K...>) {
  split left[32 / width], right[32 / width];
  Ints highest{};
#pragma GCC unroll 8
  for (unsigned i = 0; i < 32 / width; ++i) {
    left[i] = split_bfloat16s(a + i * width);
    right[i] = split_bfloat16s(b + i * width);
    highest = larger(highest, larger(left[i].exponent, right[i].exponent));
  }

  float sums[16];
  for (unsigned i = 0; i < 16 / width; ++i) {
    const split old = split_floats(read_simd<Ints>(c + i * width));
    const split terms[] = {term<K>(left + 2 * i, right)...};
    Ints top = old.exponent;
    ((top = larger(top, terms[K].exponent)), ...);
    write_simd(sums + i * width,
               normalised((aligned(old, top) + ... + aligned(terms[K], top)), top));
    highest = larger(highest, old.exponent);
  }

  int32_t seen = 0;
  for (unsigned i = 0; i < width; ++i)
    seen |= highest[i];
  if (seen & exponent_of_infinity)
    apply_flags(sums, c, a, b);
  __builtin_memcpy(c, sums, sizeof sums);
}

} // namespace npu_model::dot_product
