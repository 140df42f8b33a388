// Passes over what surrounds the statements: steps, outputs, parameters, options and custom ops.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/edit.h"
#include "oracles/minimize/passes.h"

namespace diverge::reduce {
namespace {

// A call is known by the tag of its set-up's first statement, or else by its arguments.
std::string call_identity(const Step& step) {
  const auto* call = std::get_if<CallStep>(&step);
  if (call == nullptr) return "";
  const Block& body = call->setup.body;
  return body.nodes.empty() ? to_string(body.results) : std::to_string(body.nodes.front().line);
}

// An output is known by its statement's tag, which outlasts renumbering.
std::string output_identity(const Function& function, const Arg& output) {
  std::string identity = to_string(output);
  for_each_node(function.body, [&](const Node& node) {
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (output == Arg(node.results[i])) identity = fmt::format("{}.{}", node.line, i);
    }
  });
  return identity;
}

void remove_parameter(Function& function, int index) {
  std::vector<Ref> params = parameters(function);
  params.erase(params.begin() + index);
  renumber(function, params);
}

bool changes_hooks(const Program& program) {
  return std::ranges::any_of(program.calls(), [](const CallStep* call) {
    return std::ranges::any_of(call->setup.body.nodes, [](const Node& node) {
      return node.callee.ends_with("_hook") || node.callee == "method.remove";
    });
  });
}

bool is_unused(const Function& function, int param) { return count_uses(function).at(param) == 0; }

void drop_custom_parameter(Program& program, const std::string& op_name, const std::string& param_name) {
  const auto op = std::find_if(program.custom_ops.begin(), program.custom_ops.end(),
                               [&](const CustomOp& other) { return other.schema.name == op_name; });
  if (op == program.custom_ops.end()) return;
  std::vector<SchemaParam>& params = op->schema.params;
  const int slot =
      static_cast<int>(std::find_if(params.begin(), params.end(),
                                    [&](const SchemaParam& param) { return param.name == param_name; }) -
                       params.begin());
  std::vector<Function*> parts = {&op->body};
  if (op->shape) parts.push_back(&*op->shape);
  if (op->backward) parts.push_back(&*op->backward);
  if (slot == params.size() ||
      !std::all_of(parts.begin(), parts.end(), [&](const Function* part) { return is_unused(*part, slot); }))
    return;

  for (Function* part : parts) remove_parameter(*part, slot);
  if (op->backward && slot < op->backward->body.results.size())
    op->backward->body.results.erase(op->backward->body.results.begin() + slot);
  params.erase(params.begin() + slot);
  for (Function* function : all_functions(program)) {
    for_each_node(function->body, [&](Node& node) {
      if (node.kind != NodeKind::Custom || node.callee != op_name) return;
      const auto positional = static_cast<int>(node.args.size() - node.keywords.size());
      const auto keyword = std::find(node.keywords.begin(), node.keywords.end(), param_name);
      if (slot < positional) node.args.erase(node.args.begin() + slot);
      if (keyword == node.keywords.end()) return;
      node.args.erase(node.args.begin() + positional + (keyword - node.keywords.begin()));
      node.keywords.erase(keyword);
    });
  }
}

}  // namespace

Edits drop_calls(const Program& program, const Values& /*values*/) {
  Edits edits;
  for (const Step& step : program.steps) {
    const std::string identity = call_identity(step);
    if (identity.empty()) continue;
    edits.push_back({identity, [identity](Program& candidate) {
                       const auto found =
                           std::find_if(candidate.steps.begin(), candidate.steps.end(),
                                        [&](const Step& other) { return call_identity(other) == identity; });
                       if (found != candidate.steps.end() && candidate.calls().size() > 1)
                         remove_step(candidate, found - candidate.steps.begin());
                     }});
  }
  return edits;
}

