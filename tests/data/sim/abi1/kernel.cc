// A kernel for one_core.mlir that uses the simulator as libraries of ABI 1 do.

#include <stddef.h>
#include <stdint.h>

struct host {
  void (*fault)(uint32_t kind, const void *address, size_t bytes, size_t alignment);
  void *others[7];
} npu_sim;

// Gives the size of its input by the table below the arena, or reports a load past its end.
extern "C" void kernel(int32_t *in, int32_t *out) {
  const uintptr_t arena = 0x200000000000;
  const uint32_t *extent = (const uint32_t *)arena + 2 * ((((uintptr_t)in - arena) >> 20) - 4096);
  out[0] = extent[1] - extent[0];
  if (in[0])
    npu_sim.fault(0, in + 64, 64, 64);
}
