#include "factor.h"

extern "C" void scale(int *x, int *y) {
  for (int i = 0; i < 64; i++)
    y[i] = FACTOR * x[i] + OFFSET;
}
