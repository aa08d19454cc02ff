// Sparse vectors, which a kernel may name here but not fill.
#pragma once

#include "aie_types.hpp"

namespace aie {

template <class T, unsigned N = native_vector_length_v<T>> struct sparse_vector {
  using value_type = T;

  static constexpr unsigned size() { return N; }
};

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
struct sparse_vector_input_buffer_stream {
  explicit sparse_vector_input_buffer_stream(const T *) {}

  sparse_vector<T, N> pop() { npu_sim_report_unsupported("a load of a sparse vector"); }
  sparse_vector_input_buffer_stream &operator>>(sparse_vector<T, N> &v) { return v = pop(), *this; }
};

} // namespace aie
