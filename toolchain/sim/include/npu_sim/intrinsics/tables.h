// Intrinsics that read a table at several places at once.
#pragma once

#include "../native.h"

namespace npu_model {

// A table is stored twice, and in each copy every run of this many bytes stands twice.
inline constexpr int table_run = is_aie2p ? 32 : 16;

// The device reads four lanes at a time, one from each of the four places that hold an entry.
template <class Entry>
NPU_SIM_INLINE Entry table_entry(const void *ab, const void *cd, int index, unsigned lane) {
  const int byte = index * int(sizeof(Entry)), within = byte & (table_run - 1);
  const char *const place = static_cast<const char *>(lane & 2 ? cd : ab) + 2 * (byte - within) +
                            (lane & 1) * table_run + within;
  check(access::load, place, sizeof(Entry), 1);
  return *reinterpret_cast<const Entry *>(place);
}

// Each of eight lanes gets 64 bits that start with its entry. An offset counts the repeats too.
template <class Entry, class V>
NPU_SIM_INLINE void load_entries(const void *ab, const void *cd, const native<int32_t, 16> &offsets,
                                 unsigned first, V &entries) {
  constexpr int stride = 2 * sizeof(Entry);
  auto all = undefined<lanes<Entry, 64 / sizeof(Entry)>>();
  for (unsigned i = 0; i < 8; ++i)
    all.put(table_entry<Entry>(ab, cd, (offsets.peek(first + i) & -stride) / stride, i),
            i * 8 / sizeof(Entry));
  entries = reinterpret<native_t<V>>(all);
}

} // namespace npu_model

#define NPU_SIM_TABLE_INTRINSICS(name, Entry)                                                    \
  void load_lut_##name(const void *ab, const void *cd, auto offsets, auto &entries) {            \
    npu_model::load_entries<Entry>(ab, cd, v16int32(offsets), 0, entries);                       \
  }                                                                                              \
  void load_lut_2x_##name(const void *ab, const void *cd, auto offsets, auto &low, auto &high) { \
    npu_model::load_entries<Entry>(ab, cd, v16int32(offsets), 0, low);                           \
    npu_model::load_entries<Entry>(ab, cd, v16int32(offsets), 8, high);                          \
  }

// An entry is a pair of the type that the name gives.
NPU_SIM_TABLE_INTRINSICS(int8, uint16_t)
NPU_SIM_TABLE_INTRINSICS(int16, uint32_t)
NPU_SIM_TABLE_INTRINSICS(int32, uint64_t)
NPU_SIM_TABLE_INTRINSICS(float, uint64_t)
