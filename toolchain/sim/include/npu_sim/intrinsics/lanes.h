// Intrinsics that build registers and move their lanes.
//
// Some share a name with an aie:: function. A trailing `auto...` makes them the worse match when an
// unqualified call finds both.
#pragma once

#include "../native.h"

#define NPU_SIM_LANE_INTRINSICS(element, name, count)                                     \
  template <class V = v##count##name> V undef_v##count##name() {                          \
    return npu_model::undefined<V>();                                                     \
  }                                                                                       \
  template <class V = v##count##name> V broadcast_zero_to_v##count##name() { return {}; } \
  template <class V = v##count##name> V broadcast_one_to_v##count##name() {               \
    return npu_model::splat<V>(1);                                                        \
  }                                                                                       \
  template <class V = v##count##name> V broadcast_to_v##count##name(auto value) {         \
    return npu_model::repeated<V>(value);                                                 \
  }                                                                                       \
  template <class V = v##count##name> V extract_v##count##name(auto whole, int index) {   \
    return npu_model::part_of<V>(whole, index);                                           \
  }                                                                                       \
  template <class V = v##count##name> V set_v##count##name(int index, auto part) {        \
    return npu_model::with_part(npu_model::undefined<V>(), index, part);                  \
  }

namespace npu_model {

template <class V, class Part> V with_part(V whole, unsigned index, const Part &part) {
  set_part(whole, index, part);
  return whole;
}

// A scalar in every lane, or a short register over and over.
template <class V, class X> NPU_SIM_INLINE V repeated(const X &x) {
  if constexpr (Register<X>)
    return generate<V>([&](unsigned i) { return x.peek(i % X::size()); });
  else
    return splat<V>(x);
}

} // namespace npu_model

NPU_SIM_FOR_EACH_NATIVE(NPU_SIM_LANE_INTRINSICS)

#define NPU_SIM_BROADCASTS(suffix, type)                                   \
  template <class V = type> V broadcast_##suffix(typename V::lane value) { \
    return npu_model::splat<V>(value);                                     \
  }                                                                        \
  template <class V = type> V broadcast_zero_##suffix() { return {}; }     \
  template <class V = type> V broadcast_one_##suffix() { return npu_model::splat<V>(1); }

NPU_SIM_BROADCASTS(s8, v64int8)
NPU_SIM_BROADCASTS(u8, v64uint8)
NPU_SIM_BROADCASTS(s16, v32int16)
NPU_SIM_BROADCASTS(u16, v32uint16)
NPU_SIM_BROADCASTS(s32, v16int32)
NPU_SIM_BROADCASTS(u32, v16uint32)
NPU_SIM_BROADCASTS(bfloat16, v32bfloat16)
NPU_SIM_BROADCASTS(float, v16float)

template <npu_model::Register V> auto extract_elem(V v, int index) {
  return v.peek(index % V::size());
}
template <npu_model::Register V> auto ext_elem(V v, int index) { return extract_elem(v, index); }

template <npu_model::Register V> auto upd_elem(V v, int index, typename V::lane value) {
  v.put(value, index % V::size());
  return npu_model::reinterpret<npu_model::native_t<V>>(v);
}

template <npu_model::Register V, class Part> auto insert(V v, int index, Part part) {
  if constexpr (npu_model::Scalar<Part>)
    return upd_elem(v, index, part);
  else
    return npu_model::reinterpret<npu_model::native_t<V>>(npu_model::with_part(v, index, part));
}

template <class... Parts>
  requires(sizeof...(Parts) > 1 && (npu_model::Register<Parts> && ...))
auto concat(Parts... parts) {
  using Element = std::common_type_t<typename Parts::value_type...>;
  return npu_model::join<npu_model::native<Element, (Parts::size() + ...)>>(parts...);
}

template <npu_model::Register A, npu_model::Register B>
auto shift_bytes(A low, B high, unsigned bytes) {
  using namespace npu_model;
  using Bytes = lanes<uint8_t, bytes_of<A>>;
  return reinterpret<native_t<A>>(window(reinterpret<Bytes>(low), reinterpret<Bytes>(high), bytes));
}

template <npu_model::Register A, npu_model::Register B> auto shift(A low, B high, unsigned count) {
  return shift_bytes(low, high, count * npu_model::lane_bits<A> / 8);
}

// Moves the lanes down one place and puts `value` in the last.
template <npu_model::Register V> auto shiftl_elem(V v, typename V::lane value) {
  return shift(v, npu_model::splat<V>(value), 1);
}

// Moves the lanes up one place and puts `value` in the first.
template <npu_model::Register V> auto shiftr_elem(V v, typename V::lane value) {
  return shift(npu_model::splat<V>(value), v, V::size() - 1);
}

template <npu_model::Register A, npu_model::Register B> auto sel(A a, B b, uint64_t take_b) {
  return npu_model::generate<npu_model::native_t<A>>(
      [&](unsigned i) { return take_b >> i & 1 ? b.peek(i) : a.peek(i); });
}
