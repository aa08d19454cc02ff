// Our own kernels for rows of the table in docs/verification.md.
#include <aie_api/aie.hpp>

extern "C" void scale(int32_t *x, int32_t *y) {
  for (int i = 0; i < 1024; i++)
    y[i] = 3 * x[i];
}

extern "C" void offset(int32_t *x, int32_t *y) {
  for (int i = 0; i < 256; i++)
    ((int8_t *)y)[i] = ((int8_t *)x)[i] + 5;
}

extern "C" void offset_vectors(int32_t *x, int32_t *y) {
  for (int i = 0; i < 256; i += 64)
    aie::store_v((int8_t *)y + i, aie::add(aie::load_v<64>((int8_t *)x + i), int8_t{5}));
}

extern "C" void copy(int32_t *x, int32_t *y) {
  for (int i = 0; i < 512; i += 16)
    aie::store_v(y + i, aie::load_v<16>(x + i));
}
