// Faults in lowering, fusion and buffer planning.
#include <algorithm>

#include "engine/compile/faults/planting.h"
#include "engine/compile/loops/passes.h"

namespace diverge::compile {
namespace {

using loops::BufferId;
using loops::Kernel;
using loops::Operation;
using loops::Plan;

template <class Kind>
Fault replacing(std::string_view stage, std::string_view name, std::string_view description, Kind pass) {
  return {name, stage, description, [stage, pass](Pipeline& pipeline) { pipeline.pass(stage).run = pass; }};
}

void for_each_kernel(Plan& plan, const std::function<void(Kernel&)>& visit) {
  for (loops::Step& step : plan.steps) {
    if (auto* kernel = std::get_if<Kernel>(&step)) visit(*kernel);
  }
}

Plan lower_with_unit_inner_strides(const Graph& graph, const ShapeEnv& env, std::vector<Exprs> strides) {
  for (Exprs& of_input : strides) {
    if (!of_input.empty() && of_input.back() != 0) of_input.back() = 1;
  }
  return loops::lower(graph, env, strides);
}

Plan lower_with_racing_scatters(const Graph& graph, const ShapeEnv& env, const std::vector<Exprs>& strides) {
  Plan plan = loops::lower(graph, env, strides);
  for_each_kernel(plan, [](Kernel& kernel) {
    if (kernel.role == Kernel::Role::Scatter && kernel.combiner == Combiner::Sum)
      kernel.combiner = Combiner::Replace;
  });
  return plan;
}

Plan lower_without_reduction_tails(const Graph& graph, const ShapeEnv& env,
                                   const std::vector<Exprs>& strides) {
  constexpr int kVectorWidth = 4;
  Plan plan = loops::lower(graph, env, strides);
  for_each_kernel(plan, [](Kernel& kernel) {
    if (kernel.role != Kernel::Role::Reduce || kernel.outer_loops == kernel.extents.size()) return;
    Expr& extent = kernel.extents.back();
    extent = select(ge(extent, 2 * kVectorWidth), extent - mod(extent, kVectorWidth), extent);
  });
  return plan;
}

void fuse_and_share_loads(Plan& plan) {
  loops::fuse(plan);
  for_each_kernel(plan, [](Kernel& kernel) {
    for (Operation& load : kernel.body) {
      if (load.kind != Operation::Kind::Load) continue;
      load.access = std::find_if(kernel.body.begin(), kernel.body.end(), [&](const Operation& earlier) {
                      return earlier.kind == load.kind && earlier.access.buffer == load.access.buffer;
                    })->access;
    }
  });
}

void reinplace_whatever_is_read_later(Plan& plan) {
  for (int i = 0; i < plan.steps.size(); ++i) {
    const BufferId source = copied_buffer(plan, plan.steps[i]);
    if (source == loops::kNone) continue;
    const loops::StorageId storage = plan.storage(source);
    if (plan.holds(storage, plan.inputs) || plan.holds(storage, plan.outputs)) continue;
    const loops::StorageId copy = plan.storage(std::get<Kernel>(plan.steps[i]).target.buffer);
    plan.merge_storage(copy, storage);
    plan.steps.erase(plan.steps.begin() + i--);
  }
}

// The outputs' storage is kept, but a buffer counts as dead after its first read rather than its last.
void reuse_after_first_read(Plan& plan) {
  std::vector<BufferId> written;
  std::vector<BufferId> dead;
  for (const loops::Step& step : plan.steps) {
    for (BufferId target : writes(step)) {
      if (plan.holds(plan.storage(target), written)) continue;
      const std::vector<BufferId> operands = reads(step);
      const auto free = std::find_if(dead.begin(), dead.end(), [&](BufferId buffer) {
        return plan.buffers[buffer].type == plan.buffers[target].type &&
               !plan.holds(plan.storage(buffer), operands) &&
               !plan.holds(plan.storage(buffer), plan.outputs) &&
               !plan.holds(plan.storage(buffer), plan.inputs);
      });
      if (free != dead.end() && std::holds_alternative<Kernel>(step)) {
        plan.merge_storage(plan.storage(target), plan.storage(*free));
        std::erase_if(dead, [&](BufferId buffer) { return plan.storage(buffer) == plan.storage(target); });
      }
      written.push_back(target);
    }
    for (BufferId operand : reads(step)) dead.push_back(operand);
  }
}

}  // namespace

std::vector<Fault> loop_faults() {
  return {
      replacing("lower", "inner-stride-assumed-one",
                "an input's last dimension is read as if it were contiguous",
                Lowering(lower_with_unit_inner_strides)),
      replacing("lower", "scatter-add-overwrites", "an accumulating scatter stores instead of adding",
                Lowering(lower_with_racing_scatters)),
      replacing("lower", "reduction-tail-dropped",
                "a vectorized reduction leaves out the elements after the last full vector",
                Lowering(lower_without_reduction_tails)),
      replacing("fuse", "fused-loads-shared", "a fused kernel loads each buffer once, whatever the indices",
                LoopPass(fuse_and_share_loads)),
      replacing("reinplace", "reinplace-ignores-later-reads",
                "an update is made in place although the old value is still needed",
                LoopPass(reinplace_whatever_is_read_later)),
      replacing("reuse_buffers", "buffer-reused-too-early",
                "a buffer is reused after its first read rather than its last",
                LoopPass(reuse_after_first_read)),
  };
}

}  // namespace diverge::compile
