// Buffers read or written one vector after another, in the order of a tensor's dimensions.
#pragma once

#include "accum.hpp"
#include "buffer_stream.hpp"

namespace aie {

struct tensor_dim {
  unsigned num;
  int step;

  constexpr tensor_dim() = default;
  constexpr explicit tensor_dim(unsigned num, int step) : num(num), step(step) {}
};

struct contiguous_dim {};
using dim_2d = dims_2d_t;
using dim_3d = dims_3d_t;

// Hints for other devices.
enum class data_layout { row_major, column_major };
enum class tbs_mode { default_mode, weight_read, activation_read };

// The device steps through three dimensions at most, so they form levels, the outermost first.
template <unsigned Rank, class T, unsigned N, unsigned Levels = (Rank + 2) / 3>
struct tensor_descriptor {
  using type = T;
  using vector_type = model::pick<N == 1, T, detail::stored_t<T, N>>;
  static constexpr unsigned elems = N, num_levels = Levels;

  // In bytes.
  std::array<dims_3d_t, Levels> levels;
};

namespace detail {

template <class T, unsigned N>
inline constexpr int bytes_of_step = sizeof(typename tensor_descriptor<1, T, N>::vector_type);

constexpr dims_3d_t in_three(int step) { return {0, 0, 0, 0, step}; }
constexpr dims_3d_t in_three(dims_2d_t dims) { return {dims.num1, dims.inc1, 0, 0, dims.inc2}; }
constexpr dims_3d_t in_three(dims_3d_t dims) { return dims; }

constexpr dims_3d_t scaled(dims_3d_t dims, int unit, int extra = 0) {
  return {dims.num1, dims.inc1 * unit + extra, dims.num2, dims.inc2 * unit + extra,
          dims.inc3 * unit + extra};
}

template <class T, unsigned N, size_t Rank>
constexpr auto describe(const tensor_dim (&dims)[Rank], int unit) {
  tensor_descriptor<Rank, T, N> shape{};
  for (unsigned first = 0; first < Rank; first += 3) {
    const tensor_dim once(1, 0);
    const tensor_dim middle = first + 1 < Rank ? dims[first + 1] : once;
    const tensor_dim inner = first + 2 < Rank ? dims[first + 2] : once;
    shape.levels[first / 3] = scaled(
        dims_3d_from_steps(inner.num, inner.step, middle.num, middle.step, dims[first].step), unit);
  }
  return shape;
}

// Each argument is a level. A load or store of blocks moves past them by itself, before the step.
template <class T, unsigned N, class... Levels>
constexpr auto describe_native(int unit, Levels... levels) {
  constexpr unsigned rank =
      ((std::is_same_v<Levels, dim_3d> ? 3 : 1 + std::is_same_v<Levels, dim_2d>)+...);
  tensor_descriptor<rank, T, N, sizeof...(Levels)> shape{{scaled(in_three(levels), unit)...}};
  if constexpr (BlockType<T>)
    shape.levels.back() = scaled(shape.levels.back(), 1, bytes_of_step<T, N>);
  return shape;
}

// At any level but the last, `pop` gives a stream of the next.
template <class Shape, bool Aligned, unsigned Level = 0> class tensor_stream {
  static constexpr bool is_innermost = Level + 1 == Shape::num_levels;

public:
  using elem_type = typename Shape::type;
  using value_type = typename Shape::vector_type;

  tensor_stream(const elem_type *start, const Shape &shape)
      : place_(const_cast<elem_type *>(start)), shape_(shape) {}

  NPU_SIM_INLINE auto pop() {
    if constexpr (is_innermost)
      return value_type(checked(model::access::load));
    else
      return tensor_stream<Shape, Aligned, Level + 1>(next(), shape_);
  }
  NPU_SIM_INLINE void push(const value_type &v)
    requires is_innermost
  {
    checked(model::access::store) = v;
  }
  template <Accum Acc> NPU_SIM_INLINE void push(const Acc &acc, int shift = 0) {
    push(acc.template to_vector<elem_type>(shift));
  }
  void flush() {}

  NPU_SIM_INLINE tensor_stream &operator>>(value_type &v) { return v = pop(), *this; }
  NPU_SIM_INLINE tensor_stream &operator<<(const value_type &v) { return push(v), *this; }

private:
  NPU_SIM_INLINE elem_type *next() {
    elem_type *const here = place_;
    place_ = add_3d_byte(place_, shape_.levels[Level]);
    return here;
  }

  NPU_SIM_INLINE value_type &checked(model::access kind) {
    constexpr unsigned alignment =
        Aligned && Vector<value_type> ? model::alignment_of_access(sizeof(value_type)) : 1;
    return *reinterpret_cast<value_type *>(
        model::check(kind, next(), sizeof(value_type), alignment));
  }

  elem_type *place_;
  Shape shape_;
};

} // namespace detail

// Steps count vectors, or else bytes.
#define NPU_SIM_TENSOR_DESCRIPTORS(suffix, unit)                                         \
  template <class T, unsigned N = 1, data_layout = data_layout::row_major>               \
  constexpr auto make_tensor_descriptor##suffix(tensor_dim first,                        \
                                                model::OneOf<tensor_dim> auto... more) { \
    return detail::describe<T, N>({first, more...}, unit);                               \
  }                                                                                      \
  template <class T, unsigned N = 1, data_layout = data_layout::row_major>               \
  constexpr auto make_tensor_descriptor_from_native##suffix(                             \
      model::OneOf<int, dim_2d, dim_3d> auto... levels) {                                \
    return detail::describe_native<T, N>(unit, levels...);                               \
  }

NPU_SIM_TENSOR_DESCRIPTORS(, (detail::bytes_of_step<T, N>))
NPU_SIM_TENSOR_DESCRIPTORS(_bytes, 1)

template <class T, unsigned N = 1, data_layout = data_layout::row_major>
constexpr auto make_tensor_descriptor(contiguous_dim) {
  return make_tensor_descriptor<T, N>(tensor_dim(1, 1));
}

#define NPU_SIM_TENSOR_STREAM(name, aligned)                                                     \
  template <aie_dm_resource = aie_dm_resource::none, tbs_mode = tbs_mode::default_mode, class T, \
            class Shape>                                                                         \
  auto name(const T *start, const Shape &shape) {                                                \
    static_assert(std::is_same_v<T, typename Shape::type>,                                       \
                  "aie::" #name " takes a pointer to the descriptor's own element type");        \
    return detail::tensor_stream<Shape, aligned>(start, shape);                                  \
  }

NPU_SIM_TENSOR_STREAM(make_tensor_buffer_stream, true)
NPU_SIM_TENSOR_STREAM(make_restrict_tensor_buffer_stream, true)
NPU_SIM_TENSOR_STREAM(make_unaligned_tensor_buffer_stream, false)

} // namespace aie
