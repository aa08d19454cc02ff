// The helpers of aie::detail::utils that kernels use, above all for unrolling.
#pragma once

#include "aie_types.hpp"

namespace aie {
namespace detail::utils {

template <class T, class... Others> inline constexpr bool is_one_of_v = model::OneOf<T, Others...>;

constexpr bool is_powerof2(auto n) { return n && !(n & (n - 1)); }
constexpr unsigned log2(auto n) { return n ? 1 + log2(n >> 1) : -1; }

// An index that is a constant within the body of the loop.
template <class T, T Start, T End, T Now> struct iteration_dim {
  static constexpr T min() { return Start; }
  static constexpr T max() { return End; }
  static constexpr T current() { return Now; }
  constexpr operator T() const { return Now; }
};

template <class T, T Start, T End, T Step = 1, T Now = Start>
NPU_SIM_INLINE void unroll_for(auto &&body) {
  if constexpr (Step > 0 ? Now < End : Now > End) {
    if constexpr (requires { body(iteration_dim<T, Start, End, Now>()); })
      body(iteration_dim<T, Start, End, Now>());
    else
      body();
    unroll_for<T, Start, End, Step, Now + Step>(body);
  }
}

template <class T, T StartY, T EndY, T StepY, T StartX, T EndX, T StepX>
NPU_SIM_INLINE void unroll_for_2d(auto &&body) {
  unroll_for<T, StartY, EndY, StepY>(
      [&](auto y) { unroll_for<T, StartX, EndX, StepX>([&](auto x) { body(y, x); }); });
}

template <unsigned Times> NPU_SIM_INLINE void unroll_times(auto &&body) {
  unroll_for<unsigned, 0, Times>(body);
}

template <unsigned TimesY, unsigned TimesX> NPU_SIM_INLINE void unroll_times_2d(auto &&body) {
  unroll_for_2d<unsigned, 0, TimesY, 1, 0, TimesX, 1>(body);
}

// Counts up to a limit, which is a template argument or else the constructor's, and starts again.
template <unsigned Limit = ~0u> class circular_index {
  unsigned index_ = 0, limit_;

public:
  constexpr circular_index(unsigned limit = Limit) : limit_(limit) {}

  constexpr operator unsigned() const { return index_; }
  constexpr circular_index &operator++() { return index_ = (index_ + 1) % limit_, *this; }
  constexpr circular_index operator++(int) {
    const circular_index before = *this;
    return ++*this, before;
  }
};

enum class AIE_RegFile { Default, R, P, M, DC, DJ, DN, Vector, Accum };

// A hint for the device's register allocator.
template <auto...> auto locate_in_register(const auto &value) { return value; }

} // namespace detail::utils

namespace Utils = detail::utils;

} // namespace aie
