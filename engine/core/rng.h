// Seeded randomness and hashing whose results are the same with every compiler and standard library.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>
#include <vector>

namespace diverge {

// SplitMix64's finalizer over two words.
constexpr uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t z = (a ^ (a >> 32)) * 0xd6e8feb86659fd93ULL + (b + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31);
}

// FNV-1a, finalized. Stored identifiers depend on it, so it must not change.
constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325ULL;
  for (char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3ULL;
  return mix(hash, text.size());
}

class Rng {
 public:
  explicit Rng(uint64_t seed) : seed_(seed) {}

  uint64_t next() { return mix(seed_, counter_++); }
  // In [0, bound), for a positive bound.
  int64_t below(int64_t bound) { return static_cast<int64_t>(next() % static_cast<uint64_t>(bound)); }
  // In [low, high].
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  // In [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }

  template <class Range>
  auto pick(const Range& items) {
    return std::begin(items)[below(static_cast<int64_t>(std::size(items)))];
  }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(static_cast<int64_t>(items.size()))];
  }

  // An index, with probability in proportion to its weight. Some weight must be positive.
  size_t weighted(const std::vector<double>& weights) {
    double total = 0;
    for (double weight : weights) total += weight;
    double remaining = unit() * total;
    size_t last = 0;
    for (size_t i = 0; i < weights.size() && remaining >= 0; ++i) {
      if (weights[i] > 0) last = i;
      remaining -= weights[i];
    }
    return last;
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (size_t i = items.size(); i > 1; --i)
      std::iter_swap(&items[i - 1], &items[below(static_cast<int64_t>(i))]);
  }

 private:
  uint64_t seed_;
  uint64_t counter_ = 0;
};

}  // namespace diverge
