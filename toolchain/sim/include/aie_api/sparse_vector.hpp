// Sparse vectors, which a kernel may name here but not fill.
#pragma once

#include "aie_types.hpp"

namespace aie {

template <class T, unsigned N = native_vector_length_v<T>> struct sparse_vector {
  using value_type = T;

  static constexpr unsigned size() { return N; }
  static constexpr unsigned bits() { return N * model::bits_of<T>; }
  static constexpr unsigned bytes() { return bits() / 8; }

  static_assert(model::bits_of<T> <= 16 &&
                    (bits() == 1024 || (bits() == 2048 && !model::Nibble<T>)),
                "an aie::sparse_vector has lanes of 4 to 16 bits, and 1024 or 2048 bits in all");
};

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
struct sparse_vector_input_buffer_stream {
  sparse_vector_input_buffer_stream(const T *) {}

  sparse_vector<T, N> pop() { npu_sim_report_unsupported("a load of a sparse vector"); }
  sparse_vector_input_buffer_stream &operator>>(sparse_vector<T, N> &v) { return v = pop(), *this; }
};

} // namespace aie
