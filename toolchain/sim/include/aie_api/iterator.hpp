// Iterators over the vectors or the elements of a buffer.
#pragma once

#include "memory.hpp"

namespace aie {

inline constexpr size_t dynamic_extent = SIZE_MAX;

// A vector in memory at any address, which is read or written when it is used.
template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none> class unaligned_vector_ref {
  T *place_;

public:
  using value_type = std::remove_const_t<T>;
  using vector_type = vector<value_type, N>;
  using is_vector = void;

  static constexpr unsigned size() { return N; }

  explicit unaligned_vector_ref(T *place) : place_(place) {}
  unaligned_vector_ref(const unaligned_vector_ref &) = default;

  NPU_SIM_INLINE operator vector_type() const { return load_unaligned_v<N>(place_); }
  NPU_SIM_INLINE void operator=(const vector_type &v) const { store_unaligned_v(place_, v); }
  NPU_SIM_INLINE void operator=(const unaligned_vector_ref &other) const {
    *this = vector_type(other);
  }
};

namespace detail {

// A way of looking at memory has a `stride` in units of `T`, and can `peek` at a place.
template <class T> struct elements {
  using value_type = T;
  static constexpr ptrdiff_t stride = 1;
  static T &peek(T *place) { return *place; }
};

template <class T, unsigned N> struct aligned_vectors {
  using vector_type = vector<std::remove_const_t<T>, N>;
  using value_type = vector_type;
  static constexpr ptrdiff_t stride = vector_type::bytes() / sizeof(T);

  // What the caller will do with the reference is unknown, so a fault is reported as a load.
  NPU_SIM_INLINE static auto &peek(T *place) {
    model::check(model::access::load, place, vector_type::bytes(),
                 model::alignment_of_access(vector_type::bytes()));
    return *reinterpret_cast<model::pick<std::is_const_v<T>, const vector_type, vector_type> *>(
        place);
  }
};

template <class T, unsigned N> struct unaligned_vectors : aligned_vectors<T, N> {
  static auto peek(T *place) { return unaligned_vector_ref<T, N>(place); }
};

enum walk : unsigned { forward = 0, jumps = 1, wraps = 2 };

// Walks memory through `View`. One that wraps does so after `Size` elements, or `size` if dynamic.
template <class T, class View, unsigned Walk, size_t Size = dynamic_extent> class cursor {
  T *place_, *start_;
  ptrdiff_t size_;

  cursor &advance(ptrdiff_t steps) {
    place_ += steps * View::stride;
    if constexpr (Walk & wraps)
      place_ = start_ + ((place_ - start_) % size_ + size_) % size_;
    return *this;
  }

public:
  using value_type = typename View::value_type;
  using difference_type = ptrdiff_t;

  cursor(T *start, size_t size = Size) : cursor(start, start, size) {}
  cursor(T *place, T *start, size_t size = Size) : place_(place), start_(start), size_(size) {}

  NPU_SIM_INLINE decltype(auto) operator*() const { return View::peek(place_); }
  NPU_SIM_INLINE decltype(auto) operator[](ptrdiff_t i) const { return *(*this + i); }
  NPU_SIM_INLINE auto operator->() const { return &**this; }

  cursor &operator++() { return advance(1); }
  cursor operator++(int) { return cursor(advance(1)).advance(-1); }

  auto &operator+=(ptrdiff_t steps) {
    static_assert(Walk & jumps, "a circular or unaligned iterator only steps forward, with ++; "
                                "a random_circular one can jump");
    return advance(steps);
  }
  auto &operator-=(ptrdiff_t steps) { return *this += -steps; }
  auto &operator--() { return *this -= 1; }
  auto operator--(int) { return --*this + 1; }
  auto operator+(ptrdiff_t steps) const { return cursor(*this) += steps; }
  auto operator-(ptrdiff_t steps) const { return cursor(*this) -= steps; }

  bool operator==(const cursor &other) const { return place_ == other.place_; }
  NPU_SIM_REFUSED("two iterators compare only with == and !=") operator<(const cursor &) const;
  NPU_SIM_REFUSED("two iterators compare only with == and !=") operator-(const cursor &) const;
};

} // namespace detail

// Each kind has a type and a function to begin with, and the same again for constant memory.
#define NPU_SIM_VECTOR_ITERATOR(type, begin, View, walk)                                         \
  template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>                        \
  using type = detail::cursor<T, detail::View<T, N>, detail::walk>;                              \
  template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>                        \
  using const_##type = type<const T, N>;                                                         \
  template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T> auto begin(T *start) { \
    static_assert(Elem<T>, "aie::" #begin NPU_SIM_LOADS);                                        \
    return type<T, N>(start);                                                                    \
  }                                                                                              \
  template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>                        \
  auto c##begin(const T *start) {                                                                \
    return const_##type<T, N>(start);                                                            \
  }

NPU_SIM_VECTOR_ITERATOR(vector_iterator, begin_vector, aligned_vectors, jumps)
NPU_SIM_VECTOR_ITERATOR(restrict_vector_iterator, begin_restrict_vector, aligned_vectors, jumps)
NPU_SIM_VECTOR_ITERATOR(unaligned_vector_iterator, begin_unaligned_vector, unaligned_vectors,
                        forward)

template <unsigned N, aie_dm_resource = aie_dm_resource::none> auto begin_vectors(auto *...starts) {
  return std::tuple(begin_vector<N>(starts)...);
}
template <unsigned N, aie_dm_resource = aie_dm_resource::none>
auto cbegin_vectors(auto *...starts) {
  return std::tuple(cbegin_vector<N>(starts)...);
}

// The size is a template argument, a last argument, or that of an array.
#define NPU_SIM_CIRCULAR_BEGIN(name, constness, lanes, ...)                      \
  template <lanes size_t Size, aie_dm_resource = aie_dm_resource::none, class T> \
  auto name(constness T *start) {                                                \
    return __VA_ARGS__ Size > (start);                                           \
  }                                                                              \
  template <lanes aie_dm_resource = aie_dm_resource::none, class T>              \
  auto name(constness T *start, size_t size) {                                   \
    return __VA_ARGS__ dynamic_extent > (start, size);                           \
  }                                                                              \
  template <lanes aie_dm_resource = aie_dm_resource::none, class T, size_t Size> \
  auto name(constness T(&array)[Size]) {                                         \
    return __VA_ARGS__ Size > (array);                                           \
  }
#define NPU_SIM_WITH_LANES unsigned N,
#define NPU_SIM_CIRCULAR_BEGINS(begin, constness, kind)                                \
  NPU_SIM_CIRCULAR_BEGIN(begin##_##kind, constness, , kind##_iterator < constness T, ) \
  NPU_SIM_CIRCULAR_BEGIN(begin##_vector_##kind, constness, NPU_SIM_WITH_LANES,         \
                         vector_##kind##_iterator < constness T, N, )

#define NPU_SIM_CIRCULAR_ITERATORS(kind, walk)                                                   \
  template <class T, size_t Size = dynamic_extent, aie_dm_resource = aie_dm_resource::none>      \
  using kind##_iterator = detail::cursor<T, detail::elements<T>, walk, Size>;                    \
  template <class T, unsigned N, size_t Size = dynamic_extent,                                   \
            aie_dm_resource = aie_dm_resource::none>                                             \
  using vector_##kind##_iterator = detail::cursor<T, detail::aligned_vectors<T, N>, walk, Size>; \
  template <class T, size_t Size = dynamic_extent, aie_dm_resource = aie_dm_resource::none>      \
  using const_##kind##_iterator = kind##_iterator<const T, Size>;                                \
  template <class T, unsigned N, size_t Size = dynamic_extent,                                   \
            aie_dm_resource = aie_dm_resource::none>                                             \
  using const_vector_##kind##_iterator = vector_##kind##_iterator<const T, N, Size>;             \
  NPU_SIM_CIRCULAR_BEGINS(begin, , kind)                                                         \
  NPU_SIM_CIRCULAR_BEGINS(cbegin, const, kind)

NPU_SIM_CIRCULAR_ITERATORS(circular, detail::wraps)
NPU_SIM_CIRCULAR_ITERATORS(random_circular, detail::wraps | detail::jumps)

// Steps by each of its offsets in turn.
template <class T, unsigned Steps> class pattern_iterator {
  T *place_;
  ptrdiff_t offsets_[Steps];
  unsigned next_ = 0;

public:
  using value_type = T;

  pattern_iterator(T *start, auto... offsets) : place_(start), offsets_{offsets...} {
    static_assert(sizeof...(offsets) == Steps, "a pattern needs one offset for each step");
  }

  T &operator*() const { return *place_; }
  T *operator->() const { return place_; }
  bool operator==(const pattern_iterator &other) const { return place_ == other.place_; }

  pattern_iterator &operator++() {
    place_ += offsets_[next_];
    next_ = (next_ + 1) % Steps;
    return *this;
  }
  pattern_iterator operator++(int) {
    const pattern_iterator before = *this;
    return ++*this, before;
  }
};

template <class T, unsigned Steps> using const_pattern_iterator = pattern_iterator<const T, Steps>;

template <unsigned Steps, class T> auto begin_pattern(T *start, auto... offsets) {
  return pattern_iterator<T, Steps>(start, offsets...);
}
template <unsigned Steps, class T> auto cbegin_pattern(const T *start, auto... offsets) {
  return begin_pattern<Steps>(start, offsets...);
}

#define NPU_SIM_BOUND(name, offset)                                        \
  template <aie_dm_resource = aie_dm_resource::none, class T>              \
  T *name(T *start, [[maybe_unused]] size_t size) {                        \
    return start + offset;                                                 \
  }                                                                        \
  template <aie_dm_resource = aie_dm_resource::none, class T, size_t Size> \
  T *name(T(&array)[Size]) {                                               \
    return aie::name(array, Size);                                         \
  }                                                                        \
  template <aie_dm_resource = aie_dm_resource::none, class T>              \
  const T *c##name(const T *start, size_t size) {                          \
    return aie::name(start, size);                                         \
  }

NPU_SIM_BOUND(begin, 0)
NPU_SIM_BOUND(end, size)

} // namespace aie
