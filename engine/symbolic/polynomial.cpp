#include "engine/symbolic/polynomial.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "engine/symbolic/integer.h"

namespace diverge::symbolic {
namespace {

using Factors = std::vector<AtomPtr>;

std::strong_ordering compare_atoms(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == AtomKind::Symbol) return a->symbol <=> b->symbol;
  const auto order = compare(a->left, b->left);
  return std::is_neq(order) ? order : compare(a->right, b->right);
}

bool atom_before(const AtomPtr& a, const AtomPtr& b) { return std::is_lt(compare_atoms(a, b)); }

// Higher degrees first. Multiplication preserves this order, which is why long division ends.
std::strong_ordering compare_factors(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (size_t i = 0; i < a.size(); ++i) {
    if (const auto order = compare_atoms(a[i], b[i]); std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

void append_scaled(std::vector<Monomial>& terms, const Expr& expr, int64_t scale) {
  if (scale == 0) return;
  for (const Monomial& term : expr.terms())
    terms.push_back({integer::mul(term.coefficient, scale), term.factors});
}

Expr add_scaled(const Expr& a, const Expr& b, int64_t scale) {
  const int64_t constant = integer::add(a.constant(), integer::mul(b.constant(), scale));
  if (b.is_constant()) return a.with_constant(constant);
  std::vector<Monomial> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, scale);
  return {constant, std::move(terms)};
}

// A term without factors stands for a constant here.
std::optional<Expr> divide_term(const Monomial& a, const Monomial& b) {
  if (integer::mod(a.coefficient, b.coefficient) != 0) return std::nullopt;
  if (!std::includes(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(), atom_before)) {
    return std::nullopt;
  }
  Monomial quotient{integer::trunc_div(a.coefficient, b.coefficient), {}};
  std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                      std::back_inserter(quotient.factors), atom_before);
  return expr_of(quotient);
}

Factors intersection(const Factors& a, const Factors& b) {
  Factors both;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both), atom_before);
  return both;
}

int64_t gcd(int64_t a, int64_t b) {
  return std::gcd(a < 0 ? integer::mul(a, -1) : a, b < 0 ? integer::mul(b, -1) : b);
}

int64_t within_limit(int64_t size) {
  if (size > kMaxTreeSize) throw Unsupported("an expression for a size has more than {} parts", kMaxTreeSize);
  return size;
}

}  // namespace

int64_t tree_size(const Expr& expr) {
  int64_t size = 0;
  for (const Monomial& term : expr.terms()) {
    for (const AtomPtr& atom : term.factors) size += atom->tree_size;
  }
  return size;
}

Expr::Expr(Symbol symbol) : Expr(expr_of(std::make_shared<const Atom>(Atom{AtomKind::Symbol, symbol}))) {}

Expr::Expr(int64_t constant, std::vector<Monomial> terms) : constant_(constant) {
  std::sort(terms.begin(), terms.end(), [](const Monomial& a, const Monomial& b) {
    return std::is_lt(compare_factors(a.factors, b.factors));
  });
  size_t kept = 0;
  for (Monomial& term : terms) {
    if (kept > 0 && std::is_eq(compare_factors(terms[kept - 1].factors, term.factors))) {
      terms[kept - 1].coefficient = integer::add(terms[kept - 1].coefficient, term.coefficient);
    } else {
      std::swap(terms[kept++], term);
    }
  }
  terms.resize(kept);
  std::erase_if(terms, [](const Monomial& term) { return term.coefficient == 0; });
  if (!terms.empty()) terms_ = std::make_shared<const std::vector<Monomial>>(std::move(terms));
}

bool Expr::operator==(const Expr& other) const {
  return constant_ == other.constant_ && (terms_ == other.terms_ || std::is_eq(compare(*this, other)));
}

std::strong_ordering compare(const Expr& a, const Expr& b) {
  if (a.terms().size() != b.terms().size()) return a.terms().size() <=> b.terms().size();
  for (size_t i = 0; i < a.terms().size(); ++i) {
    const Monomial& left = a.terms()[i];
    const Monomial& right = b.terms()[i];
    if (const auto order = compare_factors(left.factors, right.factors); std::is_neq(order)) return order;
    if (left.coefficient != right.coefficient) return left.coefficient <=> right.coefficient;
  }
  return a.constant() <=> b.constant();
}

