#include <aie_api/aie.hpp>
#include <stdint.h>

// As many as one load moves: 512 bits on npu2, and 256 on npu1.
constexpr unsigned lanes = (__AIE_ARCH__ == 21 ? 64 : 32) / sizeof(int32_t);

// y = x + 1
extern "C" void transform(const int32_t *x, int32_t *y, int32_t count) {
  for (int32_t i = 0; i < count; i += lanes)
    aie::store_v(y + i, aie::add(aie::load_v<lanes>(x + i), 1));
}
