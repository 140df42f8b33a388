// Each rewrite's comment is its algebra. With floats, x + 0 and x * 0 are left alone: signed zeros and NaN
// show the difference.
#include <algorithm>

#include "engine/compile/passes/passes.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {
namespace {

// Whether converting to `wide` and back gives every value of `narrow` again.
bool round_trips(DType narrow, DType wide) {
  if (narrow == DType::Bool) return true;
  const bool same_category = is_float(narrow) ? is_float(wide) : is_integer(wide);
  return same_category && element_size(wide) > element_size(narrow);
}

class Simplifier {
 public:
  explicit Simplifier(Joint& joint) : rewriter_(joint), features_(joint.features) {}

  void run() {
    rewriter_.run([&](Instruction& instruction) {
      if (instruction.is<prim::Assert>() && always_holds(instruction.operands[0])) return;
      if (instruction.results.size() == 1 && !instruction.is<prim::Library>()) {
        const ValueId result = instruction.results[0];
        const std::optional<ValueId> same = rewrite(instruction);
        if (same) {
          features_.note("simplify.forward", instruction.primitive.index());
          return rewriter_.replace(result, *same);
        }
      }
      rewriter_.keep(std::move(instruction));
    });
  }

 private:
  const TensorType& type(ValueId value) const { return rewriter_.type(value); }

  bool is_empty(ValueId value) const {
    const Exprs& sizes = type(value).sizes;
    return std::count(sizes.begin(), sizes.end(), Expr(0)) > 0;
  }

  bool is_filled_with(ValueId value, const Arg& number) {
    const auto* full = rewriter_.defined_by<prim::Full>(value);
    return full != nullptr && Arg(full->value.number()) == Arg(number.number());
  }

  bool always_holds(ValueId condition) { return is_empty(condition) || is_filled_with(condition, 1); }

  void become(Instruction& instruction, Primitive primitive, ValueIds operands) const {
    features_.note("simplify.rewrite", mix(instruction.primitive.index(), primitive.index()));
    instruction.primitive = std::move(primitive);
    instruction.operands = std::move(operands);
  }

  // Changes the instruction to a simpler one, or gives a value that equals its result.
  std::optional<ValueId> rewrite(Instruction& instruction) {
    const TensorType& result = type(instruction.results[0]);
    if (is_empty(instruction.results[0]) && !is_complex(result.dtype)) {
      become(instruction, prim::Full{0}, {});
      return std::nullopt;
    }
    if (const auto* map = instruction.as<prim::Map>()) return rewrite_map(map->op, instruction.operands);
    if (instruction.is<prim::Convert>()) return rewrite_convert(instruction.operands[0], result.dtype);
    if (instruction.is<prim::Reindex>() || instruction.is<prim::Reshape>() ||
        instruction.is<prim::Bitcast>()) {
      return rewrite_view(instruction);
    }
    if (const auto* cat = instruction.as<prim::Cat>()) {
      // cat(x, empty) = cat(x), and cat(x) = x
      ValueIds& operands = instruction.operands;
      const auto empty = [&](ValueId operand) { return type(operand).sizes[cat->dim] == 0; };
      if (!std::all_of(operands.begin(), operands.end(), empty)) std::erase_if(operands, empty);
      if (operands.size() == 1) return operands[0];
    }
    // Writing nothing changes nothing.
    if ((instruction.is<prim::Update>() || instruction.is<prim::Scatter>()) &&
        is_empty(instruction.operands[1])) {
      return instruction.operands[0];
    }
    return std::nullopt;
  }

