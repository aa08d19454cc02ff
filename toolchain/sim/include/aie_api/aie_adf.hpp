// Vitis's streams and windows. mlir-aie builds kernels with this header switched off.
#pragma once

#include "aie.hpp"
