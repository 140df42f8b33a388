#include "engine/backends/vm/tile.h"

#include <algorithm>
#include <array>

#include "engine/core/tensor.h"

namespace diverge::backends::vm {
namespace {

using symbolic::AtomKind;

// Enough to make the cost of dispatch small, and few enough for a kernel's values to stay in the first cache.
constexpr int64_t kMaxLanes = 128;

// Unsigned arithmetic wraps.
Lane multiply_add(Lane a, Lane b, Lane c) { return static_cast<Lane>(static_cast<uint64_t>(a) * b + c); }

Lane apply(AtomKind kind, Lane a, Lane b) {
  switch (kind) {
    case AtomKind::Min: return std::min(a, b);
    case AtomKind::Max: return std::max(a, b);
    case AtomKind::Zero: return to_lane(a == 0);
    case AtomKind::NonZero: return to_lane(a != 0);
    case AtomKind::NonNegative: return to_lane(a >= 0);
    case AtomKind::And: return a & b;
    case AtomKind::Or: return a | b;
    default: break;
  }
  if (b == 0 || b == -1) return kind == AtomKind::Mod ? 0 : multiply_add(a, b, 0);
  const bool rounds_down = kind != AtomKind::TruncDiv && a % b != 0 && (a < 0) != (b < 0);
  if (kind == AtomKind::Mod) return a % b + (rounds_down ? b : 0);
  return a / b - (rounds_down ? 1 : 0);
}

}  // namespace

Tile::Tile(std::vector<int64_t> extents, const symbolic::Bindings& bindings)
    : extents_(std::move(extents)),
      bindings_(bindings),
      remaining_(count_elements(extents_)),
      capacity_(std::min(remaining_, kMaxLanes)),
      next_(extents_.size()),
      variables_(extents_.size() * capacity_) {}

bool Tile::advance() {
  size_ = std::min(remaining_, kMaxLanes);
  remaining_ -= static_cast<int64_t>(size_);
  for (size_t lane = 0; lane < size_; ++lane) {
    for (size_t loop = 0; loop < next_.size(); ++loop) variables_[loop * capacity_ + lane] = next_[loop];
    for (size_t loop = next_.size(); loop-- > 0 && ++next_[loop] == extents_[loop];) next_[loop] = 0;
  }
  return size_ > 0;
}

void Tile::evaluate(const symbolic::Expr& expr, Lanes result) const {
  std::fill(result.begin(), result.end(), expr.constant());
  std::array<Lane, kMaxLanes> product;
  std::array<Lane, kMaxLanes> factor;
  for (const symbolic::Monomial& term : expr.terms()) {
    evaluate(*term.factors.front(), Lanes(product).first(size_));
    for (size_t k = 1; k < term.factors.size(); ++k) {
      evaluate(*term.factors[k], Lanes(factor).first(size_));
      for (size_t i = 0; i < size_; ++i) product[i] = multiply_add(product[i], factor[i], 0);
    }
    for (size_t i = 0; i < size_; ++i) result[i] = multiply_add(product[i], term.coefficient, result[i]);
  }
}

void Tile::evaluate(const symbolic::Atom& atom, Lanes result) const {
  if (atom.kind != AtomKind::Symbol) {
    std::array<Lane, kMaxLanes> right;
    evaluate(atom.left, result);
    evaluate(atom.right, Lanes(right).first(size_));
    for (size_t i = 0; i < size_; ++i) result[i] = apply(atom.kind, result[i], right[i]);
  } else if (atom.symbol.kind == symbolic::SymbolKind::Index) {
    std::copy_n(&variables_.at(atom.symbol.id * capacity_), size_, result.begin());
  } else {
    std::fill(result.begin(), result.end(), bindings_.at(atom.symbol));
  }
}

}  // namespace diverge::backends::vm
