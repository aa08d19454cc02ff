#include <aie_api/aie.hpp>
#include <stdint.h>

// A tile is 32 x 32, stored as one block after another. Both generations have this block shape.
constexpr unsigned side = 32;
using Block = aie::mmul<4, 8, 8, int8_t, int8_t>;
constexpr unsigned rows = side / Block::M, depth = side / Block::K, columns = side / Block::N;

// A tile's buffers are aligned for 256 bits only, so wider vectors are moved in parts.
template <class T> constexpr unsigned part = 32 / sizeof(T);

template <unsigned N, class T> static aie::vector<T, N> load(const T *from) {
  auto whole = aie::zeros<T, N>();
  for (unsigned i = 0; i < N / part<T>; i++)
    whole.insert(i, aie::load_v<part<T>>(from + i * part<T>));
  return whole;
}

template <unsigned N, class T> static void store(T *to, const aie::vector<T, N> &whole) {
  for (unsigned i = 0; i < N / part<T>; i++)
    aie::store_v(to + i * part<T>, whole.template extract<part<T>>(i));
}

extern "C" void clear(int32_t *c) {
  for (unsigned i = 0; i < side * side; i += part<int32_t>)
    aie::store_v(c + i, aie::zeros<int32_t, part<int32_t>>());
}

// c += a b
extern "C" void multiply_add(const int8_t *a, const int8_t *b, int32_t *c) {
  for (unsigned row = 0; row < rows; row++) {
    for (unsigned column = 0; column < columns; column++) {
      int32_t *out = c + (row * columns + column) * Block::size_C;
      Block sum(load<Block::size_C>(out));
      for (unsigned k = 0; k < depth; k++)
        sum.mac(load<Block::size_A>(a + (row * depth + k) * Block::size_A),
                load<Block::size_B>(b + (k * columns + column) * Block::size_B));
      store(out, sum.to_vector<int32_t>());
    }
  }
}
