#include "harness.h"

#include <aie_api/utils.hpp>

void shuffles() {
  const auto a = any_vector<int16_t, 32>(), b = any_vector<int16_t, 32>();
  const unsigned by = below(33), chunk = 1 << below(5), rows = 1 << below(6);
  EXPECT_LANES(aie::shuffle_down_fill(a, b, by), i + by < 32 ? a[i + by] : b[i + by - 32]);
  EXPECT_LANES(aie::shuffle_up_rotate(a, by), a[(i + 32 - by) % 32]);
  EXPECT_LANES(aie::shuffle_up_replicate(a, by), a[i < by ? 0 : i - by]);
  EXPECT_LANES(aie::reverse(a), a[31 - i]);
  EXPECT_LANES(aie::concat(a, b).extract<16>(2), b[i]);

  const auto turned = aie::transpose(a, rows, 32 / rows);
  for (unsigned row = 0; row < rows; ++row)
    for (unsigned column = 0; column < 32 / rows; ++column)
      EXPECT(turned[column * rows + row], a[row * (32 / rows) + column]);

  aie::vector<int16_t, 32> low, high;
  std::tie(low, high) = aie::interleave_zip(a, b, chunk);
  const auto zipped = aie::concat(low, high);
  for (unsigned first = 0, to = 0; first < 32; first += chunk)
    for (const auto &from : {a, b})
      for (unsigned i = 0; i < chunk; ++i)
        EXPECT(zipped[to++], from[first + i]);
  EXPECT_LANES(aie::filter_odd(zipped, chunk), b[i]);
  EXPECT_LANES(aie::interleave_unzip(low, high, chunk).first, a[i]);
}

void raw_shuffles() {
  const v32int16 a = any_vector<int16_t, 32>(), b = any_vector<int16_t, 32>();
  EXPECT_LANES(shuffle(a, b, INTLV_hi_16o32), (i % 2 ? b : a)[16 + i / 2]);
  EXPECT_LANES(shuffle(a, b, T16_32x2_hi), (i < 16 ? a : b)[i % 16 * 2 + 1]);
  EXPECT_LANES(shuffle(a, T16_4x8), a[i % 4 * 8 + i / 4]);
  EXPECT_LANES(shift_bytes(a, b, 6), i < 29 ? a[i + 3] : b[i - 29]);
}

void undefined_lanes() {
  const auto a = any_vector<int16_t, 32>();
  EXPECT_LANES(aie::shuffle_down(a, 3), i < 29 ? a[i + 3] : 0x5a5a);
  EXPECT_LANES(a.grow<64>(1), i < 32 ? 0x5a5a : a[i - 32]);
  EXPECT_LANES((aie::accum<acc32, 16>()), 0x5a5a5a5a);
  EXPECT_LANES(undef_v32int16(), 0x5a5a);
  EXPECT_LANES(v32int16{}, 0);
}

void single_lanes() {
  auto v = any_vector<int16_t, 32>();
  const auto before = v;
  const auto first = v[0];
  v[0] = v[1];
  EXPECT(first, before[1]);
  v[2] = 0;
  EXPECT(v[2] < 0.5, false);
  EXPECT(v[3] << 4, int16_t(before.get(3) * 16));
  EXPECT_LANES(aie::broadcast_vector<2>(v, 3), v[6 + i % 2]);
  EXPECT_LANES((aie::broadcast<int8_t, 16>({1, 2})), 1 + i % 2);
}

void loops() {
  unsigned visits = 0;
  aie::unroll_for<int, 6, 0, -2>(
      [&](auto i) { visits = 10 * visits + std::array<int, i>().size(); });
  EXPECT(visits, 642);
  visits = 0;
  aie::pipelined_loop<3, aie::loop_options{1, 2}>(4, [&](auto i) {
    visits = 100 * visits + 10 * (i + 1) + i.in_front() + 2 * i.in_back() + i.last_iter();
  });
  EXPECT(visits, 11203243);
  {
    const aie::scoped_mode mode(aie::rounding_mode::conv_odd);
    EXPECT(get_rnd(), rnd_conv_odd);
  }
  EXPECT(get_rnd(), rounding);
}

void masks() {
  const uint64_t x = random_bits(), y = random_bits() >> below(63) | 1;
  const auto a = aie::mask<64>::from_uint64(x);
  const auto b = aie::mask<64>::from_uint32(uint32_t(y), uint32_t(y >> 32));
  const unsigned by = below(64);
  EXPECT(((a & ~b) | b << by).to_uint64(), (x & ~y) | y << by);
  EXPECT(a.count(), __builtin_popcountll(x));
  EXPECT(b.clz(), __builtin_clzll(y));
  EXPECT(aie::mask<64>::from_vector(a.to_vector<4>()).to_uint64(), x);
  EXPECT(aie::mask<64>::from_masks(a.extract<32>(1), a.extract<32>(0)).to_uint64(),
         x >> 32 | x << 32);
}