  std::optional<ValueId> rewrite_map(ScalarOp op, const ValueIds& operands) {
    const ValueId a = operands[0];
    const ValueId b = operands.back();
    const bool exact = !is_float(type(b).dtype);
    switch (op) {
      case ScalarOp::Add:  // x + 0 = x, x | 0 = x
      case ScalarOp::Or:
        if (exact && is_filled_with(a, 0)) return b;
        if (exact && is_filled_with(b, 0)) return a;
        break;
      case ScalarOp::Sub:  // x - 0 = x
        if (is_filled_with(b, 0)) return a;
        break;
      case ScalarOp::Mul:  // x * 1 = x, x * 0 = 0
        if (is_filled_with(a, 1) || (exact && is_filled_with(b, 0))) return b;
        if (is_filled_with(b, 1) || (exact && is_filled_with(a, 0))) return a;
        break;
      case ScalarOp::Div:  // x / 1 = x
        if (is_filled_with(b, 1)) return a;
        break;
      case ScalarOp::Neg:  // --x = x, ~~x = x
      case ScalarOp::Not:
        if (const auto* inner = rewriter_.defined_by<prim::Map>(a); inner != nullptr && inner->op == op) {
          return rewriter_.definition(a)->operands[0];
        }
        break;
      case ScalarOp::Select:  // select(true, x, y) = x, select(false, x, y) = y, select(c, x, x) = x
        if (is_filled_with(a, 1)) return operands[1];
        if (is_filled_with(a, 0) || operands[1] == b) return b;
        break;
      default: break;
    }
    return std::nullopt;
  }

  std::optional<ValueId> rewrite_convert(ValueId operand, DType dtype) {
    if (type(operand).dtype == dtype) return operand;
    // narrow(widen(x)) = x
    if (rewriter_.defined_by<prim::Convert>(operand) == nullptr) return std::nullopt;
    const ValueId original = rewriter_.definition(operand)->operands[0];
    if (type(original).dtype == dtype && round_trips(dtype, type(operand).dtype)) return original;
    return std::nullopt;
  }

  std::optional<ValueId> rewrite_view(Instruction& view) {
    if (const Instruction* inner = rewriter_.definition(view.operands[0])) absorb(view, *inner);
    if (view.operands.empty()) return std::nullopt;
    const TensorType& before = type(view.operands[0]);
    const TensorType& after = type(view.results[0]);
    if (view.is<prim::Bitcast>() && before.dtype == after.dtype && !is_complex(after.dtype)) {
      become(view, prim::Reshape{}, view.operands);
    }
    // A view that moves nothing is its operand.
    if (before != after) return std::nullopt;
    if (const auto* reindex = view.as<prim::Reindex>()) {
      for (int dim = 0; dim < after.rank(); ++dim) {
        if (reindex->index[dim] != index_symbol(dim) && after.sizes[dim] != 1) return std::nullopt;
      }
    }
    return view.operands[0];
  }

  // Merges a view with the instruction that gives its operand.
  void absorb(Instruction& view, const Instruction& inner) {
    const auto* reindex = view.as<prim::Reindex>();
    if (inner.is<prim::Full>() && !view.is<prim::Bitcast>()) {
      // view(full(c)) = full(c)
      become(view, inner.primitive, {});
    } else if (const auto* iota = inner.as<prim::Iota>(); iota != nullptr && reindex != nullptr) {
      // iota(f)[g(i)] = iota(f(g(i)))
      become(view, prim::Iota{at(iota->value, reindex->index)}, {});
    } else if (const auto* first = inner.as<prim::Reindex>(); first != nullptr && reindex != nullptr) {
      // x[f(j)][g(i)] = x[f(g(i))]
      Exprs index;
      for (const Expr& entry : first->index) index.push_back(at(entry, reindex->index));
      become(view, prim::Reindex{std::move(index)}, inner.operands);
    } else if (reindex == nullptr && (inner.is<prim::Reshape>() || inner.is<prim::Bitcast>())) {
      // Neither moves a byte.
      become(view, inner.is<prim::Bitcast>() ? inner.primitive : view.primitive, inner.operands);
    }
  }

  Rewriter rewriter_;
  Features features_;
};

}  // namespace

void simplify(Joint& joint) { Simplifier(joint).run(); }

}  // namespace diverge::compile
