#include <stdint.h>

// Weights 1 2 1 down and across, rounded to nearest. The first and last columns are repeated.
extern "C" void blur_row(const uint8_t *above, const uint8_t *middle, const uint8_t *below,
                         uint8_t *out, int32_t width) {
  const auto column = [=](int32_t x) { return above[x] + 2 * middle[x] + below[x]; };
  int32_t left = column(0), here = left;
  for (int32_t x = 0; x < width; x++) {
    const int32_t right = x + 1 < width ? column(x + 1) : here;
    out[x] = (left + 2 * here + right + 8) >> 4;
    left = here;
    here = right;
  }
}
