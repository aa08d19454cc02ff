// Look-up tables, read directly or as the pieces of a linear approximation.
#pragma once

#include "multiply.hpp"

namespace aie {

enum class lut_oor_policy { saturate, truncate };

// npu_sim/intrinsics/tables.h has the layout.
template <unsigned ParallelAccesses, class Offset, class Slope = Offset> class lut {
  static_assert(model::is_power_of_two(ParallelAccesses) && ParallelAccesses <= 4,
                "an aie::lut has 1, 2 or 4 parallel accesses");
  int size_;
  const void *ab_, *cd_;

public:
  using offset_type = Offset;
  using slope_type = Slope;

  lut(unsigned size, const void *ab, const void *cd)
    requires(ParallelAccesses == 4)
      : size_(size), ab_(ab), cd_(cd) {}
  lut(unsigned size, const void *ab)
    requires(ParallelAccesses < 4)
      : size_(size), ab_(ab), cd_(ab) {}

  int size() const { return size_; }
  int clamp(int index) const { return model::range<int>{0, size_ - 1}.clamp(index); }

  template <class Entry> NPU_SIM_INLINE auto peek(int index, unsigned lane) const {
    static_assert(ParallelAccesses == 4, "a look-up needs an aie::lut<4>");
    return model::table_entry<Entry>(ab_, cd_, index, lane);
  }
};

template <class Key, class Table, lut_oor_policy Policy = lut_oor_policy::saturate>
class parallel_lookup {
  static_assert(model::Integer<Key>, "the keys of an aie::parallel_lookup are integers");
  using Value = typename Table::offset_type;
  // A byte is stored in two.
  using Entry = model::pick<sizeof(Value) == 1, int16_t, Value>;
  Table table_;
  int step_bits_, bias_ = 0;

public:
  parallel_lookup(const Table &table, unsigned step_bits = 0)
      : table_(table), step_bits_(step_bits) {}
  parallel_lookup(const Table &table, unsigned step_bits, unsigned bias)
      : table_(table), step_bits_(step_bits), bias_(bias) {
    static_assert(model::is_signed<Key>,
                  "an aie::parallel_lookup has a bias only with signed keys");
  }

  // Keys become byte offsets by a downshift, so the rounding mode can carry one into the next
  // entry.
  template <Vector V, unsigned N = V::size()> auto fetch(const V &keys) const {
    static_assert(V::size() <= 32 && N <= V::size() && N <= native_vector_length_v<Value>,
                  "fetch takes at most 32 keys, and gives at most 512 bits");
    constexpr int offset_bits = sizeof(Value) <= 2 ? 2 : 3;
    const int rounded_bits = step_bits_ > offset_bits ? step_bits_ - offset_bits : 0;
    auto offsets = model::converted<model::lanes<int64_t, N>>(detail::operand(keys));
    if (rounded_bits)
      offsets = model::shift_right_rounding(offsets, rounded_bits, model::modes.rounding);
    return model::generate<vector<Value, N>>([&](unsigned i) {
      const int index = (offsets.peek(i) >> (step_bits_ - rounded_bits)) + bias_;
      return Value(table_.template peek<Entry>(
          Policy == lut_oor_policy::truncate ? index & (table_.size() - 1) : table_.clamp(index),
          i));
    });
  }

  template <unsigned N, Vector V> auto fetch(const V &keys) const { return fetch<V, N>(keys); }
};

template <class T, class Table> class linear_approx {
  using Offset = typename Table::offset_type;
  using Slope = typename Table::slope_type;
  static_assert(std::is_same_v<T, bfloat16>
                    ? std::is_same_v<Offset, float> && std::is_same_v<Slope, T>
                    : std::is_same_v<Offset, Slope> &&
                          (std::is_same_v<T, int16_t> ||
                           (std::is_same_v<T, int8_t> && std::is_same_v<Offset, T>)),
                "aie::linear_approx is for int8 with a table of int8, int16 with one of int16 or "
                "int32, and bfloat16 with an aie::lut<4, float, bfloat16>");

  struct piece {
    Offset slope, offset;
  };
  Table table_;
  int step_bits_, bias_, offset_shift_;

  // The slope applies to the whole of a float, and only its upper half is read.
  auto value_at(bfloat16 x, unsigned lane) const {
    const int64_t index = int64_t{model::floor_to_int(x, -step_bits_)} + bias_;
    const auto line =
        table_.template peek<piece>(table_.clamp(model::clamp_to<int32_t>(index)), lane);
    return model::plus_product(line.offset, bfloat16::from_bits(model::encoding(line.slope) >> 16),
                               x);
  }

  // The index is unsigned, so without saturation one below the table counts as above it.
  auto value_at(int x, unsigned lane) const {
    const int index = (x >> step_bits_) + bias_;
    const bool wraps = index < 0 && get_satmode() == model::saturation_off;
    const auto line =
        table_.template peek<piece>(wraps ? table_.size() - 1 : table_.clamp(index), lane);
    return (int64_t{line.offset} << offset_shift_) +
           int64_t{line.slope} * (x & ((1 << step_bits_) - 1));
  }

public:
  linear_approx(const Table &table, unsigned step_bits, int bias = 0, int offset_shift = 0)
      : table_(table), step_bits_(step_bits), bias_(bias), offset_shift_(offset_shift) {}

  template <Vector V> auto compute(const V &input) const {
    static_assert(V::size() * sizeof(T) <= 32,
                  "aie::linear_approx computes 256 bits of input at most");
    using Tag = model::pick<model::Float<T>, accfloat, model::pick<sizeof(T) == 1, acc32, acc64>>;
    const vector<T, V::size()> x = input;
    return model::generate<accum<Tag, V::size()>>(
        [&](unsigned i) { return value_at(x.peek(i), i); });
  }
};

} // namespace aie
