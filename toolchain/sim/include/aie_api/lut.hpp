// Look-up tables, read directly or as the pieces of a linear approximation.
#pragma once

#include "multiply.hpp"

namespace aie {

enum class lut_oor_policy { saturate, truncate };

// The device reads four entries at once, from two copies of the table in each of which every
// 16 bytes stand twice. Only the first copy is read here.
template <unsigned ParallelAccesses, class Offset, class Slope = Offset> class lut {
  static_assert(ParallelAccesses == 4,
                "the device looks up only in tables laid out for four accesses");
  int size_;
  const char *bytes_;

public:
  using offset_type = Offset;

  lut(unsigned size, const void *ab, const void *)
      : size_(size), bytes_(static_cast<const char *>(ab)) {}

  int size() const { return size_; }
  int clamp(int index) const { return model::range<int>{0, size_ - 1}.clamp(index); }

  template <class Entry> NPU_SIM_INLINE Entry at(unsigned index) const {
    const unsigned byte = index * (sizeof(Entry) < 2 ? 2 : sizeof(Entry));
    const char *const place = bytes_ + byte / 16 * 32 + byte % 16;
    model::check(model::access::load, place, sizeof(Entry), 1);
    return *reinterpret_cast<const Entry *>(place);
  }
};

template <class Key, class Table, lut_oor_policy Policy = lut_oor_policy::saturate>
class parallel_lookup {
  using Value = typename Table::offset_type;
  Table table_;
  int step_bits_, bias_;

public:
  parallel_lookup(const Table &table, unsigned step_bits = 0, unsigned bias = 0)
      : table_(table), step_bits_(step_bits), bias_(bias) {}

  // Keys become byte offsets by a downshift, so the rounding mode can carry one into the next
  // entry.
  template <Vector V, unsigned N = V::size()> vector<Value, N> fetch(const V &keys) const {
    constexpr int offset_bits = sizeof(Value) <= 2 ? 2 : 3;
    const int rounded_bits = step_bits_ > offset_bits ? step_bits_ - offset_bits : 0;
    auto offsets = model::converted<model::lanes<int64_t, N>>(detail::factor(keys));
    if (rounded_bits)
      offsets = model::shift_right_rounding(offsets, rounded_bits, model::modes.rounding);
    return model::generate<vector<Value, N>>([&](unsigned i) {
      const int index = (offsets.get(i) >> (step_bits_ - rounded_bits)) + bias_;
      return table_.template at<Value>(
          Policy == lut_oor_policy::truncate ? index & (table_.size() - 1) : table_.clamp(index));
    });
  }

  template <unsigned N, Vector V> vector<Value, N> fetch(const V &keys) const {
    return fetch<V, N>(keys);
  }
};

template <class T, class Table> class linear_approx {
  using Offset = typename Table::offset_type;
  struct piece {
    Offset slope, offset;
  };
  Table table_;
  int step_bits_, bias_, offset_shift_;

  // The slope applies to the whole of a float, and only its upper half is read.
  float value_at(bfloat16 x) const {
    const int64_t index = int64_t{model::floor_to_int(x, -step_bits_)} + bias_;
    const auto line = table_.template at<piece>(table_.clamp(model::clamp_to<int32_t>(index)));
    return model::plus_product(line.offset, bfloat16::from_bits(model::encoding(line.slope) >> 16),
                               x);
  }

  // The index is unsigned, so without saturation one below the table counts as above it.
  int64_t value_at(int x) const {
    const int index = (x >> step_bits_) + bias_;
    const bool wraps = index < 0 && get_satmode() == model::saturation_off;
    const auto line = table_.template at<piece>(wraps ? table_.size() - 1 : table_.clamp(index));
    return (int64_t{line.offset} << offset_shift_) +
           int64_t{line.slope} * (x & ((1 << step_bits_) - 1));
  }

public:
  linear_approx(const Table &table, unsigned step_bits, int bias = 0, int offset_shift = 0)
      : table_(table), step_bits_(step_bits), bias_(bias), offset_shift_(offset_shift) {}

  template <Vector V> auto compute(const V &input) const {
    using Tag = model::pick<model::Float<T>, accfloat, model::pick<sizeof(T) == 1, acc32, acc64>>;
    const vector<T, V::size()> x = input;
    return model::generate<accum<Tag, V::size()>>([&](unsigned i) { return value_at(x.get(i)); });
  }
};

} // namespace aie
