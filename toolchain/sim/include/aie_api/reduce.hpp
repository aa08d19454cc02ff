// Reductions across the lanes of a vector.
#pragma once

#include "../npu_sim/matrix.h"
#include "multiply.hpp"

namespace aie {
namespace detail {

// Combines the upper half with the lower until `Left` lanes are left. For floats the order matters.
template <unsigned Left = 1, class T, unsigned N, class Function>
NPU_SIM_INLINE auto fold_halves(const model::lanes<T, N> &v, Function combine) {
  if constexpr (N <= Left)
    return v;
  else
    return fold_halves<Left>(model::generate<model::lanes<T, N / 2>>([&](unsigned i) {
                               return T(combine(v.peek(i), v.peek(i + N / 2)));
                             }),
                             combine);
}

template <unsigned Left = 1, class V> NPU_SIM_INLINE auto add_halves(const V &v) {
  return fold_halves<Left>(v, [](auto x, auto y) { return model::plus(x, y); });
}

// The lanes in the type that arithmetic on them is done in.
template <class V> NPU_SIM_INLINE auto working_lanes(const V &v) {
  using T = model::lane_t<typename V::value_type>;
  using Working = model::pick<model::Nibble<T>, int8_t, model::working_t<T>>;
  return model::converted<model::lanes<Working, V::size()>>(operand(v));
}

// npu1 multiplies by a matrix of ones, which sums each run of eight lanes at once.
template <unsigned N> inline float sum_by_matrix(const vector<bfloat16, N> &v) {
  constexpr unsigned rows = N < 32 ? N / 8 : 4;
  auto sums = model::zeroed<model::lanes<float, 16>>();
  for (unsigned part = 0; part < (N + 31) / 32; ++part)
    model::add_matrix_product<4, 8, 4>(sums, v.template grow_extract<32>(part),
                                       broadcast<bfloat16, 32>(1));
  return add_halves(model::generate<model::lanes<float, rows>>(
                        [&](unsigned row) { return sums.peek(4 * row); }))
      .peek(0);
}

template <class T, class Wide> NPU_SIM_INLINE T out_of_accumulator(Wide total) {
  return model::narrow<model::lanes<T, 1>>(model::splat<model::lanes<Wide, 1>>(total)).peek(0);
}

} // namespace detail

// Integers wrap, but the last 128 bits of narrow ones are summed in an accumulator, and saturate.
template <Vector V> inline typename V::value_type reduce_add(const V &v) {
  using T = typename V::value_type;
  if constexpr (std::is_same_v<T, bfloat16> && !model::is_aie2p) {
    return detail::out_of_accumulator<T>(detail::sum_by_matrix(detail::operand(v)));
  } else if constexpr (model::Float<T>) {
    return detail::out_of_accumulator<T>(detail::add_halves(detail::working_lanes(v)).peek(0));
  } else if constexpr (model::OneOf<T, int8_t, uint8_t, int16_t, uint16_t>) {
    constexpr unsigned last = 16 / sizeof(T);
    const auto rest = detail::add_halves<last>(detail::working_lanes(v));
    return detail::out_of_accumulator<T>(
        detail::add_halves(model::converted<model::lanes<int32_t, last>>(rest)).peek(0));
  } else {
    return T(detail::add_halves(detail::working_lanes(v)).peek(0));
  }
}

template <model::Float T, unsigned N> T reduce_add(const accum<accfloat, N> &acc) {
  if constexpr (model::is_aie2p)
    return detail::out_of_accumulator<T>(aie::reduce_add(acc.to_vector()));
  else
    return aie::reduce_add(acc.template to_vector<T>());
}

template <Vector V> inline typename V::value_type reduce_max(const V &v) {
  return detail::fold_halves(detail::working_lanes(v),
                             [](auto x, auto y) { return model::larger(x, y); })
      .peek(0);
}

template <Vector V> inline typename V::value_type reduce_min(const V &v) {
  return detail::fold_halves(detail::working_lanes(v),
                             [](auto x, auto y) { return model::smaller(x, y); })
      .peek(0);
}

NPU_SIM_OTHERWISE(reduce_add, "aie::reduce_add takes a vector, or an accfloat accumulator if it is "
                              "given the type of the sum, as in reduce_add<float>")
NPU_SIM_OTHERWISE(reduce_max,
                  "aie::reduce_max takes a vector; an accumulator needs to_vector first")
NPU_SIM_OTHERWISE(reduce_min,
                  "aie::reduce_min takes a vector; an accumulator needs to_vector first")

// AMD's is a scalar loop in the element type.
template <AccumElemBaseType = accauto, Vector V> typename V::value_type reduce_mul(const V &v) {
  using T = typename V::value_type;
  const auto &from = detail::operand(v);
  T product = from.peek(0);
  for (unsigned i = 1; i < V::size(); ++i)
    product = T(product * from.peek(i));
  return product;
}

// The sum of each argument, one to a lane.
template <Vector V, Vector... More> auto reduce_add_v(const V &v, const More &...more) {
  static_assert(sizeof...(More) < 4 && (detail::SameVectors<V, More> && ...),
                "aie::reduce_add_v takes up to four vectors of one type");
  return detail::vector_of<V>(aie::reduce_add(v), aie::reduce_add(more)...);
}

auto add_reduce(const Vector auto &v) { return aie::reduce_add(v); }
auto max_reduce(const Vector auto &v) { return aie::reduce_max(v); }
auto min_reduce(const Vector auto &v) { return aie::reduce_min(v); }
template <AccumElemBaseType = accauto> auto mul_reduce(const Vector auto &v) {
  return aie::reduce_mul(v);
}
auto add_reduce_v(const Vector auto &...vectors) { return aie::reduce_add_v(vectors...); }

} // namespace aie
