#include "engine/symbolic/range.h"

#include <algorithm>

#include "engine/symbolic/integer.h"
#include "engine/symbolic/polynomial.h"

namespace diverge::symbolic {
namespace {

constexpr int64_t kNoLow = Range::kNoLow;
constexpr int64_t kNoHigh = Range::kNoHigh;
// Each level of a proof can split it in two.
constexpr int kProofDepth = 4;

bool is_infinite(int64_t bound) { return bound == kNoLow || bound == kNoHigh; }

// A low bound is never +inf, nor a high bound -inf, even after an overflow.
Range between(int64_t low, int64_t high) { return {std::min(low, kNoHigh - 1), std::max(high, kNoLow + 1)}; }

int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum = 0;
  return a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? kNoHigh : kNoLow;
}

Range add(const Range& a, const Range& b) {
  return between(add_bounds(a.low, b.low, kNoLow), add_bounds(a.high, b.high, kNoHigh));
}

template <class Function>
Range at_corners(const Range& a, const Range& b, Function function) {
  const auto [low, high] = std::minmax(
      {function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return between(low, high);
}

Range multiply(const Range& a, const Range& b) { return at_corners(a, b, multiply_bounds); }

Range quotient_range(AtomKind kind, const Range& a, const Range& b) {
  if (b.low < 0 || b.high <= 0) return {};
  // A divisor is never zero where the quotient matters.
  return at_corners(a, {std::max<int64_t>(b.low, 1), b.high}, [&](int64_t x, int64_t y) {
    if (is_infinite(x)) return x;
    return kind == AtomKind::TruncDiv ? integer::trunc_div(x, y) : integer::floor_div(x, y);
  });
}

Range remainder_range(const Range& a, const Range& b) {
  const int64_t low = b.low >= 0 ? 0 : add_bounds(b.low, 1, kNoLow);
  const int64_t high = b.high <= 0 ? 0 : add_bounds(b.high, -1, kNoHigh);
  return {low, a.low >= 0 ? std::min(high, a.high) : high};
}

Range atom_range(const Atom& atom, const RangeOfSymbol& ranges) {
  if (atom.kind == AtomKind::Symbol) return ranges(atom.symbol);
  if (is_condition(atom.kind)) return {0, 1};
  const Range a = range_of(atom.left, ranges);
  const Range b = range_of(atom.right, ranges);
  switch (atom.kind) {
    case AtomKind::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case AtomKind::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case AtomKind::Mod: return remainder_range(a, b);
    default: return quotient_range(atom.kind, a, b);
  }
}

// Writing each symbol as its low bound plus a number that is not negative lets products cancel lower terms:
// s0*s1 - s0 becomes s0*s1 + s0 + 2*s1 + 2.
bool is_nonnegative_when_shifted(const Expr& expr, const RangeOfSymbol& ranges) {
  if (expr.terms().size() < 2 || expr.terms().front().factors.size() < 2) return false;
  bool is_bounded = true;
  const std::optional<Expr> shifted = replace_atoms(expr, [&](const AtomPtr& atom) -> std::optional<Expr> {
    const int64_t low = atom_range(*atom, ranges).low;
    is_bounded = is_bounded && low >= 0;
    // Any smaller bound is as sound, and a small one cannot overflow.
    return expr_of(atom) + std::clamp<int64_t>(low, 0, 64);
  });
  return is_bounded && shifted->constant() >= 0 &&
         std::all_of(shifted->terms().begin(), shifted->terms().end(),
                     [](const Monomial& term) { return term.coefficient > 0; });
}

bool prove_nonnegative(const Expr& expr, const RangeOfSymbol& ranges, int depth);

// Tries `expr` with an atom, which stands alone in `term`, replaced by expressions that bound it.
bool prove_by_bounding(const Expr& expr, const Monomial& term, const RangeOfSymbol& ranges, int depth) {
  const Atom& atom = *term.factors.front();
  const auto holds_with = [&](const Expr& value, const Expr& scale = 1) {
    return prove_nonnegative((expr - expr_of(term)) * scale + value * term.coefficient, ranges, depth - 1);
  };
  const bool is_added = term.coefficient > 0;
  switch (atom.kind) {
    case AtomKind::Min:
    case AtomKind::Max:
      return (atom.kind == AtomKind::Max) == is_added ? holds_with(atom.left) || holds_with(atom.right)
                                                      : holds_with(atom.left) && holds_with(atom.right);
    case AtomKind::Mod:  // a % b <= b - 1
      return !is_added && range_of(atom.right, ranges).low >= 0 && holds_with(atom.right - 1);
    case AtomKind::FloorDiv:
    case AtomKind::ExactDiv:  // a - b + 1 <= b * (a // b) <= a
      return range_of(atom.right, ranges).low > 0 &&
             holds_with(is_added ? atom.left - atom.right + 1 : atom.left, atom.right);
    default: return false;
  }
}

bool prove_nonnegative(const Expr& expr, const RangeOfSymbol& ranges, int depth) {
  const Range range = range_of(expr, ranges);
  if (range.low >= 0 || range.high < 0) return range.low >= 0;
  if (is_nonnegative_when_shifted(expr, ranges)) return true;
  if (depth == 0) return false;
  // Atoms are sorted with symbols first, so the last that stands alone is the one most worth opening.
  const Monomial& last = expr.terms().back();
  return last.factors.size() == 1 && prove_by_bounding(expr, last, ranges, depth);
}

// g*x compares with zero as x does, if g is positive.
Expr without_positive_factors(const Expr& expr, const RangeOfSymbol& ranges) {
  Expr result = expr;
  for (const AtomPtr& factor : common_factors(expr)) {
    if (atom_range(*factor, ranges).low > 0) result = divide(result, expr_of(factor)).quotient;
  }
  return result;
}

// What an atom comes to, given its simplified operands, if the ranges settle anything.
std::optional<Expr> settle(AtomKind kind, const Expr& a, const Expr& b, const RangeOfSymbol& ranges) {
  const auto holds = [&](const Expr& expr) { return is_nonnegative(expr, ranges); };
  switch (kind) {
    case AtomKind::Min:
    case AtomKind::Max:
      if (holds(b - a)) return kind == AtomKind::Min ? a : b;
      if (holds(a - b)) return kind == AtomKind::Min ? b : a;
      return std::nullopt;
    case AtomKind::TruncDiv:
      if (holds(a) && holds(b)) return floor_div(a, b);
      return std::nullopt;
    case AtomKind::FloorDiv:
    case AtomKind::Mod:
      if (holds(a) && holds(b - a - 1)) return kind == AtomKind::Mod ? a : Expr(0);
      return std::nullopt;
    case AtomKind::Zero:
    case AtomKind::NonZero:
    case AtomKind::NonNegative: {
      const Expr x = without_positive_factors(a, ranges);
      if (holds(Expr(-1) - x)) return kind == AtomKind::NonZero ? 1 : 0;
      if (holds(kind == AtomKind::NonNegative ? x : x - 1)) return kind == AtomKind::Zero ? 0 : 1;
      if (x != a) return combine(kind, x, 0);
      return std::nullopt;
    }
    default: return std::nullopt;
  }
}

std::optional<Expr> try_simplify(const Expr& expr, const RangeOfSymbol& ranges) {
  if (expr.is_constant()) return std::nullopt;
  return replace_atoms(expr, [&](const AtomPtr& atom) -> std::optional<Expr> {
    const Range range = atom_range(*atom, ranges);
    if (range.low == range.high) return range.low;
    if (atom->kind == AtomKind::Symbol) return std::nullopt;
    const std::optional<Expr> left = try_simplify(atom->left, ranges);
    if ((atom->kind == AtomKind::And && left == 0) || (atom->kind == AtomKind::Or && left == 1)) return left;
    const std::optional<Expr> right = try_simplify(atom->right, ranges);
    if (!left && !right) return settle(atom->kind, atom->left, atom->right, ranges);
    return simplify(combine(atom->kind, left.value_or(atom->left), right.value_or(atom->right)), ranges);
  });
}

}  // namespace

Range range_of(const Expr& expr, const RangeOfSymbol& ranges) {
  Range sum{expr.constant(), expr.constant()};
  for (const Monomial& term : expr.terms()) {
    Range product{term.coefficient, term.coefficient};
    for (const AtomPtr& atom : term.factors) product = multiply(product, atom_range(*atom, ranges));
    sum = add(sum, product);
  }
  return sum;
}

bool is_nonnegative(const Expr& expr, const RangeOfSymbol& ranges) {
  return prove_nonnegative(expr, ranges, kProofDepth);
}

Expr simplify(const Expr& expr, const RangeOfSymbol& ranges) {
  return try_simplify(expr, ranges).value_or(expr);
}

}  // namespace diverge::symbolic
