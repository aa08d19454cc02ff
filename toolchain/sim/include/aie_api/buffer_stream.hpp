// Buffers read or written one vector after another.
#pragma once

#include "vector.hpp"

namespace aie {
namespace detail {

template <class V, unsigned Alignment> class stream_place {
public:
  using vector_type = V;

  void seek_byte(int bytes) { place_ += bytes; }
  void seek(int vectors) { seek_byte(vectors * int(sizeof(V))); }

protected:
  explicit stream_place(const void *start)
      : place_(static_cast<char *>(const_cast<void *>(start))) {}

  NPU_SIM_INLINE char *next(model::access kind) {
    model::check(kind, place_, sizeof(V), Alignment);
    return (place_ += sizeof(V)) - sizeof(V);
  }

private:
  char *place_;
};

template <class V, unsigned Alignment> struct input_stream : stream_place<V, Alignment> {
  explicit input_stream(const typename V::value_type *start) : input_stream::stream_place(start) {}

  NPU_SIM_INLINE V pop() { return *reinterpret_cast<const V *>(this->next(model::access::load)); }
  NPU_SIM_INLINE V pop_seek(int vectors) { return pop_seek_byte(vectors * int(sizeof(V))); }
  NPU_SIM_INLINE V pop_seek_byte(int bytes) {
    const V v = pop();
    this->seek_byte(bytes);
    return v;
  }
  NPU_SIM_INLINE input_stream &operator>>(V &v) {
    v = pop();
    return *this;
  }
};

template <class V, unsigned Alignment> struct output_stream : stream_place<V, Alignment> {
  explicit output_stream(typename V::value_type *start) : output_stream::stream_place(start) {}

  NPU_SIM_INLINE void push(const V &v) {
    *reinterpret_cast<V *>(this->next(model::access::store)) = v;
  }
  NPU_SIM_INLINE void push_seek(const V &v, int vectors) {
    push_seek_byte(v, vectors * int(sizeof(V)));
  }
  NPU_SIM_INLINE void push_seek_byte(const V &v, int bytes) {
    push(v);
    this->seek_byte(bytes);
  }
  NPU_SIM_INLINE output_stream &operator<<(const V &v) {
    push(v);
    return *this;
  }
};

} // namespace detail

#define NPU_SIM_BUFFER_STREAM(name, direction, V, alignment)               \
  template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>  \
  using name##_##direction##_buffer_stream =                               \
      detail::direction##_stream<V<std::remove_const_t<T>, N>, alignment>; \
  template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>  \
  auto make_##name##_##direction##_buffer_stream(T *start) {               \
    return name##_##direction##_buffer_stream<T, N>(start);                \
  }
#define NPU_SIM_BUFFER_STREAMS(name, V, alignment)   \
  NPU_SIM_BUFFER_STREAM(name, input, V, (alignment)) \
  NPU_SIM_BUFFER_STREAM(name, output, V, (alignment))

NPU_SIM_BUFFER_STREAMS(vector, vector, (vector_ldst_align_v<T, N>))
NPU_SIM_BUFFER_STREAMS(unaligned_vector, vector, 1)
NPU_SIM_BUFFER_STREAMS(block_vector, block_vector, 1)
NPU_SIM_BUFFER_STREAMS(block_vector_restrict, block_vector, 1)
NPU_SIM_BUFFER_STREAMS(bfp_vector, block_vector, 1)
NPU_SIM_BUFFER_STREAMS(bfp_vector_restrict, block_vector, 1)

} // namespace aie
