// The names that the rest of the API is written in.
#pragma once

#include "../npu_sim/prelude.h"

#include "../npu_sim/blocks.h"
#include "../npu_sim/standard_library.h"

#define AIE_API_ML_VERSION (__AIE_ARCH__ * 10)

enum class aie_dm_resource { none, a, b, c, d, ab, ac, ad, bc, bd, cd, stack };

namespace aie {

namespace model = ::npu_model;

enum class rounding_mode : unsigned {
  floor = rnd_floor,
  ceil = rnd_ceil,
  symmetric_floor = rnd_sym_floor,
  symmetric_ceil = rnd_sym_ceil,
  negative_inf = rnd_neg_inf,
  positive_inf = rnd_pos_inf,
  symmetric_zero = rnd_sym_zero,
  symmetric_inf = rnd_sym_inf,
  conv_even = rnd_conv_even,
  conv_odd = rnd_conv_odd,
};

enum class saturation_mode : unsigned {
  none = model::saturation_off,
  saturate = model::saturation_on,
  truncate = saturate,
  symmetric = model::saturation_symmetric,
};

struct arch {
  enum version : unsigned { AIE = 10, AIE_ML = 20, XDNA_2 = 21, XDNA2 = 21, AIE_MLv2 = 22 };
  enum generation { Gen1 = 1, Gen2 = 2 };

  template <class... Names> static constexpr bool is(Names... names) {
    return ((unsigned(names) == __AIE_ARCH__ || unsigned(names) == Gen2) || ...);
  }
};

inline constexpr unsigned vector_decl_align = model::widest_access;

template <class T>
inline constexpr unsigned native_vector_length_v = 512 / model::bits_of<std::remove_cv_t<T>>;
template <class T, unsigned N>
inline constexpr unsigned vector_ldst_align_v =
    model::alignment_of_access(N * model::bits_of<T> / 8);

template <class T, unsigned N = native_vector_length_v<T>> class vector;
template <class Tag, unsigned N = native_vector_length_v<Tag>> class accum;
template <class T, unsigned N> using block_vector = model::blocks<T, N>;
template <class T, unsigned N> using bfp_vector = block_vector<T, N>;
template <unsigned N> class mask;

template <class T>
concept ElemBaseType = model::Scalar<T>;
template <class T>
concept Elem = model::Scalar<T>;
template <class T>
concept RealElem = Elem<T> && !model::Complex<T>;
template <class T>
concept ComplexElem = model::Complex<T>;
template <class T>
concept AccumElemBaseType = model::AccumulatorTag<T> || std::is_same_v<T, accauto>;
template <class T>
concept Vector = requires { typename T::vector_type; };
template <class T>
concept RealVector = Vector<T> && T::is_real();
template <class T>
concept ComplexVector = Vector<T> && T::is_complex();
template <class T>
concept Accum = model::Register<T> && requires { T::accum_bits(); };
template <class T>
concept Mask = std::is_same_v<T, mask<T::size()>>;
template <class T>
concept BlockType = requires { T::lanes_per_exponent; };

namespace detail {

template <class T> inline constexpr unsigned type_bits_v = model::bits_of<T>;
template <class T> inline constexpr bool is_floating_point_v = model::Float<model::part_t<T>>;
template <class T> inline constexpr bool is_integral_v = model::Integer<T>;
template <class T> inline constexpr bool is_complex_v = model::Complex<T>;
template <class T> inline constexpr bool is_signed_v = model::is_signed<T>;

// Two vectors of one type, or a vector and a scalar in either order.
template <class A, class B>
concept Operands = (Vector<A> && Elem<B>) || (Elem<A> && Vector<B>) ||
                   (Vector<A> && std::is_same_v<typename A::vector_type, typename B::vector_type>);

template <class A, class B = A>
using vector_of = typename model::pick<Vector<A>, A, B>::vector_type;

// An operand that is ready for `lane_of`: a `V`, or one of its elements.
template <class V, class X> NPU_SIM_INLINE decltype(auto) operand(const X &x) {
  if constexpr (Elem<X>)
    return typename V::value_type(x);
  else if constexpr (model::Register<X>)
    return (x);
  else
    return V(x);
}

} // namespace detail
} // namespace aie
