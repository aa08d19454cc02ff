// The macros that Peano predefines, by which kernels choose their code.
#pragma once

#define __aie__ 1
#define __AIECC__ 1
#define __PEANO__ 1
#ifndef __AIENGINE__
#define __AIENGINE__ 1
#endif

#undef __AIE_ARCH__
#if __AIEARCH__ == 20
#define __AIE2__
#define __AIE_ARCH__ 20
#define __AIE_ARCH_NAME__ AIE2
#define __AIE_ARCH_NAME_STR__ "AIE2"
#define __AIE_MODEL_VERSION__ 10500
#define __AIE_ARCH_MODEL_VERSION__ 20010500
#define AIE_VECTOR_LDST_ALIGN 32
#elif __AIEARCH__ == 21
#define __AIE2P__
#define __AIE_ARCH__ 21
#define __AIE_ARCH_NAME__ AIE2P
#define __AIE_ARCH_NAME_STR__ "AIE2P"
#define __AIE_MODEL_VERSION__ 11500
#define __AIE_ARCH_MODEL_VERSION__ 21011500
#define __AIE_HAS_BFP16__ 1
#define __AIE_HAS_ACC2048__ 1
#define AIE_VECTOR_LDST_ALIGN 64
#else
#error "compile with -D__AIEARCH__=20 (aie2) or -D__AIEARCH__=21 (aie2p)"
#endif

#define __SIGN_UNSIGNED 0
#define __SIGN_SIGNED 1
