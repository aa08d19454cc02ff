// AIE2P's block floating point intrinsics.
#pragma once

#include "../blocks.h"
#include "multiply.h"

#define NPU_SIM_BLOCK_INTRINSICS(format, count)                                   \
  using v##count##format = npu_model::blocks<format, count>;                      \
  template <class V = v##count##format> V undef_v##count##format() { return {}; } \
  template <class V = v##count##format> V to_v##count##format(auto floats) {      \
    return V::encode(floats);                                                     \
  }                                                                               \
  auto extract_v##count##format(auto whole, int index) {                          \
    return whole.template extract<count>(index);                                  \
  }

NPU_SIM_BLOCK_INTRINSICS(bfp16ebs8, 64)
NPU_SIM_BLOCK_INTRINSICS(bfp16ebs8, 128)
NPU_SIM_BLOCK_INTRINSICS(bfp16ebs16, 64)
NPU_SIM_BLOCK_INTRINSICS(bfp16ebs16, 128)

namespace npu_model {

struct block_unit {
  template <class A, class B> using result = native<accfloat, 64>;

  template <class C, class A, class B> static void add(C &c, const A &a, const B &b) {
    c = sum<C>(c, row_products<C>(a, b));
  }
};

} // namespace npu_model

NPU_SIM_MULTIPLY_INTRINSICS(8x8_8x8T, block_unit)
NPU_SIM_MULTIPLY_INTRINSICS(4x8_8x16T, block_unit)
