// The storage behind vectors, accumulators and raw registers.
//
// Operations are fixed-length loops over branch-free scalar functions, which the compiler turns
// into whatever vector instructions the host has.
#pragma once

#include "scalars.h"

namespace npu_model {

constexpr bool is_power_of_two(unsigned n) { return n && !(n & (n - 1)); }

// Selects the constructor that leaves the lanes for the caller to fill.
struct unfilled {};

template <class T, unsigned N> struct lanes {
  using value_type = T;
  using lane = lane_t<T>;
  using cell = pick<Nibble<T>, uint8_t, pick<std::is_same_v<T, bfloat16>, uint16_t, lane>>;

  static constexpr unsigned size() { return N; }
  static constexpr unsigned type_bits() { return bits_of<T>; }
  static constexpr unsigned bits() { return N * bits_of<T>; }
  static constexpr unsigned bytes() { return bits() / 8; }
  static constexpr bool is_signed() { return npu_model::is_signed<lane>; }
  static constexpr bool is_complex() { return Complex<lane>; }
  static constexpr bool is_real() { return !is_complex(); }
  static constexpr bool is_floating_point() { return Float<part_t<lane>>; }
  static constexpr bool is_integral() { return !is_floating_point(); }

  cell cells[Nibble<T> ? N / 2 : N];

  // The device leaves a new register undefined; zeros keep runs repeatable.
  constexpr lanes() : cells{} {}
  explicit lanes(unfilled) {}

  NPU_SIM_INLINE constexpr lane get(unsigned i) const {
    if constexpr (Nibble<T>)
      return cells[i / 2] >> (i % 2 * 4);
    else if constexpr (std::is_same_v<T, bfloat16>)
      return bfloat16::from_bits(cells[i]);
    else
      return cells[i];
  }

  NPU_SIM_INLINE constexpr void set(lane value, unsigned i) {
    if constexpr (Nibble<T>)
      cells[i / 2] = i % 2 ? (cells[i / 2] & 15) | value << 4 : (cells[i / 2] & 240) | (value & 15);
    else if constexpr (std::is_same_v<T, bfloat16>)
      cells[i] = value.bits;
    else
      cells[i] = value;
  }

  struct nibble_reference {
    lanes &owner;
    unsigned index;

    operator T() const { return owner.get(index); }
    operator int() const { return owner.get(index); }
    void operator=(T value) { owner.set(value, index); }
    void operator=(const nibble_reference &other) { owner.set(other, index); }
  };

  // The device uses only the low bits of an index.
  constexpr lane operator[](unsigned i) const { return get(i % N); }
  decltype(auto) operator[](unsigned i) {
    if constexpr (Nibble<T>)
      return nibble_reference{*this, i % N};
    else
      return reinterpret_cast<lane &>(cells[i % N]);
  }
};

// A vector, an accumulator or a raw register.
template <class V>
concept Register = requires { typename V::cell; };

template <class V, class Function> NPU_SIM_INLINE V generate(Function lane_at) {
  V out{unfilled{}};
  for (unsigned i = 0; i < V::size(); ++i)
    out.set(lane_at(i), i);
  return out;
}

// Each lane as C++ converts it.
template <class To, class From> NPU_SIM_INLINE To converted(const From &from) {
  return generate<To>([&](unsigned i) { return typename To::lane(from.get(i)); });
}

template <class V> NPU_SIM_INLINE V splat(typename V::lane value) {
  return generate<V>([=](unsigned) { return value; });
}

// A scalar operand stands for itself in every lane.
template <class X> NPU_SIM_INLINE auto lane_of(const X &operand, unsigned i) {
  if constexpr (Scalar<X>)
    return operand;
  else
    return operand.get(i);
}

template <class V> NPU_SIM_INLINE V from_bytes(const void *bytes) {
  V out{unfilled{}};
  __builtin_memcpy(out.cells, bytes, sizeof out.cells);
  return out;
}

template <class To, class From> NPU_SIM_INLINE To reinterpret(const From &from) {
  static_assert(To::bits() == From::bits(), "a cast must keep the size");
  return from_bytes<To>(from.cells);
}

// Counting in units of `Part`'s size.
template <class Part, class Whole> NPU_SIM_INLINE Part part_of(const Whole &whole, unsigned index) {
  static_assert(Part::bits() <= Whole::bits(), "the part is larger than the whole");
  index %= Whole::bits() / Part::bits();
  return from_bytes<Part>(reinterpret_cast<const char *>(whole.cells) + index * Part::bytes());
}

template <class Whole, class Part>
NPU_SIM_INLINE void set_part(Whole &whole, unsigned index, const Part &part) {
  static_assert(Part::bits() <= Whole::bits(), "the part is larger than the whole");
  index %= Whole::bits() / Part::bits();
  __builtin_memcpy(reinterpret_cast<char *>(whole.cells) + index * Part::bytes(), part.cells,
                   Part::bytes());
}

template <class Whole, class... Parts> NPU_SIM_INLINE Whole join(const Parts &...parts) {
  static_assert(Whole::bits() == (Parts::bits() + ...), "the parts must fill the whole");
  Whole out{unfilled{}};
  unsigned index = 0;
  (set_part(out, index++, parts), ...);
  return out;
}

// The lanes of `low` followed by those of `high`, read from lane `start`.
template <class V> inline V window(const V &low, const V &high, unsigned start) {
  constexpr unsigned n = V::size();
  const auto both = join<lanes<typename V::value_type, 2 * n>>(low, high);
  if (start > n)
    npu_sim_report_unsupported("a lane shift by more than the vector's length");
  if constexpr (Nibble<typename V::lane>)
    return generate<V>([&](unsigned i) { return both.get(start + i); });
  else
    return from_bytes<V>(both.cells + start);
}

template <class V> NPU_SIM_INLINE V transposed(const V &matrix, unsigned rows, unsigned columns) {
  return generate<V>([&](unsigned i) { return matrix.get(i % rows * columns + i / rows); });
}

template <class V>
NPU_SIM_INLINE V load(const void *from, unsigned alignment = alignment_of_access(V::bytes())) {
  check(access::load, from, V::bytes(), alignment);
  return from_bytes<V>(from);
}

template <class V>
NPU_SIM_INLINE void store(void *to, const V &value,
                          unsigned alignment = alignment_of_access(V::bytes())) {
  check(access::store, to, V::bytes(), alignment);
  __builtin_memcpy(to, value.cells, V::bytes());
}

} // namespace npu_model
