#include "engine/compile/graph.h"

#include <array>

namespace diverge::compile {

bool prim::Library::operator==(const Library& other) const {
  return call->op == other.call->op && call->callee == other.call->callee && call->args == other.call->args &&
         scalars == other.scalars && written == other.written && binds == other.binds;
}

// Composites are inlined before any pass compares instructions.
bool prim::Composite::operator==(const Composite& other) const { return this == &other; }

ValueId Graph::add_value(TensorType type) {
  values.push_back(std::move(type));
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::add(Primitive primitive, ValueIds operands, TensorType type) {
  const ValueId result = add_value(std::move(type));
  instructions.push_back({std::move(primitive), std::move(operands), {result}});
  return result;
}

Expr index_symbol(int dim) {
  const auto make = [](int id) { return Expr(symbolic::Symbol{symbolic::SymbolKind::Index, id}); };
  static const auto kCommon = [&] {
    std::array<Expr, kMaxRank> symbols;
    for (int id = 0; id < kMaxRank; ++id) symbols[id] = make(id);
    return symbols;
  }();
  return dim < kMaxRank ? kCommon[dim] : make(dim);
}

Exprs identity_index(int rank) {
  Exprs index;
  index.reserve(rank);
  for (int dim = 0; dim < rank; ++dim) index.push_back(index_symbol(dim));
  return index;
}

Expr at(const Expr& expr, const Exprs& position) {
  if (expr.is_constant()) return expr;
  const auto entry = [&](symbolic::Symbol symbol) -> std::optional<Expr> {
    if (symbol.kind != symbolic::SymbolKind::Index) return std::nullopt;
    return position.at(symbol.id);
  };
  if (const auto symbol = expr.as_symbol()) return entry(*symbol).value_or(expr);
  return substitute(expr, entry);
}

int arity(ScalarOp op) { return op == ScalarOp::Select ? 3 : op >= ScalarOp::Atan2 ? 2 : 1; }

DType result_type(ScalarOp op, DType operand) {
  switch (op) {
    case ScalarOp::SignBit:
    case ScalarOp::Eq:
    case ScalarOp::Ne:
    case ScalarOp::Lt:
    case ScalarOp::Le: return DType::Bool;
    case ScalarOp::Real:
    case ScalarOp::Imag: return real_type(operand);
    case ScalarOp::Complex: return operand == DType::Float64 ? DType::Complex128 : DType::Complex64;
    default: return operand;
  }
}

bool has_effect(const Instruction& instruction) {
  // A custom op's body may raise, which only running it can tell.
  if (const auto* library = instruction.as<prim::Library>()) {
    return !library->binds.empty() || library->call->kind == NodeKind::Custom;
  }
  return instruction.is<prim::Assert>() || instruction.is<prim::Item>() || instruction.is<prim::Write>() ||
         instruction.is<prim::Composite>();
}

}  // namespace diverge::compile