Edits drop_other_steps(const Program& program, const Values& /*values*/) {
  Edits edits;
  for (int index = 0; index < program.steps.size(); ++index) {
    const size_t type = program.steps[index].index();
    if (std::holds_alternative<CallStep>(program.steps[index])) continue;
    const int call = call_of_step(program, index);
    edits.push_back({fmt::format("{} {}", type, call), [type, call](Program& candidate) {
                       for (int step = 0; step < candidate.steps.size(); ++step) {
                         if (candidate.steps[step].index() == type && call_of_step(candidate, step) == call)
                           return remove_step(candidate, step);
                       }
                     }});
  }
  return edits;
}

Edits drop_outputs(const Program& program, const Values& /*values*/) {
  Edits edits;
  for (const Arg& output : program.function.body.results) {
    const std::string identity = output_identity(program.function, output);
    edits.push_back({identity, [identity](Program& candidate) {
                       const Args outputs = candidate.function.body.results;
                       bool dropped = false;
                       keep_outputs(candidate, [&](int index) {
                         return dropped ||
                                !(dropped = output_identity(candidate.function, outputs[index]) == identity);
                       });
                     }});
  }
  return edits;
}

Edits drop_parameters(const Program& program, const Values& /*values*/) {
  // Each edit drops the unused parameter with so many used ones before it, which other edits do not change.
  Edits edits;
  const std::vector<int> uses = count_uses(program.function);
  for (int param = 0, used_before = 0; param < program.function.arity; ++param) {
    if (uses[param] > 0) {
      ++used_before;
      continue;
    }
    edits.push_back(
        {fmt::format("{} of {}", param, program.function.arity), [used_before](Program& candidate) {
           for (int index = 0, used = 0; index < candidate.function.arity; ++index) {
             if (!is_unused(candidate.function, index)) {
               ++used;
             } else if (used == used_before) {
               remove_parameter(candidate.function, index);
               for (Function* setup : setups(candidate))
                 setup->body.results.erase(setup->body.results.begin() + index);
               return forget_written(candidate, Side::Input, index);
             }
           }
         }});
  }
  return edits;
}

Edits reset_options(const Program& program, const Values& /*values*/) {
  Edits edits = {{"fullgraph", [](Program& candidate) { candidate.options.fullgraph = false; }},
                 {"dynamic", [](Program& candidate) { candidate.options.dynamic = Dynamic::Automatic; }},
                 {"backend", [](Program& candidate) { candidate.options.backend.clear(); }},
                 {"cotangent", [](Program& candidate) {
                    for (Step& step : candidate.steps) {
                      if (auto* backward = std::get_if<BackwardStep>(&step)) *backward = {backward->call};
                    }
                  }}};
  for (const auto& setting : program.options.settings) {
    // Without it, PyTorch documents that a hook which comes or goes between calls is not noticed.
    if (setting.first == "dynamo.skip_nnmodule_hook_guards" && changes_hooks(program)) continue;
    edits.push_back({setting.first, [name = setting.first](Program& candidate) {
                       candidate.options.settings.erase(name);
                       // Only recent releases take `fullgraph` to imply these, and a repro must serve on
                       // older ones too.
                       if (name.starts_with("dynamo.capture_")) candidate.options.fullgraph = false;
                     }});
  }
  return edits;
}

Edits simplify_custom_ops(const Program& program, const Values& /*values*/) {
  Edits edits;
  for (const CustomOp& op : program.custom_ops) {
    const std::string& name = op.schema.name;
    edits.push_back({name, [name](Program& candidate) {
                       for (CustomOp& other : candidate.custom_ops) {
                         if (other.schema.name == name &&
                             other.registration != Registration::AutogradFunction)
                           other.backward.reset();
                       }
                     }});
    for (const SchemaParam& param : op.schema.params) {
      edits.push_back({name + " " + param.name, [name, param = param.name](Program& candidate) {
                         drop_custom_parameter(candidate, name, param);
                       }});
    }
  }
  return edits;
}

}  // namespace diverge::reduce
