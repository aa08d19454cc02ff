// The device's element types and accumulator tags.
#pragma once

#include "bfloat16.h"
#include "refusal.h"

namespace npu_model {

template <bool Signed> struct nibble {
  std::conditional_t<Signed, int8_t, uint8_t> value;

  nibble() = default;
  constexpr nibble(int whole) : value(Signed ? int8_t(whole << 4) >> 4 : whole & 15) {}
  constexpr operator int() const { return value; }
};

// Peano has these as plain structs, and no arithmetic on them.
template <class Part> struct complex {
  Part real, imag;
};

// An accumulator tag asks for at least `Bits` bits and gets the next native width.
template <class Lane, unsigned Bits> struct accumulator_tag {
  using lane = Lane;
  static constexpr unsigned least_bits = Bits;
};

} // namespace npu_model

using int4_t = npu_model::nibble<true>;
using uint4_t = npu_model::nibble<false>;
using int4 = int4_t;
using uint4 = uint4_t;
using cint16 = npu_model::complex<int16_t>;
using cint32 = npu_model::complex<int32_t>;
using cfloat = npu_model::complex<float>;
using cbfloat16 = npu_model::complex<bfloat16>;
using cint16_t = cint16;
using cint32_t = cint32;

struct acc16 : npu_model::accumulator_tag<int32_t, 16> {};
struct acc24 : npu_model::accumulator_tag<int32_t, 24> {};
struct acc32 : npu_model::accumulator_tag<int32_t, 32> {};
struct acc40 : npu_model::accumulator_tag<int64_t, 40> {};
struct acc48 : npu_model::accumulator_tag<int64_t, 48> {};
struct acc56 : npu_model::accumulator_tag<int64_t, 56> {};
struct acc64 : npu_model::accumulator_tag<int64_t, 64> {};
struct accfloat : npu_model::accumulator_tag<float, 32> {};
struct accauto {};

namespace npu_model {

template <class T, class... Others>
concept OneOf = (std::is_same_v<T, Others> || ...);

template <class T>
concept Nibble = OneOf<T, int4, uint4>;
template <class T>
concept Float = OneOf<T, bfloat16, float, double>;
template <class T>
concept Integer = std::is_integral_v<T> || Nibble<T>;
template <class T>
concept Scalar = Number<T> || Nibble<read_t<T>>;
template <class T>
concept AccumulatorTag = requires { typename T::lane; };

// What a lane of element type or accumulator tag `T` holds.
template <class T> struct lane_type {
  using type = T;
};
template <AccumulatorTag T> struct lane_type<T> {
  using type = typename T::lane;
};
template <class T> using lane_t = typename lane_type<T>::type;

template <class T> inline constexpr unsigned bits_of = Nibble<T> ? 4 : 8 * sizeof(lane_t<T>);
template <class T>
inline constexpr bool is_signed = !std::is_unsigned_v<T> && !std::is_same_v<T, uint4>;

template <bool First, class A, class B> using pick = std::conditional_t<First, A, B>;

template <unsigned Bits, bool Signed>
using integer_t = pick<
    Bits == 4, nibble<Signed>,
    pick<Bits == 8, pick<Signed, int8_t, uint8_t>,
         pick<Bits == 16, pick<Signed, int16_t, uint16_t>,
              pick<Bits == 32, pick<Signed, int32_t, uint32_t>, pick<Signed, int64_t, uint64_t>>>>>;

template <class T> using wider_t = integer_t<bits_of<T> * 2, is_signed<T>>;
template <class T> using narrower_t = integer_t<bits_of<T> / 2, is_signed<T>>;

template <class Tag>
using native_tag_t = pick<Float<lane_t<Tag>>, accfloat, pick<bits_of<Tag> == 64, acc64, acc32>>;

// The accumulator that a product of `A` and `B` gets by default.
template <class A, class B = A>
using default_tag_t = pick<Float<A>, accfloat,
                           pick<(bits_of<A> + bits_of<B> == 64), acc64,
                                pick<(bits_of<A> == 32 || bits_of<B> == 32), acc48, acc32>>>;

template <class Tag, class A, class B>
using tag_or_default_t = pick<std::is_same_v<Tag, accauto>, default_tag_t<A, B>, Tag>;

} // namespace npu_model
