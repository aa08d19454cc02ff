#include <aie_api/aie.hpp>
#include <stdint.h>

// 256 bits: a tile's buffers are aligned for no more than that.
constexpr unsigned lanes = 16;

extern "C" void mul_bf16(const bfloat16 *a, const bfloat16 *b, bfloat16 *c, int32_t count) {
  // A core rounds towards minus infinity until it is told otherwise.
  aie::set_rounding(aie::rounding_mode::conv_even);
  for (int32_t i = 0; i < count; i += lanes) {
    const auto product = aie::mul(aie::load_v<lanes>(a + i), aie::load_v<lanes>(b + i));
    aie::store_v(c + i, product.to_vector<bfloat16>());
  }
}
