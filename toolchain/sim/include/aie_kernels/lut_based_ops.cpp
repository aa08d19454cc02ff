// In mlir-aie this file holds the tables of lut_based_ops.h. Ours computes their entries.
#include "lut_based_ops.h"
