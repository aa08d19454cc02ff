// The scalar bfloat16. Peano's is a built-in type; g++ 12 has none, and no host compiler rounds one
// by the core's mode.
#pragma once

#include "modes.h"

#include <type_traits>

struct bfloat16;

namespace npu_model {

template <class T>
concept BuiltIn = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// A class that stands for a number, as `v[0]` does, names that number's type as `reads_as`.
template <class T>
concept StandIn = requires { typename T::reads_as; };

template <class T> struct read_type {
  using type = T;
};
template <StandIn T> struct read_type<T> {
  using type = typename T::reads_as;
};
template <class T> using read_t = typename read_type<std::remove_cv_t<T>>::type;

} // namespace npu_model

// Trivially copyable, so that it travels in an integer register.
struct bfloat16 {
  uint16_t bits;

  bfloat16() = default;

  // The compiler rounds constants to nearest even; the core rounds the rest by its mode.
  template <npu_model::BuiltIn Number>
  NPU_SIM_INLINE constexpr bfloat16(Number value)
      : bits(__builtin_is_constant_evaluated() || __builtin_constant_p(value)
                 ? npu_model::round_to_bfloat16(value, npu_model::bfloat16_bias(rnd_conv_even))
                 : npu_model::round_to_bfloat16(value, npu_model::modes.to_bfloat16)) {}

  template <npu_model::StandIn Other>
    requires(!std::is_same_v<typename Other::reads_as, bfloat16>)
  NPU_SIM_INLINE bfloat16(const Other &other) : bfloat16(float(other.get())) {}

  template <class Self>
    requires std::is_same_v<Self, bfloat16>
  bfloat16(const volatile Self &other) : bits(other.bits) {}
  template <class = void> void operator=(bfloat16 other) volatile { bits = other.bits; }

  static constexpr bfloat16 from_bits(uint16_t bits) { return __builtin_bit_cast(bfloat16, bits); }

  NPU_SIM_INLINE constexpr operator float() const {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  }
  operator float() const volatile { return from_bits(bits); }
};

// Peano's own name for the type.
#define __bf16 bfloat16

namespace npu_model {

// Peano computes a whole expression such as `a * b + c` in float, and rounds once. So an operator's
// result keeps its float for as long as it goes straight on to the next operator.
//
// npu-build defines the macro for a kernel that does not compile with a result of another type.
#ifdef NPU_SIM_ROUND_EACH_OPERATOR
using unrounded_bfloat16 = bfloat16;
#else
struct unrounded_bfloat16 : bfloat16 {
  using reads_as = bfloat16;

  float unrounded;

  template <class Number>
    requires std::is_convertible_v<Number, float>
  NPU_SIM_INLINE constexpr unrounded_bfloat16(Number value)
      : bfloat16(float(value)), unrounded(value) {}

  // Only a result that was given a name is ever copied.
  NPU_SIM_INLINE constexpr unrounded_bfloat16(const unrounded_bfloat16 &named)
      : bfloat16(named), unrounded(bfloat16(named)) {}
  unrounded_bfloat16 &operator=(const unrounded_bfloat16 &) = default;

