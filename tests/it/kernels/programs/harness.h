// Seeded inputs, and comparisons that end the program at the first difference.
#pragma once

#include "model.h"

#include <aie_api/aie.hpp>
#include <stdio.h>

inline uint64_t random_bits() {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 32;
}

inline unsigned below(unsigned limit) { return (random_bits() >> 16) % limit; }

inline unsigned rounding, saturation;

// Floats lie between 2^-spread and 2^spread.
inline unsigned spread = 12;

// Favours ties and the ends of the range, which uniform bits would miss.
template <class T> __attribute__((noinline)) T any() {
  if constexpr (std::is_integral_v<T>) {
    const uint64_t bits = below(4) ? random_bits() : uint64_t{1} << (8 * sizeof(T) - 1);
    const T value = T(bits) >> (below(2) * below(8 * sizeof(T)));
    return below(4) ? value : (value << below(8)) - below(2);
  } else {
    const uint32_t fraction = random_bits() & 0x7fffff & ~0u << below(2) * below(24);
    const uint32_t magnitude =
        below(16) ? (127 - spread + below(2 * spread + 1)) << 23 | fraction : 0;
    const uint32_t bits = below(2) << 31 | magnitude;
    if constexpr (sizeof(T) == 2)
      return bfloat16::from_bits(bits >> 16);
    else
      return __builtin_bit_cast(float, bits);
  }
}

template <class T> __attribute__((noinline)) void fill(T *values, unsigned count) {
  for (unsigned i = 0; i < count; ++i)
    values[i] = any<T>();
}

template <class T, unsigned N> aie::vector<T, N> any_vector() {
  T values[N];
  fill(values, N);
  return aie::load_v<N>(values);
}

inline unsigned long comparisons;

__attribute__((noinline)) inline void expect_equal(long double got, long double expected, int line,
                                                   const char *where, unsigned lane = 0) {
  ++comparisons;
  if (got == expected || (got != got && expected != expected))
    return;
  printf("line %d, lane %u of %s, rounding %u, saturation %u: got %.21Lg, expected %.21Lg\n", line,
         lane, where, rounding, saturation, got, expected);
  exit(1);
}

#define EXPECT(got, expected) \
  expect_equal((long double)(got), (long double)(expected), __LINE__, __PRETTY_FUNCTION__)

// `expected` is an expression of the lane `i`.
#define EXPECT_LANES(got, ...)                                                           \
  {                                                                                      \
    const auto result = got;                                                             \
    for (unsigned i = 0; i < result.size(); ++i)                                         \
      expect_equal((long double)(lane(result, i)), (long double)(__VA_ARGS__), __LINE__, \
                   __PRETTY_FUNCTION__, i);                                              \
  }

auto lane(const auto &v, unsigned i) { return v.peek(i); }
template <unsigned N> bool lane(const aie::mask<N> &m, unsigned i) { return m.test(i); }

// Runs `trial` under every pair of modes, several times over.
inline int in_every_mode(void (*trial)()) {
  for (int round = 0; round < 10; ++round)
    for (unsigned r : model::rounding_modes)
      for (unsigned s : model::saturation_modes) {
        aie::set_rounding(aie::rounding_mode(rounding = r));
        aie::set_saturation(aie::saturation_mode(saturation = s));
        trial();
      }
  printf("%lu comparisons agree\n", comparisons);
  return comparisons == 0;
}
