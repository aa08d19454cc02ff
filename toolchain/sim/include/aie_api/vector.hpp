// aie::vector, and what it shares with aie::accum.
#pragma once

#include "vector_elem_ref.hpp"

namespace aie {
namespace detail {

// Cutting and joining, for `Self` = vector or accum.
template <template <class, unsigned> class Self, class T, unsigned N>
struct divisible : model::arithmetic_lanes<T, N> {
  using model::arithmetic_lanes<T, N>::arithmetic_lanes;

  static constexpr bool is_real() { return true; }
  static constexpr bool is_complex() { return false; }

  template <unsigned M> NPU_SIM_INLINE Self<T, M> extract(unsigned index) const {
    return model::part_of<Self<T, M>>(*this, index);
  }

  // An aie::vector goes into a vector, an aie::accum into an accumulator, and a raw one into
  // either.
  template <model::Register Part>
    requires std::is_same_v<typename Part::lane, model::lane_t<T>> &&
             (model::AccumulatorTag<T> == model::AccumulatorTag<typename Part::value_type>)
  NPU_SIM_INLINE Self<T, N> &insert(unsigned index, const Part &part) {
    model::set_part(*this, index, part);
    return static_cast<Self<T, N> &>(*this);
  }
  template <unsigned M>
  NPU_SIM_INLINE Self<T, N> &insert(unsigned index, const std::type_identity_t<Self<T, M>> &part) {
    model::set_part(*this, index, part);
    return static_cast<Self<T, N> &>(*this);
  }
  NPU_SIM_OTHERWISE(insert, "insert takes an index and a part with the same type of lanes")

  template <unsigned M> NPU_SIM_INLINE auto grow(unsigned index = 0) const {
    static_assert(M >= N, "grow cannot give fewer lanes; use extract");
    Self<T, M> grown;
    model::set_part(grown, index, *this);
    return grown;
  }

  template <unsigned M> auto grow_replicate() const {
    static_assert(M >= N, "grow_replicate cannot give fewer lanes; use extract");
    return model::generate<Self<T, M>>([&](unsigned i) { return this->peek(i % N); });
  }

  template <unsigned M> Self<T, M> grow_extract(unsigned index) const {
    if constexpr (M > N)
      return grow<M>();
    else
      return extract<M>(index);
  }

  template <unsigned M> auto split() const {
    static_assert(M < N, "split gives two parts or more");
    return [&]<unsigned... Part>(model::sequence<unsigned, Part...>) {
      return std::tuple(extract<M>(Part)...);
    }(model::up_to<N / M>());
  }

  template <class... Parts> Self<T, N> &upd_all(const Parts &...parts) {
    return static_cast<Self<T, N> &>(*this) = model::join<Self<T, N>>(parts...);
  }

