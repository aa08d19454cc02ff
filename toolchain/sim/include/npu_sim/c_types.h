// The device's types for kernels in C, which Peano gives no vector intrinsics either.
#pragma once

// Storage only: gcc 12 has no such arithmetic type, so arithmetic on it does not compile.
typedef struct {
  uint16_t bits;
} bfloat16;

#define NPU_SIM_C_VECTOR(lane, count, name) \
  typedef lane v##count##name __attribute__((vector_size(count * sizeof(lane)), aligned(1)));
#define NPU_SIM_C_VECTORS(lane, name, half, whole, twice) \
  NPU_SIM_C_VECTOR(lane, half, name)                      \
  NPU_SIM_C_VECTOR(lane, whole, name)                     \
  NPU_SIM_C_VECTOR(lane, twice, name)

NPU_SIM_C_VECTORS(int8_t, int8, 32, 64, 128)
NPU_SIM_C_VECTORS(uint8_t, uint8, 32, 64, 128)
NPU_SIM_C_VECTORS(int16_t, int16, 16, 32, 64)
NPU_SIM_C_VECTORS(uint16_t, uint16, 16, 32, 64)
NPU_SIM_C_VECTORS(int32_t, int32, 8, 16, 32)
NPU_SIM_C_VECTORS(uint32_t, uint32, 8, 16, 32)
NPU_SIM_C_VECTORS(float, float, 8, 16, 32)
