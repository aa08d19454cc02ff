// The shapes of aie::mmul that each generation has.
#pragma once

#include "aie_types.hpp"

// Calls `each(bits of A, bits of B, their names, shapes, shapes that need a sparse B)`.
// An integer counts by its bits, signed or not; the codes of other types are in `operand_code`.
// clang-format off
#if __AIE_ARCH__ == 20
#define NPU_SIM_FOR_EACH_MMUL(each) \
  each(8, 4, "8-bit by 4-bit", "4x16x8 4x32x8 8x16x8", "") \
  each(8, 8, "8-bit by 8-bit", "1x16x8 2x8x8 2x16x8 4x8x4 4x8x8 4x16x4 4x16x8 8x8x4 8x8x8", "4x16x16 8x16x8") \
  each(8, 16, "8-bit by 16-bit", "4x4x4 4x4x8", "") \
  each(16, 8, "16-bit by 8-bit", "2x8x8 4x4x4 4x4x8 4x8x4 8x4x4 8x4x8", "2x16x8 4x16x8") \
  each(16, 16, "16-bit by 16-bit", "2x4x8 4x2x8 4x4x4 4x4x8 8x1x8 8x2x8", "2x8x8 2x8x16 4x8x8") \
  each(16, 32, "16-bit by 32-bit", "2x4x8 4x4x4", "") \
  each(32, 16, "32-bit by 16-bit", "2x4x8 4x1x8 4x2x4 4x4x4 4x4x8", "") \
  each(32, 32, "32-bit by 32-bit", "4x1x8 4x2x4 4x4x4 8x2x4", "") \
  each('h', 'h', "bfloat16", "4x8x4 4x8x8 8x1x8 8x8x4 8x8x8", "4x16x4 4x16x8") \
  each('f', 'f', "float", "4x1x4 4x1x8 4x8x4", "")
#else
#define NPU_SIM_FOR_EACH_MMUL(each) \
  each(8, 4, "8-bit by 4-bit", "4x16x16", "") \
  each(8, 8, "8-bit by 8-bit", "2x8x8 4x8x8 4x16x8 8x8x8", "8x16x8") \
  each(8, 16, "8-bit by 16-bit", "4x4x8 8x2x8", "") \
  each(16, 8, "16-bit by 8-bit", "4x4x8 4x8x8 8x4x8", "2x16x8 4x16x8") \
  each(16, 16, "16-bit by 16-bit", "2x4x8 4x2x8 4x4x8 8x1x8 8x2x8", "2x8x8 4x8x8") \
  each(16, 32, "16-bit by 32-bit", "4x4x8", "") \
  each(32, 16, "32-bit by 16-bit", "2x4x8 4x1x8 4x2x8 4x4x8", "") \
  each(32, 32, "32-bit by 32-bit", "4x1x8 4x2x8 4x4x4 4x4x8 8x2x8", "") \
  each('h', 'h', "bfloat16", "4x8x4 4x8x8 8x1x8 8x8x4 8x8x8", "") \
  each('f', 'f', "float", "4x1x4 4x1x8 4x8x4", "") \
  each('b', 'b', "bfp16ebs8", "8x8x8 8x8x16", "") \
  each('h', 'b', "bfloat16 by bfp16ebs8", "8x8x8", "")
#endif
// clang-format on

namespace aie::detail {

template <class T>
inline constexpr unsigned operand_code = std::is_same_v<T, bfloat16>    ? 'h'
                                         : std::is_same_v<T, float>     ? 'f'
                                         : std::is_same_v<T, bfp16ebs8> ? 'b'
                                         : ElemBaseType<T>              ? model::bits_of<T>
                                                                        : 0;

// Whether a list such as "4x8x4 8x8x8" has this shape.
constexpr bool lists(const char *shapes, unsigned m, unsigned k, unsigned n) {
  unsigned sizes[3] = {}, *size = sizes;
  for (;; ++shapes) {
    if (*shapes == 'x')
      ++size;
    else if (*shapes > ' ')
      *size = 10 * *size + (*shapes - '0');
    else if (sizes[0] == m && sizes[1] == k && sizes[2] == n)
      return true;
    else if (!*shapes)
      return false;
    else
      size = sizes, sizes[0] = sizes[1] = sizes[2] = 0;
  }
}

template <unsigned M, unsigned K, unsigned N, unsigned A, unsigned B> struct mmul_shape {
  static_assert(A != A, NPU_SIM_GENERATION " has no aie::mmul of these two element types");
  static constexpr bool is_dense = true;
};

#define NPU_SIM_MMUL_SHAPES(a, b, types, dense, sparse)                            \
  template <unsigned M, unsigned K, unsigned N> struct mmul_shape<M, K, N, a, b> { \
    static constexpr bool is_dense = lists(dense, M, K, N);                        \
    static_assert(is_dense || lists(sparse, M, K, N), NPU_SIM_GENERATION           \
                  " has no aie::mmul of this shape; for " types " it has " dense); \
  };
NPU_SIM_FOR_EACH_MMUL(NPU_SIM_MMUL_SHAPES)

// A product of integers is summed in 64 bits if the instruction for its shape is, even unasked.
template <unsigned M, unsigned K, unsigned N, class A, class B, class Tag>
struct mmul_accumulator : mmul_shape<M, K, N, operand_code<A>, operand_code<B>> {
  static constexpr unsigned a = operand_code<A>, b = operand_code<B>;
  static constexpr bool is_integral = model::Integer<A>, has_words = a == 32 || b == 32;
  static constexpr bool is_wide =
      has_words || (b == 16 && K >= 4 && N <= 8) || (a == 16 && b == 8 && K >= 8);
  static constexpr bool asks_wide =
      std::is_same_v<Tag, accauto> ? has_words : model::bits_of<Tag> == 64;

  static_assert(asks_wide || !has_words, "an aie::mmul of 32-bit integers needs acc64");
  static_assert(!asks_wide || has_words || (is_wide && a == 16 && (b == 16 || model::is_aie2p)),
                NPU_SIM_GENERATION " has no aie::mmul of this shape and these types for acc64; "
                                   "leave out the tag, and the shape decides the width");

  using tag = model::pick<is_integral, model::pick<is_wide, acc64, acc32>, accfloat>;
};

} // namespace aie::detail
