// Integer expressions in a canonical form: a polynomial over atoms, where an atom is a symbol, a division,
// a minimum or maximum, or a condition. Equal polynomials compare equal, however they were built.
//
// Everything here is algebra that holds for any values of the symbols, provided that no divisor is zero;
// what needs their ranges is in range.h. Integers do not wrap: overflow throws Unsupported.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace diverge::symbolic {

enum class SymbolKind : uint8_t {
  Backed,     // s0: read from an argument, and has a hint
  Unbacked,   // u0: computed from data, and has only a range
  Temporary,  // t0: stands in until it is solved for
  Index,      // i0: a loop variable; numbered apart from the others, and unknown to the shape environment
};

struct Symbol {
  SymbolKind kind = SymbolKind::Backed;
  int id = 0;
  auto operator<=>(const Symbol&) const = default;
};

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

struct Monomial {
  int64_t coefficient = 1;       // never zero
  std::vector<AtomPtr> factors;  // sorted and never empty; a power repeats its atom
};

// Immutable and cheap to copy. A constant allocates nothing.
class Expr {
 public:
  Expr() = default;
  Expr(int64_t value) : constant_(value) {}
  Expr(int value) : constant_(value) {}
  Expr(Symbol symbol);
  // Sorts the terms and merges those that are alike.
  Expr(int64_t constant, std::vector<Monomial> terms);

  bool is_constant() const { return terms_ == nullptr; }
  // The constant term, which is the whole value if is_constant().
  int64_t constant() const { return constant_; }
  Expr with_constant(int64_t constant) const {
    Expr result = *this;
    result.constant_ = constant;
    return result;
  }
  std::span<const Monomial> terms() const {
    return terms_ ? std::span(*terms_) : std::span<const Monomial>();
  }
  // Null unless the expression is exactly one atom.
  const Atom* as_atom() const;
  std::optional<Symbol> as_symbol() const;

  bool contains(SymbolKind kind) const;
  bool contains(Symbol symbol) const;

  // The same form, which is stronger than the same value. To ask about values, see eq() and ShapeEnv.
  bool operator==(const Expr& other) const;

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Monomial>> terms_;
};

using Exprs = std::vector<Expr>;

enum class AtomKind : uint8_t {
  Symbol,
  FloorDiv,
  TruncDiv,
  ExactDiv,
  Mod,
  Min,
  Max,
  // The rest are 1 or 0. The first three compare `left` with zero; the last two short-circuit.
  Zero,
  NonZero,
  NonNegative,
  And,
  Or,
};

constexpr bool is_condition(AtomKind kind) { return kind >= AtomKind::Zero; }

struct Atom {
  AtomKind kind = AtomKind::Symbol;
  Symbol symbol;
  Expr left;
  Expr right;
  int64_t tree_size = 1;
};

// The atoms in the expression, each as often as it occurs, which is what a walk over it costs. Operands are
// shared, so this can double with each operation. Beyond the limit, building one throws Unsupported.
int64_t tree_size(const Expr& expr);
inline constexpr int64_t kMaxTreeSize = 20'000;

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr product(std::span<const Expr> factors);

// Each throws InvalidProgram for a divisor that is the constant zero.
Expr floor_div(const Expr& a, const Expr& b);  // Python's a // b
Expr ceil_div(const Expr& a, const Expr& b);
Expr trunc_div(const Expr& a, const Expr& b);  // C's a / b
Expr exact_div(const Expr& a, const Expr& b);  // the caller promises that there is no remainder
Expr mod(const Expr& a, const Expr& b);        // Python's a % b, which has the sign of b

Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);

// A condition on integers. Negations are pushed down to the comparisons.
class Cond {
 public:
  Cond() = default;
  explicit Cond(bool value) : value_(value ? 1 : 0) {}
  // Whether `value` is not zero.
  explicit Cond(const Expr& value);

  // 1 or 0.
  const Expr& as_int() const { return value_; }
  bool is_true() const { return value_ == 1; }
  bool is_false() const { return value_ == 0; }
  bool operator==(const Cond&) const = default;

 private:
  Expr value_;
};

Cond eq(const Expr& a, const Expr& b);
Cond ne(const Expr& a, const Expr& b);
Cond lt(const Expr& a, const Expr& b);
Cond le(const Expr& a, const Expr& b);
Cond gt(const Expr& a, const Expr& b);
Cond ge(const Expr& a, const Expr& b);
Cond operator!(const Cond& a);
Cond operator&&(const Cond& a, const Cond& b);
Cond operator||(const Cond& a, const Cond& b);
// Both arms are always evaluated.
Expr select(const Cond& condition, const Expr& if_true, const Expr& if_false);

// The canonical form of any atom but a symbol, from its operands.
Expr combine(AtomKind kind, const Expr& left, const Expr& right);

// Replaces each symbol for which `replacement` has an answer, all at once.
using Substitution = std::function<std::optional<Expr>(Symbol)>;
Expr substitute(const Expr& expr, const Substitution& replacement);
Expr substitute(const Expr& expr, Symbol symbol, const Expr& value);

// Each once, in the order of their ids.
std::vector<Symbol> symbols_of(const Expr& expr);

// Values for the symbols of a shape environment, by id.
class Bindings {
 public:
  void bind(Symbol symbol, int64_t value);
  std::optional<int64_t> find(Symbol symbol) const;
  // Throws InternalError if the symbol is not bound.
  int64_t at(Symbol symbol) const;

 private:
  std::vector<std::optional<int64_t>> values_;
};

// Throws InvalidProgram on division by zero, and InternalError for a symbol that is not bound.
int64_t evaluate(const Expr& expr, const Bindings& bindings);
bool evaluate(const Cond& condition, const Bindings& bindings);
std::vector<int64_t> evaluate(const Exprs& exprs, const Bindings& bindings);

// A total order on forms.
std::strong_ordering compare(const Expr& a, const Expr& b);
uint64_t hash(const Expr& expr);

// In Python's spelling: "2*s0 + (s1 // 2)", "s0 >= 4", "[s0, 3]".
std::string to_string(Symbol symbol);
std::string to_string(const Expr& expr);
std::string to_string(const Cond& condition);
std::string to_string(const Exprs& exprs);

}  // namespace diverge::symbolic
