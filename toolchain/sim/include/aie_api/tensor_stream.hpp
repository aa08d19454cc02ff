// Buffers read or written one vector after another, in the order of a tensor's dimensions.
#pragma once

#include "memory.hpp"

namespace aie {

// `step` counts vectors.
struct tensor_dim {
  unsigned size;
  int step;

  constexpr tensor_dim(unsigned size, int step) : size(size), step(step) {}
};

// The outermost dimension comes first.
template <unsigned Rank, class T, unsigned N> struct tensor_descriptor {
  std::array<tensor_dim, Rank> dims;
};

template <class T, unsigned N, class... Dims> constexpr auto make_tensor_descriptor(Dims... dims) {
  return tensor_descriptor<sizeof...(Dims), T, N>{{dims...}};
}

// The device steps through three dimensions. Beyond that, `pop` gives a stream of the inner ones.
template <class T, unsigned N, unsigned Rank, unsigned First = 0> class tensor_buffer_stream {
  using element = std::remove_const_t<T>;
  using descriptor = tensor_descriptor<Rank, element, N>;
  static constexpr unsigned end = First + 3 < Rank ? First + 3 : Rank;

  T *place_;
  descriptor shape_;
  unsigned counts_[Rank] = {};

  // After the last vector it starts again.
  T *next() {
    constexpr ptrdiff_t stride = vector_type::bytes() / sizeof(T);
    T *const here = place_;
    for (unsigned d = end; d-- > First;) {
      const tensor_dim dim = shape_.dims[d];
      place_ += dim.step * stride;
      if (++counts_[d] < dim.size)
        break;
      place_ -= dim.step * stride * dim.size;
      counts_[d] = 0;
    }
    return here;
  }

public:
  using vector_type = vector<element, N>;

  tensor_buffer_stream(T *start, const descriptor &shape) : place_(start), shape_(shape) {}

  NPU_SIM_INLINE auto pop() {
    if constexpr (end < Rank)
      return tensor_buffer_stream<T, N, Rank, end>(next(), shape_);
    else
      return load_v<N>(next());
  }
  NPU_SIM_INLINE void push(const vector_type &v)
    requires(end == Rank)
  {
    store_v(next(), v);
  }
  NPU_SIM_INLINE tensor_buffer_stream &operator>>(vector_type &v) {
    v = pop();
    return *this;
  }
  NPU_SIM_INLINE tensor_buffer_stream &operator<<(const vector_type &v) {
    push(v);
    return *this;
  }
};

template <aie_dm_resource = aie_dm_resource::none, class T, unsigned Rank, unsigned N>
auto make_tensor_buffer_stream(T *start,
                               const tensor_descriptor<Rank, std::remove_const_t<T>, N> &shape) {
  return tensor_buffer_stream<T, N, Rank>(start, shape);
}

template <aie_dm_resource = aie_dm_resource::none>
auto make_restrict_tensor_buffer_stream(auto *start, const auto &shape) {
  return make_tensor_buffer_stream(start, shape);
}

} // namespace aie
