#include "engine/ir/term.h"

namespace diverge {
namespace {

// `swapped` is the tensor op that gives the same result with the operands the other way round.
Term binary(const Term& a, const Arg& b, std::string_view on_scalars, std::string_view on_tensors,
            std::string_view swapped) {
  if (a.is_tensor()) return a.op(on_tensors, {b});
  if (!is_tensor(a.machine(), b)) return a.op(on_scalars, {b});
  if (!swapped.empty()) return a.with(b).op(swapped, {a});
  const Term like = a.with(b);
  const OperandType operands[] = {type_of(a.machine(), a), type_of(a.machine(), b)};
  return like.op("new_full", {Args{}, a, promote(operands)}).op(on_tensors, {b});
}

}  // namespace

Term Term::size(int64_t dim) const {
  const int wrapped = wrap_dim(dim, rank());
  return with(rank() == 0 ? Arg(1) : machine_->size(arg_.ref(), wrapped));
}

Args Term::sizes() const {
  Args all;
  for (int dim = 0, count = rank(); dim < count; ++dim) all.push_back(machine_->size(arg_.ref(), dim));
  return all;
}

std::vector<Term> Term::op_all(std::string_view name, std::initializer_list<Arg> rest) const {
  Args args{arg_};
  args.insert(args.end(), rest);
  std::vector<Term> results;
  for (Arg& result : emit_all(*machine_, name, std::move(args))) results.push_back(with(std::move(result)));
  return results;
}

Term Term::op(std::string_view name, std::initializer_list<Arg> rest) const {
  return std::move(op_all(name, rest).at(0));
}

Term Term::to(DType target) const { return dtype() == target ? *this : op("to", {target}); }

Term operator-(const Term& a) { return a.op(a.is_tensor() ? "neg" : "sym_neg"); }
Term operator+(const Term& a, const Arg& b) { return binary(a, b, "sym_add", "add", "add"); }
Term operator-(const Term& a, const Arg& b) { return binary(a, b, "sym_sub", "sub", "rsub"); }
Term operator*(const Term& a, const Arg& b) { return binary(a, b, "sym_mul", "mul", "mul"); }
Term operator/(const Term& a, const Arg& b) { return binary(a, b, "sym_truediv", "div", ""); }
Term operator+(double a, const Term& b) { return b + a; }
Term operator-(double a, const Term& b) { return b.with(a) - b; }
Term operator*(double a, const Term& b) { return b * a; }
Term operator/(double a, const Term& b) { return b.with(a) / b; }
Term operator<(const Term& a, const Arg& b) { return binary(a, b, "sym_lt", "lt", "gt"); }
Term operator<=(const Term& a, const Arg& b) { return binary(a, b, "sym_le", "le", "ge"); }
Term operator>(const Term& a, const Arg& b) { return binary(a, b, "sym_gt", "gt", "lt"); }
Term operator>=(const Term& a, const Arg& b) { return binary(a, b, "sym_ge", "ge", "le"); }
Term operator&(const Term& a, const Arg& b) { return binary(a, b, "sym_and", "bitwise_and", "bitwise_and"); }
Term operator|(const Term& a, const Arg& b) { return binary(a, b, "sym_or", "bitwise_or", "bitwise_or"); }
Term operator!(const Term& a) { return a.op(a.is_tensor() ? "logical_not" : "sym_not"); }
Term eq(const Term& a, const Arg& b) { return binary(a, b, "sym_eq", "eq", "eq"); }
Term ne(const Term& a, const Arg& b) { return binary(a, b, "sym_ne", "ne", "ne"); }
Term floordiv(const Term& a, const Arg& b) { return binary(a, b, "sym_floordiv", "floor_divide", ""); }
Term mod(const Term& a, const Arg& b) { return binary(a, b, "sym_mod", "remainder", ""); }
Term where(const Term& condition, const Arg& a, const Arg& b) { return condition.op("where", {a, b}); }

}  // namespace diverge
