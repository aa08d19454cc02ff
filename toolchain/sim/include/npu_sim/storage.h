// `chess_storage`, which Peano discards. That is harmless for a bank or a register of the core, but
// a variable that was meant to lie on one of the tile's registers becomes an ordinary one.
#pragma once

#ifdef __cplusplus
namespace npu_model {

template <bool IsRegisterSpace> struct storage {
  static_assert(!IsRegisterSpace, "only Chess can put a variable on a tile's register with "
                                  "chess_storage(TM), and Peano would make an ordinary one");
};

constexpr bool is_register_space(const char *place) {
  return place[0] == 'T' && place[1] == 'M' && (place[2] == ' ' || place[2] == ':' || !place[2]);
}

} // namespace npu_model

// Each compiler has an attribute that evaluates its argument and does nothing else.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wignored-attributes"
#define NPU_SIM_EVALUATE(expression) __attribute__((annotate("", expression)))
#else
#define NPU_SIM_EVALUATE(expression) __attribute__((npu_sim_evaluate(expression)))
#endif
#define chess_storage(...) \
  NPU_SIM_EVALUATE(sizeof(::npu_model::storage<::npu_model::is_register_space(#__VA_ARGS__)>))
#else
#define chess_storage(...)
#endif
