// Factoring and long division, which the canonical forms of divisions and comparisons are built on.
#pragma once

#include "engine/symbolic/expr.h"

namespace diverge::symbolic {

Expr expr_of(const Monomial& term);
Expr expr_of(const AtomPtr& atom);
// The atom as it is, with no attempt at a canonical form.
Expr raw_atom(AtomKind kind, const Expr& left, const Expr& right = 0);

// The polynomial with each atom replaced for which `replacement` has an answer; nothing if it had none.
std::optional<Expr> replace_atoms(const Expr& expr,
                                  const std::function<std::optional<Expr>(const AtomPtr&)>& replacement);

// dividend = quotient * divisor + remainder
struct Division {
  Expr quotient;
  Expr remainder;
};

// Takes out of `dividend` each term that the divisor's highest term divides. The divisor must not be zero.
Division divide(const Expr& dividend, const Expr& divisor);

// The greatest common divisor of the coefficients, less the constant term; zero for a constant.
int64_t content(const Expr& expr);

// The atoms that are a factor of every term; none if there is a constant term.
std::vector<AtomPtr> common_factors(const Expr& expr);

// The greatest single term that divides both, with a positive coefficient. One of them must not be zero.
Expr common_divisor(const Expr& a, const Expr& b);

}  // namespace diverge::symbolic
