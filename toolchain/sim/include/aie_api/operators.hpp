// Operators for vectors and accumulators, for kernels that say `using namespace aie::operators`.
#pragma once

#include "arithmetic.hpp"

namespace aie::operators {

template <class T>
concept Operand = Vector<T> || Accum<T>;

#define NPU_SIM_OPERATOR(op, function)                      \
  template <class A, class B>                               \
    requires Operand<A> || Operand<B>                       \
  NPU_SIM_INLINE auto operator op(const A &a, const B &b) { \
    return aie::function(a, b);                             \
  }

NPU_SIM_OPERATOR(+, add)
NPU_SIM_OPERATOR(-, sub)
NPU_SIM_OPERATOR(<, lt)
NPU_SIM_OPERATOR(<=, le)
NPU_SIM_OPERATOR(>, gt)
NPU_SIM_OPERATOR(>=, ge)
NPU_SIM_OPERATOR(==, eq)
NPU_SIM_OPERATOR(!=, neq)
NPU_SIM_OPERATOR(&, bit_and)
NPU_SIM_OPERATOR(|, bit_or)
NPU_SIM_OPERATOR(^, bit_xor)

auto operator-(const Operand auto &a) { return aie::neg(a); }
auto operator~(const Vector auto &v) { return aie::bit_not(v); }
auto operator<<(const Vector auto &v, unsigned shift) { return aie::upshift(v, shift); }
auto operator>>(const Vector auto &v, unsigned shift) { return aie::downshift(v, shift); }
auto &operator+=(Operand auto &a, const auto &b) { return a = aie::add(a, b); }
auto &operator-=(Operand auto &a, const auto &b) { return a = aie::sub(a, b); }

} // namespace aie::operators
