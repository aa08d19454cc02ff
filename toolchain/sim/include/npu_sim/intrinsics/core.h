// Intrinsics for the core's registers and ports: modes, locks, streams and the cascade.
#pragma once

#include "../native.h"

inline void set_rnd(unsigned mode) { npu_model::modes.set_rounding(mode); }
inline unsigned get_rnd() { return npu_model::modes.rounding; }
inline void set_satmode(unsigned mode) { npu_model::modes.saturation = mode; }
inline unsigned get_satmode() { return npu_model::modes.saturation; }
inline void set_sat() { set_satmode(npu_model::saturation_on); }
inline void set_symsat() { set_satmode(npu_model::saturation_symmetric); }
inline void clr_sat() { set_satmode(npu_model::saturation_off); }
inline unsigned get_sat() { return get_satmode() != npu_model::saturation_off; }

// The only way to the calls that block. The simulator looks for it in a library, and runs on other
// threads only the kernels of those that lack it.
__attribute__((noinline)) inline const npu_sim_host &npu_sim_array() {
  __asm__ volatile("");
  return npu_sim;
}

inline void acquire_greater_equal(unsigned lock, unsigned value) {
  if (value)
    npu_sim_array().acquire(lock, -int32_t(value));
}
inline void acquire_equal(unsigned lock, unsigned value) { npu_sim_array().acquire(lock, value); }
inline void release(unsigned lock, int value) { npu_sim_array().release(lock, value); }

inline unsigned get_coreid() {
  if (!npu_sim_core_id)
    npu_sim_report_unsupported("get_coreid, on a tile that aiecc has yet to place");
  return npu_sim_core_id;
}
inline uint64_t get_cycles() { npu_sim_report_unsupported("get_cycles"); }
inline uint32_t read_tm(uint32_t, uint32_t = 0) { npu_sim_report_unsupported("read_tm"); }
inline void write_tm(uint32_t, uint32_t, uint32_t = 0) { npu_sim_report_unsupported("write_tm"); }

namespace npu_model {

inline constexpr unsigned cascade_bytes = 64;

template <class V> V read_cascade(bool enable) {
  static_assert(bytes_of<V> % cascade_bytes == 0,
                "the simulator moves 512 bits of the cascade at a time");
  V value = zeroed<V>();
  for (unsigned at = 0; enable && at < bytes_of<V>; at += cascade_bytes)
    npu_sim_array().get_cascade(reinterpret_cast<char *>(value.cells) + at);
  return value;
}

template <class V> V read_stream() {
  using Words = lanes<uint32_t, bytes_of<V> / 4>;
  return reinterpret<V>(generate<Words>([](unsigned) { return npu_sim_array().get_stream(); }));
}

} // namespace npu_model

template <npu_model::Register V> void put_mcd(V value, int enable = 1) {
  static_assert(npu_model::bytes_of<V> % npu_model::cascade_bytes == 0,
                "the simulator moves 512 bits of the cascade at a time");
  for (unsigned at = 0; enable && at < npu_model::bytes_of<V>; at += npu_model::cascade_bytes)
    npu_sim_array().put_cascade(reinterpret_cast<const char *>(value.cells) + at);
}

inline void put_ms(int word, int last = 0) { npu_sim_array().put_stream(word, last); }
inline void put_ms(unsigned word, int last = 0) { npu_sim_array().put_stream(word, last); }
inline void put_ms(float word, int last = 0) { put_ms(__builtin_bit_cast(unsigned, word), last); }

template <npu_model::Register V> void put_ms(V value, int last = 0) {
  const auto words =
      npu_model::reinterpret<npu_model::lanes<uint32_t, npu_model::bytes_of<V> / 4>>(value);
  for (unsigned i = 0; i < words.size(); ++i)
    put_ms(words.peek(i), last && i + 1 == words.size());
}

inline int get_ss() { return npu_sim_array().get_stream(); }
inline int get_ss_int() { return npu_sim_array().get_stream(); }
inline unsigned get_ss_uint() { return npu_sim_array().get_stream(); }
inline float get_ss_float() { return __builtin_bit_cast(float, npu_sim_array().get_stream()); }

#define NPU_SIM_PORT_INTRINSICS(element, name, count)                            \
  template <class V = v##count##name> V get_scd_v##count##name(int enable = 1) { \
    return npu_model::read_cascade<V>(enable);                                   \
  }                                                                              \
  template <class V = v##count##name> V get_ss_v##count##name() {                \
    return npu_model::read_stream<V>();                                          \
  }
NPU_SIM_FOR_EACH_NATIVE(NPU_SIM_PORT_INTRINSICS)
