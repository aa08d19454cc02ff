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
      detail::print_lane(v.peek(i));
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
    detail::print_lane(v.peek(i - 1));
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
using LoopOptions = loop_options;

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

// Runs one loop for each body, in step: those that peel more at the front get ahead by as much.
template <unsigned Least, loop_options First, loop_options... Options>
auto run_peeled(unsigned count, auto &...bodies) {
  constexpr unsigned peeled = First.peel_front + First.peel_back;
  static_assert(peeled <= Least, "a loop cannot peel more iterations than it promises");
  static_assert(((Options.peel_front + Options.peel_back == peeled) && ...),
                "loops that run together must peel as many iterations in all");
  const auto step = [&](auto at_each) { (at_each.template operator()<Options>(bodies), ...); };
  unroll_times<peeled>([&]<class Time>(Time) {
    step([&]<loop_options Own>(auto &body) {
      if constexpr (constexpr int i = Time::current() - Own.peel_back; i >= 0)
        body(loop_index<true, false, i>{i});
    });
  });
  for (unsigned i = 0; i < count - peeled; ++i)
    step([&]<loop_options Own>(auto &body) { body(loop_index<false, false>{Own.peel_front + i}); });
  unroll_times<peeled>([&]<class Time>(Time) {
    step([&]<loop_options Own>(auto &body) {
      if constexpr (constexpr int left = Own.peel_back - 1 - Time::current(); left >= 0)
        body(loop_index<false, true, left>{count - 1 - left});
    });
  });
}

} // namespace detail

template <unsigned Least, loop_options Options = loop_options{}>
auto peeled_loop(unsigned count, auto &&body) {
  constexpr loop_options used = Least > 1 ? Options : loop_options{};
  detail::run_peeled<Least, used, used>(count, body);
}

template <unsigned Least, loop_options Options = loop_options{}>
auto pipelined_loop(unsigned count, auto &&body) {
  peeled_loop<Least, Options>(count, body);
}

template <unsigned Least, loop_options A = loop_options{}, loop_options B = loop_options{}>
auto pipelined_loops(unsigned count, auto &&a, auto &&b) {
  detail::run_peeled<Least, A, A, B>(count, a, b);
}
template <unsigned Least, loop_options A = loop_options{}, loop_options B = loop_options{},
          loop_options C = loop_options{}>
auto pipelined_loops(unsigned count, auto &&a, auto &&b, auto &&c) {
  detail::run_peeled<Least, A, A, B, C>(count, a, b, c);
}

namespace utils {

using detail::utils::AIE_RegFile, detail::utils::locate_in_register;

} // namespace utils
} // namespace aie

#include "../npu_sim/restore_macros.h"
