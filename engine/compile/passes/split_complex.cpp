// Complex values stay whole only where memory is handed over: inputs, outputs, library calls and bitcasts.
#include <algorithm>
#include <unordered_map>

#include "engine/compile/passes/passes.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {
namespace {

using enum ScalarOp;

struct Parts {
  ValueId real = -1;
  ValueId imag = -1;
};

class Splitter {
 public:
  explicit Splitter(Joint& joint) : rewriter_(joint), outputs_(joint.graph.outputs) {}

  void run() {
    rewriter_.run([&](Instruction& instruction) {
      if (instruction.is<prim::Library>() || instruction.is<prim::Bitcast>()) {
        for (ValueId& operand : instruction.operands) operand = whole(operand);
        return rewriter_.keep(std::move(instruction));
      }
      const auto complex = [&](ValueId value) { return is_complex(rewriter_.type(value).dtype); };
      const bool gives_complex = !instruction.results.empty() && complex(instruction.results[0]);
      if (!gives_complex && std::none_of(instruction.operands.begin(), instruction.operands.end(), complex)) {
        return rewriter_.keep(std::move(instruction));
      }
      const ValueId result = instruction.results[0];
      if (!gives_complex) return rewriter_.replace(result, real_result(instruction));
      const Parts split = complex_result(instruction);
      computed_[result] = split;
      // Only outputs are redirected to the whole; other uses go on with the parts.
      if (std::count(outputs_.begin(), outputs_.end(), result) > 0) joined_[result] = whole(result);
    });
    for (ValueId& output : rewriter_.graph().outputs) {
      if (joined_.contains(output)) output = joined_[output];
    }
  }

 private:
  TensorType part_type(ValueId value) const {
    return {real_type(rewriter_.type(value).dtype), rewriter_.type(value).sizes};
  }

  static TensorType with_last(TensorType type, int size) {
    type.sizes.emplace_back(size);
    return type;
  }

  Parts parts(ValueId value) {
    if (computed_.contains(value)) return computed_[value];
    const TensorType type = part_type(value);
    const ValueId pairs = rewriter_.add(prim::Bitcast{}, {value}, with_last(type, 2));
    const auto part = [&](int position) {
      Exprs index = identity_index(type.rank());
      index.emplace_back(position);
      return rewriter_.add(prim::Reindex{std::move(index)}, {pairs}, type);
    };
    return {part(0), part(1)};
  }

  ValueId whole(ValueId value) {
    if (!computed_.contains(value)) return value;
    const TensorType type = part_type(value);
    const auto column = [&](ValueId part) {
      return rewriter_.add(prim::Reindex{identity_index(type.rank())}, {part}, with_last(type, 1));
    };
    const ValueIds columns{column(computed_[value].real), column(computed_[value].imag)};
    const ValueId pairs = rewriter_.add(prim::Cat{type.rank()}, columns, with_last(type, 2));
    return rewriter_.add(prim::Bitcast{}, {pairs}, rewriter_.type(value));
  }

  ValueId map(ScalarOp op, ValueIds operands) {
    const TensorType& like = rewriter_.type(operands.back());
    TensorType type{result_type(op, like.dtype), like.sizes};
    return rewriter_.add(prim::Map{op}, std::move(operands), std::move(type));
  }

  ValueId convert(ValueId value, DType dtype) {
    return rewriter_.add(prim::Convert{}, {value}, {dtype, rewriter_.type(value).sizes});
  }

  ValueId real_result(const Instruction& instruction) {
    const Parts a = parts(instruction.operands[0]);
    if (instruction.is<prim::Convert>()) {
      const DType dtype = rewriter_.type(instruction.results[0]).dtype;
      if (dtype != DType::Bool) return convert(a.real, dtype);
      return map(Or, {convert(a.real, dtype), convert(a.imag, dtype)});
    }
    const ScalarOp op = std::get<prim::Map>(instruction.primitive).op;
    if (op == Real || op == Imag) return op == Real ? a.real : a.imag;
    const Parts b = parts(instruction.operands[1]);
    return map(op == Eq ? And : Or, {map(op, {a.real, b.real}), map(op, {a.imag, b.imag})});
  }

