// The standard library that kernels have come to expect from including aie_api.
//
// <cmath> alone takes longer to compile than most kernels, so its common functions are declared
// here, in forms that give way to the real ones if a kernel includes it.
#pragma once
// As with the real ones, a kernel may then define one of these without saying `noexcept`.
#pragma GCC system_header

#include "scalars.h"

#include <array>
#include <assert.h>
#include <cstdlib>
#include <limits.h>
#include <limits>
#include <string.h>
#include <tuple>

#define NPU_SIM_MATH_1(name)                                         \
  extern "C" double name(double) noexcept;                           \
  extern "C" float name##f(float) noexcept;                          \
  template <class = void> float name(float x) { return name##f(x); } \
  namespace std {                                                    \
  using ::name, ::name##f;                                           \
  }
#define NPU_SIM_MATH_2(name, Second)                                                     \
  extern "C" double name(double, Second(double)) noexcept;                               \
  extern "C" float name##f(float, Second(float)) noexcept;                               \
  template <class = void> float name(float x, Second(float) y) { return name##f(x, y); } \
  namespace std {                                                                        \
  using ::name, ::name##f;                                                               \
  }
#define NPU_SIM_ALIKE(type) type
#define NPU_SIM_INT(type) int

// clang-format off
NPU_SIM_MATH_1(acos) NPU_SIM_MATH_1(asin) NPU_SIM_MATH_1(atan) NPU_SIM_MATH_1(ceil)
NPU_SIM_MATH_1(cos) NPU_SIM_MATH_1(erf) NPU_SIM_MATH_1(exp) NPU_SIM_MATH_1(exp2)
NPU_SIM_MATH_1(fabs) NPU_SIM_MATH_1(floor) NPU_SIM_MATH_1(log) NPU_SIM_MATH_1(log10)
NPU_SIM_MATH_1(log2) NPU_SIM_MATH_1(nearbyint) NPU_SIM_MATH_1(rint) NPU_SIM_MATH_1(round)
NPU_SIM_MATH_1(sin) NPU_SIM_MATH_1(sqrt) NPU_SIM_MATH_1(tan) NPU_SIM_MATH_1(tanh)
NPU_SIM_MATH_1(trunc)
NPU_SIM_MATH_2(atan2, NPU_SIM_ALIKE) NPU_SIM_MATH_2(copysign, NPU_SIM_ALIKE)
NPU_SIM_MATH_2(fmax, NPU_SIM_ALIKE) NPU_SIM_MATH_2(fmin, NPU_SIM_ALIKE)
NPU_SIM_MATH_2(fmod, NPU_SIM_ALIKE) NPU_SIM_MATH_2(pow, NPU_SIM_ALIKE)
NPU_SIM_MATH_2(ldexp, NPU_SIM_INT)
// clang-format on

#ifndef INFINITY
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define M_PI 3.14159265358979323846
#endif

    // Without this, `abs(-0.5f)` would be C's function of an int.
    using std::abs;

namespace std {

using ::memcpy, ::memmove, ::memset;

inline bfloat16 abs(bfloat16 x) { return bfloat16::from_bits(x.bits & 0x7fff); }
template <npu_model::StandIn T> auto abs(const T &x) { return std::abs(npu_model::read_t<T>(x)); }

// With a built-in bfloat16, `std::max(a * b, c)` has two arguments of one type.
#define NPU_SIM_MIXED_BFLOAT16(name)                                                     \
  template <npu_model::Bfloat16 A, npu_model::Bfloat16 B>                                \
    requires(!is_same_v<A, B> && is_base_of_v<bfloat16, A> && is_base_of_v<bfloat16, B>) \
  constexpr bfloat16 name(const A &a, const B &b) {                                      \
    return name<bfloat16>(a, b);                                                         \
  }
NPU_SIM_MIXED_BFLOAT16(max)
NPU_SIM_MIXED_BFLOAT16(min)

// The trailing pack makes this the worse match beside <algorithm>'s.
template <class T>
constexpr const T &clamp(const T &x, const T &low, const T &high, auto... none)
  requires(sizeof...(none) == 0)
{
  return x < low ? low : high < x ? high : x;
}

template <> struct numeric_limits<bfloat16> : numeric_limits<float> {
  static constexpr int digits = 8, digits10 = 2, max_digits10 = 4;

  static constexpr bfloat16 min() { return bfloat16::from_bits(0x0080); }
  static constexpr bfloat16 max() { return bfloat16::from_bits(0x7f7f); }
  static constexpr bfloat16 lowest() { return -max(); }
  static constexpr bfloat16 epsilon() { return bfloat16::from_bits(0x3c00); }
  static constexpr bfloat16 infinity() { return bfloat16::from_bits(0x7f80); }
  static constexpr bfloat16 quiet_NaN() { return bfloat16::from_bits(0x7fc0); }
  static constexpr bfloat16 denorm_min() { return bfloat16::from_bits(1); }
};

} // namespace std
