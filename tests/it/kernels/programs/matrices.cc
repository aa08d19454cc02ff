#include "harness.h"

using model::exactly, model::wide;

template <unsigned M, unsigned K, unsigned N, class A, class B, class Lane, class Tag = accauto>
void integers() {
  const auto a = any_vector<A, M * K>();
  const auto b = any_vector<B, K * N>();
  const auto c = any_vector<int32_t, M * N>();
  const auto expected = [&](unsigned i) {
    wide total = c[i];
    for (unsigned k = 0; k < K; ++k)
      total += wide(a[i / N * K + k]) * b[k * N + i % N];
    return Lane(total);
  };
  aie::mmul<M, K, N, A, B, Tag> tile(c);
  tile.mac(a, b);
  EXPECT(tile.to_accum().accum_bits(), 8 * sizeof(Lane));
  EXPECT_LANES(tile.to_accum(), expected(i));
}

// AIE2 adds eight products at once, and AIE2P one at a time.
template <unsigned M, unsigned K, unsigned N> void floats() {
  constexpr unsigned at_once = __AIE_ARCH__ == 20 ? 8 : 1;
  const auto a = any_vector<bfloat16, M * K>();
  const auto b = any_vector<bfloat16, K * N>();
  const auto c = any_vector<float, M * N>();
  const auto expected = [&](unsigned i) {
    float total = c[i];
    for (unsigned first = 0; first < K; first += at_once) {
      model::real terms[1 + at_once] = {exactly(total)};
      for (unsigned k = first; k < first + at_once; ++k)
        terms[1 + k - first] = model::product(a[i / N * K + k], b[k * N + i % N]);
      total = model::sum(terms, 1 + at_once);
    }
    return total;
  };
  aie::mmul<M, K, N, bfloat16> tile(c);
  tile.mac(a, b);
  EXPECT_LANES(tile.to_accum(), expected(i));
}

void infinities() {
  auto a = aie::broadcast<bfloat16, 32>(1), b = a;
  a[0] = a[8] = INFINITY;
  a[9] = -INFINITY;
  const float rows[] = {INFINITY, NAN, 8, 8};
  EXPECT_LANES((aie::mmul_fn<4, 8, 4>(a, b).to_accum()), rows[i / 4]);
}

#if __AIE_ARCH__ == 20
void raw_intrinsics() {
  const auto a = any_vector<int8_t, 64>(), b = any_vector<int8_t, 64>();
  const auto expected = aie::mmul_fn<4, 8, 8>(a.extract<32>(0), b).to_accum();
  EXPECT_LANES(mul_4x8_8x8(a, b), expected.peek(i));
  EXPECT_LANES(msc_4x8_8x8(a, b, expected), 0);
  EXPECT_LANES(mac_4x8_8x8_conf(a, b, expected, 0, 1, 1, 0),
               int32_t(expected.peek(i) * wide{65535}));
  EXPECT_LANES(mul_elem_32_2(a, b), a[i] * b[i] + a[i + 32] * b[i + 32]);
}
#else
void raw_intrinsics() {
  float a[64], b[64];
  fill(a, 64);
  fill(b, 64);
  const auto left = aie::from_vector<accfloat>(aie::load_v<64>(a)).to_vector<bfp16ebs8>();
  const auto right = to_v64bfp16ebs8(aie::from_vector<accfloat>(aie::load_v<64>(b)));
  for (unsigned first = 0; first < 64; first += 8) {
    model::to_block(a + first, 8, rounding);
    model::to_block(b + first, 8, rounding);
  }
  const auto expected = [&](unsigned i) {
    double total = 0;
    for (unsigned k = 0; k < 8; ++k)
      total += double(a[i / 8 * 8 + k]) * b[i % 8 * 8 + k];
    return total;
  };
  EXPECT_LANES((aie::accum<accfloat, 64>(left)), a[i]);
  EXPECT_LANES(mul_8x8_8x8T(left, right), expected(i));
  aie::mmul<8, 8, 8, bfp16ebs8> tile;
  tile.mac(left, aie::op_transpose(right));
  EXPECT_LANES(tile.to_accum(), expected(i));

  // In memory a block is its exponent and then its mantissas.
  uint8_t bytes[72];
  aie::block_vector_output_buffer_stream<bfp16ebs8, 64>(reinterpret_cast<bfp16ebs8 *>(bytes))
      << left;
  EXPECT_LANES(left, __builtin_ldexp(int8_t(bytes[i / 8 * 9 + 1 + i % 8]), bytes[i / 8 * 9] - 133));
  EXPECT(decltype(left)().all[0].exponent, 0x5a);
}
#endif

void free_functions() {
  const auto a = any_vector<int8_t, 32>();
  const auto b = any_vector<int8_t, 64>();
  auto sum = aie::mmul_fn<4, 8, 8>(a, b);
  const auto once = sum.to_accum();
  aie::mmac_fn<4, 8, 8>(sum, a, b);
  EXPECT_LANES(sum.to_accum(), 2 * lane(once, i));
  EXPECT_LANES(sum.mul(aie::op_neg(a, true), b).to_accum(), lane(once, i));
}

int main() {
  return in_every_mode([] {
    free_functions();
    integers<8, 8, 8, int8_t, int8_t, int32_t>();
    integers<4, 16, 8, uint8_t, int8_t, int32_t>();
    integers<4, 2, 8, int16_t, int16_t, int32_t>();
    integers<4, 4, 8, int16_t, int8_t, int32_t>();
    // These shapes are summed in 64 bits, whatever the tag.
    integers<4, 4, 8, int16_t, int16_t, int64_t, acc32>();
#if __AIE_ARCH__ == 20
    integers<4, 4, 4, int16_t, int16_t, int64_t>();
    integers<2, 4, 8, int16_t, int16_t, int64_t>();
#endif
    integers<4, 4, 8, int8_t, uint16_t, int64_t>();
    integers<2, 4, 8, int32_t, int16_t, int64_t>();
    spread = 1 + below(60);
    floats<4, 8, 4>();
    floats<8, 8, 8>();
    infinities();
    spread = 1 + below(12);
    raw_intrinsics();
  });
}
