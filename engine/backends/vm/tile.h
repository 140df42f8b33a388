// A run of consecutive points of a loop nest, and index expressions evaluated over it.
#pragma once

#include "engine/backends/vm/lanes.h"

namespace diverge::backends::vm {

class Tile {
 public:
  // Starts before the first point. `bindings` must outlive this.
  Tile(std::vector<int64_t> extents, const symbolic::Bindings& bindings);

  // Moves on to the next points, in row-major order. False if there are none.
  bool advance();
  size_t size() const { return size_; }
  // No tile of this loop nest is larger.
  size_t capacity() const { return capacity_; }

  // `result` has size() lanes.
  void evaluate(const symbolic::Expr& expr, Lanes result) const;

 private:
  void evaluate(const symbolic::Atom& atom, Lanes result) const;

  std::vector<int64_t> extents_;
  const symbolic::Bindings& bindings_;
  int64_t remaining_ = 1;
  size_t capacity_ = 0;
  size_t size_ = 0;
  std::vector<int64_t> next_;    // the point after this tile
  std::vector<Lane> variables_;  // `capacity_` lanes for each loop
};

}  // namespace diverge::backends::vm
