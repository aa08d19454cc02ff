// The AIE API for kernels that run in the simulator. docs/kernels.md says what it covers.
#pragma once

#include "accum.hpp"
#include "arithmetic.hpp"
#include "compare.hpp"
#include "mask.hpp"
#include "memory.hpp"
#include "mmul.hpp"
#include "multiply.hpp"
#include "reduce.hpp"
#include "shuffle.hpp"
#include "tile.hpp"
#include "vector.hpp"
