#if DIM_M == 32
extern "C" void mm_32() {}
#else
extern "C" void mm_64() {}
#endif
