#include <aie_api/aie.hpp>
#include <stdint.h>

// 256 bits: a tile's buffers are aligned for no more than that.
constexpr unsigned lanes = 8;

extern "C" void accumulate(const int32_t *values, int32_t *total, int32_t count) {
  auto sums = aie::zeros<int32_t, lanes>();
  for (int32_t i = 0; i < count; i += lanes)
    sums = aie::add(sums, aie::load_v<lanes>(values + i));
  // Unsigned, so that it wraps as the lanes do.
  *total = uint32_t(*total) + uint32_t(aie::reduce_add(sums));
}
