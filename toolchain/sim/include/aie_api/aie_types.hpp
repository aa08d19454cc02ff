// The names that the rest of the API is written in.
#pragma once

#include "../npu_sim/prelude.h"

#include "../npu_sim/blocks.h"
#include "../npu_sim/simd.h"
#include "../npu_sim/standard_library.h"

#define AIE_API_ML_VERSION (__AIE_ARCH__ * 10)
#define AIE_API_PLATFORM_VERSION 200
#define AIE_API_NATIVE 0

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
  enum ArchVersion : unsigned { AIE = 10, AIE_ML = 20, XDNA2 = 21, AIE_MLv2 = 22 };
  enum ArchGeneration : unsigned { Gen1 = 1, Gen2 = 2 };

  static constexpr ArchVersion version = ArchVersion(__AIE_ARCH__);
  static constexpr ArchGeneration generation = Gen2;

  static constexpr bool is(model::OneOf<ArchVersion> auto... any) {
    return ((any == version) || ...);
  }
  static constexpr bool is(model::OneOf<ArchGeneration> auto... any) {
    return ((any == generation) || ...);
  }
};

inline constexpr unsigned vector_decl_align = model::widest_access;
inline constexpr int min_shift = model::least_shift, max_shift = model::most_shift;

template <class T>
inline constexpr unsigned native_vector_length_v = 512 / model::bits_of<std::remove_cv_t<T>>;
template <class T, unsigned N>
inline constexpr unsigned vector_ldst_align_v =
    model::alignment_of_access(N * model::bits_of<T> / 8);
template <class T, unsigned N>
inline constexpr unsigned vector_ldst_align_elems_v =
    vector_ldst_align_v<T, N> * 8 / model::bits_of<T>;

template <class T, unsigned N = native_vector_length_v<T>> class vector;
template <class Tag, unsigned N> class accum;
template <class T, unsigned N> using block_vector = model::blocks<T, N>;
template <class T, unsigned N> using bfp_vector = block_vector<T, N>;
template <unsigned N> class mask;

// Under Peano the API has no complex elements.
template <class T>
concept ElemBaseType = model::OneOf<T, int8_t, int16_t, int32_t, bfloat16, float, uint8_t, uint16_t,
                                    uint32_t, int4, uint4>;
template <class T>
concept Elem = ElemBaseType<model::read_t<T>>;
template <class T>
concept RealElem = Elem<T>;
template <class T>
concept AccumElemBaseType = model::AccumulatorTag<T> || std::is_same_v<T, accauto>;
template <class T>
concept Vector = requires { typename T::is_vector; };
template <class T>
concept RealVector = Vector<T>;
template <class T>
concept Accum = requires { typename T::is_accum; };
template <class T>
concept ArithmeticType = Elem<T> || Vector<T> || Accum<T>;
template <class T>
concept Mask = std::is_same_v<T, mask<T::size()>>;
template <class T>
concept BlockType = requires { T::lanes_per_exponent; };
template <class T>
concept ElemBaseOrBlockType = ElemBaseType<T> || BlockType<T>;
template <class T>
concept DecoratedElemBaseType = ElemBaseType<std::remove_const_t<T>>;

template <class T> using operand_base_type_t = model::read_t<std::remove_cvref_t<T>>;

enum class AccumClass { Int, CInt, FP, CFP };

namespace detail {

using aie::AccumClass, aie::native_vector_length_v;

template <class A, class B = A> using default_accum_tag_t = model::default_tag_t<A, B>;
template <class A, class B>
using accum_tag_for_mul_types = model::native_tag_t<default_accum_tag_t<A, B>>;
template <class T> using accum_tag_for_type = accum_tag_for_mul_types<T, T>;

template <class T> inline constexpr unsigned type_bits_v = model::bits_of<T>;
template <class T> inline constexpr bool is_floating_point_v = model::Float<model::lane_t<T>>;
template <class T> inline constexpr bool is_integral_v = model::Integer<T>;
template <class T> inline constexpr bool is_complex_v = false;
template <class T> inline constexpr bool is_signed_v = model::is_signed<T>;
template <class T> inline constexpr bool is_vector_v = Vector<T>;
template <class T> inline constexpr bool is_accum_v = Accum<T>;
template <class T> inline constexpr bool is_mask_v = Mask<T>;

template <class V>
concept IntegerVector = Vector<V> && model::Integer<typename V::value_type>;
template <class V>
concept FloatVector = Vector<V> && model::Float<typename V::value_type>;
template <class T>
concept FloatElem = Elem<T> && model::Float<model::read_t<T>>;

template <class A, class B>
concept SameVectors =
    Vector<A> && Vector<B> && std::is_same_v<typename A::vector_type, typename B::vector_type>;

// No conversion is made: with a vector of int8, `0` will not do.
template <class T, class V>
concept ElemOf = Vector<V> && std::is_same_v<model::read_t<T>, typename V::value_type>;

template <class A, class B>
concept Operands = SameVectors<A, B> || ElemOf<B, A> || ElemOf<A, B>;

// The scalar functions take numbers, and not `v[0]`.
template <class T>
concept FloatScalar = FloatElem<T> && !requires(T lane) { lane.get(); };
template <class A, class B>
concept SameFloats =
    FloatScalar<A> && FloatScalar<B> && std::is_same_v<model::read_t<A>, model::read_t<B>>;

template <class A, class B = A>
using vector_of = typename model::pick<Vector<A>, A, B>::vector_type;

// An operand that is ready for `lane_of`: a register, or a plain scalar.
template <class X> NPU_SIM_INLINE decltype(auto) operand(const X &x) {
  if constexpr (Elem<X>)
    return model::read_t<X>(x);
  else if constexpr (Vector<X> && !model::Register<X>)
    return vector_of<X>(x);
  else
    return (x);
}

} // namespace detail
} // namespace aie

// The end of the message for a function that takes `Operands`.
#define NPU_SIM_OPERANDS                                                                   \
  " takes two vectors of one type, or a vector and a scalar of exactly its element type, " \
  "such as int8(0) or bfloat16(1), or two floats (v.get(i), not v[i])"
