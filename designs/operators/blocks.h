// Matrices that are stored as one block of 8 x 8 after another, as the memory tiles send them.
#pragma once

#include "vectors.h"

constexpr int side = 8, block = side * side;

// Both generations have this shape.
using Product = aie::mmul<side, side, side, bfloat16, bfloat16>;

// Fills a block with eight copies of one row.
inline void repeat_row(float *to, const Vector &four_copies) {
  const auto half = widened(four_copies).to_vector<float>();
  store(to, half);
  store(to + lanes, half);
}

inline Vector four_copies_of(const bfloat16 *row) {
  return aie::load_v<side>(row).grow_replicate<lanes>();
}

// c += a b, for one row of blocks of a and c. `depth` and `columns` count blocks, and `columns` is
// even. The blocks of b are `down` and `across` elements apart.
__attribute__((noinline)) inline void multiply_add(const bfloat16 *__restrict a,
                                                   const bfloat16 *__restrict b,
                                                   float *__restrict c, int depth, int columns,
                                                   int down, int across) {
  const auto resume = [](const float *from) {
    return Product(aie::concat(widened(load(from)), widened(load(from + lanes))));
  };
  const auto save = [](float *to, const Product &product) {
    const aie::accum<accfloat, block> sums = product.to_accum();
    store(to, sums.extract<lanes>(0).to_vector<float>());
    store(to + lanes, sums.extract<lanes>(1).to_vector<float>());
  };

  for (int column = 0; column < columns; column += 2, b += 2 * across, c += 2 * block) {
    Product first = resume(c), second = resume(c + block);
    for (int k = 0; k < depth; k++) {
      const auto left = load<block>(a + k * block);
      first.mac(left, load<block>(b + k * down));
      second.mac(left, load<block>(b + k * down + across));
    }
    save(c, first);
    save(c + block, second);
  }
}
