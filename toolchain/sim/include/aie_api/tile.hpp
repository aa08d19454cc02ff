// The core's place, and its rounding and saturation modes.
#pragma once

#include "aie_types.hpp"

namespace aie {

inline void set_rounding(rounding_mode mode) { ::set_rnd(unsigned(mode)); }
inline void set_saturation(saturation_mode mode) { ::set_satmode(unsigned(mode)); }
inline rounding_mode get_rounding() { return rounding_mode(::get_rnd()); }
inline saturation_mode get_saturation() { return saturation_mode(::get_satmode()); }

inline rounding_mode swap_rounding(rounding_mode mode) {
  const rounding_mode before = get_rounding();
  set_rounding(mode);
  return before;
}

inline saturation_mode swap_saturation(saturation_mode mode) {
  const saturation_mode before = get_saturation();
  set_saturation(mode);
  return before;
}

// Sets a mode until the end of the scope.
template <class Mode> class scoped_mode {
  Mode before_;

  static rounding_mode swap(rounding_mode mode) { return swap_rounding(mode); }
  static saturation_mode swap(saturation_mode mode) { return swap_saturation(mode); }

public:
  explicit scoped_mode(Mode mode) : before_(swap(mode)) {}
  scoped_mode(const scoped_mode &) = delete;
  ~scoped_mode() { swap(before_); }
};

struct tile_id {
  uint16_t row;
  uint16_t col;
};

class tile {
  tile() {}

public:
  static tile current() { return {}; }

  void set_rounding(rounding_mode mode) { aie::set_rounding(mode); }
  void set_saturation(saturation_mode mode) { aie::set_saturation(mode); }
  rounding_mode get_rounding() const { return aie::get_rounding(); }
  saturation_mode get_saturation() const { return aie::get_saturation(); }

  tile_id global_id() const { return {uint16_t(get_coreid()), uint16_t(get_coreid() >> 16)}; }
  // AMD's header takes npu1 for a Versal, whose cores start a row higher.
  tile_id id() const {
    return {uint16_t(global_id().row - (__AIE_ARCH__ == 21 ? 2 : 3)), global_id().col};
  }
  uint64_t cycles() const { npu_sim_report_unsupported("aie::tile::cycles"); }
};

} // namespace aie
