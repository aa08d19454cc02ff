// The device's element types and accumulator tags.
#pragma once

#include "bfloat16.h"

namespace npu_model {

template <bool Signed> struct nibble {
  std::conditional_t<Signed, int8_t, uint8_t> value;

  nibble() = default;
  constexpr nibble(int whole) : value(Signed ? int8_t(whole << 4) >> 4 : whole & 15) {}
  constexpr operator int() const { return value; }
};

template <class Part> struct complex {
  Part real, imag;

  friend bool operator==(const complex &, const complex &) = default;
  friend constexpr complex operator-(complex a) { return {Part(-a.real), Part(-a.imag)}; }
  friend constexpr complex operator+(complex a, complex b) {
    return {Part(a.real + b.real), Part(a.imag + b.imag)};
  }
  friend constexpr complex operator-(complex a, complex b) { return a + -b; }
  friend constexpr complex operator*(complex a, complex b) {
    return {Part(a.real * b.real - a.imag * b.imag), Part(a.real * b.imag + a.imag * b.real)};
  }
};

// An accumulator tag asks for at least `Bits` bits and gets the next native width.
template <class Lane, unsigned Bits> struct accumulator_tag {
  using lane = Lane;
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

using acc16 = npu_model::accumulator_tag<int32_t, 16>;
using acc24 = npu_model::accumulator_tag<int32_t, 24>;
using acc32 = npu_model::accumulator_tag<int32_t, 32>;
using acc40 = npu_model::accumulator_tag<int64_t, 40>;
using acc48 = npu_model::accumulator_tag<int64_t, 48>;
using acc56 = npu_model::accumulator_tag<int64_t, 56>;
using acc64 = npu_model::accumulator_tag<int64_t, 64>;
using accfloat = npu_model::accumulator_tag<float, 32>;
using cacc32 = npu_model::accumulator_tag<npu_model::complex<int64_t>, 32>;
using cacc48 = npu_model::accumulator_tag<npu_model::complex<int64_t>, 48>;
using cacc64 = npu_model::accumulator_tag<npu_model::complex<int64_t>, 64>;
using caccfloat = npu_model::accumulator_tag<cfloat, 32>;
using exact_acc32 = acc32;
using exact_acc64 = acc64;
struct accauto {};

namespace npu_model {

template <class T, class... Others>
concept OneOf = (std::is_same_v<T, Others> || ...);

template <class T>
concept Nibble = OneOf<T, int4, uint4>;
template <class T>
concept Complex = OneOf<T, cint16, cint32, cfloat, cbfloat16, complex<int64_t>>;
template <class T>
concept Float = OneOf<T, bfloat16, float, double>;
template <class T>
concept Integer = std::is_integral_v<T> || Nibble<T>;
template <class T>
concept Scalar = Integer<T> || Float<T> || Complex<T>;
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

// The real or imaginary part of a `T`, or `T` itself.
template <class T> struct part_type {
  using type = T;
};
template <class Part> struct part_type<complex<Part>> {
  using type = Part;
};
template <class T> using part_t = typename part_type<T>::type;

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

// The accumulator that a product of `A` and `B` gets by default.
template <class A, class B = A>
using default_tag_t =
    pick<Float<part_t<A>> || Float<part_t<B>>, pick<Complex<A> || Complex<B>, caccfloat, accfloat>,
         pick<Complex<A> || Complex<B>, cacc64,
              pick<(bits_of<A> > 16 || bits_of<B> > 16), acc64, acc32>>>;

template <class Tag, class A, class B>
using tag_or_default_t = pick<std::is_same_v<Tag, accauto>, default_tag_t<A, B>, Tag>;

// Where `Tag` gives only a width and the factors give the class: integers may ask for `accfloat`.
template <class Tag, class A, class B>
using tag_of_width_t = pick<std::is_same_v<Tag, accauto> || !Integer<A> || !Integer<B>,
                            default_tag_t<A, B>, pick<(bits_of<Tag> > 32), acc64, acc32>>;

} // namespace npu_model
