// Filters: with one channel, out[lane] is the sum over the points of
//   coefficients[first + point * CoeffStep] * data[start + lane * DataStepY + point * DataStepX]
// where both vectors wrap around. With more, each index counts samples of that many lanes.
#pragma once

#include "multiply.hpp"

namespace aie {
namespace detail {

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int DataStepX,
          int DataStepY, class Coeff, class Data, class Tag>
struct sliding {
  using coeff_type = Coeff;
  using data_type = Data;
  using accum_type = accum<model::tag_or_default_t<Tag, Coeff, Data>, Outputs * Channels>;

  static constexpr unsigned lanes = Outputs * Channels, points = Points, channels = Channels;
  static constexpr unsigned accum_bits = accum_type::accum_bits();
  static constexpr unsigned max_coeff_bits = 512, max_data_bits = 1024;

  template <class C, class D>
  static auto mac(accum_type acc, const C &coefficients, unsigned first, const D &data,
                  unsigned start) {
    static_assert(C::size() * model::bits_of<Coeff> <= max_coeff_bits &&
                      D::size() * model::bits_of<Data> <= max_data_bits,
                  "a sliding product takes at most 512 bits of coefficients and 1024 of data");
    static_assert(std::is_same_v<element_t<C>, Coeff> && std::is_same_v<element_t<D>, Data>,
                  "a sliding product takes coefficients and data of the types that it names");
    model::count_products<Coeff, Data>(lanes * Points / (model::Float<Coeff> ? 2 : 1));
    const auto &weights = operand(coefficients);
    const auto &samples = operand(data);
    // Twice over, so that lanes need not wrap one by one.
    const auto ring = model::generate<model::lanes<decltype(samples.peek(0)), 2 * D::size()>>(
        [&](unsigned i) { return samples.peek(i % D::size()); });
    for (unsigned point = 0; point < Points; ++point) {
      const unsigned weight = (first + point * CoeffStep) * Channels;
      const unsigned from = (start + point * DataStepX) * Channels % D::size();
      acc = model::generate<accum_type>([&](unsigned lane) {
        const unsigned output = lane / Channels, channel = lane % Channels;
        return model::plus_product(
            acc.peek(lane), weights.peek((weight + channel) % C::size()),
            ring.peek(from + (output * DataStepY * Channels + channel) % D::size()));
      });
    }
    return acc;
  }

  template <bool Subtracts>
  static auto mac(const directed<accum_type, Subtracts> &to, const auto &...operands) {
    return Subtracts ? aie::sub(to.acc, mul(operands...)) : mac(to.acc, operands...);
  }

  static auto mul(const auto &coefficients, unsigned first, const auto &data, unsigned start) {
    return mac(model::zeroed<accum_type>(), coefficients, first, data, start);
  }

  static auto negmul(const auto &coefficients, unsigned first, const auto &data, unsigned start) {
    return aie::neg(mul(coefficients, first, data, start));
  }

private:
  static constexpr unsigned coeff_bits = model::bits_of<Coeff>, data_bits = model::bits_of<Data>;
  static constexpr bool is_wide = accum_type::accum_bits() == 64;
  static constexpr bool has_words = model::Integer<Coeff> && (coeff_bits == 32 || data_bits == 32);
  static constexpr bool by_rows =
      !model::is_aie2p && is_wide && !has_words && DataStepX == 16 && DataStepY == 1;

