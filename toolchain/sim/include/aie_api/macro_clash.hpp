// AMD's headers use these names for their own parameters, so a macro of one does not compile there.
#pragma once

#ifdef A
#error "AMD's aie_api uses the name A, which is a macro here: rename the macro, as in DIM_A"
#endif
#ifdef B
#error "AMD's aie_api uses the name B, which is a macro here: rename the macro, as in DIM_B"
#endif
#ifdef C
#error "AMD's aie_api uses the name C, which is a macro here: rename the macro, as in DIM_C"
#endif
#ifdef E
#error "AMD's aie_api uses the name E, which is a macro here: rename the macro, as in DIM_E"
#endif
#ifdef I
#error "AMD's aie_api uses the name I, which is a macro here: rename the macro, as in DIM_I"
#endif
#ifdef K
#error "AMD's aie_api uses the name K, which is a macro here: rename the macro, as in DIM_K"
#endif
#ifdef M
#error "AMD's aie_api uses the name M, which is a macro here: rename the macro, as in DIM_M"
#endif
#ifdef N
#error "AMD's aie_api uses the name N, which is a macro here: rename the macro, as in DIM_N"
#endif
#ifdef P
#error "AMD's aie_api uses the name P, which is a macro here: rename the macro, as in DIM_P"
#endif
#ifdef R
#error "AMD's aie_api uses the name R, which is a macro here: rename the macro, as in DIM_R"
#endif
#ifdef S
#error "AMD's aie_api uses the name S, which is a macro here: rename the macro, as in DIM_S"
#endif
#ifdef T
#error "AMD's aie_api uses the name T, which is a macro here: rename the macro, as in DIM_T"
#endif
#ifdef U
#error "AMD's aie_api uses the name U, which is a macro here: rename the macro, as in DIM_U"
#endif
#ifdef V
#error "AMD's aie_api uses the name V, which is a macro here: rename the macro, as in DIM_V"
#endif
#ifdef N1
#error "AMD's aie_api uses the name N1, which is a macro here: rename the macro, as in DIM_N1"
#endif
#ifdef N2
#error "AMD's aie_api uses the name N2, which is a macro here: rename the macro, as in DIM_N2"
#endif
#ifdef T1
#error "AMD's aie_api uses the name T1, which is a macro here: rename the macro, as in DIM_T1"
#endif
#ifdef T2
#error "AMD's aie_api uses the name T2, which is a macro here: rename the macro, as in DIM_T2"
#endif
