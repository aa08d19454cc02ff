#include <aie_api/aie.hpp>

#ifndef TILE
#define TILE 1024
#endif

// y = 1 + x + x^2 + ... + x^10, one number at a time.
extern "C" void series(const bfloat16 *x, bfloat16 *y) {
  for (int i = 0; i < TILE; i++) {
    float sum = x[i] + 1.0f;
    for (int term = 1; term < 10; term++)
      sum = sum * x[i] + 1;
    y[i] = sum;
  }
}
