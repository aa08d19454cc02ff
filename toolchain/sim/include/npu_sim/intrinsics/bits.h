// Intrinsics on the bits of a scalar.
#pragma once

#include "../scalars.h"

// How many of the highest bits are zero or, in a negative number, one.
template <class T>
  requires std::is_integral_v<T>
unsigned clb(T value) {
  using Word = decltype(+value);
  const uint64_t bits = std::make_unsigned_t<Word>(value < 0 ? ~value : value);
  return (bits ? __builtin_clzll(bits) : 64) - (64 - npu_model::bits_of<Word>);
}

inline unsigned population_count(unsigned value) { return __builtin_popcount(value); }

template <class = void> int32_t as_int32(float value) { return __builtin_bit_cast(int32_t, value); }
template <class = void> float as_float(int32_t bits) { return __builtin_bit_cast(float, bits); }
