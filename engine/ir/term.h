// Arithmetic notation for code that is written against a Machine: gradient formulas and decompositions.
//   Term slope = grad * (1 - y * y);
//   Term total = x.op("sum", {dims, true});
#pragma once

#include "engine/ir/machine.h"

namespace diverge {

// A tensor or a scalar of some machine. Operators on two scalars emit the sym_ ops.
class Term {
 public:
  Term(Machine& machine, Arg arg) : machine_(&machine), arg_(std::move(arg)) {}

  operator Arg() const { return arg_; }
  const Arg& arg() const { return arg_; }
  Machine& machine() const { return *machine_; }
  // Another value of the same machine.
  Term with(Arg arg) const { return {*machine_, std::move(arg)}; }

  bool is_none() const { return arg_.is_none(); }
  bool is_tensor() const { return diverge::is_tensor(*machine_, arg_); }
  DType dtype() const { return type_of(*machine_, arg_).dtype; }
  int rank() const { return is_tensor() ? machine_->rank(arg_.ref()) : 0; }
  // `dim` may be negative. A 0-d tensor has size 1.
  Term size(int64_t dim) const;
  Args sizes() const;

  // Applies the op to this and `rest`.
  Term op(std::string_view name, std::initializer_list<Arg> rest = {}) const;
  std::vector<Term> op_all(std::string_view name, std::initializer_list<Arg> rest = {}) const;
  // This tensor itself if it has the dtype already.
  Term to(DType dtype) const;

  // For scalar conditions; see Machine::decide.
  bool decide() const { return machine_->decide(arg_); }
  bool decide_or_false() const { return machine_->decide_or_false(arg_); }

 private:
  Machine* machine_;
  Arg arg_;
};

Term operator-(const Term& a);
Term operator+(const Term& a, const Arg& b);
Term operator-(const Term& a, const Arg& b);
Term operator*(const Term& a, const Arg& b);
Term operator/(const Term& a, const Arg& b);
Term operator+(double a, const Term& b);
Term operator-(double a, const Term& b);
Term operator*(double a, const Term& b);
Term operator/(double a, const Term& b);
Term operator<(const Term& a, const Arg& b);
Term operator<=(const Term& a, const Arg& b);
Term operator>(const Term& a, const Arg& b);
Term operator>=(const Term& a, const Arg& b);
Term operator&(const Term& a, const Arg& b);
Term operator|(const Term& a, const Arg& b);
Term operator!(const Term& a);
Term eq(const Term& a, const Arg& b);
Term ne(const Term& a, const Arg& b);
Term floordiv(const Term& a, const Arg& b);
Term mod(const Term& a, const Arg& b);
Term where(const Term& condition, const Arg& a, const Arg& b);

}  // namespace diverge
