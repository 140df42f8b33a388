#include "engine/ir/edit.h"

#include <algorithm>
#include <array>

namespace diverge {
namespace {

template <class AnyBlock, class Visit>
void for_each_use(AnyBlock& block, Visit&& visit) {
  for (auto& node : block.nodes) {
    for_each_ref(node.args, visit);
    for (auto& inner : node.blocks) for_each_use(inner, visit);
  }
  for_each_ref(block.results, visit);
}

void sweep(Block& block, const Program& program, std::vector<int>& uses) {
  const auto release = [&](const Arg& arg) { --uses[arg.ref().id]; };
  std::vector<Node> kept;
  for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
    const bool used =
        std::any_of(node->results.begin(), node->results.end(), [&](Ref ref) { return uses[ref.id] > 0; });
    if (used || has_effect(*node, program)) {
      for (Block& inner : node->blocks) sweep(inner, program, uses);
      kept.push_back(std::move(*node));
      continue;
    }
    for_each_ref(node->args, release);
    for (const Block& inner : node->blocks) for_each_use(inner, release);
  }
  block.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

// Host calls that give a result and may also change something.
bool advances_something(std::string_view callee) {
  constexpr std::array<std::string_view, 8> kPrefixes = {
      "py.call",         "py.next",     "method.pop",       "method.setdefault",
      "method.register", "method.send", "method.__enter__", "random."};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return callee.starts_with(prefix); });
}

int* referred_call(Step& step) {
  if (auto* backward = std::get_if<BackwardStep>(&step)) return &backward->call;
  auto* write = std::get_if<WriteStep>(&step);
  return write != nullptr ? &write->call : nullptr;
}

}  // namespace

std::vector<int> count_uses(const Function& function) {
  std::vector<int> uses(function.value_count);
  for_each_use(function.body, [&](const Arg& arg) { ++uses.at(arg.ref().id); });
  return uses;
}

bool has_effect(const Node& node, const Program& program) {
  if (node.mode != nullptr && node.mode->has_effect) return true;
  switch (node.kind) {
    case NodeKind::Op: return node.results.empty();
    case NodeKind::Foreign:
      return node.results.empty() || node.callee.ends_with('_') || advances_something(node.callee) ||
             std::any_of(node.keywords.begin(), node.keywords.end(),
                         [](const auto& key) { return key == "out" || key == "inplace"; });
    case NodeKind::Custom: {
      const CustomOp* op = program.find_custom(node.callee);
      const auto written = [](const SchemaParam& param) { return param.type.written; };
      return node.results.empty() || op == nullptr ||
             std::any_of(op->schema.params.begin(), op->schema.params.end(), written);
    }
    case NodeKind::Region: break;
  }
  if (is_definition(node) && node.region->keyword() != "each") return node.region->has_effect;
  return node.region->has_effect ||
         std::any_of(node.blocks.begin(), node.blocks.end(), [&](const Block& block) {
           return std::any_of(block.nodes.begin(), block.nodes.end(),
                              [&](const Node& inner) { return has_effect(inner, program); });
         });
}

void replace_uses(Block& block, Ref value, const Arg& replacement) {
  for_each_use(block, [&](Arg& arg) {
    if (arg.ref() == value) arg = replacement;
  });
}

void renumber(Function& function, const std::vector<Ref>& params) {
  std::vector<Ref> renamed(function.value_count);
  function.arity = static_cast<int>(params.size());
  function.value_count = 0;
  for (Ref param : params) renamed.at(param.id) = function.new_value();
  for_each_node(function.body, [&](Node& node) {
    for (Ref& result : node.results) result = renamed.at(result.id) = function.new_value();
    for (Block& block : node.blocks) {
      for (Ref& param : block.params) param = renamed.at(param.id) = function.new_value();
    }
  });
  for_each_use(function.body, [&](Arg& arg) { arg = renamed.at(arg.ref().id); });
}