void iterators() {
  int32_t in[64], out[64] = {};
  fill(in, 64);
  auto from = aie::cbegin_vector<16>(in);
  auto to = aie::begin_restrict_vector<16>(out);
  // A copy, so that changing it leaves the buffer alone.
  auto first = *aie::begin_vector<16>(in);
  first = aie::bit_not(first);
  EXPECT_LANES(first, ~in[i]);
  for (int n = 0; n < 4; ++n)
    *to++ = aie::neg(*from++);
  EXPECT_LANES(aie::load_v<64>(out), -in[i]);

  EXPECT_LANES(aie::abs(*++aie::begin_unaligned_vector<8>(in + 3)),
               in[11 + i] < 0 ? -in[11 + i] : in[11 + i]);
  EXPECT_LANES(*(aie::begin_vector_random_circular<16>(in, 48) + 4), in[16 + i]);
  EXPECT(*--aie::begin_random_circular(in), in[63]);
  EXPECT((*++ ++aie::const_circular_iterator<int32_t, 10>(in + 9, in)), in[1]);
  EXPECT(aie::end(in) - aie::begin(in), 64);
  EXPECT(*++ ++ ++aie::begin_pattern<2>(in, 5, -1), in[9]);
}

void streams() {
  int32_t in[128];
  fill(in, 128);
  auto stream = aie::make_vector_input_buffer_stream<8>(in);
  stream.pop();
  EXPECT_LANES(stream.pop(), in[8 + i]);

  using aie::tensor_dim;
  auto outer = aie::make_tensor_buffer_stream(
      in, aie::make_tensor_descriptor<int32_t, 8>(tensor_dim(2, 1), tensor_dim(2, 0),
                                                  tensor_dim(2, 8), tensor_dim(3, 2)));
  for (unsigned start : {0, 8, 0, 8, 1, 9, 1, 9, 2}) {
    auto inner = outer.pop();
    for (unsigned step : {0, 2, 4})
      EXPECT_LANES(inner.pop(), in[8 * (start + step) + i]);
  }

  auto scalars = aie::make_tensor_buffer_stream(
      in, aie::make_tensor_descriptor_bytes<int32_t>(tensor_dim(3, 4), tensor_dim(2, 40)));
  auto native = aie::make_unaligned_tensor_buffer_stream(
      in, aie::make_tensor_descriptor_from_native_bytes<int32_t, 8>(aie::dim_2d(1, 40, -36)));
  for (unsigned index : {0, 10, 1, 11, 2, 12, 3}) {
    EXPECT(scalars.pop(), in[index]);
    EXPECT_LANES(native.pop(), in[index + i]);
  }
}

void addresses() {
  int16_t all[256], *place = all, *again = all;
  dims_3d_t dims = dims_3d_from_steps(3, 2, 2, 10, 50);
  addr_t count1 = 0, count2 = 0;
  for (unsigned step = 0; step < 18; ++step) {
    EXPECT(place - all, step % 3 * 2 + step / 3 % 2 * 10 + step / 6 * 50);
    EXPECT(again - place, 0);
    place = aie::add(place, dims);
    again = add_3d_byte(again, 72, 2, count1, 4, 1, count2, 12);
  }
  EXPECT(cyclic_add(all + 1, -3, all, 10) - all, 8);
  EXPECT(clb(1u) + 100 * clb(-4) + 10000 * clb(int64_t{0}), 31 + 3000 + 640000);
}

void conversions() {
  const auto a = any_vector<int16_t, 32>(), b = any_vector<int16_t, 32>();
  EXPECT_LANES(aie::vector<int16_t>(a * b - a), int16_t(lane(a, i) * lane(b, i) - lane(a, i)));
  const aie::vector<uint16_t, 32> same_bits = a.to_native();
  EXPECT_LANES(same_bits, uint16_t(lane(a, i)));
  EXPECT_LANES(a.unpack<uint32_t>(), uint16_t(lane(a, i)));
  EXPECT_LANES(a.unpack<int32_t>(), lane(a, i));
}

void loops_in_step() {
  int64_t order = 0;
  aie::pipelined_loops<2, aie::loop_options{.peel_front = 1}, aie::loop_options{.peel_back = 1}>(
      3, [&](auto i) { order = order * 100 + 10 + i; },
      [&](auto i) { order = order * 100 + 20 + 5 * i.in_back() + i; });
  EXPECT(order, 10'11'20'12'21'27);
}

int main() {
  return in_every_mode([] {
    shuffles();
    raw_shuffles();
    undefined_lanes();
    single_lanes();
    loops();
    masks();
    iterators();
    streams();
    addresses();
    conversions();
    loops_in_step();
  });
}
