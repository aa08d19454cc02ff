// Eight queries of one head, against every key. Keys and values come in tiles of 32, and each
// matrix here is one row of blocks. The functions are called in the order that they have here.
#include "../blocks.h"

constexpr int keys_in_tile = 32, scores_in_tile = side * keys_in_tile;

// The score of a key that is masked. It is finite, so that a row with no other key gives no NaN.
constexpr float hidden = -0x1p100f;

// A core has 16 KiB for its program.
#define NOT_UNROLLED _Pragma("clang loop unroll(disable)")

// `tile` starts with the mask, and has been cut into blocks like a tile of keys.
extern "C" void attention_start(const bfloat16 *tile, float *scores, float *sums, int32_t length,
                                int32_t size) {
  for (int key = 0, row = 0; key < length; row++) {
    const bfloat16 *mask = tile + row / side * side * size + row % side * side;
    for (int column = 0; column < size && key < length; column += side, key += side) {
      const auto is_seen = aie::gt(four_copies_of(mask + column * side), all(0.0f));
      repeat_row(scores + key * side, aie::select(all(hidden), all(0.0f), is_seen));
    }
  }
  clear(sums, side * size);
}

// Transposes the blocks of `keys` in place, so that one copy of the product's code does for both.
extern "C" void attention_score(const bfloat16 *queries, bfloat16 *keys, float *scores,
                                int32_t tile, int32_t size) {
  round_to_nearest();
  for (int i = 0; i < keys_in_tile * size; i += block)
    store(keys + i, aie::transpose(load<block>(keys + i), side, side));
  multiply_add(queries, keys, scores + tile * scores_in_tile, size / side, keys_in_tile / side,
               block, size * side);
}

// A block in which each row is filled with the largest of that row's scores, rounded up.
static aie::vector<bfloat16, block> row_peaks(const float *scores, int length) {
  aie::set_rounding(aie::rounding_mode::ceil);
  Vector upper = all(hidden), lower = upper;
  for (int i = 0; i < side * length; i += block) {
    upper = aie::max(upper, rounded(widened(load(scores + i))));
    lower = aie::max(lower, rounded(widened(load(scores + i + lanes))));
  }
  const auto columns = aie::transpose(aie::concat(upper, lower), side, side);
  const auto four = aie::max(columns.extract<32>(0), columns.extract<32>(1));
  const auto two = aie::max(four.extract<16>(0), four.extract<16>(1));
  const auto one = aie::max(two.extract<8>(0), two.extract<8>(1));
  return aie::transpose(one.grow_replicate<block>(), side, side);
}

// The softmax, but for its division: each row of `factors` is filled with 1 / the row's sum.
// `scale` is log2(e) / sqrt(size).
extern "C" void attention_weigh(const float *__restrict scores, bfloat16 *__restrict weights,
                                float *__restrict factors, int32_t length, float scale) {
  store(weights, row_peaks(scores, length));
  round_to_nearest();
  const Factor to_exponent(all_wide(scale));
  NOT_UNROLLED
  for (int half = 0; half < block; half += lanes) {
    const Vector peaks = load(weights + half);
    Sum sum = all_wide(0);
    for (int i = half; i < side * length; i += block) {
      const Factor below(aie::sub(widened(load(scores + i)), peaks));
      const Vector weight = two_to_the(to_exponent.times(below));
      store(weights + i, weight);
      sum = aie::add(sum, weight);
    }
    store(factors + half, sum.to_vector<float>());
  }
  NOT_UNROLLED
  for (int i = 0; i < block; i += side) {
    const float sum = aie::reduce_add(load<side>(factors + i));
    store(factors + i, aie::broadcast<float, side>(aie::inv(sum)));
  }
}

extern "C" void attention_add(const bfloat16 *weights, const bfloat16 *values, float *sums,
                              int32_t tile, int32_t size) {
  round_to_nearest();
  multiply_add(weights + tile * scores_in_tile, values, sums, keys_in_tile / side, size / side,
               size * side, block);
}

extern "C" void attention_finish(const float *__restrict sums, const float *__restrict factors,
                                 bfloat16 *__restrict y, int32_t size) {
  round_to_nearest();
  NOT_UNROLLED
  for (int half = 0; half < block; half += lanes) {
    const Factor factor(widened(load(factors + half)));
    for (int i = half; i < side * size; i += block)
      store(y + i, rounded(factor.times(Factor(widened(load(sums + i))))));
  }
}