  static_assert(Multiplies<Coeff, Data> &&
                    (has_words || (coeff_bits == data_bits && coeff_bits > 4)) &&
                    accum_type::is_floating_point() == model::Float<Coeff> &&
                    (has_words ? is_wide : !is_wide || coeff_bits == 16),
                "a sliding product takes two 8-bit integers for acc32, two of 16 bits for acc32 or "
                "acc64, 32 bits by 16 or 32 for acc64, or two bfloat16 or float");
  static_assert((CoeffStep == 1 || CoeffStep == 2) &&
                    (by_rows || (DataStepX == DataStepY && (DataStepX == 1 || DataStepX == 2))),
                "the steps of a sliding product are 1 or 2, and the two for the data are equal");
  static_assert(!model::is_aie2p || !std::is_same_v<Coeff, float> || lanes <= 32,
                "on npu2, a sliding product of float has at most 32 lanes");
  static_assert(!is_wide || Points % 4 == 0 || (has_words && model::is_aie2p) || Channels > 1,
                "this sliding product into acc64 needs a multiple of 4 points");
};

} // namespace detail

template <unsigned Lanes, unsigned Points, int CoeffStep, int StepX, int StepY, class Coeff,
          class Data, class Tag = accauto>
using sliding_mul_ops =
    detail::sliding<Lanes, 1, Points, CoeffStep, StepX, StepY, Coeff, Data, Tag>;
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
auto sliding_mac(const Acc &acc, const C &coefficients, unsigned first, const D &data,
                 unsigned start) {
  static_assert(Acc::size() == Lanes,
                "aie::sliding_mac<Lanes> takes an accumulator of as many lanes");
  using Ops = sliding_mul_ops<Lanes, Points, CoeffStep, StepX, StepY, typename C::value_type,
                              typename D::value_type, typename Acc::value_type>;
  return Ops::mac(acc, coefficients, first, data, start);
}

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int StepX, int StepY,
          class Coeff, class Data, class Tag = model::pick<sizeof(Coeff) == 1, acc32, acc64>>
struct sliding_mul_ch_ops
    : detail::sliding<Outputs, Channels, Points, CoeffStep, StepX, StepY, Coeff, Data, Tag> {
  static_assert(model::Integer<Coeff> && sizeof(Coeff) == sizeof(Data) &&
                    (sizeof(Coeff) == 1 ? Channels == 8 || Channels == 4
                                        : sizeof(Coeff) == 2 && model::is_aie2p && Channels == 8 &&
                                              model::bits_of<Tag> == 64),
                "a sliding product by channels takes 8-bit integers in 4 or 8 channels; "
                "npu2 also has 16-bit ones in 8 channels for acc64");
};

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int StepX,
          class Coeff, class Data, class Tag = accauto>
using sliding_mul_ch_x_ops =
    sliding_mul_ch_ops<Outputs, Channels, Points, CoeffStep, StepX, 1, Coeff, Data, Tag>;
template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int StepY,
          class Coeff, class Data, class Tag = accauto>
using sliding_mul_ch_y_ops =
    sliding_mul_ch_ops<Outputs, Channels, Points, CoeffStep, 1, StepY, Coeff, Data, Tag>;
template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int Step,
          class Coeff, class Data, class Tag = accauto>
using sliding_mul_ch_xy_ops =
    sliding_mul_ch_ops<Outputs, Channels, Points, CoeffStep, Step, Step, Coeff, Data, Tag>;

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep = 1, int StepX = 1,
          int StepY = StepX, AccumElemBaseType Tag = accauto, class C, class D>
auto sliding_mul_ch(const C &coefficients, unsigned first, const D &data, unsigned start) {
  using Ops = sliding_mul_ch_ops<Outputs, Channels, Points, CoeffStep, StepX, StepY,
                                 typename C::value_type, typename D::value_type, Tag>;
  return Ops::mul(coefficients, first, data, start);
}

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep = 1, int StepX = 1,
          int StepY = StepX, Accum Acc, class C, class D>
auto sliding_mac_ch(const Acc &acc, const C &coefficients, unsigned first, const D &data,
                    unsigned start) {
  using Ops =
      sliding_mul_ch_ops<Outputs, Channels, Points, CoeffStep, StepX, StepY, typename C::value_type,
                         typename D::value_type, typename Acc::value_type>;
  return Ops::mac(acc, coefficients, first, data, start);
}

} // namespace aie
