#include <aie_api/aie.hpp>
#include <stdint.h>

// 256 bits: a tile's buffers are aligned for no more than that.
constexpr unsigned lanes = 8;

extern "C" void clamp(const int32_t *x, int32_t *y, int32_t low, int32_t high, int32_t count) {
  for (int32_t i = 0; i < count; i += lanes)
    aie::store_v(y + i, aie::min(aie::max(aie::load_v<lanes>(x + i), low), high));
}
