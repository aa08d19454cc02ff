#include <aie_api/aie.hpp>

#ifndef TILE
#define TILE 1024
#endif
#ifndef LANES
#define LANES 16
#endif

// y = 1 + x + x^2 + ... + x^10, LANES numbers at a time.
extern "C" void series(const bfloat16 *x, bfloat16 *y) {
  const auto ones = aie::broadcast<bfloat16, LANES>(1);
  const aie::accum<accfloat, LANES> one(ones);
  for (int i = 0; i < TILE; i += LANES) {
    const auto numbers = aie::load_v<LANES>(x + i);
    auto sum = ones;
    for (int term = 0; term < 10; term++)
      sum = aie::mac(one, sum, numbers).to_vector<bfloat16>();
    aie::store_v(y + i, sum);
  }
}
