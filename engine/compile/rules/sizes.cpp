// The part of rule.h that deals in sizes: conversions, checks and broadcasting.
#include "engine/compile/compiled_function.h"
#include "engine/compile/rules/builder.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

std::string describe(const Expr& a, const Expr& b) {
  return fmt::format("the sizes {} and {}", to_string(a), to_string(b));
}

// Makes two sizes equal, neither of which is known to be 1.
void presume_equal(ShapeEnv& env, const Expr& a, const Expr& b) {
  const std::optional<bool> equal = env.try_decide(eq(a, b));
  if (equal.value_or(false)) return;
  const std::string message = describe(a, b) + " were presumed equal, but one is broadcast to the other";
  if (equal.has_value()) throw Declined(message);
  env.presume(eq(a, b), message);
}

// Where the sizes are known to differ, this can establish that an unbacked one is 1.
void check_broadcast(ShapeEnv& env, const Expr& a, const Expr& b, const Cond& stretches) {
  if (!env.decide_or_false(eq(a, b))) env.check(stretches || eq(a, b), describe(a, b) + " do not broadcast");
}

}  // namespace

ShapeEnv& env(Machine& machine) { return builder_of(machine).env(); }

Exprs sizes_of(const Term& tensor) {
  const Ref* ref = tensor.arg().get_if<Ref>();
  return ref == nullptr ? Exprs{} : builder_of(tensor.machine()).graph().type(ref->id).sizes;
}

Expr to_expr(const Term& scalar) {
  const Expr* value = builder_of(scalar.machine()).find_integer(scalar.arg());
  return value != nullptr ? *value : Expr(scalar.arg().integer());
}

Term to_term(Machine& machine, const Expr& value) { return {machine, builder_of(machine).integer(value)}; }

Args to_args(Machine& machine, const Exprs& values) {
  Args args;
  args.reserve(values.size());
  for (const Expr& value : values) args.push_back(builder_of(machine).integer(value));
  return args;
}

Arg specialize(const Term& scalar) { return builder_of(scalar.machine()).specialize(scalar.arg()); }

int64_t constant(Machine& machine, const Expr& value) {
  if (!env(machine).hint(value))
    throw Declined("{} depends on data, and is needed as a constant", to_string(value));
  return env(machine).specialize(value);
}

void require(Machine& machine, const Cond& condition, const std::string& message) {
  if (!condition.is_true()) env(machine).check(condition, message);
}

void require(const Term& condition, const std::string& message) {
  if (!condition.is_tensor() && !is_float(condition.dtype())) {
    return require(condition.machine(), Cond(to_expr(condition)), message);
  }
  const ValueId operand = value_of(as_tensor(condition, DType::Bool));
  builder_of(condition.machine()).graph().instructions.push_back({prim::Assert{message}, {operand}, {}});
}

Exprs broadcast_sizes(Machine& machine, const Exprs& a, const Exprs& b) {
  if (a.size() < b.size()) return broadcast_sizes(machine, b, a);
  ShapeEnv& shapes = env(machine);
  Exprs sizes = a;
  for (size_t dim = 0; dim < b.size(); ++dim) {
    Expr& size = sizes[a.size() - b.size() + dim];
    const Expr& other = b[dim];
    if (size == other || shapes.decide_or_false(eq(other, 1))) continue;
    if (!shapes.decide_or_false(eq(size, 1)))
      check_broadcast(shapes, size, other, eq(size, 1) || eq(other, 1));
    if (shapes.decide_or_false(eq(size, 1))) {
      size = other;
    } else if (!shapes.decide_or_false(eq(other, 1))) {
      presume_equal(shapes, size, other);
      if (size.contains(symbolic::SymbolKind::Unbacked) || other.is_constant()) size = other;
    }
  }
  return sizes;
}

Term broadcast_to(const Term& tensor, const Exprs& sizes) {
  const Exprs own = sizes_of(tensor);
  if (own == sizes) return tensor;
  if (own.size() > sizes.size()) {
    throw InvalidProgram("the sizes {} do not broadcast to {}", to_string(own), to_string(sizes));
  }
  ShapeEnv& shapes = env(tensor.machine());
  Exprs index;
  for (size_t dim = 0; dim < own.size(); ++dim) {
    const int target = static_cast<int>(sizes.size() - own.size() + dim);
    const Cond is_one = eq(own[dim], 1);
    const bool differs = own[dim] != sizes[target];
    if (differs && !shapes.decide_or_false(is_one)) check_broadcast(shapes, own[dim], sizes[target], is_one);
    const bool stretched = differs && shapes.decide_or_false(is_one);
    if (differs && !stretched) presume_equal(shapes, own[dim], sizes[target]);
    index.push_back(stretched ? Expr(0) : index_symbol(target));
  }
  return reindex(tensor, std::move(index), sizes);
}

}  // namespace diverge::compile
