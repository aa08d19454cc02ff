// Vector loads and stores. Each is checked against the buffer that it falls in.
#pragma once

#include "vector.hpp"

namespace aie {
namespace detail {

template <class T> T *round_down(T *pointer, size_t bytes) {
  return reinterpret_cast<T *>(reinterpret_cast<uintptr_t>(pointer) & -bytes);
}

} // namespace detail

template <unsigned N, aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE vector<T, N> load_v(const T *from) {
  return model::load<vector<T, N>>(from);
}

template <aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE vector<T> load_v(const T *from) {
  return model::load<vector<T>>(from);
}

template <unsigned N, aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE auto load_unaligned_v(const T *from, unsigned = 1) {
  vector<T, N> v{model::unfilled{}};
  v.load_unaligned(from, 1);
  return v;
}

template <aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE vector<T> load_unaligned_v(const T *from, unsigned = 1) {
  return model::load<vector<T>>(from, 1);
}

template <unsigned N, aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE vector<T, N> load_floor_bytes_v(const T *from, size_t bytes) {
  return load_v<N>(detail::round_down(from, bytes));
}

template <unsigned N, aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE vector<T, N> load_floor_v(const T *from, unsigned elements = N) {
  return load_floor_bytes_v<N>(from, elements * sizeof(T));
}

template <aie_dm_resource = aie_dm_resource::none, ElemBaseType T, unsigned N>
NPU_SIM_INLINE T *store_v(T *to, const vector<T, N> &v) {
  model::store(to, v);
  return to;
}

template <unsigned N, aie_dm_resource = aie_dm_resource::none, ElemBaseType T>
NPU_SIM_INLINE T *store_unaligned_v(T *to, const vector<T, N> &v, unsigned = 1) {
  v.store_unaligned(to, 1);
  return to;
}

template <aie_dm_resource = aie_dm_resource::none, ElemBaseType T, unsigned N>
NPU_SIM_INLINE T *store_floor_bytes_v(T *to, const vector<T, N> &v, size_t bytes) {
  return store_v(detail::round_down(to, bytes), v);
}

template <aie_dm_resource = aie_dm_resource::none, ElemBaseType T, unsigned N>
NPU_SIM_INLINE T *store_floor_v(T *to, const vector<T, N> &v, unsigned elements = N) {
  return store_floor_bytes_v(to, v, elements * sizeof(T));
}

// Each takes a variable: a count, or the dimensions to take the next step of.
template <class T> T *add(T *place, model::Steps auto &elements) {
  return place + model::next_step(elements);
}
template <class T> T *add_byte(T *place, model::Steps auto &bytes) {
  return byte_incr(place, model::next_step(bytes));
}

#define NPU_SIM_LOADS \
  " reads through a pointer to an integer of 4 to 32 bits, bfloat16 or float, and not volatile"
#define NPU_SIM_STORES \
  " takes a pointer and a vector of the same element type; an accumulator needs to_vector first"
NPU_SIM_OTHERWISE_SIZED(load_v, "aie::load_v" NPU_SIM_LOADS)
NPU_SIM_OTHERWISE_SIZED(load_unaligned_v, "aie::load_unaligned_v" NPU_SIM_LOADS)
NPU_SIM_OTHERWISE(store_v, "aie::store_v" NPU_SIM_STORES)
NPU_SIM_OTHERWISE_SIZED(store_v, "aie::store_v takes its length from the vector, not from <>")
NPU_SIM_OTHERWISE(store_unaligned_v, "aie::store_unaligned_v" NPU_SIM_STORES)
NPU_SIM_OTHERWISE_SIZED(store_unaligned_v, "aie::store_unaligned_v" NPU_SIM_STORES)

} // namespace aie
