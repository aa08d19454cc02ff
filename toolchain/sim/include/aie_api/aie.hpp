// The AIE API of Vitis 2026.1, for kernels that run in the simulator. docs/kernels.md says what it
// covers.
#pragma once

#include "macro_clash.hpp"

#include "../npu_sim/hide_macros.h"

#include "absent.hpp"
#include "accum.hpp"
#include "arithmetic.hpp"
#include "buffer_stream.hpp"
#include "compare.hpp"
#include "elementary.hpp"
#include "fixed_point.hpp"
#include "iterator.hpp"
#include "lut.hpp"
#include "mask.hpp"
#include "memory.hpp"
#include "mmul.hpp"
#include "multiply.hpp"
#include "operators.hpp"
#include "reduce.hpp"
#include "shuffle.hpp"
#include "sliding_mul.hpp"
#include "sparse_vector.hpp"
#include "tensor_stream.hpp"
#include "tile.hpp"
#include "unroll.hpp"
#include "vector.hpp"

#include "../npu_sim/restore_macros.h"
