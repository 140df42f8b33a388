// Faults in the passes over the joint graph.
#include <algorithm>

#include "engine/compile/faults/planting.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {
namespace {

bool contains(const ValueIds& values, ValueId value) {
  return std::count(values.begin(), values.end(), value) > 0;
}

ValueIds destinations(const Graph& graph) {
  ValueIds values;
  for (const Instruction& instruction : graph.instructions) {
    if (instruction.is<prim::Write>()) values.push_back(instruction.operands[0]);
  }
  return values;
}

// Drops each instruction for whose one result `substitute` has another value.
void forward_results(Joint& joint,
                     const std::function<std::optional<ValueId>(Rewriter&, const Instruction&)>& substitute) {
  Rewriter rewriter(joint);
  rewriter.run([&](Instruction& instruction) {
    const std::optional<ValueId> other =
        instruction.results.size() == 1 ? substitute(rewriter, instruction) : std::nullopt;
    if (other) return rewriter.replace(instruction.results[0], *other);
    rewriter.keep(std::move(instruction));
  });
}

// ---- functionalize ----

void skip_views_of_zeros(Compilation& compilation) {
  const Memory& memory = compilation.joint.memory;
  Rewriter rewriter(compilation.joint);
  rewriter.run([&](Instruction& instruction) {
    const Layout* layout = instruction.results.empty() ? nullptr : memory.find(instruction.results[0]);
    const bool views_zeros =
        layout != nullptr && layout->base >= 0 && memory.storages[layout->storage].is_zero;
    if (!views_zeros) rewriter.keep(std::move(instruction));
  });
}

void forget_views(Compilation& compilation) {
  const ValueIds written = destinations(compilation.joint.graph);
  std::vector<std::optional<Layout>>& layouts = compilation.joint.memory.layouts;
  for (ValueId value = 0; value < layouts.size(); ++value) {
    if (layouts[value] && layouts[value]->base >= 0 && !contains(written, value)) layouts[value].reset();
  }
}

void forget_offsets(Compilation& compilation) {
  Memory& memory = compilation.joint.memory;
  for (ValueId value : destinations(compilation.joint.graph)) {
    if (memory.layouts[value]->base >= 0) memory.layouts[value]->offset = 0;
  }
}

void assume_distinct_inputs(Compilation& compilation) {
  Memory& memory = compilation.joint.memory;
  for (ValueId input : compilation.joint.graph.inputs) {
    const Layout* layout = memory.find(input);
    if (layout == nullptr) continue;
    const StorageInfo& storage = memory.storages[layout->storage];
    if (input != storage.flat && !contains(storage.written, input)) memory.layouts[input].reset();
  }
}

void write_back_one_input(Compilation& compilation) {
  std::vector<WriteBack>& writes = compilation.unit.interface.write_backs;
  writes.resize(std::min<size_t>(writes.size(), 1));
}

// ---- split_complex ----

void multiply_part_by_part(Compilation& compilation) {
  Rewriter rewriter(compilation.joint);
  rewriter.run([&](Instruction& instruction) {
    const auto* map = instruction.as<prim::Map>();
    if (map != nullptr && map->op == ScalarOp::Mul &&
        is_complex(rewriter.type(instruction.results[0]).dtype)) {
      TensorType type = rewriter.type(instruction.results[0]);
      type.dtype = real_type(type.dtype);
      const auto product = [&](ScalarOp part) {
        const ValueId a = rewriter.add(prim::Map{part}, {instruction.operands[0]}, type);
        const ValueId b = rewriter.add(prim::Map{part}, {instruction.operands[1]}, type);
        return rewriter.add(prim::Map{ScalarOp::Mul}, {a, b}, type);
      };
      instruction.operands = {product(ScalarOp::Real), product(ScalarOp::Imag)};
      instruction.primitive = prim::Map{ScalarOp::Complex};
    }
    rewriter.keep(std::move(instruction));
  });
}

// ---- simplify, cse, dce ----

void fold_products_with_zero(Compilation& compilation) {
  forward_results(compilation.joint,
                  [](Rewriter& rewriter, const Instruction& instruction) -> std::optional<ValueId> {
                    const auto* map = instruction.as<prim::Map>();
                    if (map == nullptr || map->op != ScalarOp::Mul) return std::nullopt;
                    for (ValueId operand : instruction.operands) {
                      const auto* full = rewriter.defined_by<prim::Full>(operand);
                      if (full != nullptr && full->value.number() == 0) return operand;
                    }
                    return std::nullopt;
                  });
}

void merge_conversions(Compilation& compilation) {
  Rewriter rewriter(compilation.joint);
  rewriter.run([&](Instruction& instruction) {
    if (instruction.is<prim::Convert>() &&
        rewriter.defined_by<prim::Convert>(instruction.operands[0]) != nullptr) {
      instruction.operands = rewriter.definition(instruction.operands[0])->operands;
    }
    rewriter.keep(std::move(instruction));
  });
}

void elide_views_of_equal_shape(Compilation& compilation) {
  forward_results(
      compilation.joint, [](Rewriter& rewriter, const Instruction& instruction) -> std::optional<ValueId> {
        if (!instruction.is<prim::Reindex>()) return std::nullopt;
        const ValueId operand = instruction.operands[0];
        return rewriter.type(operand) == rewriter.type(instruction.results[0]) ? std::optional(operand)
                                                                               : std::nullopt;
      });
}

void merge_views_whatever_their_index(Compilation& compilation) {
  forward_results(compilation.joint,
                  [](Rewriter& rewriter, const Instruction& view) -> std::optional<ValueId> {
                    if (!view.is<prim::Reindex>()) return std::nullopt;
                    for (const Instruction& earlier : rewriter.graph().instructions) {
                      if (!earlier.is<prim::Reindex>() || earlier.operands != view.operands) continue;
                      if (rewriter.type(earlier.results[0]) == rewriter.type(view.results[0]))
                        return earlier.results[0];
                    }
                    return std::nullopt;
                  });
}

void remove_ops_without_results(Compilation& compilation) {
  Rewriter rewriter(compilation.joint);
  rewriter.run([&](Instruction& instruction) {
    const auto* library = instruction.as<prim::Library>();
    if (library == nullptr || library->written.size() < instruction.results.size()) {
      return rewriter.keep(std::move(instruction));
    }
    for (size_t i = 0; i < library->written.size(); ++i) {
      rewriter.replace(instruction.results[i], instruction.operands[library->written[i]]);
    }
  });
}

void remove_assertions(Compilation& compilation) {
  Rewriter rewriter(compilation.joint);
  rewriter.run([&](Instruction& instruction) {
    if (!instruction.is<prim::Assert>()) rewriter.keep(std::move(instruction));
  });
}

// ---- partition ----

void swap_saved_values(Compilation& compilation) {
  Graph& forward = compilation.unit.forward;
  for (size_t i = compilation.unit.interface.results + 1; i < forward.outputs.size(); ++i) {
    if (forward.type(forward.outputs[i - 1]) != forward.type(forward.outputs[i])) continue;
    return std::swap(forward.outputs[i - 1], forward.outputs[i]);
  }
}

}  // namespace