  NPU_SIM_INLINE friend constexpr unrounded_bfloat16 operator-(unrounded_bfloat16 x) {
    return -x.unrounded;
  }
};
#endif

template <class T>
concept Bfloat16 = std::is_same_v<read_t<T>, bfloat16>;

template <class T>
concept Number = BuiltIn<read_t<T>> || Bfloat16<T>;

template <class A, class B>
concept WithBfloat16 = (Bfloat16<A> && Number<B>) || (Number<A> && Bfloat16<B>);

// The usual arithmetic conversions: bfloat16 ranks above the integers and below float.
template <class A, class B, class Otherwise = bfloat16>
using common_t = std::conditional_t<
    std::is_floating_point_v<read_t<A>>, read_t<A>,
    std::conditional_t<std::is_floating_point_v<read_t<B>>, read_t<B>, Otherwise>>;

// What arithmetic on a `T` is done in.
template <class T> using working_t = std::conditional_t<std::is_same_v<T, bfloat16>, float, T>;

template <class Common, class T> NPU_SIM_INLINE constexpr auto promoted(const T &value) {
  return working_t<Common>(Common(read_t<T>(value)));
}

template <class Common, class T> NPU_SIM_INLINE constexpr auto as_operand(const T &value) {
  if constexpr (std::is_same_v<Common, bfloat16> && requires { value.unrounded; })
    return value.unrounded;
  else
    return promoted<Common>(value);
}

// No class can be the operand of `c ? x : 0.0f` if it converts both from and to float. npu-build
// rewrites such an expression to pass each operand through this, with the type of the other.
template <class Other, class T> NPU_SIM_INLINE constexpr auto beside(T value) {
  if constexpr (WithBfloat16<T, std::remove_cvref_t<Other>>)
    return common_t<T, std::remove_cvref_t<Other>>(read_t<T>(value));
  else
    return value;
}

} // namespace npu_model

template <npu_model::Bfloat16 T> constexpr bfloat16 operator+(T x) { return x; }
template <npu_model::Bfloat16 T> constexpr bfloat16 operator-(T x) {
  return bfloat16::from_bits(bfloat16(x).bits ^ 0x8000);
}

#define NPU_SIM_BFLOAT16_ARITHMETIC(op)                                                           \
  template <class A, class B>                                                                     \
    requires npu_model::WithBfloat16<A, B>                                                        \
  NPU_SIM_INLINE constexpr npu_model::common_t<A, B, npu_model::unrounded_bfloat16> operator op(  \
      A a, B b) {                                                                                 \
    using Common = npu_model::common_t<A, B>;                                                     \
    return npu_model::as_operand<Common>(a) op npu_model::as_operand<Common>(b);                  \
  }                                                                                               \
  template <class A, class B>                                                                     \
    requires npu_model::WithBfloat16<A, B>                                                        \
  NPU_SIM_INLINE constexpr A &operator op## = (A & a, B b) {                                      \
    using Common = npu_model::common_t<A, B>;                                                     \
    using Plain = npu_model::read_t<A>;                                                           \
    a = Plain(Common(npu_model::promoted<Common>(Plain(a)) op npu_model::as_operand<Common>(b))); \
    return a;                                                                                     \
  }
#define NPU_SIM_BFLOAT16_COMPARISON(op)                                      \
  template <class A, class B>                                                \
    requires npu_model::WithBfloat16<A, B>                                   \
  NPU_SIM_INLINE constexpr bool operator op(A a, B b) {                      \
    using Common = npu_model::common_t<A, B>;                                \
    return npu_model::promoted<Common>(a) op npu_model::promoted<Common>(b); \
  }

NPU_SIM_BFLOAT16_ARITHMETIC(+)
NPU_SIM_BFLOAT16_ARITHMETIC(-)
NPU_SIM_BFLOAT16_ARITHMETIC(*)
NPU_SIM_BFLOAT16_ARITHMETIC(/)
NPU_SIM_BFLOAT16_COMPARISON(<)
NPU_SIM_BFLOAT16_COMPARISON(<=)
NPU_SIM_BFLOAT16_COMPARISON(>)
NPU_SIM_BFLOAT16_COMPARISON(>=)
NPU_SIM_BFLOAT16_COMPARISON(==)
NPU_SIM_BFLOAT16_COMPARISON(!=)

inline bfloat16 &operator++(bfloat16 &x) { return x = float(x) + 1; }
inline bfloat16 &operator--(bfloat16 &x) { return x = float(x) - 1; }
inline bfloat16 operator++(bfloat16 &x, int) {
  const bfloat16 before = x;
  return ++x, before;
}
inline bfloat16 operator--(bfloat16 &x, int) {
  const bfloat16 before = x;
  return --x, before;
}
