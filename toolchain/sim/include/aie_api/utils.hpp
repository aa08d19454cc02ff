// Printing vectors, accumulators and masks.
#pragma once

#include "aie.hpp"

#include <cstdio>

#include "../npu_sim/hide_macros.h"

namespace aie {
namespace detail {

template <class T> void print_lane(T value) {
  if constexpr (ComplexElem<T>) {
    printf("( ");
    print_lane(value.real);
    print_lane(value.imag);
    printf(") ");
  } else if constexpr (model::Float<T>) {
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
      detail::print_lane(v.get(i));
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
    detail::print_lane(v.get(i - 1));
    if (i % columns == 0)
      printf("\n%*s", prefix && i < V::size() ? int(strlen(prefix)) : 0, "");
  }
}

} // namespace aie

#include "../npu_sim/restore_macros.h"
