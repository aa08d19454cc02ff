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
// Selects the one for lanes that the device leaves undefined.
struct unset {};

// What those lanes hold here. In every type it is finite, and far from zero.
inline constexpr uint8_t undefined_byte = 0x5a;

template <class T, unsigned N> struct lanes {
  using value_type = T;
  using lane = lane_t<T>;
  using cell = pick<Nibble<T>, uint8_t, pick<std::is_same_v<T, bfloat16>, uint16_t, lane>>;

  static constexpr unsigned size() { return N; }
  static constexpr unsigned bits() { return N * bits_of<T>; }
  static constexpr bool is_floating_point() { return Float<lane>; }

  cell cells[Nibble<T> ? N / 2 : N];

  lanes() = default;
  explicit lanes(unfilled) {}

  // A static starts as zero, as on the device.
  NPU_SIM_INLINE constexpr explicit lanes(unset) {
    if (__builtin_is_constant_evaluated())
      *this = lanes();
    else
      __builtin_memset(cells, undefined_byte, sizeof cells);
  }

  NPU_SIM_INLINE constexpr lane peek(unsigned i) const {
    if constexpr (Nibble<T>)
      return cells[i / 2] >> (i % 2 * 4);
    else if constexpr (std::is_same_v<T, bfloat16>)
      return bfloat16::from_bits(cells[i]);
    else
      return cells[i];
  }

  NPU_SIM_INLINE constexpr void put(lane value, unsigned i) {
    if constexpr (Nibble<T>)
      cells[i / 2] = i % 2 ? (cells[i / 2] & 15) | value << 4 : (cells[i / 2] & 240) | (value & 15);
    else if constexpr (std::is_same_v<T, bfloat16>)
      cells[i] = value.bits;
    else
      cells[i] = value;
  }
};

// A vector, an accumulator or a raw register.
template <class V>
concept Register = requires { typename V::cell; };

template <class V> inline constexpr unsigned bytes_of = V::bits() / 8;
template <class V> inline constexpr unsigned lane_bits = bits_of<typename V::lane>;
template <class V> inline constexpr bool has_sign = is_signed<typename V::lane>;

// Counts an instruction of the vector unit that is no multiplication.
NPU_SIM_INLINE void count_operation([[maybe_unused]] unsigned lanes) {
  NPU_SIM_ADD(npu_sim_vector_operations, 1);
  NPU_SIM_ADD(npu_sim_arithmetic, lanes);
}

// Counts a multiplication of lanes of `A` and `B`. `Floats` is where products of floats count.
template <class A, class B, npu_sim_count Floats = npu_sim_float_lane_products>
NPU_SIM_INLINE void count_products([[maybe_unused]] unsigned products) {
  NPU_SIM_ADD(npu_sim_vector_multiplies, 1);
  NPU_SIM_ADD(npu_sim_arithmetic, 2 * products);
  if constexpr (Integer<A>)
    NPU_SIM_ADD(npu_sim_integer_product_bits, products * bits_of<A> * bits_of<B>);
  else // A float is split into bfloat16s, of which the coarsest way multiplies three pairs.
    NPU_SIM_ADD(Floats, products * (std::is_same_v<A, float> ? 3 : 1));
}

template <class V, class Function> NPU_SIM_INLINE V generate(Function lane_at) {
  V out{unfilled{}};
  for (unsigned i = 0; i < V::size(); ++i)
    out.put(lane_at(i), i);
  return out;
}

// Each lane as C++ converts it.
template <class To, class From> NPU_SIM_INLINE To converted(const From &from) {
  return generate<To>([&](unsigned i) { return typename To::lane(from.peek(i)); });
}

template <class V> NPU_SIM_INLINE V splat(typename V::lane value) {
  return generate<V>([=](unsigned) { return value; });
}

// A scalar operand stands for itself in every lane.
template <class X> NPU_SIM_INLINE auto lane_of(const X &operand, unsigned i) {
  if constexpr (Scalar<X>)
    return read_t<X>(operand);
  else
    return operand.peek(i);
}

template <class V> NPU_SIM_INLINE V from_bytes(const void *bytes) {
  V out{unfilled{}};
  __builtin_memcpy(out.cells, bytes, sizeof out.cells);
  return out;
}

template <class V> NPU_SIM_INLINE V filled_with(uint8_t byte) {
  V out{unfilled{}};
  __builtin_memset(out.cells, byte, sizeof out.cells);
  return out;
}

template <class V> NPU_SIM_INLINE V zeroed() { return filled_with<V>(0); }
template <class V> NPU_SIM_INLINE V undefined() { return filled_with<V>(undefined_byte); }

template <class To, class From> NPU_SIM_INLINE To reinterpret(const From &from) {
  static_assert(To::bits() == From::bits(), "a cast between registers must keep the size");
  return from_bytes<To>(from.cells);
}

// Counting in units of `Part`'s size.
template <class Part, class Whole> NPU_SIM_INLINE auto part_of(const Whole &whole, unsigned index) {
  static_assert(Part::bits() <= Whole::bits(), "a part cannot be larger than its register");
  index %= Whole::bits() / Part::bits();
  return from_bytes<Part>(reinterpret_cast<const char *>(whole.cells) + index * bytes_of<Part>);
}

template <class Whole, class Part>
NPU_SIM_INLINE auto set_part(Whole &whole, unsigned index, const Part &part) {
  static_assert(Part::bits() <= Whole::bits(), "a part cannot be larger than its register");
  index %= Whole::bits() / Part::bits();
  __builtin_memcpy(reinterpret_cast<char *>(whole.cells) + index * bytes_of<Part>, part.cells,
                   bytes_of<Part>);
}

template <class Whole, class... Parts> NPU_SIM_INLINE Whole join(const Parts &...parts) {
  static_assert(Whole::bits() == (Parts::bits() + ...), "the parts must fill the register");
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
    return generate<V>([&](unsigned i) { return both.peek(start + i); });
  else
    return from_bytes<V>(both.cells + start);
}

template <class V> NPU_SIM_INLINE V transposed(const V &matrix, unsigned rows, unsigned columns) {
  return generate<V>([&](unsigned i) { return matrix.peek(i % rows * columns + i / rows); });
}

template <class V, class Pointee>
NPU_SIM_INLINE V load(const Pointee *from, unsigned alignment = alignment_of_access(bytes_of<V>)) {
  return from_bytes<V>(check(access::load, from, bytes_of<V>, alignment));
}

template <class V, class Pointee>
NPU_SIM_INLINE void store(Pointee *to, const V &value,
                          unsigned alignment = alignment_of_access(bytes_of<V>)) {
  __builtin_memcpy((void *)check(access::store, to, bytes_of<V>, alignment), value.cells, bytes_of<V>);
}

} // namespace npu_model
