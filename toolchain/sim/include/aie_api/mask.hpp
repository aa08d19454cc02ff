// aie::mask: one truth value for each lane.
#pragma once

#include "vector.hpp"

namespace aie {

// A byte for each lane, not a bit, so that comparing and selecting stay vector operations.
template <unsigned N> class mask {
  using flags = model::lanes<uint8_t, N>;
  flags flags_{};

  template <class Word, class... Words> static constexpr auto from_words(Words... words) {
    constexpr unsigned width = 8 * sizeof(Word);
    static_assert(sizeof...(words) == (N < width ? 1 : N / width),
                  "a mask is made from exactly as many words as its lanes fill");
    const Word all[] = {Word(words)..., 0};
    return where([&](unsigned i) { return all[i / width] >> i % width & 1; });
  }

  template <class Word> constexpr Word word(unsigned index) const {
    constexpr unsigned width = 8 * sizeof(Word);
    Word bits = 0;
    for (unsigned i = 0; i < width && index * width + i < N; ++i)
      bits |= Word(test(index * width + i)) << i;
    return bits;
  }

public:
  static constexpr unsigned size() { return N; }

  template <class Test> NPU_SIM_INLINE static constexpr mask where(Test holds) {
    mask out;
    for (unsigned i = 0; i < N; ++i)
      out.flags_.cells[i] = holds(i);
    return out;
  }

  constexpr mask() = default;
  constexpr explicit mask(bool all) : mask(where([=](unsigned) { return all; })) {}
  template <class... Words>
    requires(std::is_integral_v<Words> && ...)
  constexpr explicit mask(const Words &...words) : mask(from_uint32(words...)) {}

  static constexpr auto from_uint32(auto... words) { return from_words<uint32_t>(words...); }
  static constexpr auto from_uint64(auto... words) {
    static_assert(((sizeof words == 8) && ...), "from_uint64 takes words of 64 bits, such as 1ull");
    return from_words<uint64_t>(words...);
  }

  template <unsigned M, size_t Count>
  static constexpr auto from_masks(const mask<M> (&parts)[Count]) {
    static_assert(M * Count == N, "from_masks takes masks of one size that fill the whole");
    return where([&](unsigned i) { return parts[i / M].test(i % M); });
  }
  template <unsigned M>
  static constexpr auto from_masks(const mask<M> &first, const auto &...more) {
    return from_masks<M, 1 + sizeof...(more)>({first, more...});
  }

  // The bits of a vector, from its lowest on.
  template <Vector V> static auto from_vector(const V &v) {
    static_assert(V::bits() >= N,
                  "the simulator makes a mask from one vector, of as many bits or more");
    const auto bytes = v.template cast_to<uint8_t>();
    return where([&](unsigned i) { return bytes.get(i / 8) >> i % 8 & 1; });
  }
  template <unsigned M> auto to_vector() const {
    vector<uint32_t, M> words;
    for (unsigned i = 0; 32 * i < N; ++i)
      words.set(to_uint32(i), i);
    return words;
  }

  constexpr uint32_t to_uint32(unsigned index) const { return word<uint32_t>(index); }
  constexpr uint64_t to_uint64(unsigned index) const { return word<uint64_t>(index); }
  constexpr auto to_uint32() const {
    static_assert(N <= 32, "to_uint32 of a mask of more than 32 lanes needs the index of a word");
    return word<uint32_t>(0);
  }
  constexpr auto to_uint64() const {
    static_assert(N == 64, "to_uint64 needs the index of a word, unless the mask has 64 lanes");
    return word<uint64_t>(0);
  }

  constexpr bool test(unsigned i) const { return flags_.cells[i]; }
  constexpr void set(unsigned i) { flags_.cells[i % N] = true; }
  constexpr void clear(unsigned i) { flags_.cells[i % N] = false; }

  constexpr unsigned count() const {
    unsigned total = 0;
    for (unsigned i = 0; i < N; ++i)
      total += flags_.cells[i];
    return total;
  }
  constexpr bool empty() const { return count() == 0; }
  constexpr bool full() const { return count() == N; }

  constexpr unsigned clz() const {
    unsigned zeros = 0;
    while (zeros < N && !test(N - 1 - zeros))
      ++zeros;
    return zeros;
  }

  template <unsigned M> constexpr auto extract(unsigned index) const {
    static_assert(M <= N, "a part cannot be larger than its mask");
    return mask<M>::where([&](unsigned i) { return test((index * M + i) % N); });
  }
  template <unsigned M> constexpr auto get_submask(unsigned index) const {
    return extract<M>(index);
  }

  template <unsigned M> constexpr auto grow() const { return mask<M>().insert(0, *this); }

  template <unsigned M> constexpr auto &insert(unsigned index, const mask<M> &part) {
    static_assert(M <= N, "a part cannot be larger than its mask");
    for (unsigned i = 0; i < M; ++i)
      flags_.cells[(index * M + i) % N] = part.test(i);
    return *this;
  }

  constexpr mask operator~() const {
    return where([&](unsigned i) { return !test(i); });
  }
  constexpr mask operator&(const mask &other) const {
    return where([&](unsigned i) { return test(i) & other.test(i); });
  }
  constexpr mask operator|(const mask &other) const {
    return where([&](unsigned i) { return test(i) | other.test(i); });
  }
  NPU_SIM_REFUSED("aie::mask has no ^; write (a & ~b) | (~a & b)") operator^(const mask &) const;
  constexpr mask operator<<(unsigned by) const {
    return where([&](unsigned i) { return i >= by && test(i - by); });
  }
  constexpr mask operator>>(unsigned by) const {
    return where([&](unsigned i) { return by < N - i && test(i + by); });
  }
  constexpr bool operator==(const mask &other) const {
    return where([&](unsigned i) { return test(i) == other.test(i); }).full();
  }
  constexpr mask &operator&=(const mask &other) { return *this = *this & other; }
  constexpr mask &operator|=(const mask &other) { return *this = *this | other; }
  constexpr mask &operator<<=(unsigned by) { return *this = *this << by; }
  constexpr mask &operator>>=(unsigned by) { return *this = *this >> by; }
};

} // namespace aie
