// Every way to reach a buffer with vectors, against a stand-in for the simulator's arena.
// It is compiled with the checks on memory.
#include "harness.h"

#include <sys/mman.h>

enum Fault { none, stray_load, stray_store, misaligned_load, misaligned_store };

constexpr int size = 256, margin = 512;
alignas(64) int8_t arena[margin + size + margin];
int8_t *const buffer = arena + margin;
Fault first_fault;

// The checks need their shadow before any constructor runs.
__attribute__((no_sanitize_address)) void map_shadow() {
  mmap(reinterpret_cast<void *>(NPU_SIM_SHADOW), size_t(1) << 44, PROT_READ | PROT_WRITE,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}
__attribute__((section(".preinit_array"), used)) void (*before_all)() = map_shadow;

__attribute__((no_sanitize_address, noinline)) void forbid(const int8_t *start, int bytes) {
  volatile int8_t *shadow = reinterpret_cast<int8_t *>(NPU_SIM_SHADOW + uintptr_t(start) / 8);
  for (int i = 0; i < bytes / 8; ++i)
    shadow[i] = -1;
}

void report(Fault fault) { first_fault = first_fault == none ? fault : first_fault; }

void use(auto value) { asm volatile("" : : "m"(value)); }

__attribute__((noinline)) void expect_checked(bool stores, int bytes, int alignment,
                                              void (*access)(int8_t *),
                                              int line = __builtin_LINE()) {
  for (int offset = -128; offset < size + 128; ++offset) {
    Fault expected = none;
    if (offset % alignment)
      expected = stores ? misaligned_store : misaligned_load;
    else if (offset < 0 || offset + bytes > size)
      expected = stores ? stray_store : stray_load;
    first_fault = none;
    access(buffer + offset);
    expect_equal(int(first_fault), int(expected), line, "the buffer", offset);
  }
}

int main() {
  forbid(arena, margin);
  forbid(buffer + size, margin);
  npu_sim_checks.arena = uintptr_t(arena);
  npu_sim_checks.arena_bytes = sizeof arena;
  npu_sim_checks.access = [](uint32_t store, uintptr_t, size_t, const void *) -> uint32_t {
    report(store ? stray_store : stray_load);
    return false;
  };
  npu_sim_checks.misaligned = [](uint32_t store, uintptr_t at, size_t, size_t step, const void *) {
    report(store ? misaligned_store : misaligned_load);
    return at / step * step;
  };

  constexpr int widest = __AIE_ARCH__ == 20 ? 32 : 64;
  using Bytes = aie::vector<int8_t, 32>;
  expect_checked(false, 16, 16, [](int8_t *p) { use(aie::load_v<16>(p)); });
  expect_checked(false, 128, widest, [](int8_t *p) { use(aie::load_v<128>(p)); });
  expect_checked(true, 32, 32, [](int8_t *p) { aie::store_v(p, Bytes()); });
  expect_checked(false, 32, 1, [](int8_t *p) { use(aie::load_unaligned_v<32>(p)); });
  expect_checked(true, 32, 1, [](int8_t *p) { *aie::begin_unaligned_vector<32>(p) = Bytes(); });
  expect_checked(false, 32, 32, [](int8_t *p) { use(*aie::cbegin_vector<32>(p)); });
  expect_checked(true, 32, 32,
                 [](int8_t *p) { aie::make_vector_output_buffer_stream<32>(p) << Bytes(); });
  expect_checked(false, 64, widest, [](int8_t *p) { use(neg(*reinterpret_cast<v64int8 *>(p))); });
  expect_checked(true, 64, widest,
                 [](int8_t *p) { *reinterpret_cast<v64int8 *>(p) = undef_v64int8(); });
  printf("%lu comparisons agree\n", comparisons);
}
