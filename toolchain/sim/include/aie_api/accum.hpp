// aie::accum, and the conversions between it and aie::vector.
#pragma once

#include "vector.hpp"

namespace aie {

#define NPU_SIM_NO_LANES \
  NPU_SIM_REFUSED("the lanes of an accumulator are out of reach: convert it with to_vector first")

template <class Tag, unsigned N> class accum : public detail::divisible<accum, Tag, N> {
  using base = detail::divisible<aie::accum, Tag, N>;
  static_assert(model::AccumulatorTag<Tag>,
                "under Peano, the tag of an aie::accum is accfloat or one of acc16 to acc64");
  static_assert(base::bits() >= (base::is_floating_point() ? 128 : 256) &&
                    model::is_power_of_two(N),
                "an aie::accum has a power of two of lanes: 8 or more of acc32, or else 4 or more");

public:
  using is_accum = void;
  using storage_t = model::native<model::native_tag_t<Tag>, N>;

  static constexpr AccumClass value_class() {
    return base::is_floating_point() ? AccumClass::FP : AccumClass::Int;
  }
  static constexpr unsigned accum_min_bits() { return Tag::least_bits; }
  static constexpr unsigned accum_bits() { return model::bits_of<Tag>; }
  static constexpr unsigned value_bits() { return accum_bits(); }
  static constexpr unsigned memory_bits() { return accum_bits(); }

  NPU_SIM_INLINE constexpr accum() : base(model::unset{}) {}
  explicit accum(model::unfilled tag) : base(tag) {}
  NPU_SIM_INLINE accum(const storage_t &raw) : accum(model::load<accum>(&raw)) {}

  template <class Other>
    requires std::is_same_v<typename Other::lane, typename Tag::lane>
  accum(const accum<Other, N> &other) : accum(model::reinterpret<accum>(other)) {}

  template <class T>
  NPU_SIM_INLINE explicit accum(const vector<T, N> &v, int shift = 0)
      : accum(model::widen<accum>(v, shift)) {}
  template <class T>
  explicit accum(const block_vector<T, N> &v, int = 0) : accum(v.template decode<accum>()) {}

  storage_t to_native() const { return model::reinterpret<storage_t>(*this); }
  operator storage_t() const { return to_native(); }

  template <unsigned M> NPU_SIM_INLINE auto grow() const { return base::template grow<M>(); }

  template <Vector V>
    requires(V::size() == N)
  NPU_SIM_INLINE void from_vector(const V &v, int shift = 0) {
    *this = model::widen<accum>(detail::operand(v), shift);
  }
  template <class T> void from_vector(const block_vector<T, N> &v, int = 0) { *this = accum(v); }
  NPU_SIM_OTHERWISE(from_vector, "from_vector takes a vector with as many lanes as the accumulator")

  template <class T> void from_vector_sign(const vector<T, N> &v, bool is_signed, int shift = 0) {
    if constexpr (model::Float<T>)
      from_vector(v);
    else if (is_signed)
      from_vector(v.template cast_to<model::integer_t<model::bits_of<T>, true>>(), shift);
    else
      from_vector(v.template cast_to<model::integer_t<model::bits_of<T>, false>>(), shift);
  }

  template <class T> accum &operator=(const vector<T, N> &v) {
    static_assert(model::is_aie2p || !sizeof(T),
                  "only npu2 can assign a vector to an accumulator; on npu1, use from_vector");
    return *this = accum(v);
  }

  // With a deduced result, clang would leave the kernel's line out of a refusal.
  template <class T>
  NPU_SIM_INLINE std::conditional_t<BlockType<T>, block_vector<T, N>, vector<T, N>>
  to_vector(int shift = 0) const {
    if constexpr (BlockType<T>)
      return block_vector<T, N>::encode(*this);
    else
      return model::narrow<vector<T, N>>(*this, shift);
  }
  NPU_SIM_INLINE auto to_vector() const
    requires(base::is_floating_point())
  {
    return to_vector<float>();
  }
  template <class... None>
    requires(sizeof...(None) == 0)
  NPU_SIM_REFUSED("to_vector needs the element type, as in to_vector<int16>(shift)")
  to_vector(...) const;

  template <class T> vector<T, N> to_vector_sign(bool is_signed, int shift = 0) const {
    return model::narrow<vector<T, N>>(*this, shift, is_signed);
  }

  template <class T>
    requires(base::is_floating_point() && model::Float<T>)
  NPU_SIM_INLINE operator vector<T, N>() const {
    static_assert(N <= 32,
                  "an accumulator of more than 32 lanes needs to_vector to become a vector");
    return to_vector<T>();
  }

  NPU_SIM_NO_LANES operator[](unsigned) const;
  NPU_SIM_NO_LANES get(...) const;
  NPU_SIM_NO_LANES set(...) const;
};

template <class Tag, unsigned N> accum(model::native<Tag, N>) -> accum<Tag, N>;

template <unsigned Bits, unsigned N>
using int_accum = accum<model::pick<(Bits > 32), acc64, acc32>, N>;
template <unsigned Bits, unsigned N> using fp_accum = accum<accfloat, N>;

template <model::AccumulatorTag Tag, unsigned N = native_vector_length_v<Tag>>
NPU_SIM_INLINE accum<Tag, N> zeros() {
  return model::zeroed<accum<Tag, N>>();
}

template <class T, Accum Acc> NPU_SIM_INLINE auto to_vector(const Acc &acc, int shift = 0) {
  return acc.template to_vector<T>(shift);
}
template <class T, Accum Acc> auto to_vector(const detail::signed_as<Acc> &acc, int shift = 0) {
  return acc.value.template to_vector_sign<T>(acc.is_signed, shift);
}
NPU_SIM_OTHERWISE(to_vector,
                  "aie::to_vector takes an accumulator; an mmul has a to_vector of its own")

template <model::AccumulatorTag Tag, Vector V> auto from_vector(const V &v, int shift = 0) {
  return accum<Tag, V::size()>(detail::operand(v), shift);
}
template <model::AccumulatorTag Tag, Vector V>
auto from_vector(const detail::signed_as<V> &v, int shift = 0) {
  accum<Tag, V::size()> acc;
  acc.from_vector_sign(v.value, v.is_signed, shift);
  return acc;
}

namespace detail {

template <class T, unsigned N>
using register_t = model::pick<model::AccumulatorTag<T>, accum<T, N>, vector<T, N>>;

} // namespace detail

template <class T, class V>
  requires Vector<V> || (Accum<V> && !model::AccumulatorTag<T>)
NPU_SIM_INLINE auto vector_cast(const V &v) {
  constexpr unsigned bits = V::size() * model::bits_of<typename V::value_type>;
  return model::reinterpret<detail::register_t<T, bits / model::bits_of<T>>>(detail::operand(v));
}

template <class V, class... More>
  requires(sizeof...(More) > 0 &&
           ((detail::SameVectors<V, More> || (Accum<V> && std::is_same_v<V, More>)) && ...))
NPU_SIM_INLINE auto concat(const V &first, const More &...more) {
  using Whole = detail::register_t<typename V::value_type, V::size() * (1 + sizeof...(More))>;
  return model::join<Whole>(detail::operand(first), detail::operand(more)...);
}

// Of a pair, a tuple or an array.
template <class Parts>
  requires(std::tuple_size<Parts>::value > 1)
auto concat(const Parts &parts) {
  return std::apply([](const auto &...each) { return aie::concat(each...); }, parts);
}

NPU_SIM_OTHERWISE(concat,
                  "aie::concat takes two or more vectors, or accumulators, of one type and size")

} // namespace aie
