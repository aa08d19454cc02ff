// aie::vector, and what it shares with aie::accum.
#pragma once

#include "aie_types.hpp"

namespace aie {
namespace detail {

// Cutting and joining, for `Self` = vector or accum.
template <template <class, unsigned> class Self, class T, unsigned N>
struct divisible : model::lanes<T, N> {
  using model::lanes<T, N>::lanes;

  template <unsigned M> NPU_SIM_INLINE Self<T, M> extract(unsigned index) const {
    return model::part_of<Self<T, M>>(*this, index);
  }

  template <unsigned M = 0, model::Register Part>
    requires std::is_same_v<typename Part::lane, model::lane_t<T>>
  NPU_SIM_INLINE Self<T, N> &insert(unsigned index, const Part &part) {
    model::set_part(*this, index, part);
    return static_cast<Self<T, N> &>(*this);
  }

  template <unsigned M> Self<T, M> grow(unsigned index = 0) const {
    return Self<T, M>().insert(index, *this);
  }

  template <unsigned M> Self<T, M> grow_replicate() const {
    return model::generate<Self<T, M>>([&](unsigned i) { return this->get(i % N); });
  }

  template <unsigned M> Self<T, M> grow_extract(unsigned index) const {
    if constexpr (M > N)
      return grow<M>();
    else
      return extract<M>(index);
  }

  template <unsigned M> std::array<Self<T, M>, N / M> split() const {
    std::array<Self<T, M>, N / M> parts;
    for (unsigned i = 0; i < N / M; ++i)
      parts[i] = extract<M>(i);
    return parts;
  }

  template <class... Parts> Self<T, N> &upd_all(const Parts &...parts) {
    return static_cast<Self<T, N> &>(*this) = model::join<Self<T, N>>(parts...);
  }

  template <class U> NPU_SIM_INLINE auto cast_to() const {
    return model::reinterpret<Self<U, N * model::bits_of<T> / model::bits_of<U>>>(*this);
  }
};

} // namespace detail

template <class T, unsigned N> class vector : public detail::divisible<vector, T, N> {
  using base = detail::divisible<aie::vector, T, N>;
  static_assert(model::Scalar<T>, "not an element type of aie::vector");

public:
  using vector_type = vector;
  using native_type = model::native<T, N>;
  using storage_t = native_type;

  vector() = default;
  explicit vector(model::unfilled tag) : base(tag) {}
  NPU_SIM_INLINE vector(const native_type &raw) : vector(model::load<vector>(&raw)) {}

  template <class... Rest>
    requires(sizeof...(Rest) < N)
  explicit constexpr vector(T first, Rest... rest) {
    unsigned i = 0;
    this->set(first, i++);
    (this->set(rest, i++), ...);
  }

  native_type to_native() const { return model::reinterpret<native_type>(*this); }
  operator native_type() const { return to_native(); }

  decltype(auto) elem_ref(unsigned i) { return (*this)[i]; }
  T elem_ref(unsigned i) const { return (*this)[i]; }
  T elem_const_ref(unsigned i) const { return (*this)[i]; }

  vector &push(T value) { return *this = model::window(model::splat<vector>(value), *this, N - 1); }

  template <class U = model::wider_t<T>> vector<U, N> unpack_sign(bool is_signed) const {
    return model::generate<vector<U, N>>(
        [&](unsigned i) { return U(model::with_sign(this->get(i), is_signed)); });
  }
  template <class U = model::wider_t<T>> vector<U, N> unpack() const {
    return unpack_sign<U>(base::is_signed());
  }

  template <class U = model::narrower_t<T>> vector<U, N> pack_sign(bool is_signed) const {
    return model::packed<vector<U, N>>(*this, is_signed);
  }
  template <class U = model::narrower_t<T>> vector<U, N> pack() const {
    return pack_sign<U>(base::is_signed());
  }

  template <aie_dm_resource = aie_dm_resource::none> NPU_SIM_INLINE void load(const T *from) {
    *this = model::load<vector>(from);
  }
  template <aie_dm_resource = aie_dm_resource::none> NPU_SIM_INLINE void store(T *to) const {
    model::store(to, *this);
  }
  template <aie_dm_resource = aie_dm_resource::none>
  NPU_SIM_INLINE void load_unaligned(const T *from, unsigned = 1) {
    *this = model::load<vector>(from, 1);
  }
  template <aie_dm_resource = aie_dm_resource::none>
  NPU_SIM_INLINE void store_unaligned(T *to, unsigned = 1) const {
    model::store(to, *this, 1);
  }
};

template <class T, unsigned N> vector(model::native<T, N>) -> vector<T, N>;

template <Elem T, unsigned N = native_vector_length_v<T>>
NPU_SIM_INLINE vector<T, N> broadcast(T value) {
  return model::splat<vector<T, N>>(value);
}

template <ElemBaseType T, unsigned N = native_vector_length_v<T>> vector<T, N> zeros() {
  return {};
}
template <ElemBaseType T> T zero() { return {}; }

template <Vector V, class U = model::wider_t<typename V::value_type>> auto unpack(const V &v) {
  return detail::vector_of<V>(v).template unpack<U>();
}

template <Vector V, class U = model::narrower_t<typename V::value_type>> auto pack(const V &v) {
  return detail::vector_of<V>(v).template pack<U>();
}

} // namespace aie
