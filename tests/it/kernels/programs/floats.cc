#include "harness.h"

using model::exactly, model::to_bfloat16;

void conversions() {
  const auto any_bits = any_vector<uint32_t, 16>().cast_to<float>();
  const aie::accum<accfloat, 16> acc(any_bits);
  EXPECT_LANES(acc.to_vector<bfloat16>(), to_bfloat16(any_bits[i], rounding));

  const auto v = any_vector<float, 16>();
  const auto halves = any_vector<bfloat16, 16>();
  const auto whole = any_vector<int32_t, 16>();
  const int shift = below(10);
  const auto fixed = [&](float x, unsigned mode) {
    return model::at_exponent(exactly(x), 23 - shift, mode);
  };
  EXPECT_LANES(aie::to_fixed<int16_t>(v, shift),
               model::fit<int16_t>(fixed(v[i], model::nearest_even), 1));
  EXPECT_LANES(aie::to_fixed<int8_t>(halves, shift),
               model::fit<int8_t>(fixed(halves[i], model::nearest_even), 1));
  EXPECT_LANES(aie::to_fixed(halves, shift), fixed(halves[i], model::nearest_even));
  EXPECT_LANES(aie::to_fixed_floor<int16_t>(halves, shift), int16_t(fixed(halves[i], 0)));
  EXPECT_LANES(aie::to_float<bfloat16>(whole, shift),
               to_bfloat16(whole[i] / double(1 << shift), rounding));
}

void sums() {
  const auto a = any_vector<float, 16>(), b = any_vector<float, 16>();
  const auto x = any_vector<bfloat16, 32>(), y = any_vector<bfloat16, 32>();
  EXPECT_LANES(aie::add(a, b), model::sum(exactly(a[i]), exactly(b[i])));
  EXPECT_LANES(aie::sub(x, y), to_bfloat16(model::sum(exactly(x[i]), exactly(-y[i])), rounding));

  // Small whole numbers, whose sum is exact in any order.
  const auto bytes = any_vector<int8_t, 32>();
  int total = 0;
  for (unsigned i = 0; i < 32; ++i)
    total += bytes[i];
  EXPECT(aie::reduce_add(aie::to_float<bfloat16>(bytes)), to_bfloat16(total, rounding));
}

void products() {
  const auto x = any_vector<bfloat16, 32>(), y = any_vector<bfloat16, 32>();
  const aie::accum<accfloat, 32> acc(any_vector<float, 32>());
  EXPECT_LANES(aie::mul(x, y), model::sum({}, model::product(x[i], y[i])));
  EXPECT_LANES(aie::mac(acc, x, y), model::sum(exactly(acc.peek(i)), model::product(x[i], y[i])));
  EXPECT_LANES(aie::msc(acc, x, y), model::sum(exactly(acc.peek(i)), model::product(-x[i], y[i])));
}

void scalars() {
  const bfloat16 x = any<bfloat16>(), y = any<bfloat16>();
  EXPECT(x * y, to_bfloat16(float(x) * float(y), rounding));
  EXPECT(x * 1.1f, float(x) * 1.1f);
  EXPECT(x * y + x - y, to_bfloat16(float(x) * float(y) + float(x) - float(y), rounding));
  const auto named = x * y;
  EXPECT(named - x, to_bfloat16(to_bfloat16(float(x) * float(y), rounding) - float(x), rounding));
  bfloat16 sum = x;
  sum += -(x * y);
  EXPECT(sum, to_bfloat16(float(x) - float(x) * float(y), rounding));
  EXPECT(std::min(x * y, y), __builtin_fminf(named, y));
  volatile bfloat16 shared = x;
  shared = shared * 2;
  EXPECT(shared, 2 * float(x));
  const int whole = bfloat16(-2.75f);
  EXPECT(whole, -2);
  EXPECT(std::max(x, y), __builtin_fmaxf(x, y));
  EXPECT(bfloat16(0.1f), 0x1.9ap-4);
}

// npu1 sums each eight lanes in one step, and npu2 sums half on half.
void reduction() {
  const auto v = any_vector<bfloat16, 16>();
  float sums[8];
  for (unsigned i = 0; i < 8; ++i)
    sums[i] = model::sum(exactly(v[i]), exactly(v[i + 8]));
  for (unsigned half = 4; half; half /= 2)
    for (unsigned i = 0; i < half; ++i)
      sums[i] = model::sum(exactly(sums[i]), exactly(sums[i + half]));
  if (__AIE_ARCH__ == 20) {
    model::real terms[16];
    for (unsigned i = 0; i < 16; ++i)
      terms[i] = exactly(v[i]);
    sums[0] = model::sum(exactly(model::sum(terms, 8)), exactly(model::sum(terms + 8, 8)));
  }
  EXPECT(aie::reduce_add(v), to_bfloat16(sums[0], rounding));
}

void ordering() {
  const auto x = any_vector<uint16_t, 32>().cast_to<bfloat16>();
  const auto y = any_vector<uint16_t, 32>().cast_to<bfloat16>();
  const auto less = [](float a, float b) { return a < b || (a == b && 1 / a < 1 / b); };
  EXPECT_LANES(aie::lt(x, y), less(x[i], y[i]));
  EXPECT_LANES(aie::max(x, y).cast_to<uint16_t>(), (less(x[i], y[i]) ? y : x).get(i).bits);
}

void underflow() {
  const auto tiny = aie::broadcast<bfloat16, 16>(0x1p-70f);
  const auto denormal = aie::broadcast<float, 16>(0x1.8p-127f);
  EXPECT_LANES(aie::mul(tiny, tiny), 0);
  EXPECT_LANES(aie::add(denormal, 0.0f), 0);
  EXPECT_LANES(aie::add(denormal, denormal), 0x1.8p-126f);
}

int main() {
  return in_every_mode([] {
    spread = 1 + below(12);
    conversions();
    spread = 1 + below(60);
    sums();
    products();
    scalars();
    reduction();
    ordering();
    underflow();
  });
}
