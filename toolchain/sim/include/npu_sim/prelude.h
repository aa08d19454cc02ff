// What Peano gives every kernel without an #include. The simulator force-includes this file.
#pragma once

#include "peano_macros.h"

// Lets a kernel tell the simulator from the device.
#define NPU_SIM 1

#include "hide_macros.h"

#include "hints.h"
#include "host.h"
#include "storage.h"
#include "rewritten.h"

typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
typedef uint8_t uint8;
typedef uint16_t uint16;
typedef uint32_t uint32;
typedef uint64_t uint64;

#ifdef __cplusplus
#include "intrinsics/addresses.h"
#include "intrinsics/arithmetic.h"
#include "intrinsics/bits.h"
#include "intrinsics/convert.h"
#include "intrinsics/core.h"
#include "intrinsics/lanes.h"
#include "intrinsics/multiply.h"
#include "intrinsics/shuffle.h"
#include "intrinsics/tables.h"
#if __AIE_ARCH__ == 21
#include "intrinsics/blocks.h"
#include "intrinsics/elementary.h"
#endif
#else
#include "c_types.h"
#endif

#include "restore_macros.h"

#ifdef NPU_SIM_COUNT
#define for(...) for (__VA_ARGS__) if (NPU_SIM_BARRIER, 0) {} else
#endif
