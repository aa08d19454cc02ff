// The scalar bfloat16, which g++ 12 lacks and no host compiler rounds by the core's mode.
#pragma once

#include "modes.h"

#include <type_traits>

// Trivially copyable, so that it travels in an integer register.
struct bfloat16 {
  uint16_t bits;

  bfloat16() = default;

  // The compiler rounds constants to nearest even; the core rounds the rest by its mode.
  template <class Number>
    requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
  NPU_SIM_INLINE constexpr bfloat16(Number value)
      : bits(__builtin_is_constant_evaluated() || __builtin_constant_p(value)
                 ? npu_model::round_to_bfloat16(value, npu_model::bfloat16_bias(rnd_conv_even))
                 : npu_model::round_to_bfloat16(value, npu_model::modes.to_bfloat16)) {}

  static constexpr bfloat16 from_bits(uint16_t bits) { return __builtin_bit_cast(bfloat16, bits); }

  // Were it implicit to integers as well as from them, `x > 0 ? x : 0` would not compile.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  NPU_SIM_INLINE constexpr explicit(!std::is_same_v<Number, float>) operator Number() const {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  }

  constexpr bfloat16 operator+() const { return *this; }
  constexpr bfloat16 operator-() const { return from_bits(bits ^ 0x8000); }
};

// Peano's own name for the type.
#define __bf16 bfloat16

namespace npu_model {

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, bfloat16>;

template <class A, class B>
concept WithBfloat16 =
    Number<A> && Number<B> && (std::is_same_v<A, bfloat16> || std::is_same_v<B, bfloat16>);

// The usual arithmetic conversions: bfloat16 ranks above the integers and below float.
template <class A, class B>
using common_t = std::conditional_t<std::is_floating_point_v<A>, A,
                                    std::conditional_t<std::is_floating_point_v<B>, B, bfloat16>>;

// What arithmetic on a `T` is done in.
template <class T> using working_t = std::conditional_t<std::is_same_v<T, bfloat16>, float, T>;

template <class Common, class T> NPU_SIM_INLINE constexpr auto promoted(T value) {
  return working_t<Common>(Common(value));
}

} // namespace npu_model

#define NPU_SIM_BFLOAT16_OPERATOR(Result, op)                                \
  template <class A, class B, class Common = npu_model::common_t<A, B>>      \
    requires npu_model::WithBfloat16<A, B>                                   \
  NPU_SIM_INLINE constexpr Result operator op(A a, B b) {                    \
    return npu_model::promoted<Common>(a) op npu_model::promoted<Common>(b); \
  }
#define NPU_SIM_BFLOAT16_ARITHMETIC(op)                      \
  NPU_SIM_BFLOAT16_OPERATOR(Common, op)                      \
  template <class A, class B>                                \
    requires npu_model::WithBfloat16<A, B>                   \
  NPU_SIM_INLINE constexpr A &operator op## = (A & a, B b) { \
    return a = A(a op b);                                    \
  }

NPU_SIM_BFLOAT16_ARITHMETIC(+)
NPU_SIM_BFLOAT16_ARITHMETIC(-)
NPU_SIM_BFLOAT16_ARITHMETIC(*)
NPU_SIM_BFLOAT16_ARITHMETIC(/)
NPU_SIM_BFLOAT16_OPERATOR(bool, <)
NPU_SIM_BFLOAT16_OPERATOR(bool, <=)
NPU_SIM_BFLOAT16_OPERATOR(bool, >)
NPU_SIM_BFLOAT16_OPERATOR(bool, >=)
NPU_SIM_BFLOAT16_OPERATOR(bool, ==)
NPU_SIM_BFLOAT16_OPERATOR(bool, !=)
