// Names that AMD documents, and that no NPU has under Peano.
#pragma once

#include "aie_types.hpp"

namespace aie {

#define NPU_SIM_ABSENT(name, why) NPU_SIM_OTHERWISE(name, why) NPU_SIM_OTHERWISE_SIZED(name, why)
#define NPU_SIM_COMPLEX_ONLY(name) \
  NPU_SIM_ABSENT(name, "aie::" #name " is for complex numbers, which the API lacks under Peano")
#define NPU_SIM_FIRST_GENERATION(name)                         \
  NPU_SIM_ABSENT(name, "neither npu1 nor npu2 has aie::" #name \
                       ", which is for Versal's first AI Engine")

NPU_SIM_COMPLEX_ONLY(abs_square)
NPU_SIM_COMPLEX_ONLY(conj)
NPU_SIM_COMPLEX_ONLY(op_conj)
NPU_SIM_COMPLEX_ONLY(real)
NPU_SIM_COMPLEX_ONLY(imag)
NPU_SIM_COMPLEX_ONLY(fft_dit_r2_stage)
NPU_SIM_COMPLEX_ONLY(fft_dit_r3_stage)
NPU_SIM_COMPLEX_ONLY(fft_dit_r4_stage)
NPU_SIM_COMPLEX_ONLY(fft_dit_r5_stage)

NPU_SIM_FIRST_GENERATION(sin)
NPU_SIM_FIRST_GENERATION(cos)
NPU_SIM_FIRST_GENERATION(sincos)
NPU_SIM_FIRST_GENERATION(sincos_complex)
NPU_SIM_FIRST_GENERATION(sliding_mul_sym)
NPU_SIM_FIRST_GENERATION(sliding_mac_sym)
NPU_SIM_FIRST_GENERATION(sliding_mul_antisym)
NPU_SIM_FIRST_GENERATION(sliding_mac_antisym)
NPU_SIM_FIRST_GENERATION(interleave_butterfly)
NPU_SIM_FIRST_GENERATION(interleave_butterfly_half)
NPU_SIM_FIRST_GENERATION(interleave_crossover)

} // namespace aie