  template <class U> NPU_SIM_INLINE auto cast_to() const {
    return model::reinterpret<Self<U, N * model::bits_of<T> / model::bits_of<U>>>(*this);
  }
};

// An integer vector or a scalar, as a factor whose sign is chosen at run time.
template <class X> struct signed_as;

} // namespace detail

template <class T, unsigned N> class vector : public detail::divisible<vector, T, N> {
  using base = detail::divisible<aie::vector, T, N>;
  static_assert(ElemBaseType<T>,
                "under Peano, the elements of an aie::vector are integers of 4, 8, "
                "16 or 32 bits (but not char or long), bfloat16 or float");
  static_assert(base::bits() >= 128 && model::is_power_of_two(N),
                "an aie::vector has 128 bits or more, in a power of two of lanes");

public:
  using is_vector = void;
  using vector_type = vector;
  using native_type = model::native<T, N>;
  using storage_t = native_type;

  static constexpr unsigned type_bits() { return model::bits_of<T>; }
  static constexpr unsigned bytes() { return base::bits() / 8; }
  static constexpr bool is_signed() { return model::is_signed<T>; }
  static constexpr bool is_integral() { return !base::is_floating_point(); }

  NPU_SIM_INLINE constexpr vector() : base(model::unset{}) {}
  explicit vector(model::unfilled tag) : base(tag) {}
  NPU_SIM_INLINE vector(const native_type &raw) : vector(model::load<vector>(&raw)) {}
  template <class U, unsigned M>
    requires(M *model::bits_of<U> == base::bits())
  NPU_SIM_INLINE vector(const model::native<U, M> &raw) : vector(native_type(raw)) {}

  template <class... Rest> explicit vector(T first, Rest... rest) : vector() {
    unsigned i = 0;
    set(first, i++);
    (set(rest, i++), ...);
  }

  auto to_native() const {
    static_assert(base::bits() <= 1024, "no raw type holds a vector of more than 1024 bits");
    return model::reinterpret<native_type>(*this);
  }
  operator native_type() const { return model::reinterpret<native_type>(*this); }

  // The device uses only the low bits of an index.
  NPU_SIM_INLINE constexpr T get(unsigned i) const { return this->peek(i % N); }
  NPU_SIM_INLINE constexpr void set(T value, unsigned i) { this->put(value, i % N); }

  vector_elem_ref<T, N> operator[](unsigned i) { return {*this, i}; }
  vector_elem_const_ref<T, N> operator[](unsigned i) const { return {*this, i}; }
  vector_elem_ref<T, N> elem_ref(unsigned i) { return {*this, i}; }
  vector_elem_const_ref<T, N> elem_ref(unsigned i) const { return {*this, i}; }
  vector_elem_const_ref<T, N> elem_const_ref(unsigned i) const { return {*this, i}; }

  vector &push(T value) { return *this = model::window(model::splat<vector>(value), *this, N - 1); }

  template <class U = model::wider_t<T>> auto unpack_sign(bool is_signed) const {
    static_assert(model::Integer<T> && model::Integer<U> && model::bits_of<U> > type_bits(),
                  "unpack turns integers of 4 to 16 bits into wider ones");
    // Where it has no instruction to double the width, AMD's extends only between signed types.
    if constexpr (model::bits_of<U> == 2 * type_bits() &&
                  !(type_bits() <= 8 && std::is_same_v<U, model::wider_t<T>>))
      is_signed = is_signed && model::is_signed<T> && model::is_signed<U>;
    return model::generate<vector<U, N>>(
        [&](unsigned i) { return U(model::with_sign(this->peek(i), is_signed)); });
  }
  template <class U = model::wider_t<T>> auto unpack() const { return unpack_sign<U>(is_signed()); }

  template <class U = model::narrower_t<T>> auto pack_sign(bool is_signed) const {
    static_assert(model::Integer<T> && model::Integer<U> && model::bits_of<U> < type_bits(),
                  "pack turns integers of 8 to 32 bits into narrower ones");
    return model::packed<vector<U, N>>(*this, is_signed);
  }
  template <class U = model::narrower_t<T>> auto pack() const { return pack_sign<U>(is_signed()); }

  template <aie_dm_resource = aie_dm_resource::none> NPU_SIM_INLINE void load(const T *from) {
    *this = model::load<vector>(from);
  }
  template <aie_dm_resource = aie_dm_resource::none> NPU_SIM_INLINE void store(T *to) const {
    model::store(to, *this);
  }
  template <aie_dm_resource = aie_dm_resource::none>
  NPU_SIM_INLINE auto load_unaligned(const T *from, unsigned /* aligned lanes */) {
    static_assert(base::bits() <= 1024, "an unaligned load has at most 1024 bits");
    *this = model::load<vector>(from, 1);
  }
  template <aie_dm_resource = aie_dm_resource::none>
  NPU_SIM_INLINE void store_unaligned(T *to, unsigned /* aligned lanes */) const {
    model::store(to, *this, 1);
  }
};

template <class T, unsigned N> vector(model::native<T, N>) -> vector<T, N>;

template <class T, unsigned N = native_vector_length_v<model::read_t<T>>>
NPU_SIM_INLINE vector<model::read_t<T>, N> broadcast(T value) {
  return model::splat<vector<model::read_t<T>, N>>(value);
}

template <class T, unsigned N = native_vector_length_v<T>, unsigned Count>
vector<T, N> broadcast(const T (&values)[Count]) {
  static_assert(model::is_power_of_two(Count) && Count * model::bits_of<T> <= 64,
                "aie::broadcast repeats a power of two of values, of 64 bits in all at most");
  return model::generate<vector<T, N>>([&](unsigned i) { return values[i % Count]; });
}

// Repeats the run of `Count` lanes that has this index.
template <unsigned Count, class T, unsigned N = native_vector_length_v<T>, unsigned M>
  requires(model::is_power_of_two(Count) && Count <= N && M <= N)
vector<T, N> broadcast_vector(const vector<T, M> &v, unsigned index) {
  return model::generate<vector<T, N>>(
      [&](unsigned i) { return v.get(index * Count + i % Count); });
}

template <class T, unsigned N = native_vector_length_v<T>>
  requires(!model::AccumulatorTag<T>)
NPU_SIM_INLINE vector<T, N> zeros() {
  return model::zeroed<vector<T, N>>();
}
template <ElemBaseType T> T zero() { return {}; }

template <Vector V, class U = model::wider_t<typename V::value_type>> auto unpack(const V &v) {
  return detail::operand(v).template unpack<U>();
}
template <class V> auto unpack(const detail::signed_as<V> &v) {
  return v.value.unpack_sign(v.is_signed);
}

template <Vector V, class U = model::narrower_t<typename V::value_type>> auto pack(const V &v) {
  return detail::operand(v).template pack<U>();
}
template <class V> auto pack(const detail::signed_as<V> &v) {
  return v.value.pack_sign(v.is_signed);
}

} // namespace aie
