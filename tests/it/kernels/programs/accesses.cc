// Every way to reach a buffer with vectors, against a stand-in for the simulator's arena.
#include "harness.h"

#include <setjmp.h>
#include <sys/mman.h>

constexpr int begin = 4096, size = 256, no_fault = -1;
int8_t *const buffer = reinterpret_cast<int8_t *>(NPU_SIM_ARENA + begin);

jmp_buf after_fault;
int reported;

__attribute__((noinline)) int fault_of(void (*access)(int8_t *), int offset) {
  reported = no_fault;
  if (!setjmp(after_fault))
    access(buffer + offset);
  return reported;
}

void expect_checked(bool stores, int bytes, int alignment, void (*access)(int8_t *),
                    int line = __builtin_LINE()) {
  for (int offset = -128; offset < size + 128; ++offset) {
    int expected = no_fault;
    if (offset % alignment)
      expected = stores ? NPU_SIM_STORE_MISALIGNED : NPU_SIM_LOAD_MISALIGNED;
    else if (offset < 0 || offset + bytes > size)
      expected = stores ? NPU_SIM_STORE_OUT_OF_BOUNDS : NPU_SIM_LOAD_OUT_OF_BOUNDS;
    expect_equal(fault_of(access, offset), expected, line, "the buffer", offset);
  }
}

int main() {
  auto *extents = const_cast<npu_sim_extent *>(NPU_SIM_EXTENTS);
  const size_t length = NPU_SIM_SLOTS * sizeof *extents + (1 << NPU_SIM_SLOT_BITS);
  EXPECT(mmap(extents, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
             extents,
         true);
  extents[0] = {begin, begin + size};
  npu_sim.fault = [](uint32_t kind, const void *, size_t, size_t) {
    reported = kind;
    longjmp(after_fault, 1);
  };

  constexpr int widest = __AIE_ARCH__ == 20 ? 32 : 64;
  using Bytes = aie::vector<int8_t, 32>;
  expect_checked(false, 16, 16, [](int8_t *p) { aie::load_v<16>(p); });
  expect_checked(false, 128, widest, [](int8_t *p) { aie::load_v<128>(p); });
  expect_checked(true, 32, 32, [](int8_t *p) { aie::store_v(p, Bytes()); });
  expect_checked(false, 32, 1, [](int8_t *p) { aie::load_unaligned_v<32>(p); });
  expect_checked(true, 32, 1, [](int8_t *p) { *aie::begin_unaligned_vector<32>(p) = Bytes(); });
  expect_checked(false, 32, 32, [](int8_t *p) { *aie::cbegin_vector<32>(p); });
  expect_checked(true, 32, 32,
                 [](int8_t *p) { aie::make_vector_output_buffer_stream<32>(p) << Bytes(); });
  expect_checked(false, 64, widest, [](int8_t *p) { neg(*reinterpret_cast<v64int8 *>(p)); });
  expect_checked(true, 64, widest,
                 [](int8_t *p) { *reinterpret_cast<v64int8 *>(p) = undef_v64int8(); });
  printf("%lu comparisons agree\n", comparisons);
}
