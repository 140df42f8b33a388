#include "engine/compile/faults/faults.h"

#include "engine/compile/faults/planting.h"
#include "engine/core/text.h"

namespace diverge::compile {
namespace {

GraphPass in_turn(GraphPass first, GraphPass second) {
  return [first = std::move(first), second = std::move(second)](Compilation& compilation) {
    first(compilation);
    second(compilation);
  };
}

}  // namespace

Fault before(std::string_view stage, std::string_view name, std::string_view description, GraphPass mistake) {
  return {name, stage, description, [stage, mistake = std::move(mistake)](Pipeline& pipeline) {
            auto& run = std::get<GraphPass>(pipeline.pass(stage).run);
            run = in_turn(mistake, run);
          }};
}

Fault after(std::string_view stage, std::string_view name, std::string_view description, GraphPass mistake) {
  return {name, stage, description, [stage, mistake = std::move(mistake)](Pipeline& pipeline) {
            auto& run = std::get<GraphPass>(pipeline.pass(stage).run);
            run = in_turn(run, mistake);
          }};
}

const std::vector<Fault>& faults() {
  static const std::vector<Fault> kFaults = [] {
    std::vector<Fault> all;
    for (auto list : {capture_faults, rule_faults, graph_faults, guard_faults, loop_faults}) {
      for (Fault& fault : list()) all.push_back(std::move(fault));
    }
    return all;
  }();
  return kFaults;
}

Pipeline with_fault(std::string_view name) {
  std::vector<std::string> names;
  for (const Fault& fault : faults()) {
    names.emplace_back(fault.name);
    if (fault.name != name) continue;
    Pipeline pipeline = stock_pipeline();
    fault.inject(pipeline);
    return pipeline;
  }
  throw BadInput("there is no fault '{}'{}", name, suggestion(name, names));
}

}  // namespace diverge::compile
