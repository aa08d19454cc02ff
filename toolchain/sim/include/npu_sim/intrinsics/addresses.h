// Intrinsics that step a pointer: by bytes, round a ring, or through two or three dimensions.
#pragma once

#include "../scalars.h"

using addr_t = int32_t;

// The first `num1` steps are of `inc1`. The next is of `inc2`, and then it starts again.
struct dims_2d_t {
  unsigned num1 = 0;
  int inc1 = 0, inc2 = 0;
  addr_t count1 = 0;

  constexpr dims_2d_t() = default;
  constexpr dims_2d_t(unsigned num1, int inc1, int inc2, addr_t count1 = 0)
      : num1(num1), inc1(inc1), inc2(inc2), count1(count1) {}
};

// As in two dimensions, but after `num2` steps of `inc2` the next is of `inc3`.
struct dims_3d_t {
  unsigned num1 = 0;
  int inc1 = 0;
  unsigned num2 = 0;
  int inc2 = 0, inc3 = 0;
  addr_t count1 = 0, count2 = 0;

  constexpr dims_3d_t() = default;
  constexpr dims_3d_t(unsigned num1, int inc1, unsigned num2, int inc2, int inc3, addr_t count1 = 0,
                      addr_t count2 = 0)
      : num1(num1), inc1(inc1), num2(num2), inc2(inc2), inc3(inc3), count1(count1), count2(count2) {
  }
};

// From the size and the stride of each dimension, innermost first.
constexpr dims_2d_t dims_2d_from_steps(unsigned size1, int step1, int step2, addr_t count1 = 0) {
  return dims_2d_t(size1 - 1, step1, step2 - (size1 - 1) * step1, count1);
}
constexpr dims_3d_t dims_3d_from_steps(unsigned size1, int step1, unsigned size2, int step2,
                                       int step3, addr_t count1 = 0, addr_t count2 = 0) {
  const int row = (size1 - 1) * step1, plane = (size2 - 1) * step2 + row;
  return dims_3d_t(size1 - 1, step1, size2 - 1, step2 - row, step3 - plane, count1, count2);
}

namespace npu_model {

// `inner` while `count` is short of `most`, and then `outer()`.
NPU_SIM_INLINE int counted_step(addr_t &count, unsigned most, int inner, auto outer) {
  const bool is_within = unsigned(count) < most;
  count = is_within ? count + 1 : 0;
  return is_within ? inner : outer();
}

NPU_SIM_INLINE int next_step(int step) { return step; }
NPU_SIM_INLINE int next_step(dims_2d_t &dims) {
  return counted_step(dims.count1, dims.num1, dims.inc1, [&] { return dims.inc2; });
}
NPU_SIM_INLINE int next_step(dims_3d_t &dims) {
  return counted_step(dims.count1, dims.num1, dims.inc1, [&] {
    return counted_step(dims.count2, dims.num2, dims.inc2, [&] { return dims.inc3; });
  });
}

template <class T>
concept Steps = std::is_integral_v<T> || OneOf<T, dims_2d_t, dims_3d_t>;

} // namespace npu_model

template <class T> T *byte_incr(T *place, int bytes) { return (T *)((const char *)place + bytes); }

#define NPU_SIM_STEPPING_INTRINSICS(unit, bytes)                                                \
  template <class T> T *add_2d_##unit(T *place, dims_2d_t &dims) {                              \
    return byte_incr(place, npu_model::next_step(dims) * int(bytes));                           \
  }                                                                                             \
  template <class T> T *add_3d_##unit(T *place, dims_3d_t &dims) {                              \
    return byte_incr(place, npu_model::next_step(dims) * int(bytes));                           \
  }                                                                                             \
  template <class T> T *add_2d_##unit(T *place, int inc2, int num1, addr_t &count1, int inc1) { \
    dims_2d_t dims(num1, inc1, inc2, count1);                                                   \
    return place = add_2d_##unit(place, dims), count1 = dims.count1, place;                     \
  }                                                                                             \
  template <class T>                                                                            \
  T *add_3d_##unit(T *place, int inc3, int num1, addr_t &count1, int inc1, int num2,            \
                   addr_t &count2, int inc2) {                                                  \
    dims_3d_t dims(num1, inc1, num2, inc2, inc3, count1, count2);                               \
    place = add_3d_##unit(place, dims);                                                         \
    return count1 = dims.count1, count2 = dims.count2, place;                                   \
  }

NPU_SIM_STEPPING_INTRINSICS(ptr, sizeof(T))
NPU_SIM_STEPPING_INTRINSICS(byte, 1)

template <class T> T *cyclic_add(T *place, int step, const T *start, int size) {
  return const_cast<T *>(start) + ((place - start + step) % size + size) % size;
}

// Banks of memory change only the speed of an access, so a type keeps no trace of them here.
enum class aie_dm_resource { none, stack = 4, a, b, c, d, ab, ac, ad, bc, bd, cd };
template <class T> using aie_dm_resource_remove_t = T;
template <class T, aie_dm_resource> using aie_dm_resource_set_t = T;
