#include <aie_api/aie.hpp>

extern "C" void twice(int32_t *x, int32_t *y) {
  event0();
  for (int i = 0; i < 256; i++) y[i] = 2 * x[i];
  event1();
}
