// aie::accum, and the conversions between it and aie::vector.
#pragma once

#include "vector.hpp"

namespace aie {

template <class Tag, unsigned N> class accum : public detail::divisible<accum, Tag, N> {
  using base = detail::divisible<aie::accum, Tag, N>;
  static_assert(model::AccumulatorTag<Tag>, "not an accumulator tag of this architecture");
  using native_tag =
      model::accumulator_tag<typename Tag::lane, model::bits_of<model::part_t<typename Tag::lane>>>;

public:
  using storage_t = model::native<native_tag, N>;

  static constexpr unsigned accum_bits() {
    return model::bits_of<model::part_t<typename Tag::lane>>;
  }
  static constexpr unsigned value_bits() { return base::type_bits(); }
  static constexpr unsigned memory_bits() { return base::type_bits(); }

  accum() = default;
  explicit accum(model::unfilled tag) : base(tag) {}
  NPU_SIM_INLINE accum(const storage_t &raw) : accum(model::load<accum>(&raw)) {}

  template <class Other>
    requires std::is_same_v<typename Other::lane, typename Tag::lane>
  accum(const accum<Other, N> &other) : accum(model::reinterpret<accum>(other)) {}

  template <class T>
  NPU_SIM_INLINE explicit accum(const vector<T, N> &v, int shift = 0)
      : accum(model::widen<accum>(v, shift)) {}
  template <class T>
  explicit accum(const block_vector<T, N> &v) : accum(v.template decode<accum>()) {}

  storage_t to_native() const { return model::reinterpret<storage_t>(*this); }
  operator storage_t() const { return to_native(); }

  template <Vector V> NPU_SIM_INLINE void from_vector(const V &v, int shift = 0) {
    static_assert(V::size() == N);
    *this = model::widen<accum>(detail::operand<typename V::vector_type>(v), shift);
  }
  template <class T> void from_vector(const block_vector<T, N> &v) { *this = accum(v); }

  template <class T> void from_vector_sign(const vector<T, N> &v, bool is_signed, int shift = 0) {
    if (is_signed)
      from_vector(v.template cast_to<model::integer_t<model::bits_of<T>, true>>(), shift);
    else
      from_vector(v.template cast_to<model::integer_t<model::bits_of<T>, false>>(), shift);
  }

  template <class T> accum &operator=(const vector<T, N> &v) { return *this = accum(v); }

  template <class T = typename Tag::lane> NPU_SIM_INLINE auto to_vector(int shift = 0) const {
    if constexpr (BlockType<T>)
      return block_vector<T, N>::encode(*this);
    else
      return model::narrow<vector<T, N>>(*this, shift);
  }

  template <class T> vector<T, N> to_vector_sign(bool is_signed, int shift = 0) const {
    return model::narrow<vector<T, N>>(*this, shift, is_signed);
  }

  template <class T>
    requires(base::is_floating_point() && detail::is_floating_point_v<T>)
  NPU_SIM_INLINE operator vector<T, N>() const {
    return to_vector<T>();
  }
};

template <class Tag, unsigned N> accum(model::native<Tag, N>) -> accum<Tag, N>;

template <model::AccumulatorTag Tag, unsigned N = native_vector_length_v<Tag>>
accum<Tag, N> zeros() {
  return {};
}

template <class T, class Acc> NPU_SIM_INLINE auto to_vector(const Acc &acc, int shift = 0) {
  return acc.template to_vector<T>(shift);
}

template <model::AccumulatorTag Tag, Vector V> auto from_vector(const V &v, int shift = 0) {
  return accum<Tag, V::size()>(detail::vector_of<V>(v), shift);
}

namespace detail {

template <class T, unsigned N>
using register_t = model::pick<model::AccumulatorTag<T>, accum<T, N>, vector<T, N>>;

} // namespace detail

template <class T, class V>
  requires Vector<V> || Accum<V>
NPU_SIM_INLINE auto vector_cast(const V &v) {
  using From = detail::register_t<typename V::value_type, V::size()>;
  return model::reinterpret<detail::register_t<T, From::bits() / model::bits_of<T>>>(From(v));
}

template <class V, class... More>
  requires(Vector<V> || Accum<V>)
NPU_SIM_INLINE auto concat(const V &first, const More &...more) {
  using Part = detail::register_t<typename V::value_type, V::size()>;
  using Whole = detail::register_t<typename V::value_type, V::size() * (1 + sizeof...(More))>;
  return model::join<Whole>(Part(first), Part(more)...);
}

template <class V> auto concat(const std::pair<V, V> &halves) {
  return concat(halves.first, halves.second);
}

template <class V, size_t Count> auto concat(const std::array<V, Count> &parts) {
  return model::from_bytes<detail::register_t<typename V::value_type, V::size() * Count>>(&parts);
}

} // namespace aie
