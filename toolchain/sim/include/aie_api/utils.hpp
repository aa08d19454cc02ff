// Printing, and loops that are unrolled or peeled.
#pragma once

#include "aie.hpp"

#include <cstdio>

#include "../npu_sim/hide_macros.h"

namespace aie {
namespace detail {

template <class T> void print_lane(T value) {
  if constexpr (model::Float<T>) {
    printf("%f ", double(value));
  } else {
    printf("%lld ", static_cast<long long>(value));
  }
}

} // namespace detail

template <class V> void print(const V &v, bool newline = false, const char *prefix = nullptr) {
  printf("%s", prefix ? prefix : "");
  for (unsigned i = 0; i < V::size(); ++i) {
    if constexpr (Mask<V>)
      detail::print_lane(v.test(i));
    else
      detail::print_lane(v.at(i));
  }
  printf("%s", newline ? "\n" : "");
}

template <Vector V>
void print_fixed(const V &v, int scale, bool newline = false, const char *prefix = nullptr) {
  print(to_float(v, -scale), newline, prefix);
}

template <class V> void print_matrix(const V &v, unsigned columns, const char *prefix = nullptr) {
  printf("%s", prefix ? prefix : "");
  for (unsigned i = 1; i <= V::size(); ++i) {
    detail::print_lane(v.at(i - 1));
    if (i % columns == 0)
      printf("\n%*s", prefix && i < V::size() ? int(strlen(prefix)) : 0, "");
  }
}

using detail::utils::circular_index, detail::utils::unroll_for, detail::utils::unroll_for_2d,
    detail::utils::unroll_times, detail::utils::unroll_times_2d;

struct loop_options {
  unsigned peel_front = 0, peel_back = 0;
  int preamble_offset = 0;
};

namespace detail {

// Tells the body of a loop, as it compiles, which part of the loop it is in.
template <bool Front, bool Back, unsigned FromEnd = 1> struct loop_index {
  unsigned index;

  static constexpr bool in_front() { return Front; }
  static constexpr bool in_loop() { return !Front && !Back; }
  static constexpr bool in_back() { return Back; }
  static constexpr bool first_iter() { return Front && FromEnd == 0; }
  static constexpr bool last_iter() { return Back && FromEnd == 0; }

  constexpr operator int() const { return Front ? FromEnd : index; }
};

} // namespace detail

template <unsigned Least, loop_options Options = loop_options{}>
void peeled_loop(unsigned count, auto &&body) {
  constexpr unsigned front = Least > 1 ? Options.peel_front : 0;
  constexpr unsigned back = Least > 1 ? Options.peel_back : 0;
  static_assert(Options.peel_front + Options.peel_back <= Least,
                "a loop cannot peel more iterations than it promises");
  unroll_times<front>([&](auto i) { body(detail::loop_index<true, false, i>{i}); });
  for (unsigned i = front; i < count - back; ++i)
    body(detail::loop_index<false, false>{i});
  unroll_times<back>(
      [&](auto i) { body(detail::loop_index<false, true, back - 1 - i>{count - back + i}); });
}

template <unsigned Least, loop_options Options = loop_options{}>
void pipelined_loop(unsigned count, auto &&body) {
  peeled_loop<Least, Options>(count, body);
}

namespace utils {

using detail::utils::AIE_RegFile, detail::utils::locate_in_register;

} // namespace utils
} // namespace aie

#include "../npu_sim/restore_macros.h"
