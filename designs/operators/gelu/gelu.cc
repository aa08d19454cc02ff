#include "../vectors.h"

extern "C" void gelu(const bfloat16 *__restrict x, bfloat16 *__restrict y, int32_t count) {
  round_to_nearest();
  for (int i = 0; i < count; i += lanes)
    store(y + i, gelu_of(load(x + i)));
}
