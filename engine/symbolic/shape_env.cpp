#include "engine/symbolic/shape_env.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/symbolic/integer.h"
#include "engine/symbolic/polynomial.h"

namespace diverge::symbolic {
namespace {

// expr = slope * symbol + rest, where neither part contains the symbol.
struct Linear {
  Expr slope;
  Expr rest;
};

std::optional<Linear> linear_in(const Expr& expr, Symbol symbol) {
  auto [slope, rest] = divide(expr, symbol);
  if (slope == 0 || slope.contains(symbol) || rest.contains(symbol)) return std::nullopt;
  return Linear{std::move(slope), std::move(rest)};
}

// The symbol that is bound last at run time. A fact may be used to rewrite that symbol alone: the fact is
// tested when it is bound, and code that runs earlier has no right to it.
Symbol last_bound(const Expr& expr) {
  const std::vector<Symbol> symbols = symbols_of(expr);
  return *std::max_element(symbols.begin(), symbols.end());
}

DataDependent data_dependent(const std::string& what) {
  return {"cannot determine {}: it depends on data, and no check settles it", what};
}

}  // namespace

ShapeEnv::ShapeEnv(std::vector<SymbolInfo> symbols, std::vector<Cond> guards,
                   std::vector<Assertion> assertions, std::vector<Cond> facts)
    : symbols_(std::move(symbols)),
      guards_(std::move(guards)),
      assertions_(std::move(assertions)),
      facts_(std::move(facts)) {
  for (const SymbolInfo& info : symbols_) {
    if (info.hint) hints_.bind(info.symbol, *info.hint);
  }
}

Symbol ShapeEnv::add_symbol(SymbolKind kind, Range range, std::optional<int64_t> hint) {
  const Symbol symbol{kind, static_cast<int>(symbols_.size())};
  if (range.low > range.high || (hint && !range.contains(*hint))) {
    throw InternalError("symbolic: {} cannot be in {}", to_string(symbol), to_string(range));
  }
  symbols_.push_back({.symbol = symbol, .range = range, .hint = hint});
  if (hint) hints_.bind(symbol, *hint);
  return symbol;
}

Expr ShapeEnv::new_backed(int64_t hint, const Source& source, Range range) {
  Expr symbol = add_symbol(SymbolKind::Backed, range, hint);
  symbols_.back().source = source;
  if (range.low != Range::kNoLow) guards_.push_back(ge(symbol, range.low));
  if (range.high != Range::kNoHigh) guards_.push_back(le(symbol, range.high));
  return symbol;
}

Expr ShapeEnv::new_unbacked(Range range) { return add_symbol(SymbolKind::Unbacked, range, std::nullopt); }

Expr ShapeEnv::new_temporary(int64_t hint, Range range) {
  return add_symbol(SymbolKind::Temporary, range, hint);
}

bool ShapeEnv::solve(const Expr& a, const Expr& b) {
  const Expr zero = replaced(a - b);
  if (hint(zero) != 0) return false;
  for (const Symbol symbol : symbols_of(zero)) {
    if (symbol.kind != SymbolKind::Temporary) continue;
    std::optional<Linear> linear = linear_in(zero, symbol);
    if (linear && hint(linear->slope) < 0) linear = Linear{-linear->slope, -linear->rest};
    if (!linear || hint(linear->slope) == 0) continue;
    const Expr solution = exact_div(-linear->rest, linear->slope);
    // The solution is one only for calls in which the division is exact, and the result is in range.
    if (!solution.contains(SymbolKind::Temporary)) {
      const Range range = symbols_[symbol.id].range;
      if (!linear->slope.contains(SymbolKind::Temporary) && !linear->rest.contains(SymbolKind::Temporary)) {
        decide(ne(linear->slope, 0));
        decide(eq(mod(linear->rest, linear->slope), 0));
      }
      if (range.low != Range::kNoLow) decide(ge(solution, range.low));
      if (range.high != Range::kNoHigh) decide(le(solution, range.high));
    }
    symbols_[symbol.id].replacement = solution;
    return true;
  }
  return false;
}

RangeOfSymbol ShapeEnv::ranges() const {
  return [this](Symbol symbol) {
    return symbol.kind == SymbolKind::Index ? Range{.low = 0} : symbols_.at(symbol.id).range;
  };
}

Expr ShapeEnv::replaced(const Expr& expr) const {
  if (expr.is_constant()) return expr;
  return substitute(expr, [this](Symbol symbol) -> std::optional<Expr> {
    if (symbol.kind == SymbolKind::Index || !symbols_.at(symbol.id).replacement) return std::nullopt;
    return replaced(*symbols_[symbol.id].replacement);
  });
}

Expr ShapeEnv::simplify(const Expr& expr) const {
  return expr.is_constant() ? expr : symbolic::simplify(replaced(expr), ranges());
}

Cond ShapeEnv::simplify(const Cond& condition) const {
  const Cond simpler(simplify(condition.as_int()));
  if (simpler.as_int().is_constant() || facts_.empty()) return simpler;
  if (follows(simpler)) return Cond(true);
  return follows(!simpler) ? Cond(false) : simpler;
}

bool ShapeEnv::follows(const Cond& condition) const {
  if (std::find(facts_.begin(), facts_.end(), condition) != facts_.end()) return true;
  const Atom* atom = condition.as_int().as_atom();
  if (atom == nullptr) return condition.is_true();
  // x >= 0 follows from y >= 0 if x >= y.
  const auto is_implied = [&](const Expr& nonnegative) {
    return std::any_of(facts_.begin(), facts_.end(), [&](const Cond& fact) {
      const Atom& known = *fact.as_int().as_atom();
      if (known.kind != AtomKind::NonNegative && known.kind != AtomKind::Zero) return false;
      return is_nonnegative(nonnegative - known.left, ranges()) ||
             (known.kind == AtomKind::Zero && is_nonnegative(nonnegative + known.left, ranges()));
    });
  };
  switch (atom->kind) {
    case AtomKind::NonNegative: return is_implied(atom->left);
    case AtomKind::NonZero: return is_implied(atom->left - 1) || is_implied(Expr(-1) - atom->left);
    case AtomKind::And: return follows(Cond(atom->left)) && follows(Cond(atom->right));
    case AtomKind::Or: return follows(Cond(atom->left)) || follows(Cond(atom->right));
    default: return false;
  }
}

Range ShapeEnv::range(const Expr& expr) const { return range_of(simplify(expr), ranges()); }

std::optional<int64_t> ShapeEnv::hint(const Expr& expr) const {
  const Expr simpler = expr.contains(SymbolKind::Unbacked) ? simplify(expr) : expr;
  if (simpler.contains(SymbolKind::Unbacked)) return std::nullopt;
  return evaluate(simpler, hints_);
}

std::optional<bool> ShapeEnv::known(const Cond& condition) const {
  const Cond simpler = simplify(condition);
  return simpler.as_int().is_constant() ? std::optional(simpler.is_true()) : std::nullopt;
}

std::optional<bool> ShapeEnv::try_decide(const Cond& condition) {
  const Cond open = simplify(condition);
  if (open.as_int().is_constant()) return open.is_true();
  if (open.as_int().contains(SymbolKind::Temporary)) {
    throw InternalError("symbolic: a temporary symbol reached the guard {}", to_string(open));
  }
  if (!open.as_int().contains(SymbolKind::Unbacked)) {
    const bool truth = evaluate(open, hints_);
    const Cond guard = truth ? open : !open;
    guards_.push_back(guard);
    assume(guard);
    return truth;
  }
  // One side of a conjunction or a disjunction can settle it without the other.
  const Atom& atom = *open.as_int().as_atom();
  if (atom.kind != AtomKind::And && atom.kind != AtomKind::Or) return std::nullopt;
  const bool settling = atom.kind == AtomKind::Or;
  const std::optional<bool> left = try_decide(Cond(atom.left));
  if (left == settling) return left;
  const std::optional<bool> right = try_decide(Cond(atom.right));
  return left || right == settling ? right : std::nullopt;
}

bool ShapeEnv::decide(const Cond& condition) {
  if (const std::optional<bool> truth = try_decide(condition)) return *truth;
  throw data_dependent("whether " + to_string(simplify(condition)));
}

int64_t ShapeEnv::specialize(const Expr& expr) {
  const std::optional<int64_t> value = hint(expr);
  if (!value) throw data_dependent("the value of " + to_string(simplify(expr)));
  decide(eq(expr, *value));
  return *value;
}

void ShapeEnv::check(const Cond& condition, const std::string& message) {
  if (const std::optional<bool> truth = try_decide(condition)) {
    if (!*truth) throw InvalidProgram(message);
    return;
  }
  const Cond open = simplify(condition);
  const Atom* atom = open.as_int().as_atom();
  if (atom != nullptr && atom->kind == AtomKind::And) {
    check(Cond(atom->left), message);
    check(Cond(atom->right), message);
    return;
  }
  assertions_.push_back({open, message});
  assume(open);
}

void ShapeEnv::presume(const Cond& condition, const std::string& message) {
  const size_t first = assertions_.size();
  try {
    check(condition, message);
  } catch (const InvalidProgram&) {
    throw Unsupported(message);  // a false presumption is no fault of the program's
  }
  for (size_t i = first; i < assertions_.size(); ++i) assertions_[i].presumed = true;
}

void ShapeEnv::assume(const Cond& condition) {
  const Atom* atom = condition.as_int().as_atom();
  if (atom == nullptr) return;
  if (atom->kind == AtomKind::And) {
    assume(Cond(atom->left));
    assume(simplify(Cond(atom->right)));
    return;
  }
  facts_.push_back(condition);
  if (atom->kind == AtomKind::NonNegative) narrow(atom->left);
  if (atom->kind == AtomKind::Zero) equate(atom->left);
  if (atom->kind == AtomKind::NonZero) {
    if (is_nonnegative(atom->left, ranges())) narrow(atom->left - 1);
    if (is_nonnegative(-atom->left, ranges())) narrow(Expr(-1) - atom->left);
  }
}

void ShapeEnv::narrow(const Expr& nonnegative) {
  const Symbol symbol = last_bound(nonnegative);
  const std::optional<Linear> linear = linear_in(nonnegative, symbol);
  if (!linear || !linear->slope.is_constant()) return;
  // slope * symbol >= -rest >= -highest
  const int64_t highest = range_of(linear->rest, ranges()).high;
  if (highest == Range::kNoHigh) return;
  const int64_t slope = linear->slope.constant();
  Range range = symbols_[symbol.id].range;
  if (slope > 0) {
    range.low = std::max(range.low, integer::mul(integer::floor_div(highest, slope), -1));
  } else {
    range.high = std::min(range.high, integer::floor_div(highest, integer::mul(slope, -1)));
  }
  // An empty range means that an assertion always fails. It will, at run time.
  if (range.low <= range.high) symbols_[symbol.id].range = range;
}

void ShapeEnv::equate(const Expr& zero) {
  const Symbol symbol = last_bound(zero);
  const std::optional<Linear> linear = linear_in(zero, symbol);
  if (!linear || (linear->slope != 1 && linear->slope != -1) || symbols_[symbol.id].replacement) return;
  const Expr value = -linear->rest * linear->slope;
  const Range range = symbols_[symbol.id].range;
  symbols_[symbol.id].replacement = value;
  // The symbol's range is now a fact about its value. Where that is news, it is guarded or asserted in its
  // own right, so that it is tested before the code that it may simplify.
  const std::string message = fmt::format("{} must be in {}", to_string(value), to_string(range));
  if (range.low != Range::kNoLow) check(ge(value, range.low), message);
  if (range.high != Range::kNoHigh) check(le(value, range.high), message);
}

bool ShapeEnv::guards_hold(const Bindings& bindings) const {
  return std::all_of(guards_.begin(), guards_.end(),
                     [&](const Cond& guard) { return evaluate(guard, bindings); });
}

}  // namespace diverge::symbolic