Expr operator+(const Expr& a, const Expr& b) {
  return a.is_constant() ? add_scaled(b, a, 1) : add_scaled(a, b, 1);
}

Expr operator-(const Expr& a, const Expr& b) { return add_scaled(a, b, -1); }
Expr operator-(const Expr& a) { return add_scaled(0, a, -1); }

Expr operator*(const Expr& a, const Expr& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  const int64_t constant = integer::mul(a.constant(), b.constant());
  if (a.is_constant() && b.is_constant()) return constant;
  within_limit(tree_size(a) * std::ssize(b.terms()) + tree_size(b) * std::ssize(a.terms()));
  std::vector<Monomial> terms;
  append_scaled(terms, a, b.constant());
  append_scaled(terms, b, a.constant());
  for (const Monomial& left : a.terms()) {
    for (const Monomial& right : b.terms()) {
      Monomial term{integer::mul(left.coefficient, right.coefficient), {}};
      term.factors.reserve(left.factors.size() + right.factors.size());
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors), atom_before);
      terms.push_back(std::move(term));
    }
  }
  return {constant, std::move(terms)};
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Expr expr_of(const Monomial& term) { return term.factors.empty() ? Expr(term.coefficient) : Expr(0, {term}); }
Expr expr_of(const AtomPtr& atom) { return expr_of(Monomial{1, {atom}}); }

Expr raw_atom(AtomKind kind, const Expr& left, const Expr& right) {
  return expr_of(std::make_shared<const Atom>(
      Atom{kind, {}, left, right, within_limit(1 + tree_size(left) + tree_size(right))}));
}

std::optional<Expr> replace_atoms(const Expr& expr,
                                  const std::function<std::optional<Expr>(const AtomPtr&)>& replacement) {
  std::optional<Expr> changed_terms;
  std::vector<const Monomial*> unchanged;
  for (const Monomial& term : expr.terms()) {
    std::optional<Expr> changed;
    for (auto factor = term.factors.begin(); factor != term.factors.end(); ++factor) {
      const std::optional<Expr> value = replacement(*factor);
      if (value && !changed)
        changed = expr_of(Monomial{term.coefficient, Factors(term.factors.begin(), factor)});
      if (changed) changed = *changed * (value ? *value : expr_of(*factor));
    }
    if (changed) {
      changed_terms = changed_terms.value_or(0) + *changed;
    } else {
      unchanged.push_back(&term);
    }
  }
  if (!changed_terms) return std::nullopt;
  std::vector<Monomial> terms;
  for (const Monomial* term : unchanged) terms.push_back(*term);
  return Expr(expr.constant(), std::move(terms)) + *changed_terms;
}

Division divide(const Expr& dividend, const Expr& divisor) {
  const Monomial highest = divisor.is_constant() ? Monomial{divisor.constant(), {}} : divisor.terms().front();
  const auto next_part = [&](const Expr& rest) -> std::optional<Expr> {
    for (const Monomial& term : rest.terms()) {
      if (auto part = divide_term(term, highest)) return part;
    }
    return rest.constant() == 0 ? std::nullopt : divide_term({rest.constant(), {}}, highest);
  };
  Division division{0, dividend};
  while (const auto part = next_part(division.remainder)) {
    division = {division.quotient + *part, division.remainder - *part * divisor};
  }
  return division;
}

int64_t content(const Expr& expr) {
  int64_t divisor = 0;
  for (const Monomial& term : expr.terms()) divisor = gcd(divisor, term.coefficient);
  return divisor;
}

std::vector<AtomPtr> common_factors(const Expr& expr) {
  if (expr.is_constant() || expr.constant() != 0) return {};
  Factors common = expr.terms().front().factors;
  for (const Monomial& term : expr.terms().subspan(1)) common = intersection(common, term.factors);
  return common;
}

Expr common_divisor(const Expr& a, const Expr& b) {
  const int64_t coefficient = gcd(gcd(content(a), a.constant()), gcd(content(b), b.constant()));
  return expr_of(Monomial{coefficient, intersection(common_factors(a), common_factors(b))});
}

}  // namespace diverge::symbolic
