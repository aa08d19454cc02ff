// What `v[i]` gives: not a reference to a number, but an object that reads and writes the lane.
#pragma once

#include "aie_types.hpp"

namespace aie {
namespace detail {

#define NPU_SIM_LANE_UPDATE(...)                                                            \
  NPU_SIM_REFUSED("a lane of a vector can only be read or assigned: write v[i] = v[i] + x") \
  __VA_ARGS__;

// `V` is a vector, which may be const.
template <class V, class T = typename V::value_type> class lane_reference {
  V &owner_;
  unsigned index_;

public:
  using value_type = T;
  using reads_as = T;

  lane_reference(V &owner, unsigned index) : owner_(owner), index_(index) {}
  lane_reference(const lane_reference &) = default;

  NPU_SIM_INLINE T get() const { return owner_.get(index_); }
  NPU_SIM_INLINE operator T() const { return get(); }

  // Built-in types would convert on from here, as the device's bfloat16 and int4 do.
  NPU_SIM_INLINE operator model::pick<model::Float<T>, float, int>() const
    requires(!model::BuiltIn<T>)
  {
    return get();
  }

  NPU_SIM_INLINE lane_reference &operator=(const T &value) {
    owner_.set(value, index_);
    return *this;
  }
  NPU_SIM_INLINE lane_reference &operator=(const lane_reference &other) {
    return *this = other.get();
  }

  NPU_SIM_INLINE T operator<<(model::BuiltIn auto count) const { return get() << count; }
  NPU_SIM_INLINE T operator>>(model::BuiltIn auto count) const { return get() >> count; }

  NPU_SIM_LANE_UPDATE(operator+=(const auto &))
  NPU_SIM_LANE_UPDATE(operator-=(const auto &))
  NPU_SIM_LANE_UPDATE(operator*=(const auto &))
  NPU_SIM_LANE_UPDATE(operator/=(const auto &))
  NPU_SIM_LANE_UPDATE(operator++())
  NPU_SIM_LANE_UPDATE(operator++(int))
};

// The API compares in the lane's type, so with integer lanes `v[0] < 0.5` is `v[0] < 0`.
#define NPU_SIM_LANE_COMPARISON(op)                             \
  template <class V, class T, model::Number X>                  \
    requires(!model::Bfloat16<T> && !model::Bfloat16<X>)        \
  bool operator op(const lane_reference<V, T> &lane, X other) { \
    return lane.get() op T(model::read_t<X>(other));            \
  }

NPU_SIM_LANE_COMPARISON(<)
NPU_SIM_LANE_COMPARISON(>)
NPU_SIM_LANE_COMPARISON(>=)
NPU_SIM_LANE_COMPARISON(==)

} // namespace detail

template <class T, unsigned N> using vector_elem_ref = detail::lane_reference<vector<T, N>, T>;
template <class T, unsigned N>
using vector_elem_const_ref = detail::lane_reference<const vector<T, N>, T>;

} // namespace aie
