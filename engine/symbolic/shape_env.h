// The shape environment: the symbols of one trace, and everything that has been assumed about them.
//
// Whatever it answers holds for all values that pass its guards and its run-time assertions. Guards speak of
// backed symbols only. It is a plain value, so a copy is a checkpoint and assigning it back is a rollback.
#pragma once

#include "engine/symbolic/range.h"

namespace diverge::symbolic {

// Where in the arguments a backed symbol's value is read.
struct Source {
  enum class Property : uint8_t { Size, Stride, Offset, StorageSize, Value };

  int argument = 0;
  Property property = Property::Size;
  int dim = 0;
  bool of_base = false;  // of the tensor that the argument is a view of
  bool of_twin = false;  // of the second component of a wrapper subclass
  bool operator==(const Source&) const = default;
};

// "x0._base.size(1)"
std::string to_string(const Source& source);

struct SymbolInfo {
  Symbol symbol;
  Range range;
  std::optional<int64_t> hint;      // its value in the call being traced; unbacked symbols have none
  std::optional<Source> source;     // for backed symbols
  std::optional<Expr> replacement;  // what it is known to equal
};

struct Assertion {
  Cond condition;
  std::string message;
  bool presumed = false;  // if so, a failure is the compiler's limitation, and not an error in the program
};

class ShapeEnv {
 public:
  ShapeEnv() = default;
  // Restores an environment from what its accessors gave.
  ShapeEnv(std::vector<SymbolInfo> symbols, std::vector<Cond> guards, std::vector<Assertion> assertions,
           std::vector<Cond> facts);

  // Guards that the symbol is in `range`, which must contain the hint. Specializing on 0 and 1, and sharing a
  // symbol between equal sizes, are the caller's policy.
  Expr new_backed(int64_t hint, const Source& source, Range range = {});
  // Whatever binds the symbol must keep it in `range`: that is assumed, not asserted.
  Expr new_unbacked(Range range = {});
  // Must be solved for before any guard depends on it.
  Expr new_temporary(int64_t hint, Range range = {});

  // Solves a == b for a temporary symbol that it is linear in, by exact division, and replaces that symbol
  // from now on. False if there is no such symbol, or if the hints contradict the solution.
  bool solve(const Expr& a, const Expr& b);

  // With replacements made, and whatever the ranges settle folded away.
  Expr simplify(const Expr& expr) const;
  Cond simplify(const Cond& condition) const;
  Range range(const Expr& expr) const;
  // The value in the call being traced, or nothing if that depends on an unbacked symbol. Guards nothing.
  std::optional<int64_t> hint(const Expr& expr) const;

  // The truth of a condition, if it follows from what is already assumed. Guards nothing.
  std::optional<bool> known(const Cond& condition) const;
  bool known_true(const Cond& condition) const { return known(condition).value_or(false); }

  // The truth of a condition in the call being traced, with a guard if it might differ in another call.
  // Nothing if it depends on an unbacked symbol. Throws InternalError if it depends on an unsolved temporary
  // one.
  std::optional<bool> try_decide(const Cond& condition);
  // Throws DataDependent instead of giving nothing.
  bool decide(const Cond& condition);
  // For short cuts whose general path is right either way.
  bool decide_or_false(const Cond& condition) { return try_decide(condition).value_or(false); }
  // Guards that the expression keeps its present value. Throws DataDependent.
  int64_t specialize(const Expr& expr);

  // Makes a condition hold from here on: by a guard if it can be decided, else by a run-time assertion, and
  // narrows ranges to match. Throws InvalidProgram(message) if it is false already.
  void check(const Cond& condition, const std::string& message);
  // As check, for something that the compiler needs and the program never promised.
  void presume(const Cond& condition, const std::string& message);

  // By id.
  const std::vector<SymbolInfo>& symbols() const { return symbols_; }
  // To be tested in order, stopping at the first that fails: a guard may be what keeps a later divisor from
  // being zero. A replaced symbol keeps its source, and must still be bound.
  const std::vector<Cond>& guards() const { return guards_; }
  // Each is to be tested as soon as all of its symbols are bound, because code is simplified by them.
  const std::vector<Assertion>& assertions() const { return assertions_; }
  const std::vector<Cond>& facts() const { return facts_; }

  bool guards_hold(const Bindings& bindings) const;

 private:
  Symbol add_symbol(SymbolKind kind, Range range, std::optional<int64_t> hint);
  RangeOfSymbol ranges() const;
  Expr replaced(const Expr& expr) const;
  bool follows(const Cond& condition) const;
  void assume(const Cond& condition);
  void narrow(const Expr& nonnegative);
  void equate(const Expr& zero);

  std::vector<SymbolInfo> symbols_;
  Bindings hints_;
  std::vector<Cond> guards_;
  std::vector<Assertion> assertions_;
  std::vector<Cond> facts_;  // what is assumed, beyond ranges and replacements
};

}  // namespace diverge::symbolic
