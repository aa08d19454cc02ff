// AIE2P's elementary functions. The device approximates them; these are correctly rounded.
#pragma once

#include "../native.h"

template <class = void> float inv(float x) { return 1 / x; }
template <class = void> float invsqrt(float x) { return 1 / __builtin_sqrt(x); }
inline float _sqrtf(float x) { return __builtin_sqrtf(x); }

inline int float2fix(float x, int shift = 0) { return npu_model::round_to_int<int32_t>(x, shift); }
inline float fix2float(int x, int shift = 0) { return x * npu_model::power_of_two(-shift); }

template <class = void> v16bfloat16 tanh(v16accfloat x) {
  return npu_model::evaluated<v16bfloat16>(x, [](float lane) { return __builtin_tanhf(lane); });
}

template <class = void> v16bfloat16 exp2(v16accfloat x) {
  return npu_model::evaluated<v16bfloat16>(x, [](float lane) { return __builtin_exp2f(lane); });
}
