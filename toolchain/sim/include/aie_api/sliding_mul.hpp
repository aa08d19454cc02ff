// Filters: out[lane] is the sum over the points of
//   coefficients[first + point * CoeffStep] * data[start + lane * DataStepY + point * DataStepX]
// where both vectors wrap around.
#pragma once

#include "multiply.hpp"

namespace aie {

template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepX, int DataStepY, class Coeff,
          class Data, AccumElemBaseType Tag = accauto>
struct sliding_mul_ops {
  using coeff_type = Coeff;
  using data_type = Data;
  using accum_type = accum<model::tag_or_default_t<Tag, Coeff, Data>, Lanes>;

  static constexpr unsigned lanes = Lanes, points = Points;

  template <class C, class D>
  static accum_type mac(accum_type acc, const C &coefficients, unsigned first, const D &data,
                        unsigned start) {
    const auto &weights = detail::factor(coefficients);
    const auto &samples = detail::factor(data);
    // Twice over, so that lanes need not wrap one by one.
    const auto ring = model::generate<model::lanes<decltype(samples.get(0)), 2 * D::size()>>(
        [&](unsigned i) { return samples.get(i % D::size()); });
    for (unsigned point = 0; point < Points; ++point) {
      const auto weight = weights.get((first + point * CoeffStep) % C::size());
      const unsigned from = (start + point * DataStepX) % D::size();
      acc = model::generate<accum_type>([&](unsigned lane) {
        return model::plus_product(acc.get(lane), weight,
                                   ring.get(from + lane * DataStepY % D::size()));
      });
    }
    return acc;
  }

  static accum_type mul(const auto &coefficients, unsigned first, const auto &data,
                        unsigned start) {
    return mac({}, coefficients, first, data, start);
  }

  static accum_type negmul(const auto &coefficients, unsigned first, const auto &data,
                           unsigned start) {
    return aie::neg(mul(coefficients, first, data, start));
  }
};

template <unsigned Lanes, unsigned Points, int CoeffStep, int StepX, class Coeff, class Data,
          class Tag = accauto>
using sliding_mul_x_ops = sliding_mul_ops<Lanes, Points, CoeffStep, StepX, 1, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int StepY, class Coeff, class Data,
          class Tag = accauto>
using sliding_mul_y_ops = sliding_mul_ops<Lanes, Points, CoeffStep, 1, StepY, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int Step, class Coeff, class Data,
          class Tag = accauto>
using sliding_mul_xy_ops = sliding_mul_ops<Lanes, Points, CoeffStep, Step, Step, Coeff, Data, Tag>;

template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int StepX = 1, int StepY = StepX,
          AccumElemBaseType Tag = accauto, class C, class D>
auto sliding_mul(const C &coefficients, unsigned first, const D &data, unsigned start) {
  using Ops = sliding_mul_ops<Lanes, Points, CoeffStep, StepX, StepY, typename C::value_type,
                              typename D::value_type, Tag>;
  return Ops::mul(coefficients, first, data, start);
}

template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int StepX = 1, int StepY = StepX,
          Accum Acc, class C, class D>
Acc sliding_mac(const Acc &acc, const C &coefficients, unsigned first, const D &data,
                unsigned start) {
  using Ops = sliding_mul_ops<Lanes, Points, CoeffStep, StepX, StepY, typename C::value_type,
                              typename D::value_type, typename Acc::value_type>;
  return Ops::mac(acc, coefficients, first, data, start);
}

} // namespace aie
