// Buffers read or written one vector after another.
#pragma once

#include "accum.hpp"

namespace aie {
namespace detail {

template <class T, unsigned N>
using stored_t = model::pick<BlockType<T>, block_vector<T, N>, vector<T, N>>;

template <class V, unsigned Alignment> class stream_place {
public:
  using vector_type = V;
  using value_type = V;

  // Each takes a count, or the dimensions to take the next step of.
  auto seek_byte(auto &&bytes) {
    static_assert(!Vector<V>, "only a stream of block or sparse vectors can seek");
    place_ += model::next_step(bytes);
  }
  auto seek(auto &&vectors) { seek_byte(model::next_step(vectors) * int(sizeof(V))); }

protected:
  explicit stream_place(const void *start)
      : place_(static_cast<char *>(const_cast<void *>(start))) {}

  NPU_SIM_INLINE V &next(model::access kind) {
    char *const here = model::check(kind, place_, sizeof(V), Alignment);
    place_ += sizeof(V);
    return *reinterpret_cast<V *>(here);
  }

private:
  char *place_;
};

template <class V, unsigned Alignment> struct input_stream : stream_place<V, Alignment> {
  explicit(Vector<V>) input_stream(const typename V::value_type *start)
      : input_stream::stream_place(start) {}

  NPU_SIM_INLINE V pop() { return this->next(model::access::load); }
  NPU_SIM_INLINE auto pop_seek(auto &&vectors) {
    const V v = pop();
    return this->seek(vectors), v;
  }
  NPU_SIM_INLINE auto pop_seek_byte(auto &&bytes) {
    const V v = pop();
    return this->seek_byte(bytes), v;
  }
  NPU_SIM_INLINE input_stream &operator>>(V &v) { return v = pop(), *this; }
};

template <class V, unsigned Alignment> struct output_stream : stream_place<V, Alignment> {
  explicit(Vector<V>) output_stream(typename V::value_type *start)
      : output_stream::stream_place(start) {}

  NPU_SIM_INLINE void push(const V &v) { this->next(model::access::store) = v; }
  NPU_SIM_INLINE void push(const accum<accfloat, V::size()> &acc, int = 0)
    requires(!Vector<V>)
  {
    push(V::encode(acc));
  }
  NPU_SIM_INLINE auto push_seek(const V &v, auto &&vectors) { push(v), this->seek(vectors); }
  NPU_SIM_INLINE auto push_seek_byte(const V &v, auto &&bytes) { push(v), this->seek_byte(bytes); }

  NPU_SIM_INLINE auto &operator<<(const auto &v) { return push(v), *this; }
  template <unsigned Other> NPU_SIM_INLINE auto &operator<<(input_stream<V, Other> &from) {
    return *this << from.pop();
  }
};

} // namespace detail

#define NPU_SIM_BUFFER_STREAM(name, direction, V, alignment)              \
  template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none> \
  using name##_##direction##_buffer_stream =                              \
      detail::direction##_stream<V<std::remove_const_t<T>, N>, alignment>;
#define NPU_SIM_VECTOR_STREAM(name, direction, alignment)                 \
  NPU_SIM_BUFFER_STREAM(name, direction, vector, alignment)               \
  template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T> \
  auto make_##name##_##direction##_buffer_stream(T *start) {              \
    return name##_##direction##_buffer_stream<T, N>(start);               \
  }
#define NPU_SIM_BLOCK_STREAMS(name)                   \
  NPU_SIM_BUFFER_STREAM(name, input, block_vector, 1) \
  NPU_SIM_BUFFER_STREAM(name, output, block_vector, 1)

NPU_SIM_VECTOR_STREAM(vector, input, (vector_ldst_align_v<T, N>))
NPU_SIM_VECTOR_STREAM(vector, output, (vector_ldst_align_v<T, N>))
NPU_SIM_VECTOR_STREAM(unaligned_vector, input, 1)
NPU_SIM_VECTOR_STREAM(unaligned_vector, output, 1)
NPU_SIM_BLOCK_STREAMS(block_vector)
NPU_SIM_BLOCK_STREAMS(block_vector_restrict)
NPU_SIM_BLOCK_STREAMS(bfp_vector)
NPU_SIM_BLOCK_STREAMS(bfp_vector_restrict)

} // namespace aie
