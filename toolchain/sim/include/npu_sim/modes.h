// A core's rounding and saturation registers, and what they do to a number.
#pragma once

#include "access.h"

// The values of the rounding register.
enum : unsigned {
  rnd_floor = 0,
  rnd_ceil = 1,
  rnd_sym_floor = 2,
  rnd_sym_ceil = 3,
  rnd_neg_inf = 8,
  rnd_pos_inf = 9,
  rnd_sym_zero = 10,
  rnd_sym_inf = 11,
  rnd_conv_even = 12,
  rnd_conv_odd = 13,
};

namespace npu_model {

// Every mode rounds by adding a bias and then dropping the low bits, so lanes need no branch.
template <class Word> struct rounding_bias {
  Word positive;
  Word negative;
  Word if_odd; // added as well when the lowest bit that is kept is set

  constexpr Word of(bool is_negative, Word kept) const {
    return (is_negative ? negative : positive) + (if_odd & -(kept & 1));
  }
};

// For dropping `shift` > 0 bits of a two's complement number.
template <class Word> constexpr rounding_bias<Word> integer_bias(unsigned mode, unsigned shift) {
  const Word half = Word{1} << (shift - 1), all = half + (half - 1);
  switch (mode) {
  case rnd_ceil:
    return {all, all, 0};
  case rnd_sym_floor:
    return {0, all, 0};
  case rnd_sym_ceil:
    return {all, 0, 0};
  case rnd_neg_inf:
    return {half - 1, half - 1, 0};
  case rnd_pos_inf:
    return {half, half, 0};
  case rnd_sym_zero:
    return {half - 1, half, 0};
  case rnd_sym_inf:
    return {half, half - 1, 0};
  case rnd_conv_even:
    return {half - 1, half - 1, 1};
  case rnd_conv_odd:
    return {half, half, Word(-1)};
  default:
    return {0, 0, 0};
  }
}

// For dropping the low half of a float. That holds a magnitude, so a negative number's bias is
// mirrored, unless parity alone decides.
constexpr rounding_bias<uint32_t> bfloat16_bias(unsigned mode) {
  rounding_bias<uint32_t> bias = integer_bias<uint32_t>(mode, 16);
  if (!bias.if_odd)
    bias.negative = 0xffff - bias.negative;
  return bias;
}

enum : unsigned { saturation_off = 0, saturation_on = 1, saturation_symmetric = 3 };

// Each register starts a page, so that the simulator can learn whether a kernel sets it before it
// uses it. Both start as 0.
struct mode_registers {
  alignas(4096) unsigned rounding = rnd_floor;
  rounding_bias<uint32_t> to_bfloat16 = bfloat16_bias(rnd_floor);
  alignas(4096) unsigned saturation = saturation_off;

  void set_rounding(unsigned mode) {
    rounding = mode;
    to_bfloat16 = bfloat16_bias(mode);
  }
};

// Each core loads its own copy of the library, and with it its own registers.
inline mode_registers modes asm("npu_sim_modes");

// Denormals round like any other number. A NaN stays one even if its payload was in the low half.
constexpr uint16_t round_to_bfloat16(float value, const rounding_bias<uint32_t> &bias) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t rounding = bias.of(int32_t(bits) < 0, bits >> 16);
  const uint32_t keeping_nan = bits & 0x7f0000 ? 0 : 0x10000;
  return (bits + (value != value ? keeping_nan : rounding)) >> 16;
}

} // namespace npu_model
