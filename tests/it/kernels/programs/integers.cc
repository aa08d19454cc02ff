#include "harness.h"

using model::fit, model::wide;

template <class Tag, class Lane, class T> void shifts_in_and_out() {
  const auto v = any_vector<T, 16>();
  const int up = below(8 * sizeof(Lane) - 1), down = 1 + below(aie::max_shift);
  const aie::accum<Tag, 16> acc(v, up);
  EXPECT_LANES(acc, fit<Lane>(v[i] * (wide{1} << up), up ? saturation : 0));
  EXPECT_LANES(acc.template to_vector<T>(down),
               fit<T>(model::divide(acc.peek(i), down, rounding), saturation));
  const int left = 1 + below(-aie::min_shift);
  EXPECT_LANES(acc.template to_vector<T>(-left),
               fit<T>(acc.peek(i) * (wide{1} << left), saturation));
}

template <class T> void lanewise() {
  constexpr unsigned n = 64 / sizeof(T);
  const auto a = any_vector<T, n>(), b = any_vector<T, n>();
  const T scalar = any<T>();
  const unsigned shift = 1 + below(7);
  EXPECT_LANES(aie::add(a, b), T(wide(a[i]) + b[i]));
  EXPECT_LANES(aie::sub(scalar, b), T(wide(scalar) - b[i]));
  EXPECT_LANES(aie::saturating_add(a, b), fit<T>(wide(a[i]) + b[i], saturation));
  EXPECT_LANES(aie::abs(a), T(a[i] < 0 ? -wide(a[i]) : a[i]));
  EXPECT_LANES(aie::max(a, scalar), a[i] > scalar ? a[i] : scalar);
  EXPECT_LANES(aie::le(a, b), a[i] <= b[i]);
  EXPECT_LANES(aie::select(a, b, aie::gt(a, b)), a[i] < b[i] ? a[i] : b[i]);
  EXPECT_LANES(aie::bit_xor(a, b), T(a[i] ^ b[i]));
  EXPECT_LANES(aie::downshift(a, shift), model::divide(a[i], shift, 0));
  EXPECT_LANES(aie::neg(a), T(-1) < 0 ? T(-wide(a[i])) : a[i]);
  EXPECT_LANES(aie::upshift(a, shift), fit<T>(a[i] * (wide{1} << shift), saturation));

  // Narrow lanes wrap into 128 bits, and those are summed in an accumulator.
  constexpr unsigned last = sizeof(T) < 4 ? 16 / sizeof(T) : 1;
  T sums[last] = {};
  wide total = 0, least = a[0];
  for (unsigned i = 0; i < n; ++i) {
    sums[i % last] += a[i];
    least = a.get(i) < least ? a.get(i) : least;
  }
  for (const T sum : sums)
    total += sum;
  EXPECT(aie::reduce_add(a), fit<T>(total, last > 1 ? saturation : 0));
  EXPECT(aie::reduce_min(a), T(least));
}

template <class A, class B, class Lane> void products() {
  const auto a = any_vector<A, 32>();
  const auto b = any_vector<B, 32>();
  const auto acc = aie::mul(a, b);
  EXPECT_LANES(acc, Lane(wide(a[i]) * b[i]));
  EXPECT_LANES(aie::mac(acc, a, b), Lane(2 * wide(a[i]) * b[i]));
  EXPECT_LANES(aie::msc(acc, a, b[0]), Lane(wide(a[i]) * (wide(b[i]) - b[0])));
  EXPECT_LANES(aie::mac(aie::op_neg(acc, true), aie::op_neg(a, true), b),
               Lane(-2 * wide(a[i]) * b[i]));
  EXPECT_LANES(aie::msc(aie::op_zero(acc, true), a, aie::op_sign(b, false)),
               Lane(-wide(a[i]) * std::make_unsigned_t<B>(b[i])));
}

void packing() {
  const auto v = any_vector<int16_t, 32>();
  const auto bytes = any_vector<uint8_t, 32>();
  EXPECT_LANES(v.pack(), fit<int8_t>(v[i], saturation));
  EXPECT_LANES(bytes.unpack(), bytes[i]);
  EXPECT_LANES(bytes.cast_to<int4>().unpack(), ((bytes[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8);
}

void filters() {
  const auto weights = any_vector<int8_t, 16>();
  const auto data = any_vector<uint8_t, 64>();
  const unsigned first = below(16), start = below(64);
  const auto expected = [&](unsigned lane) {
    int total = 0;
    for (unsigned point = 0; point < 8; ++point)
      total += weights[(first + point) % 16] * data[(start + 2 * lane + 2 * point) % 64];
    return total;
  };
  EXPECT_LANES((aie::sliding_mul<32, 8, 1, 2>(weights, first, data, start)), expected(i));
  const auto by_channel = [&](unsigned lane) {
    int total = 0;
    for (unsigned point = 0; point < 4; ++point)
      total +=
          data[((first + point) * 8 + lane % 8) % 64] * data[((start + point) * 8 + lane) % 64];
    return total;
  };
  EXPECT_LANES((aie::sliding_mul_ch<4, 8, 4>(data, first, data, start)), by_channel(i));
  EXPECT_LANES(aie::accumulate<64>(weights, 3, data, data), (weights[3] + weights[4]) * data[i]);
}

void raw_intrinsics() {
  const v16int32 a = any_vector<int32_t, 16>(), b = any_vector<int32_t, 16>();
  EXPECT_LANES(add(a, b), int32_t(wide(a[i]) + b[i]));
  EXPECT_LANES(sel(a, b, lt(a, b)), a[i] < b[i] ? b[i] : a[i]);
  EXPECT_LANES(lsrs(lups(a, 3), 7), fit<int32_t>(model::divide(a[i], 4, rounding), saturation));
  EXPECT_LANES(ssrs(v32acc32(concat(a, b)), 9),
               fit<int8_t>(model::divide(i < 16 ? a[i] : b[i - 16], 9, rounding), saturation));
}

int main() {
  return in_every_mode([] {
    shifts_in_and_out<acc32, int32_t, int8_t>();
    shifts_in_and_out<acc32, int32_t, uint16_t>();
    shifts_in_and_out<acc48, int64_t, int32_t>();
    lanewise<uint8_t>();
    lanewise<int16_t>();
    lanewise<int32_t>();
    products<uint8_t, int8_t, int32_t>();
    products<int16_t, int16_t, int32_t>();
    products<int32_t, int32_t, int64_t>();
    packing();
    filters();
    raw_intrinsics();
  });
}
