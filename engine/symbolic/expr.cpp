// Walks over an expression: searching, substituting, evaluating and hashing.
#include <algorithm>

#include "engine/core/rng.h"
#include "engine/symbolic/integer.h"
#include "engine/symbolic/polynomial.h"

namespace diverge::symbolic {
namespace {

template <class Predicate>
bool any_symbol(const Expr& expr, const Predicate& predicate) {
  for (const Monomial& term : expr.terms()) {
    for (const AtomPtr& atom : term.factors) {
      const bool found = atom->kind == AtomKind::Symbol
                             ? predicate(atom->symbol)
                             : any_symbol(atom->left, predicate) || any_symbol(atom->right, predicate);
      if (found) return true;
    }
  }
  return false;
}

std::optional<Expr> try_substitute(const Expr& expr, const Substitution& replacement) {
  if (expr.is_constant()) return std::nullopt;
  return replace_atoms(expr, [&](const AtomPtr& atom) -> std::optional<Expr> {
    if (atom->kind == AtomKind::Symbol) return replacement(atom->symbol);
    const std::optional<Expr> left = try_substitute(atom->left, replacement);
    if ((atom->kind == AtomKind::And && left == 0) || (atom->kind == AtomKind::Or && left == 1)) return left;
    const std::optional<Expr> right = try_substitute(atom->right, replacement);
    if (!left && !right) return std::nullopt;
    return combine(atom->kind, left.value_or(atom->left), right.value_or(atom->right));
  });
}

int64_t evaluate_atom(const Atom& atom, const Bindings& bindings) {
  if (atom.kind == AtomKind::Symbol) return bindings.at(atom.symbol);
  const int64_t left = evaluate(atom.left, bindings);
  const auto right = [&] { return evaluate(atom.right, bindings); };
  switch (atom.kind) {
    case AtomKind::TruncDiv: return integer::trunc_div(left, right());
    case AtomKind::Mod: return integer::mod(left, right());
    case AtomKind::Min: return std::min(left, right());
    case AtomKind::Max: return std::max(left, right());
    case AtomKind::Zero: return left == 0;
    case AtomKind::NonZero: return left != 0;
    case AtomKind::NonNegative: return left >= 0;
    case AtomKind::And: return left != 0 && right() != 0;
    case AtomKind::Or: return left != 0 || right() != 0;
    default: return integer::floor_div(left, right());
  }
}

}  // namespace

const Atom* Expr::as_atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Monomial& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

std::optional<Symbol> Expr::as_symbol() const {
  const Atom* atom = as_atom();
  if (atom == nullptr || atom->kind != AtomKind::Symbol) return std::nullopt;
  return atom->symbol;
}

bool Expr::contains(SymbolKind kind) const {
  return any_symbol(*this, [&](Symbol symbol) { return symbol.kind == kind; });
}

bool Expr::contains(Symbol symbol) const {
  return any_symbol(*this, [&](Symbol other) { return other == symbol; });
}

Expr substitute(const Expr& expr, const Substitution& replacement) {
  return try_substitute(expr, replacement).value_or(expr);
}

Expr substitute(const Expr& expr, Symbol symbol, const Expr& value) {
  return substitute(expr,
                    [&](Symbol other) { return other == symbol ? std::optional(value) : std::nullopt; });
}

std::vector<Symbol> symbols_of(const Expr& expr) {
  std::vector<Symbol> symbols;
  any_symbol(expr, [&](Symbol symbol) {
    if (std::find(symbols.begin(), symbols.end(), symbol) == symbols.end()) symbols.push_back(symbol);
    return false;
  });
  std::sort(symbols.begin(), symbols.end(), [](Symbol a, Symbol b) { return a.id < b.id; });
  return symbols;
}

void Bindings::bind(Symbol symbol, int64_t value) {
  if (symbol.kind == SymbolKind::Index) throw InternalError("symbolic: a loop variable cannot be bound");
  if (symbol.id >= values_.size()) values_.resize(symbol.id + 1);
  values_[symbol.id] = value;
}

std::optional<int64_t> Bindings::find(Symbol symbol) const {
  return symbol.kind != SymbolKind::Index && symbol.id < values_.size() ? values_[symbol.id] : std::nullopt;
}

int64_t Bindings::at(Symbol symbol) const {
  if (const auto value = find(symbol)) return *value;
  throw InternalError("symbolic: {} is not bound", to_string(symbol));
}

int64_t evaluate(const Expr& expr, const Bindings& bindings) {
  int64_t sum = expr.constant();
  for (const Monomial& term : expr.terms()) {
    int64_t value = term.coefficient;
    for (const AtomPtr& atom : term.factors) value = integer::mul(value, evaluate_atom(*atom, bindings));
    sum = integer::add(sum, value);
  }
  return sum;
}

bool evaluate(const Cond& condition, const Bindings& bindings) {
  return evaluate(condition.as_int(), bindings) != 0;
}

std::vector<int64_t> evaluate(const Exprs& exprs, const Bindings& bindings) {
  std::vector<int64_t> values;
  values.reserve(exprs.size());
  for (const Expr& expr : exprs) values.push_back(evaluate(expr, bindings));
  return values;
}

uint64_t hash(const Expr& expr) {
  auto result = static_cast<uint64_t>(expr.constant());
  for (const Monomial& term : expr.terms()) {
    result = mix(result, term.coefficient);
    for (const AtomPtr& atom : term.factors) {
      const uint64_t operands = atom->kind == AtomKind::Symbol
                                    ? mix(static_cast<uint64_t>(atom->symbol.kind), atom->symbol.id)
                                    : mix(hash(atom->left), hash(atom->right));
      result = mix(result + static_cast<uint64_t>(atom->kind), operands);
    }
  }
  return result;
}

}  // namespace diverge::symbolic
