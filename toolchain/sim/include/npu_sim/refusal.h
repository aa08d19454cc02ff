// How code that does not build for an NPU is refused: in one sentence, at the line that has it.
//
// A rule about a type is a static_assert. For a function, the overloads take what AMD's take, and a
// last one catches all other calls. `...` is the worst match, so it never hides a kernel's own.
//
// clang traces a static_assert back to the kernel's line only through functions that return `auto`.
//
// A message that is about a limit of ours, and not of the device, has the word "simulator".
#pragma once

namespace npu_model {

struct refused {};

} // namespace npu_model

#define NPU_SIM_REFUSED(why) __attribute__((unavailable(why))) ::npu_model::refused

// For a function that is called with types in its angle brackets, or without any.
#define NPU_SIM_OTHERWISE(name, why) template <class...> NPU_SIM_REFUSED(why) name(...);
// For one that is called with a number first.
#define NPU_SIM_OTHERWISE_SIZED(name, why) template <auto, auto...> NPU_SIM_REFUSED(why) name(...);

#if __AIE_ARCH__ == 20
#define NPU_SIM_GENERATION "npu1"
#else
#define NPU_SIM_GENERATION "npu2"
#endif