  Parts multiply(Parts a, Parts b) {
    return {map(Sub, {map(Mul, {a.real, b.real}), map(Mul, {a.imag, b.imag})}),
            map(Add, {map(Mul, {a.real, b.imag}), map(Mul, {a.imag, b.real})})};
  }

  // Smith's method, which divides through by the larger part of the divisor so that nothing overflows early.
  Parts divide(Parts a, Parts b) {
    const ValueId magnitude = map(Abs, {b.real});
    const ValueId wide = map(Le, {map(Abs, {b.imag}), magnitude});
    const auto either = [&](ValueId if_wide, ValueId if_tall) {
      return map(Select, {wide, if_wide, if_tall});
    };
    const ValueId large = either(b.real, b.imag);
    const ValueId small = either(b.imag, b.real);
    const ValueId ratio = map(Div, {small, large});
    const ValueId one = rewriter_.add(prim::Full{1}, {}, rewriter_.type(ratio));
    const ValueId scale = map(Div, {one, map(Add, {large, map(Mul, {small, ratio})})});
    const ValueId real_ratio = map(Mul, {a.real, ratio});
    const ValueId imag_ratio = map(Mul, {a.imag, ratio});
    const ValueId real = either(map(Add, {a.real, imag_ratio}), map(Add, {real_ratio, a.imag}));
    const ValueId imag = either(map(Sub, {a.imag, real_ratio}), map(Sub, {imag_ratio, a.real}));
    const ValueId nonzero = convert(large, DType::Bool);
    const auto finish = [&](ValueId sum, ValueId dividend) {
      return map(Select, {nonzero, map(Mul, {sum, scale}), map(Div, {dividend, magnitude})});
    };
    return {finish(real, a.real), finish(imag, a.imag)};
  }

  Parts complex_result(const Instruction& instruction) {
    const ValueIds& operands = instruction.operands;
    const TensorType type = part_type(instruction.results[0]);
    if (const auto* map = instruction.as<prim::Map>()) {
      if (map->op == Complex) return {operands[0], operands[1]};
      if (map->op == Mul || map->op == Div) {
        const Parts a = parts(operands[0]);
        const Parts b = parts(operands[1]);
        return map->op == Mul ? multiply(a, b) : divide(a, b);
      }
    }
    const bool from_real = instruction.is<prim::Convert>() && !is_complex(rewriter_.type(operands[0]).dtype);
    if (from_real || instruction.is<prim::Full>()) {
      return {rewriter_.add(instruction.primitive, operands, type), rewriter_.add(prim::Full{0}, {}, type)};
    }
    // Everything else is linear, and so applies to each part.
    ValueIds reals;
    ValueIds imags;
    for (ValueId operand : operands) {
      const Parts split =
          is_complex(rewriter_.type(operand).dtype) ? parts(operand) : Parts{operand, operand};
      reals.push_back(split.real);
      imags.push_back(split.imag);
    }
    return {rewriter_.add(instruction.primitive, reals, type),
            rewriter_.add(instruction.primitive, imags, type)};
  }

  Rewriter rewriter_;
  ValueIds outputs_;
  std::unordered_map<ValueId, Parts> computed_;  // complex values that exist only as their parts
  std::unordered_map<ValueId, ValueId> joined_;
};

}  // namespace

void split_complex(Joint& joint) {
  const std::vector<TensorType>& types = joint.graph.values;
  if (std::any_of(types.begin(), types.end(),
                  [](const TensorType& type) { return is_complex(type.dtype); })) {
    Splitter(joint).run();
  }
  joint.level = Level::Real;
}

}  // namespace diverge::compile
