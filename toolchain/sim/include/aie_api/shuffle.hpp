// Moving lanes: shifts, rotations, filters, interleaving and transposition.
#pragma once

#include "accum.hpp"

namespace aie {

template <Vector V> inline auto shuffle_down_fill(const V &v, const V &fill, unsigned by) {
  return model::window<detail::vector_of<V>>(v, fill, by);
}
template <Vector V> inline auto shuffle_up_fill(const V &v, const V &fill, unsigned by) {
  return model::window<detail::vector_of<V>>(fill, v, V::size() - by);
}
// These two leave the lanes that come in undefined.
template <Vector V> inline auto shuffle_down(const V &v, unsigned by) {
  return shuffle_down_fill<detail::vector_of<V>>(v, {}, by);
}
template <Vector V> inline auto shuffle_up(const V &v, unsigned by) {
  return shuffle_up_fill<detail::vector_of<V>>(v, {}, by);
}
template <Vector V> inline auto shuffle_down_rotate(const V &v, unsigned by) {
  return shuffle_down_fill(v, v, by % V::size());
}
template <Vector V> inline auto shuffle_up_rotate(const V &v, unsigned by) {
  return shuffle_up_fill(v, v, by % V::size());
}
template <class T, unsigned N> auto shuffle_down_replicate(const vector<T, N> &v, unsigned by) {
  return shuffle_down_fill(v, broadcast<T, N>(v.peek(N - 1)), by);
}
template <class T, unsigned N> auto shuffle_up_replicate(const vector<T, N> &v, unsigned by) {
  return shuffle_up_fill(v, broadcast<T, N>(v.peek(0)), by);
}

template <Vector V> inline auto reverse(const V &v) {
  const detail::vector_of<V> from = v;
  return model::generate<detail::vector_of<V>>(
      [&](unsigned i) { return from.peek(V::size() - 1 - i); });
}

template <Vector V> NPU_SIM_INLINE auto transpose(const V &v, unsigned rows, unsigned columns) {
  static_assert(detail::vector_of<V>::bits() <= 1024, "aie::transpose takes at most 1024 bits");
  if (rows * columns != V::size())
    npu_sim_report_unsupported("aie::transpose of a shape that is not the vector's size");
  return model::transposed<detail::vector_of<V>>(v, rows, columns);
}

namespace detail {

// mlir-aie's examples call this directly.
template <class T, unsigned N> struct transpose {
  static vector<T, N> run(const vector<T, N> &v, unsigned rows, unsigned columns) {
    return aie::transpose(v, rows, columns);
  }
};

NPU_SIM_INLINE void check_chunk(unsigned chunk, unsigned most) {
  if (chunk > most || !model::is_power_of_two(chunk))
    npu_sim_report_unsupported("a chunk size that is not a power of two within the vector");
}

// Every other run of `chunk` lanes, starting with run `first`.
template <class T, unsigned N>
NPU_SIM_INLINE vector<T, N / 2> alternate_chunks(const vector<T, N> &v, unsigned chunk,
                                                 unsigned first) {
  check_chunk(chunk, N / 2);
  return model::generate<vector<T, N / 2>>(
      [&](unsigned i) { return v.peek((i / chunk * 2 + first) * chunk + i % chunk); });
}

} // namespace detail

template <Vector V> NPU_SIM_INLINE auto filter_even(const V &v, unsigned chunk = 1) {
  return detail::alternate_chunks(detail::vector_of<V>(v), chunk, 0);
}
template <Vector V> NPU_SIM_INLINE auto filter_odd(const V &v, unsigned chunk = 1) {
  return detail::alternate_chunks(detail::vector_of<V>(v), chunk, 1);
}

template <class T, unsigned N> struct filter_mode {
  unsigned chunk, first;

  static filter_mode even(unsigned chunk) { return {chunk, 0}; }
  static filter_mode odd(unsigned chunk) { return {chunk, 1}; }
};

template <class T, unsigned N> auto filter(const vector<T, N> &v, filter_mode<T, N> mode) {
  return detail::alternate_chunks(v, mode.chunk, mode.first);
}

namespace detail {

template <class V, bool Zips> struct interleave_mode {
  unsigned chunk;

  explicit interleave_mode(unsigned chunk) : chunk(chunk) {}
};

} // namespace detail

template <class T, unsigned N>
using interleave_zip_mode = detail::interleave_mode<vector<T, N>, true>;
template <class T, unsigned N>
using interleave_unzip_mode = detail::interleave_mode<vector<T, N>, false>;

template <class V, detail::SameVectors<V> U>
NPU_SIM_INLINE auto interleave_zip(const V &a, const U &b, unsigned chunk) {
  constexpr unsigned n = V::size();
  detail::check_chunk(chunk, n);
  const auto both = aie::concat(a, b);
  const auto zipped = model::generate<std::remove_const_t<decltype(both)>>(
      [&](unsigned i) { return both.peek(i / chunk % 2 * n + i / chunk / 2 * chunk + i % chunk); });
  return std::pair(zipped.template extract<n>(0), zipped.template extract<n>(1));
}
template <class V>
auto interleave_zip(const V &a, const V &b, detail::interleave_mode<V, true> mode) {
  return aie::interleave_zip(a, b, mode.chunk);
}

template <class V, detail::SameVectors<V> U>
NPU_SIM_INLINE auto interleave_unzip(const V &a, const U &b, unsigned chunk) {
  const auto both = aie::concat(a, b);
  return std::pair(filter_even(both, chunk), filter_odd(both, chunk));
}
template <class V>
auto interleave_unzip(const V &a, const V &b, detail::interleave_mode<V, false> mode) {
  return aie::interleave_unzip(a, b, mode.chunk);
}

#define NPU_SIM_MOVES_ONE(name) \
  NPU_SIM_OTHERWISE(name, "aie::" #name " is for vectors; an accumulator needs to_vector first")
#define NPU_SIM_MOVES_TWO(name) \
  NPU_SIM_OTHERWISE(name, "aie::" #name " takes two vectors of one type, and a count of lanes")
NPU_SIM_MOVES_ONE(shuffle_down)
NPU_SIM_MOVES_ONE(shuffle_up)
NPU_SIM_MOVES_ONE(transpose)
NPU_SIM_MOVES_ONE(filter_even)
NPU_SIM_MOVES_ONE(filter_odd)
NPU_SIM_MOVES_TWO(shuffle_down_fill)
NPU_SIM_MOVES_TWO(shuffle_up_fill)
NPU_SIM_MOVES_TWO(interleave_zip)
NPU_SIM_MOVES_TWO(interleave_unzip)

} // namespace aie
