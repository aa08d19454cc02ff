#include "harness.h"

#include <lut_based_ops.h>
#include <vec_math.h>

// After the headers, which declare part of these.
#include <algorithm>
#include <cmath>

// `exact` is an expression of the input `x`.
#define EXPECT_NEAR(got, inputs, exact, tolerance)                                   \
  {                                                                                  \
    const auto near = got;                                                           \
    for (unsigned i = 0; i < near.size(); ++i) {                                     \
      const double x = float(inputs[i]), y = float(near.peek(i)), error = tolerance; \
      EXPECT(y, std::fabs(y - (exact)) <= error ? y : (exact));                      \
    }                                                                                \
  }

void reciprocals() {
  const auto halves = aie::add(aie::abs(any_vector<bfloat16, 16>()), bfloat16(0x1p-12f));
  const auto floats = aie::add(aie::abs(any_vector<float, 16>()), 0x1p-12f);
  EXPECT_NEAR(aie::inv(halves), halves, 1 / x, 0.02 / x);
  EXPECT_NEAR(aie::inv(floats), floats, 1 / x, 1e-6 / x);
  EXPECT_NEAR(aie::invsqrt(halves), halves, 1 / std::sqrt(x), 0.03 / std::sqrt(x));
  EXPECT_NEAR(aie::invsqrt(floats), floats, 1 / std::sqrt(x), 7e-4 / std::sqrt(x));
  EXPECT_NEAR(aie::div(floats, 3.0f), floats, x / 3, 1e-6 * x);
  EXPECT_NEAR(getSqrtBf16(halves), halves, std::sqrt(x), 0.07 * std::sqrt(x));
  EXPECT_LANES(aie::sqrt(floats), std::sqrt(floats.get(i)));
#if __AIE_ARCH__ == 21
  EXPECT_LANES(aie::inv(halves), model::to_bfloat16(1 / float(halves[i]), rounding));
#endif
  EXPECT(getInvBf16(halves[0]), model::to_bfloat16(1 / float(halves[0]), model::nearest_even));
}

void transcendentals() {
  const auto v = aie::clamp(any_vector<bfloat16, 16>(), bfloat16(-20), bfloat16(20));
  // Other modes carry into the table of whole parts.
  if (rounding == 0)
    EXPECT_NEAR(getExpBf16(v), v, std::exp(x), 0.012 * std::exp(x));
  EXPECT_NEAR(getTanhBf16(v), v, std::tanh(x), 0.004);
  EXPECT_NEAR(getSigmoidBf16(v), v, 1 / (1 + std::exp(-x)), 0.03);
  EXPECT_NEAR(getErfBf16(v), v, std::erf(x), 0.1);
  EXPECT_LANES(getCeilBf16(v), std::ceil(float(v[i])));
#if __AIE_ARCH__ == 21
  const auto floats = aie::from_vector<accfloat>(v).to_vector<float>();
  EXPECT_NEAR(aie::tanh(floats), v, std::tanh(x), 0.002);
  EXPECT_NEAR(aie::exp2(floats), v, std::exp2(x), 0.062 * std::exp2(x));
  const aie::vector<float, 8> edges(0, 3, 0.5f, -0.25f, 127.9f, -64.49f, 128, -127);
  const float powers[] = {1, 8, 1.5f, 0.875f, 0x1.8p127f, 0x1p-64f, INFINITY, 0};
  EXPECT_LANES(aie::exp2(edges), powers[i]);
#endif
}

// A table as the device wants it, with every 16 bytes twice on npu1 and every 32 on npu2.
template <class T, unsigned N> struct table {
  T entries[N], doubled[2 * N];

  table() {
    constexpr unsigned run = (__AIE_ARCH__ == 20 ? 16 : 32) / sizeof(T);
    fill(entries, N);
    for (unsigned i = 0; i < 2 * N; ++i)
      doubled[i] = entries[i / (2 * run) * run + i % run];
  }
};

void look_ups() {
  const table<uint16_t, 64> values;
  const aie::lut<4, uint16_t> lut(64, values.doubled, values.doubled);
  const auto keys = any_vector<int8_t, 32>();
  const auto long_keys = any_vector<uint16_t, 16>();
  aie::parallel_lookup<int8_t, decltype(lut)> clamping(lut, 1, 32);
  aie::parallel_lookup<uint16_t, decltype(lut), aie::lut_oor_policy::truncate> wrapping(lut, 8);
  EXPECT_LANES(clamping.fetch(keys), values.entries[std::clamp((keys[i] >> 1) + 32, 0, 63)]);
  EXPECT_LANES(wrapping.fetch(long_keys),
               values.entries[model::divide(long_keys[i], 6, rounding) / 4 % 64]);

  const auto offsets = aie::bit_and(255, any_vector<int32_t, 16>());
  v64int8 low, high;
  load_lut_2x_int8(values.doubled, values.doubled, offsets, low, high);
  EXPECT_LANES(shuffle(v32uint16(low), v32uint16(high), T16_16x4_lo),
               i < 16 ? values.entries[offsets[i] / 4] : 0x5a5a);
}

void linear_pieces() {
  const table<int16_t, 64> lines;
  const aie::lut<4, int16_t> lut(32, lines.doubled, lines.doubled);
  const auto x = any_vector<int16_t, 16>();
  const auto line = [&](unsigned i) { return lines.entries + 2 * ((x[i] + 32768) / 2048); };
  EXPECT_LANES((aie::linear_approx<int16_t, decltype(lut)>(lut, 11, 16, 5).compute(x)),
               line(i)[0] * ((x[i] + 32768) % 2048) + line(i)[1] * 32);

  const table<float, 64> curves;
  const aie::lut<4, float, bfloat16> float_lut(32, curves.doubled, curves.doubled);
  const auto y = any_vector<bfloat16, 16>();
  const auto expected = [&](float at) {
    const float *curve = curves.entries + 2 * std::clamp(int(std::floor(4 * at)) + 16, 0, 31);
    return model::sum(model::exactly(curve[1]),
                      model::product(model::to_bfloat16(curve[0], 2), at));
  };
  EXPECT_LANES((aie::linear_approx<bfloat16, decltype(float_lut)>(float_lut, -2, 16).compute(y)),
               expected(y[i]));
}

int main() {
  return in_every_mode([] {
    reciprocals();
    transcendentals();
    look_ups();
    linear_pieces();
  });
}
