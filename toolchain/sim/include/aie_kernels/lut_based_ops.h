// mlir-aie's table-based functions of bfloat16.
#pragma once

#include <aie_api/aie.hpp>

// e^x as the product of two rounded factors, for the whole part of x and for 8 bits of its
// fraction. Only 16 bits of x count, so it wraps outside [-128, 128).
inline v16accfloat getExpBf16(v16bfloat16 x) {
  using Factors = aie::vector<bfloat16, 16>;
  using Keys = aie::vector<int16_t, 16>;
  const auto keys = aie::to_fixed_floor<int16_t>(Factors(x), 8);
  // The look-up of the whole part rounds 6 bits of the key away by the core's mode.
  const Keys rounded = aie::from_vector<acc32>(keys).to_vector<int16_t>(6);
  const Keys wholes = aie::bit_and(int16_t(~255), aie::upshift(rounded, 6));
  const auto power = [](int key) {
    return npu_model::two_to_the((key < 88 << 8 ? key : 88 << 8) * npu_model::log2_of_e / 256);
  };
  return aie::mul(npu_model::evaluated<Factors>(wholes, power),
                  npu_model::evaluated<Factors>(aie::bit_and(int16_t(255), keys), power));
}

// 1 / |x|, of x rounded to bfloat16 with ties away from zero.
inline bfloat16 getInvBf16(float x) {
  using namespace npu_model;
  const float rounded =
      bfloat16::from_bits(round_to_bfloat16(magnitude(x), bfloat16_bias(rnd_sym_inf)));
  return bfloat16::from_bits(round_to_bfloat16(1 / rounded, bfloat16_bias(rnd_conv_even)));
}

// mlir-aie's is made of 32 straight pieces, and differs from this by up to 0.006.
inline v16bfloat16 getTanhBf16(v16bfloat16 x) {
  return npu_model::compute<v16bfloat16>(
      [&](unsigned i) { return npu_model::hyperbolic_tangent(x.peek(i)); });
}
