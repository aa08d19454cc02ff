// Intrinsics that convert between vectors and accumulators, and between element types.
#pragma once

#include "../native.h"

#define NPU_SIM_UPSHIFT(type)                                                                     \
  template <class V = type> V ups_to_##type(auto from, int shift = 0) {                           \
    static_assert(V::size() == decltype(from)::size(), "a conversion keeps the number of lanes"); \
    return npu_model::widen<V>(from, shift);                                                      \
  }
#define NPU_SIM_DOWNSHIFT(type)                                                                   \
  template <class V = type>                                                                       \
  V srs_to_##type(auto from, int shift = 0, int sign = npu_model::has_sign<V>) {                  \
    static_assert(V::size() == decltype(from)::size(), "a conversion keeps the number of lanes"); \
    return npu_model::narrow<V>(from, shift, sign);                                               \
  }                                                                                               \
  auto to_##type(auto... arguments) { return srs_to_##type(arguments...); }

NPU_SIM_UPSHIFT(v16acc32)
NPU_SIM_UPSHIFT(v32acc32)
NPU_SIM_UPSHIFT(v64acc32)
NPU_SIM_UPSHIFT(v8acc64)
NPU_SIM_UPSHIFT(v16acc64)
NPU_SIM_UPSHIFT(v32acc64)
NPU_SIM_UPSHIFT(v16accfloat)
NPU_SIM_UPSHIFT(v32accfloat)
NPU_SIM_DOWNSHIFT(v32int8)
NPU_SIM_DOWNSHIFT(v64int8)
NPU_SIM_DOWNSHIFT(v32uint8)
NPU_SIM_DOWNSHIFT(v64uint8)
NPU_SIM_DOWNSHIFT(v16int16)
NPU_SIM_DOWNSHIFT(v32int16)
NPU_SIM_DOWNSHIFT(v64int16)
NPU_SIM_DOWNSHIFT(v16uint16)
NPU_SIM_DOWNSHIFT(v32uint16)
NPU_SIM_DOWNSHIFT(v8int32)
NPU_SIM_DOWNSHIFT(v16int32)
NPU_SIM_DOWNSHIFT(v32int32)
NPU_SIM_DOWNSHIFT(v8uint32)
NPU_SIM_DOWNSHIFT(v16uint32)
NPU_SIM_DOWNSHIFT(v16bfloat16)
NPU_SIM_DOWNSHIFT(v32bfloat16)

template <npu_model::Register V> auto bfloat16_to_int(V from, int shift) {
  return npu_model::generate<npu_model::native<int32_t, V::size()>>(
      [&](unsigned i) { return npu_model::floor_to_int(from.peek(i), shift); });
}

// The short forms, where the first letter chooses the shorter or the longer result.
#define NPU_SIM_SHORT_SHIFTS(letter, bits_of_32, bits_of_64, wide)                            \
  template <npu_model::Register V> auto letter##srs(V from, int shift, int sign = true) {     \
    using Narrow =                                                                            \
        npu_model::integer_t<npu_model::lane_bits<V> == 32 ? bits_of_32 : bits_of_64, true>;  \
    return npu_model::narrow<npu_model::native<Narrow, V::size()>>(from, shift, sign);        \
  }                                                                                           \
  template <npu_model::Register V> auto u##letter##srs(V from, int shift, int sign = false) { \
    using Narrow =                                                                            \
        npu_model::integer_t<npu_model::lane_bits<V> == 32 ? bits_of_32 : bits_of_64, false>; \
    return npu_model::narrow<npu_model::native<Narrow, V::size()>>(from, shift, sign);        \
  }                                                                                           \
  template <npu_model::Register V> auto letter##ups(V from, int shift) {                      \
    return npu_model::widen<npu_model::native<wide, V::size()>>(from, shift);                 \
  }

NPU_SIM_SHORT_SHIFTS(s, 8, 16, acc32)
NPU_SIM_SHORT_SHIFTS(l, 16, 32, acc64)

template <npu_model::Register V>
  requires(V::is_floating_point())
auto ups(V from) {
  return npu_model::widen<npu_model::native<accfloat, V::size()>>(from);
}

template <npu_model::Register V>
  requires(V::is_floating_point())
auto srs(V from) {
  return npu_model::narrow<npu_model::native<bfloat16, V::size()>>(from);
}

template <class T, unsigned N>
auto pack(npu_model::native<T, N> v, int sign = npu_model::is_signed<T>) {
  return npu_model::packed<npu_model::native<npu_model::narrower_t<T>, N>>(v, sign);
}

template <class T, unsigned N>
auto unpack(npu_model::native<T, N> v, int sign = npu_model::is_signed<T>) {
  return npu_model::generate<npu_model::native<npu_model::wider_t<T>, N>>(
      [&](unsigned i) { return npu_model::with_sign(v.peek(i), sign); });
}
