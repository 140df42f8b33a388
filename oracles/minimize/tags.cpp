#include <fmt/core.h>

#include <algorithm>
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

void for_each_statement(const Program& program,
                        const std::function<void(const Function&, const Node&)>& visit) {
  std::vector<const Function*> functions = {&program.function, &program.state};
  for (const CustomOp& op : program.custom_ops) {
    functions.push_back(&op.body);
    if (op.backward) functions.push_back(&*op.backward);
  }
  if (has_host_code(program)) {
    for (const CallStep* call : program.calls()) functions.push_back(&call->setup);
  }
  for (const Function* function : functions) {
    std::vector<const Node*> nodes;
    for_each_node(function->body, [&](const Node& node) { nodes.push_back(&node); });
    std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) { visit(*function, *node); });
  }
}

const Value& known(const Values& values, Ref ref) {
  static const Value kUnknown;
  for (const CallValues& call : values) {
    if (ref.id < call.size() && call[ref.id].index() != 0) return call[ref.id];
  }
  return kUnknown;
}

bool alike(const Value& a, const Value& b) {
  const auto* left = std::get_if<Tensor>(&a);
  const auto* right = std::get_if<Tensor>(&b);
  return left != nullptr && right != nullptr && left->dtype == right->dtype && left->sizes == right->sizes;
}

void splice(Function& function, Block& block, Node& node, const Block& inner) {
  const std::vector<Ref> results = node.results;
  const auto place = block.nodes.erase(block.nodes.begin() + (&node - block.nodes.data()));
  block.nodes.insert(place, inner.nodes.begin(), inner.nodes.end());
  for (size_t i = 0; i < results.size(); ++i)
    replace_uses(function.body, results[i], i < inner.results.size() ? inner.results[i] : Arg());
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
