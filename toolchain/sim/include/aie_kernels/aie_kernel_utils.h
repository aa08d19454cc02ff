// This folder is searched last, which also lets kernels find "../aie_kernel_utils.h".
#pragma once

#include "../aie_kernel_utils.h"
