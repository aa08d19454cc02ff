// AIE2P's elementary functions. The device approximates them; these are correctly rounded.
#pragma once

#include "../native.h"

template <class = void> float inv(float x) { return 1 / x; }
template <class = void> float invsqrt(float x) { return 1 / __builtin_sqrt(x); }
inline float _sqrtf(float x) { return __builtin_sqrtf(x); }

inline int float2fix(float x, int shift = 0) { return npu_model::round_to_int<int32_t>(x, shift); }
inline float fix2float(int x, int shift = 0) { return x * npu_model::power_of_two(-shift); }

template <npu_model::Register V>
auto tanh(V x, auto... none)
  requires(sizeof...(none) == 0)
{
  return npu_model::evaluated<npu_model::native<bfloat16, V::size()>>(
      x, [](float lane) { return npu_model::hyperbolic_tangent(lane); });
}

template <npu_model::Register V>
auto exp2(V x, auto... none)
  requires(sizeof...(none) == 0)
{
  return npu_model::evaluated<npu_model::native<bfloat16, V::size()>>(
      x, [](float lane) { return npu_model::rough_two_to_the(lane); });
}
