// mlir-aie's quick approximations on vectors of bfloat16. They are rough, and ours are as rough.
#pragma once

#include <aie_api/aie.hpp>

namespace npu_model {

template <class V> using bfloat16s = aie::vector<bfloat16, V::size()>;

} // namespace npu_model

// One Newton step from a guess made from the bits.
template <npu_model::Register V> auto getRsqrtBf16(V in) {
  using aie::detail::times;
  const npu_model::bfloat16s<V> x = in;
  const auto halved_bits = aie::downshift(aie::vector_cast<int16_t>(x), 1);
  const auto guess = aie::vector_cast<bfloat16>(aie::sub(int16_t(0x5f37), halved_bits));
  const auto error = times(times(times(x, bfloat16(0.5f)), guess), guess);
  return times(aie::sub(bfloat16(1.5f), error), guess).to_native();
}

template <npu_model::Register V> auto getSqrtBf16(V in) {
  using Lanes = npu_model::bfloat16s<V>;
  return aie::detail::times(Lanes(in), Lanes(getRsqrtBf16(in))).to_native();
}

// Three terms of the Taylor series, clamped.
template <npu_model::Register V> auto getErfBf16(V in) {
  using aie::detail::times;
  using Lanes = npu_model::bfloat16s<V>;
  constexpr double slope = 1.1283791670955126; // 2 / sqrt(pi)
  constexpr bfloat16 first = slope, third = -slope / 3, fifth = slope / 10;
  const Lanes x = in, square = times(x, x);
  const auto cubic = aie::mac(aie::mul(x, first), times(square, x), third);
  const Lanes series =
      aie::mac(cubic, times(times(square, square), x), fifth).template to_vector<bfloat16>();
  return aie::clamp(series, bfloat16(-1), bfloat16(1)).to_native();
}

// Two parabolas that meet at 0 and level out at -4 and 4.
template <npu_model::Register V> auto getSigmoidBf16(V in) {
  using Lanes = npu_model::bfloat16s<V>;
  const Lanes x = aie::clamp(Lanes(in), bfloat16(-4), bfloat16(4));
  const auto line = aie::mac(aie::detail::floats<V::size()>(0.5f), x, bfloat16(0.25f));
  const auto curve = aie::msc(line, aie::detail::times(aie::abs(x), bfloat16(0x1p-5f)), x);
  return curve.template to_vector<bfloat16>().to_native();
}

template <npu_model::Register V> auto getAbs(V in) { return ::abs(in); }

template <npu_model::Register V> auto getFloorBf16(V in) {
  return npu_model::evaluated<npu_model::native_t<V>>(in,
                                                      [](float x) { return __builtin_floorf(x); });
}

template <npu_model::Register V> auto getCeilBf16(V in) {
  return npu_model::evaluated<npu_model::native_t<V>>(in,
                                                      [](float x) { return __builtin_ceilf(x); });
}
