#include <stdint.h>

#include "gain.h"

extern "C" void gain(const uint8_t *dark, uint8_t *bright, int32_t count) {
  for (int32_t i = 0; i < count; i++) {
    const int value = dark[i] * factor / 16;
    bright[i] = value < 255 ? value : 255;
  }
}