std::vector<Fault> graph_faults() {
  return {
      before("functionalize", "zero-view-bypasses-functionalization",
             "a view of a zero tensor gets no value in the functional graph", skip_views_of_zeros),
      before("functionalize", "stale-view", "a view keeps its old value when its base is written",
             forget_views),
      before("functionalize", "view-write-ignores-offset",
             "a write through a view lands at the start of the storage", forget_offsets),
      before("functionalize", "inputs-assumed-distinct",
             "a write to one input is not seen through another that aliases it", assume_distinct_inputs),
      before("functionalize", "second-write-back-lost",
             "only the first of several written inputs is written back", write_back_one_input),
      before("split_complex", "complex-product-by-parts", "complex numbers are multiplied part by part",
             multiply_part_by_part),
      after("simplify", "times-zero-folded", "x * 0 becomes 0 for floats, even if x is infinite or NaN",
            fold_products_with_zero),
      before("simplify", "conversions-merged",
             "of two conversions in a row the first is dropped, even if it is lossy", merge_conversions),
      before("simplify", "same-shape-view-elided",
             "a view that keeps the shape, such as a flip, is taken for a no-op", elide_views_of_equal_shape),
      before("cse", "cse-ignores-index", "views of one tensor are merged if their shapes are equal",
             merge_views_whatever_their_index),
      before("dce", "no-result-op-removed",
             "a custom op that only writes to its arguments is removed as unused",
             remove_ops_without_results),
      before("dce", "assertions-removed", "checks of indices and divisors are removed as unused",
             remove_assertions),
      after("partition", "saved-values-swapped",
            "two saved values of one type reach the backward in the wrong order", swap_saved_values),
  };
}

}  // namespace diverge::compile
