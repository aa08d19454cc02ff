// mlir-aie's way to put a static in a bank of memory, which changes only its speed.
#pragma once

#define AIE_BANK_A
#define AIE_BANK_B
#define AIE_BANK_C
#define AIE_BANK_D
