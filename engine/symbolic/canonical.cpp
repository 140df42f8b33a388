// The canonical forms of divisions, extrema and conditions. A rule's comment is its algebra.
#include <algorithm>

#include "engine/symbolic/integer.h"
#include "engine/symbolic/polynomial.h"

namespace diverge::symbolic {
namespace {

void check_divisor(const Expr& divisor) {
  if (divisor.is_constant()) integer::check_divisor(divisor.constant());
}

// a = q*b + r, where r is no longer than a, and r's constant is in [0, b) if b is a positive constant.
Division reduce(const Expr& a, const Expr& b) {
  Division division = divide(a, b);
  if (b.is_constant()) {
    const int64_t rest = division.remainder.constant();
    return {division.quotient + integer::floor_div(rest, b.constant()),
            division.remainder.with_constant(integer::mod(rest, b.constant()))};
  }
  const bool is_shorter = division.remainder == 0 || (division.remainder.terms().size() < a.terms().size() &&
                                                      division.remainder.constant() == a.constant());
  return is_shorter ? division : Division{0, a};
}

Expr cancel(const Expr& a, const Expr& factor) { return divide(a, factor).quotient; }

bool is_positive_constant(const Expr& a) { return a.is_constant() && a.constant() > 0; }

Expr extremum(AtomKind kind, const Expr& a, const Expr& b) {
  if (a.with_constant(0) == b.with_constant(0)) {
    return (a.constant() < b.constant()) == (kind == AtomKind::Min) ? a : b;
  }
  if (std::is_gt(compare(a, b))) return extremum(kind, b, a);
  // min(a, min(c, x)) = min(min(a, c), x), where the inner two fold
  const Atom* inner = b.as_atom();
  if (inner != nullptr && inner->kind == kind) {
    if (inner->right == a) return b;
    if (inner->left.with_constant(0) == a.with_constant(0)) {
      return extremum(kind, extremum(kind, a, inner->left), inner->right);
    }
  }
  return raw_atom(kind, a, b);
}

bool is_condition(const Expr& expr) {
  const Atom* atom = expr.as_atom();
  return atom != nullptr && is_condition(atom->kind);
}

Cond is_zero(const Expr& a) {
  if (a.is_constant()) return Cond(a.constant() == 0);
  const int64_t divisor = a.terms().front().coefficient < 0 ? -content(a) : content(a);
  if (integer::mod(a.constant(), divisor) != 0) return Cond(false);
  const Expr reduced = divisor == 1 ? a : cancel(a, divisor);
  if (const Expr bare = reduced.with_constant(0); is_condition(bare)) {
    return reduced.constant() == 0 ? !Cond(bare) : Cond(bare) && Cond(reduced.constant() == -1);
  }
  return Cond(raw_atom(AtomKind::Zero, reduced));
}

Cond is_nonnegative(const Expr& a) {
  if (a.is_constant()) return Cond(a.constant() >= 0);
  // g*x + c >= 0  <=>  x + c // g >= 0
  const int64_t divisor = content(a);
  return Cond(raw_atom(AtomKind::NonNegative, divisor == 1 ? a : reduce(a, divisor).quotient));
}

}  // namespace

Expr floor_div(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return integer::floor_div(a.constant(), b.constant());
  check_divisor(b);
  if (b == 1) return a;
  if (b.is_constant() && b.constant() < 0) return floor_div(-a, -b);
  // (q*b + r) // b = q + r // b
  const auto [quotient, rest] = reduce(a, b);
  if (rest == 0 || (rest.is_constant() && b.is_constant())) return quotient;
  // (g*r) // (g*b) = r // b
  if (const Expr common = common_divisor(rest, b); common != 1) {
    return quotient + floor_div(cancel(rest, common), cancel(b, common));
  }
  // (x // c) // b = x // (c*b), for b > 0
  const Atom* inner = rest.as_atom();
  if (inner != nullptr && inner->kind == AtomKind::FloorDiv && is_positive_constant(b)) {
    return quotient + floor_div(inner->left, inner->right * b);
  }
  return quotient + raw_atom(AtomKind::FloorDiv, rest, b);
}

Expr ceil_div(const Expr& a, const Expr& b) {
  return is_positive_constant(b) ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Expr trunc_div(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return integer::trunc_div(a.constant(), b.constant());
  check_divisor(b);
  // Only a whole quotient can be taken out: a part of it could change the sign of the rest.
  const auto [quotient, rest] = divide(a, b);
  if (rest == 0) return quotient;
  const Expr common = common_divisor(a, b);
  return common == 1 ? raw_atom(AtomKind::TruncDiv, a, b) : trunc_div(cancel(a, common), cancel(b, common));
}

Expr exact_div(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return integer::floor_div(a.constant(), b.constant());
  check_divisor(b);
  const auto [quotient, rest] = divide(a, b);
  if (rest == 0) return quotient;
  const Expr common = common_divisor(a, b);
  return common == 1 ? raw_atom(AtomKind::ExactDiv, a, b) : exact_div(cancel(a, common), cancel(b, common));
}

Expr mod(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return integer::mod(a.constant(), b.constant());
  check_divisor(b);
  // (q*b + r) % b = r % b
  Expr rest = reduce(a, b).remainder;
  if (rest == 0 || (rest.is_constant() && b.is_constant())) return rest;
  // (g*r) % (g*b) = g * (r % b)
  if (const Expr common = common_divisor(rest, b); common != 1) {
    return common * mod(cancel(rest, common), cancel(b, common));
  }
  // (x % (k*b)) % b = x % b
  const Atom* inner = rest.as_atom();
  if (inner != nullptr && inner->kind == AtomKind::Mod && divide(inner->right, b).remainder == 0) {
    return mod(inner->left, b);
  }
  return raw_atom(AtomKind::Mod, rest, b);
}

Expr min(const Expr& a, const Expr& b) { return extremum(AtomKind::Min, a, b); }
Expr max(const Expr& a, const Expr& b) { return extremum(AtomKind::Max, a, b); }

Cond::Cond(const Expr& value) {
  if (value.is_constant()) {
    value_ = value.constant() != 0 ? 1 : 0;
  } else {
    value_ = is_condition(value) ? value : (!is_zero(value)).as_int();
  }
}

Cond eq(const Expr& a, const Expr& b) {
  return a.is_constant() && b.is_constant() ? Cond(a == b) : is_zero(a - b);
}

Cond ge(const Expr& a, const Expr& b) {
  return a.is_constant() && b.is_constant() ? Cond(a.constant() >= b.constant()) : is_nonnegative(a - b);
}

Cond ne(const Expr& a, const Expr& b) { return !eq(a, b); }
Cond lt(const Expr& a, const Expr& b) { return !ge(a, b); }
Cond le(const Expr& a, const Expr& b) { return ge(b, a); }
Cond gt(const Expr& a, const Expr& b) { return !ge(b, a); }

Cond operator!(const Cond& a) {
  const Atom* atom = a.as_int().as_atom();
  if (atom == nullptr) return Cond(a.is_false());
  switch (atom->kind) {
    case AtomKind::Zero: return Cond(raw_atom(AtomKind::NonZero, atom->left));
    case AtomKind::NonZero: return Cond(raw_atom(AtomKind::Zero, atom->left));
    case AtomKind::NonNegative: return is_nonnegative(Expr(-1) - atom->left);
    case AtomKind::And: return !Cond(atom->left) || !Cond(atom->right);
    default: return !Cond(atom->left) && !Cond(atom->right);
  }
}

Cond operator&&(const Cond& a, const Cond& b) {
  if (a.is_false() || b.is_true() || a == b) return a;
  if (b.is_false() || a.is_true()) return b;
  return Cond(raw_atom(AtomKind::And, a.as_int(), b.as_int()));
}

Cond operator||(const Cond& a, const Cond& b) {
  if (a.is_true() || b.is_false() || a == b) return a;
  if (b.is_true() || a.is_false()) return b;
  return Cond(raw_atom(AtomKind::Or, a.as_int(), b.as_int()));
}

Expr select(const Cond& condition, const Expr& if_true, const Expr& if_false) {
  if (condition.as_int().is_constant()) return condition.is_true() ? if_true : if_false;
  return if_false + condition.as_int() * (if_true - if_false);
}

Expr combine(AtomKind kind, const Expr& left, const Expr& right) {
  switch (kind) {
    case AtomKind::FloorDiv: return floor_div(left, right);
    case AtomKind::TruncDiv: return trunc_div(left, right);
    case AtomKind::ExactDiv: return exact_div(left, right);
    case AtomKind::Mod: return mod(left, right);
    case AtomKind::Min: return min(left, right);
    case AtomKind::Max: return max(left, right);
    case AtomKind::Zero: return is_zero(left).as_int();
    case AtomKind::NonZero: return Cond(left).as_int();
    case AtomKind::NonNegative: return is_nonnegative(left).as_int();
    case AtomKind::And: return (Cond(left) && Cond(right)).as_int();
    case AtomKind::Or: return (Cond(left) || Cond(right)).as_int();
    case AtomKind::Symbol: break;
  }
  throw InternalError("symbolic: a symbol has no operands");
}

}  // namespace diverge::symbolic
