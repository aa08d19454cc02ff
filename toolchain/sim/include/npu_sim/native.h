// The raw register types: v16int32, v32bfloat16, v16accfloat and the rest.
#pragma once

#include "numerics.h"

namespace npu_model {

template <class T, unsigned N> struct native;

// Under Peano a raw register is one of clang's own vectors, which have arithmetic. An aie::vector
// or aie::accum gets it too, by converting.
template <class T, unsigned N> struct arithmetic_lanes : lanes<T, N> {
  using lanes<T, N>::lanes;
  using raw = native<T, N>;
  using working = working_t<lane_t<T>>;

  friend raw operator+(raw a, raw b) { return sum<raw>(a, b); }
  friend raw operator-(raw a, raw b) { return difference<raw>(a, b); }
  friend raw operator*(raw a, raw b) {
    return compute<raw>([&](unsigned i) { return working(a.peek(i)) * b.peek(i); });
  }
  friend raw operator/(raw a, raw b) {
    return compute<raw>([&](unsigned i) { return working(a.peek(i)) / b.peek(i); });
  }
  friend raw operator-(raw a) {
    return generate<raw>([&](unsigned i) { return -a.peek(i); });
  }
};

// Kernels load and store these by dereferencing a pointer, so every copy is a checked access.
template <class T, unsigned N> struct native : arithmetic_lanes<T, N> {
  using base = arithmetic_lanes<T, N>;

  native() = default;
  explicit native(unfilled tag) : base(tag) {}
  NPU_SIM_INLINE native(const native &other) : base(load<base>(&other)) {}

  NPU_SIM_INLINE native &operator=(const native &other) {
    store(this, load<base>(&other));
    return *this;
  }

  template <Scalar... Values>
    requires(sizeof...(Values) > 1 && sizeof...(Values) <= N)
  native(Values... values) : base() {
    unsigned i = 0;
    (this->put(values, i++), ...);
  }

  // Peano converts between registers of one size even unasked, and keeps the bits.
  template <Register V>
    requires(V::bits() == base::bits())
  NPU_SIM_INLINE native(const V &other) : base(load<base>(&other)) {}

  // The device uses only the low bits of an index.
  typename base::lane operator[](unsigned i) const { return this->peek(i % N); }
  auto &operator[](unsigned i)
    requires(!Nibble<T>)
  {
    return reinterpret_cast<typename base::lane &>(this->cells[i % N]);
  }

  native &operator+=(native other) { return *this = *this + other; }
  native &operator-=(native other) { return *this = *this - other; }
};

// The raw register that a vector, an accumulator or a raw register converts to.
template <Register V> using native_t = native<typename V::value_type, V::size()>;

template <class V, class T, unsigned N>
concept RegisterOf = Register<V> && V::size() == N && std::is_same_v<typename V::value_type, T>;

} // namespace npu_model

// Calls `each(element, name, count)` for every raw type `v<count><name>`.
// clang-format off
#define NPU_SIM_SIZES(each, element, name, a, b, c, d, e, f) \
  each(element, name, a) each(element, name, b) each(element, name, c) \
  each(element, name, d) each(element, name, e) each(element, name, f)
#define NPU_SIM_FOR_EACH_NATIVE(each) \
  NPU_SIM_SIZES(each, int4, int4, 16, 32, 64, 128, 256, 512) \
  NPU_SIM_SIZES(each, uint4, uint4, 16, 32, 64, 128, 256, 512) \
  NPU_SIM_SIZES(each, int8_t, int8, 8, 16, 32, 64, 128, 256) \
  NPU_SIM_SIZES(each, uint8_t, uint8, 8, 16, 32, 64, 128, 256) \
  NPU_SIM_SIZES(each, int16_t, int16, 4, 8, 16, 32, 64, 128) \
  NPU_SIM_SIZES(each, uint16_t, uint16, 4, 8, 16, 32, 64, 128) \
  NPU_SIM_SIZES(each, int32_t, int32, 2, 4, 8, 16, 32, 64) \
  NPU_SIM_SIZES(each, uint32_t, uint32, 2, 4, 8, 16, 32, 64) \
  NPU_SIM_SIZES(each, bfloat16, bfloat16, 4, 8, 16, 32, 64, 128) \
  NPU_SIM_SIZES(each, float, float, 2, 4, 8, 16, 32, 64) \
  NPU_SIM_SIZES(each, cint16, cint16, 2, 4, 8, 16, 32, 64) \
  NPU_SIM_SIZES(each, cint32, cint32, 1, 2, 4, 8, 16, 32) \
  NPU_SIM_SIZES(each, acc32, acc32, 2, 4, 8, 16, 32, 64) \
  NPU_SIM_SIZES(each, acc64, acc64, 1, 2, 4, 8, 16, 32) \
  NPU_SIM_SIZES(each, accfloat, accfloat, 2, 4, 8, 16, 32, 64)
// clang-format on

#define NPU_SIM_NAME_NATIVE(element, name, count) \
  using v##count##name = npu_model::native<element, count>;
NPU_SIM_FOR_EACH_NATIVE(NPU_SIM_NAME_NATIVE)
