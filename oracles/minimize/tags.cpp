#include <fmt/core.h>

#include "engine/ir/edit.h"
#include "oracles/minimize/passes.h"

namespace diverge::reduce {
namespace {

std::pair<Block*, Node*> find_tagged(Block& block, int tag) {
  for (Node& node : block.nodes) {
    if (node.line == tag) return {&block, &node};
    for (Block& inner : node.blocks) {
      if (const auto found = find_tagged(inner, tag); found.second != nullptr) return found;
    }
  }
  return {};
}

}  // namespace

Edit edit_node(std::string_view variant, int tag,
               std::function<void(Program&, Function&, Block&, Node&)> change) {
  return {fmt::format("{} {}", variant, tag), [tag, change = std::move(change)](Program& program) {
            for (Function* function : all_functions(program)) {
              const auto [block, node] = find_tagged(function->body, tag);
              if (node != nullptr) return change(program, *function, *block, *node);
            }
          }};
}

void erase_node(Block& block, const Node& node) {
  block.nodes.erase(block.nodes.begin() + (&node - block.nodes.data()));
}

void keep_outputs(Program& program, const std::function<bool(int)>& keep) {
  Args& outputs = program.function.body.results;
  for (int index = static_cast<int>(outputs.size()) - 1; index >= 0; --index) {
    if (keep(index)) continue;
    outputs.erase(outputs.begin() + index);
    forget_written(program, Side::Output, index);
  }
}

void forget_written(Program& program, Side side, int index) {
  std::erase_if(program.steps, [&](const Step& step) {
    const auto* write = std::get_if<WriteStep>(&step);
    return write != nullptr && write->side == side && write->index == index;
  });
  for (Step& step : program.steps) {
    auto* write = std::get_if<WriteStep>(&step);
    if (write != nullptr && write->side == side && write->index > index) --write->index;
  }
}

std::vector<Function*> setups(Program& program) {
  std::vector<Function*> functions;
  for (Step& step : program.steps) {
    if (auto* call = std::get_if<CallStep>(&step)) functions.push_back(&call->setup);
  }
  return functions;
}

}  // namespace diverge::reduce
