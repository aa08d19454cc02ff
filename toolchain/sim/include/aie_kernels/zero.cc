// mlir-aie's helpers for clearing an M x N tile, which its matrix kernels include.
#ifndef ZERO_CC
#define ZERO_CC

#include <aie_api/aie.hpp>

template <class T, int M, int N> void zero_scalar(T *tile) {
  for (int i = 0; i < M * N; ++i)
    tile[i] = 0;
}

template <class T, int M, int N> void zero_vectorized(T *tile) {
  constexpr int lanes = npu_model::widest_access / sizeof(T);
  static_assert(M * N % lanes == 0, "the tile is not a whole number of vectors");
  for (int i = 0; i < M * N; i += lanes)
    aie::store_v(tile + i, aie::zeros<T, lanes>());
}

#endif
