#include <aie_api/aie.hpp>
#include <stdint.h>

// 256 bits: a tile's buffers are aligned for no more than that.
constexpr unsigned lanes = 8;

// y = x + 1
extern "C" void transform(const int32_t *x, int32_t *y, int32_t count) {
  for (int32_t i = 0; i < count; i += lanes)
    aie::store_v(y + i, aie::add(aie::load_v<lanes>(x + i), 1));
}
