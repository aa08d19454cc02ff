#include <aie_api/aie.hpp>
#include <stdint.h>

// 256 bits of bf16: a tile's buffers are aligned for no more than that.
constexpr unsigned lanes = 16;

using Floats = aie::vector<float, lanes>;

static Floats all(float value) { return aie::broadcast<float, lanes>(value); }

static Floats times(const Floats &a, const Floats &b) { return aie::mul(a, b).to_vector<float>(); }

template <class To, class From> static auto converted(const aie::vector<From, lanes> &v) {
  aie::accum<accfloat, lanes> wide;
  wide.from_vector(v);
  return wide.template to_vector<To>();
}

// e^x = (e^(x / 64))^64, for x from -32 to 0. Only npu2 has an instruction for it.
static Floats exponential(const Floats &x) {
  const Floats small = times(x, all(1.0f / 64));
  constexpr float series[] = {1.0f / 24, 1.0f / 6, 1.0f / 2, 1, 1};
  Floats power = all(1.0f / 120);
  for (const float term : series)
    power = aie::add(times(power, small), all(term));
  for (int i = 0; i < 6; i++)
    power = times(power, power);
  return power;
}

extern "C" void softmax(const bfloat16 *x, bfloat16 *y, int32_t count) {
  // A core rounds towards minus infinity until it is told otherwise.
  aie::set_rounding(aie::rounding_mode::conv_even);

  auto peaks = aie::load_v<lanes>(x);
  for (int32_t i = lanes; i < count; i += lanes)
    peaks = aie::max(peaks, aie::load_v<lanes>(x + i));
  const Floats peak = all(aie::reduce_max(peaks));

  Floats sums = all(0);
  for (int32_t i = 0; i < count; i += lanes) {
    const Floats below = aie::sub(converted<float>(aie::load_v<lanes>(x + i)), peak);
    const Floats power = exponential(aie::max(below, all(-32)));
    sums = aie::add(sums, power);
    aie::store_v(y + i, converted<bfloat16>(power));
  }

  const Floats scale = all(aie::inv(aie::reduce_add(sums)));
  for (int32_t i = 0; i < count; i += lanes) {
    const Floats power = converted<float>(aie::load_v<lanes>(y + i));
    aie::store_v(y + i, converted<bfloat16>(times(power, scale)));
  }
}