Block copy_block(Block block, Function& into, std::map<int, Arg>& renamed) {
  const auto define = [&](Ref& ref) { ref = (renamed[ref.id] = into.new_value()).ref(); };
  for_each_node(block, [&](Node& node) {
    std::ranges::for_each(node.results, define);
    for (Block& inner : node.blocks) std::ranges::for_each(inner.params, define);
  });
  for_each_use(block, [&](Arg& arg) {
    if (const auto found = renamed.find(arg.ref().id); found != renamed.end()) arg = found->second;
  });
  return block;
}

std::optional<Ref> assigned_value(const Node& node) {
  constexpr std::array<std::string_view, 7> kAssignments = {"py.assign", "py.iadd", "py.isub", "py.imul",
                                                            "py.idiv",   "py.ior",  "py.iand"};
  if (std::ranges::count(kAssignments, node.callee) == 0 || node.args.empty() || !node.args[0].is<Ref>())
    return std::nullopt;
  return node.args[0].ref();
}

std::vector<bool> variables_of(const Block& block, size_t value_count) {
  std::vector<bool> variables(value_count);
  for_each_node(block, [&](const Node& node) {
    if (const std::optional<Ref> target = assigned_value(node)) variables.at(target->id) = true;
  });
  return variables;
}

int state_slot(const Node& node) {
  const bool reads = node.callee == "py.state" && node.args.size() == 1 && node.args[0].is<int64_t>();
  return reads ? static_cast<int>(std::clamp<int64_t>(node.args[0].integer(), -1, INT32_MAX)) : -1;
}

void remove_unused_state(Program& program) {
  Args kept;
  std::map<int, int> slots;
  for (Function* function : all_functions(program)) {
    for_each_node(function->body, [&](Node& node) {
      const int slot = state_slot(node);
      if (slot < 0) return;
      if (slots.emplace(slot, kept.size()).second) kept.push_back(program.state.body.results.at(slot));
      node.args[0] = slots[slot];
    });
  }
  program.state.body.results = std::move(kept);
  remove_dead_nodes(program.state, program);
  renumber(program.state, {});
}

std::vector<Ref> parameters(const Function& function) {
  std::vector<Ref> params;
  for (int id = 0; id < function.arity; ++id) params.push_back({id});
  return params;
}

void remove_dead_nodes(Function& function, const Program& program, const std::vector<Ref>& spared) {
  std::vector<int> uses = count_uses(function);
  for (Ref ref : spared) ++uses.at(ref.id);
  sweep(function.body, program, uses);
}

int call_of_step(const Program& program, int step) {
  const Step& found = program.steps.at(step);
  if (const auto* backward = std::get_if<BackwardStep>(&found)) return backward->call;
  if (const auto* write = std::get_if<WriteStep>(&found)) return write->call;
  const auto is_call = [](const Step& other) { return std::holds_alternative<CallStep>(other); };
  return static_cast<int>(std::count_if(program.steps.begin(), program.steps.begin() + step + 1, is_call)) -
         1;
}

void remove_step(Program& program, size_t step) {
  const bool is_call = std::holds_alternative<CallStep>(program.steps.at(step));
  const int call = call_of_step(program, static_cast<int>(step));
  std::vector<Step> kept;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    int* referred = is_call ? referred_call(program.steps[i]) : nullptr;
    if (i == step || (referred != nullptr && *referred == call)) continue;
    if (referred != nullptr && *referred > call) --*referred;
    kept.push_back(std::move(program.steps[i]));
  }
  program.steps = std::move(kept);
}

Program with_only_call(Program program, int call) {
  for (size_t step = program.steps.size(); step-- > 0;) {
    const bool other_call = std::holds_alternative<CallStep>(program.steps[step]) &&
                            call_of_step(program, static_cast<int>(step)) != call;
    if (other_call || std::holds_alternative<RestartStep>(program.steps[step])) remove_step(program, step);
  }
  return program;
}

std::vector<Function*> all_functions(Program& program) {
  std::vector<Function*> functions = {&program.function, &program.state};
  for (Step& step : program.steps) {
    if (auto* call = std::get_if<CallStep>(&step)) functions.push_back(&call->setup);
  }
  for (CustomOp& op : program.custom_ops) {
    functions.push_back(&op.body);
    if (op.shape) functions.push_back(&*op.shape);
    if (op.backward) functions.push_back(&*op.backward);
  }
  return functions;
}

}  // namespace diverge
