// One core's tile of C. It is summed in floats, and rounded at the end.
#include "../blocks.h"

extern "C" void gemm_start(float *sums, int32_t count) { clear(sums, count); }

// The bias is the first row of `tile`.
extern "C" void gemm_start_from_bias(const bfloat16 *tile, float *sums, int32_t rows,
                                     int32_t columns) {
  for (int row = 0; row < rows; row += side)
    for (int column = 0; column < columns; column += side, sums += block)
      repeat_row(sums, four_copies_of(tile + column * side));
}

extern "C" void gemm_add(const bfloat16 *a, const bfloat16 *b, float *sums, int32_t rows,
                         int32_t depth, int32_t columns) {
  round_to_nearest();
  for (int row = 0; row < rows; row += side)
    multiply_add(a + row * depth, b, sums + row * columns, depth / side, columns / side,
                 columns * side, block);
}

extern "C" void gemm_finish(const float *__restrict sums, bfloat16 *__restrict c, int32_t count) {
  round_to_nearest();
  for (int i = 0; i < count; i += lanes)
    store(c + i, rounded(widened(load(sums + i))));
}

extern "C" void gemm_finish_with_gelu(const float *__restrict sums, bfloat16 *__restrict c,
                                      int32_t count) {
  round_to_nearest();
  for (int i = 0; i < count; i += lanes)
    store(c + i, gelu_of(rounded(widened(load(sums + i)))));
}
