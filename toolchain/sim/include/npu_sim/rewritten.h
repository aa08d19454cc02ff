// What a kernel's text is rewritten to use, where the host's compiler would not do as Peano does.
// src/tools/host/rewrite.rs does the rewriting.
#pragma once

#include "host.h"

// The rewriting drops the suffix L, which these would otherwise rely on.
#undef INT64_C
#undef UINT64_C
#define INT64_C(value) (0x100000000 * 0 + value)
#define UINT64_C(value) (0x100000000u * 0 + value)

// Follows a loop that has promised from `least` to `most` iterations.
#ifdef __cplusplus
constexpr
#endif
    __attribute__((always_inline)) static inline void
    npu_sim_loop_ended(int64_t count, int64_t least, int64_t most) {
  if (count < least || count > most)
    npu_sim_promise_broken(count, count < least ? least : most);
}

#ifdef __cplusplus

#include <type_traits>

// `a << b` becomes `a << shift_by + b`, and `a <<= b` becomes `a <<= shift_by = b`. By precedence
// alone, that wraps the whole count and selects the operators here.
namespace npu_model::shifts {

#define NPU_SIM_FOLDABLE __attribute__((always_inline)) constexpr

template <class T>
concept Whole =
    std::is_integral_v<std::remove_cvref_t<T>> ||
    (std::is_enum_v<std::remove_cvref_t<T>> && std::is_convertible_v<std::remove_cvref_t<T>, int>);
template <class T>
concept Other = !Whole<T>;
// Such as a reference to a vector's lane.
template <class T>
concept StandsForWhole = requires(T it) {
  { +it } -> Whole;
};

template <class T> struct count {
  const T value;
};

struct marker {
  template <Whole T> NPU_SIM_FOLDABLE count<T> operator+(T value) const { return {value}; }
  template <Whole T> NPU_SIM_FOLDABLE count<T> operator=(T value) const { return {value}; }
  // Streams use the same operators.
  template <Other T> NPU_SIM_FOLDABLE T &&operator+(T &&it) const { return static_cast<T &&>(it); }
  template <Other T> NPU_SIM_FOLDABLE T &&operator=(T &&it) const { return static_cast<T &&>(it); }
};

inline constexpr marker shift_by;

template <class T, class U> NPU_SIM_FOLDABLE auto operator+(count<T> a, U b) {
  return shift_by + (a.value + b);
}
template <class T, class U> NPU_SIM_FOLDABLE auto operator-(count<T> a, U b) {
  return shift_by + (a.value - b);
}

// A core has one shift, whose count has a sign. `<<` fills with zeros whichever way it goes.
template <class T> NPU_SIM_FOLDABLE T to_left(T value, int32_t by) {
  const std::make_unsigned_t<T> bits = value;
  constexpr int32_t width = 8 * sizeof(T);
  return by >= width || by <= -width ? 0 : by >= 0 ? bits << by : bits >> -by;
}
template <class T> NPU_SIM_FOLDABLE T to_right(T value, int32_t by) {
  constexpr int32_t width = 8 * sizeof(T);
  return uint32_t(by) < width ? value >> by
         : by > 0             ? value >> (width - 1) >> 1
                              : to_left(value, 0u - by);
}

#define NPU_SIM_SHIFT(op, function)                                                    \
  template <Whole T, class U> NPU_SIM_FOLDABLE auto operator op(T a, count<U> b) {     \
    return function(+a, b.value);                                                      \
  }                                                                                    \
  template <Whole T, class U> NPU_SIM_FOLDABLE T &operator op##=(T & a, count<U> b) {  \
    a = function(+a, b.value);                                                         \
    return a;                                                                          \
  }                                                                                    \
  template <Other T, class U>                                                          \
  NPU_SIM_FOLDABLE decltype(auto) operator op(T &&a, count<U> b) {                     \
    if constexpr (StandsForWhole<T>)                                                   \
      return function(+a, b.value);                                                    \
    else                                                                               \
      return static_cast<T &&>(a) op U(b.value);                                       \
  }                                                                                    \
  template <Other T, class U>                                                          \
  NPU_SIM_FOLDABLE decltype(auto) operator op##=(T &&a, count<U> b) {                  \
    return static_cast<T &&>(a) op##= U(b.value);                                     \
  }

NPU_SIM_SHIFT(<<, to_left)
NPU_SIM_SHIFT(>>, to_right)

} // namespace npu_model::shifts

#else

__attribute__((weak, visibility("hidden"))) void __ubsan_handle_shift_out_of_bounds(void *place,
                                                                                    void *value,
                                                                                    void *count) {
  npu_sim.unsupported("in C, a shift by a negative or too large count (compile it as C++)");
}

#endif
