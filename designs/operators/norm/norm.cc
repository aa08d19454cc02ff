// The norm of one row. `share` is 1 / width.
#include "../vectors.h"

static float total(const Sum &sum) {
  const auto half = aie::add(sum.extract<lanes / 2>(0), sum.extract<lanes / 2>(1));
  return aie::reduce_add(half.to_vector<float>());
}

// On npu1 the scalar form would call sqrtf, which a core's C library may lack.
__attribute__((noinline)) static float inverse_root(float value) {
  return aie::invsqrt(aie::broadcast<float, 16>(value)).get(0);
}

// An RMS norm is one with no bias, which is not centred.
template <bool Centred, bool HasResidual>
static void normalise(const bfloat16 *x, const bfloat16 *residual, const bfloat16 *weight,
                      const bfloat16 *bias, bfloat16 *y, int width, float share, float epsilon) {
  round_to_nearest();
  const auto input = [&](int i) -> Sum {
    if constexpr (HasResidual)
      return aie::add(widened(load(x + i)), load(residual + i));
    else
      return widened(load(x + i));
  };

  Sum mean = all_wide(0);
  if constexpr (Centred) {
    Sum sum = all_wide(0);
    for (int i = 0; i < width; i += lanes)
      sum = aie::add(sum, input(i));
    mean = all_wide(total(sum) * share);
  }

  // The squares are of the differences, so a large mean costs no precision.
  Sum squares = all_wide(0);
  for (int i = 0; i < width; i += lanes) {
    const Vector difference = rounded(aie::sub(input(i), mean));
    squares = aie::mac(squares, difference, difference);
    store(y + i, difference);
  }

  const Factor scale(all_wide(inverse_root(total(squares) * share + epsilon)));
  for (int i = 0; i < width; i += lanes) {
    const Sum start = Centred ? widened(load(bias + i)) : all_wide(0);
    store(y + i, rounded(aie::mac(start, rounded(scale.times(load(y + i))), load(weight + i))));
  }
}

extern "C" {

void norm_keep(const bfloat16 *__restrict from, bfloat16 *__restrict to, int32_t width) {
  for (int i = 0; i < width; i += lanes)
    store(to + i, load(from + i));
}

void layer_norm(const bfloat16 *x, const bfloat16 *weight, const bfloat16 *bias, bfloat16 *y,
                int32_t width, float share, float epsilon) {
  normalise<true, false>(x, nullptr, weight, bias, y, width, share, epsilon);
}

void layer_norm_of_sum(const bfloat16 *x, const bfloat16 *residual, const bfloat16 *weight,
                       const bfloat16 *bias, bfloat16 *y, int32_t width, float share,
                       float epsilon) {
  normalise<true, true>(x, residual, weight, bias, y, width, share, epsilon);
}

void rms_norm(const bfloat16 *x, const bfloat16 *weight, bfloat16 *y, int32_t width, float share,
              float epsilon) {
  normalise<false, false>(x, nullptr, weight, nullptr, y, width, share, epsilon);
}

void rms_norm_of_sum(const bfloat16 *x, const bfloat16 *residual, const bfloat16 *weight,
                     bfloat16 *y, int32_t width, float share, float epsilon) {
  normalise<false, true>(x, residual, weight, nullptr, y, width, share, epsilon);
}
}
