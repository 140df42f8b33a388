#include "fuzz/triage/traits.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "oracles/torch/foreign.h"

namespace diverge {
namespace {

constexpr std::string_view kArithmetic = "arithmetic";
constexpr std::string_view kWrite = "write";

struct Spellings {
  std::string_view meaning;
  std::string_view ops;
};

// Compilers turn the ops of a row into one before they do anything else, or the minimizer puts one of them in
// the place of any op that does not matter. The commonest are first.
constexpr std::array<Spellings, 7> kSpellings = {{
    {kArithmetic, "add sub mul neg"},
    {"reshape", "view reshape flatten unflatten squeeze unsqueeze"},
    {"slice", "getitem slice narrow select split chunk unbind"},
    {"permute", "permute transpose t movedim"},
    {"constant tensor", "full ones zeros full_like ones_like zeros_like"},
    {kWrite, "add_ sub_ mul_ neg_ fill_ zero_ setitem"},
    {"random draw",
     "torch.rand torch.randn torch.randint torch.randperm torch.bernoulli torch.normal rand_like "
     "torch.randn_like"},
}};

const Tensor* tensor_of(Ref ref, const std::vector<CallValues>& values) {
  for (const CallValues& call : values) {
    if (const auto* tensor = ref.id < call.size() ? std::get_if<Tensor>(&call[ref.id]) : nullptr)
      return tensor;
  }
  return nullptr;
}

std::vector<const Tensor*> operands_of(const Node& node, const std::vector<CallValues>& values) {
  std::vector<const Tensor*> operands;
  for_each_ref(node.args, [&](const Arg& arg) {
    if (const Tensor* tensor = tensor_of(arg.ref(), values)) operands.push_back(tensor);
  });
  return operands;
}

std::string given_options(const Node& node) {
  std::string text;
  for (size_t i = 0; node.op != nullptr && i < node.op->params.size(); ++i) {
    const Param& param = node.op->params[i];
    const bool places = param.kind == ParamKind::Dim || param.kind == ParamKind::Dims ||
                        param.name == "keepdim" || node.op->family == Family::View;
    if (places || !param.fallback || node.args[i] == *param.fallback) continue;
    text += fmt::format(" {}{}", param.name, node.args[i].is<std::string>() ? "=" + node.args[i].text() : "");
  }
  return text;
}

// Empty if the op stands for itself.
std::string_view meaning_of(const Node& node, const std::vector<CallValues>& values) {
  const std::string name = node_name(node);
  if (name == "getitem" || name == "setitem") {
    bool has_tensor = false;
    const Args subscript = {node.args[1]};
    for_each_ref(subscript, [&](const Arg& item) { has_tensor |= !!tensor_of(item.ref(), values); });
    if (has_tensor) return "";
  }
  for (const auto& [meaning, ops] : kSpellings) {
    const std::vector<std::string> names = split(ops, ' ');
    if (std::find(names.begin(), names.end(), name) == names.end()) continue;
    return (meaning == kArithmetic || meaning == kWrite) && !given_options(node).empty() ? "" : meaning;
  }
  return "";
}

void add_value_conditions(const Tensor& tensor, bool is_input, std::set<std::string>& conditions) {
  const DType dtype = tensor.dtype;
  if (is_integer(dtype) && element_size(dtype) <= 2) conditions.insert("narrow integers");
  if (kHalves.contains(dtype)) conditions.insert("half precision");
  if (tensor.numel() == 0) conditions.insert("an empty tensor");
  if (!is_input) return;
  if (is_complex(dtype)) conditions.insert("a complex input");
  if (!tensor.is_contiguous()) conditions.insert("a strided input");
  const std::vector<double> numbers = is_inexact(dtype) ? read_doubles(tensor) : std::vector<double>();
  if (!std::all_of(numbers.begin(), numbers.end(), [](double number) { return std::isfinite(number); }))
    conditions.insert("NaN or infinity");
}

void add_setup_conditions(const Function& setup, std::set<std::string>& conditions) {
  // Each value's base. Two arguments with one share memory.
  std::vector<int> bases(setup.value_count);
  for_each_node(setup.body, [&](const Node& node) {
    const std::string name = node_name(node);
    const bool views = node.op != nullptr && node.op->aliasing != Aliasing::Fresh && node.args[0].is<Ref>();
    for (const Ref result : node.results) bases[result.id] = views ? bases[node.args[0].ref().id] : result.id;
    if (name == "zero_tensor" || name == "pair" || name == "mark_unbacked") conditions.insert(name);
    if (name == "requires_grad" || name == "py.leaves") {
      conditions.insert("gradients");
    } else if (is_host_node(node) && !is_glue(node)) {
      conditions.insert(general_name(node));
    }
    if (name.ends_with("mark_dynamic")) conditions.insert("dynamic");
  });
  std::set<int> seen;
  for_each_ref(setup.body.results, [&](const Arg& argument) {
    if (!seen.insert(bases[argument.ref().id]).second) conditions.insert("inputs that share memory");
  });
}

void add_option_conditions(const Program& program, std::set<std::string>& conditions) {
  // A second call is another way to make sizes and numbers symbolic.
  if (program.options.dynamic == Dynamic::On || program.calls().size() > 1) conditions.insert("dynamic");
  for (const auto& [setting, value] : program.options.settings) {
    // What is captured follows from the ops, and fullgraph captures it too.
    if (setting == "dynamo.assume_static_by_default") {
      conditions.insert("dynamic");
    } else if (setting == "functorch.aggressive_recomputation" ||
               setting == "functorch.activation_memory_budget") {
      conditions.insert("more recomputation");
    } else if (!setting.starts_with("dynamo.capture_") && !setting.ends_with("vec_isa_ok")) {
      conditions.insert(setting);
    }
  }
  for (const Step& step : program.steps) {
    if (std::holds_alternative<BackwardStep>(step)) conditions.insert("backward");
    if (std::holds_alternative<RestartStep>(step)) conditions.insert("restart");
  }
}

// A statement that leaves nothing in a graph, unless it holds statements that do.
bool is_plain_python(const Node& node) {
  if (node.kind == NodeKind::Region) return is_host_node(node);
  if (!is_host_node(node) || node.callee.starts_with("torch.")) return false;
  if (node.callee.starts_with("method."))
    return !is_allowed_foreign("Tensor." + node.callee.substr(node.callee.find('.') + 1));
  // These may stand for tensor ops.
  const auto begins = [&](const char* prefix) { return node.callee.starts_with(prefix); };
  return std::ranges::none_of(std::array{"numpy.", "operator.", "attr.", "setattr.data", "name.sum",
                                         "name.abs", "name.pow", "py.i", "py.around", "py.leaves"},
                              begins);
}

}  // namespace

std::string_view operand_sort(const Node& node, const std::vector<CallValues>& values) {
  const std::vector<const Tensor*> operands = operands_of(node, values);
  if (operands.empty() || is_float(operands[0]->dtype)) return "";
  return operands[0]->dtype == DType::Bool ? " of bools"
         : is_complex(operands[0]->dtype)  ? " of complex numbers"
                                           : " of integers";
}

std::string describe(const Program& program, const Node& node, const std::vector<CallValues>& values) {
  if (node.kind == NodeKind::Custom) {
    // Their names are arbitrary.
    const CustomOp* custom = program.find_custom(node.callee);
    if (custom != nullptr && custom->registration == Registration::AutogradFunction)
      return "autograd function";
    return "custom op";
  }
  const std::string name = general_name(node);
  if (name == "constant" || name == "size" || name == "attr.shape" || is_glue(node)) return "";
  if (is_host_node(node)) return name;
  if (const std::string_view meaning = meaning_of(node, values); !meaning.empty())
    return std::string(meaning);
  return fmt::format("{}{}{}", name, operand_sort(node, values), given_options(node));
}

std::set<std::string> conditions_of(const Program& program, const std::vector<CallValues>& values) {
  std::set<std::string> conditions;
  const std::vector<int> uses = count_uses(program.function);
  for (const CallValues& call : values) {
    for (int id = 0; id < call.size(); ++id) {
      const auto* tensor = std::get_if<Tensor>(&call[id]);
      const bool is_input = id < program.function.arity;
      if (tensor != nullptr && (!is_input || uses[id] > 0))
        add_value_conditions(*tensor, is_input, conditions);
    }
  }
  for (const CallStep* call : program.calls()) add_setup_conditions(call->setup, conditions);
  for (const Node& node : program.state.body.nodes) {
    if (is_host_node(node) && !is_glue(node) && !is_definition(node)) conditions.insert(general_name(node));
  }
  add_option_conditions(program, conditions);
  return conditions;
}

void for_each_described_node(const Program& program, const std::vector<CallValues>& values,
                             const std::function<void(const Node&, const std::vector<CallValues>&)>& visit) {
  for (const Node& node : program.state.body.nodes) {
    if (is_definition(node)) for_each_node(node.blocks[0], [&](const Node& inner) { visit(inner, {}); });
  }
  for_each_node(program.function.body, [&](const Node& node) { visit(node, values); });
}

namespace {

Traits traits_among(const Program& program, const std::vector<CallValues>& values, bool only_in_graph) {
  Traits traits;
  std::multiset<std::string> exact;
  for_each_described_node(program, values, [&](const Node& node, const std::vector<CallValues>& values) {
    const std::string description = describe(program, node, values);
    if (description.empty() || (only_in_graph && is_plain_python(node))) return;
    const bool is_common = !meaning_of(node, values).empty() || is_host_node(node);
    if (!traits.statements.insert(description).second && !is_common)
      traits.conditions.insert("several of " + description);
    exact.insert(fmt::format("{}{}", node_name(node), operand_sort(node, values)));
  });
  // With nothing else to go by, the very ops are what is wrong.
  if (traits.statements.size() == 1 &&
      std::ranges::count(kSpellings, *traits.statements.begin(), &Spellings::meaning) > 0)
    traits.conditions.insert(join({exact.begin(), exact.end()}, " and "));

  traits.conditions.merge(conditions_of(program, values));
  if (!only_in_graph) return traits;
  const auto drop_python = [&](const Node& node) {
    if (is_plain_python(node)) traits.conditions.erase(general_name(node));
  };
  for_each_node(program.state.body, drop_python);
  for (const CallStep* call : program.calls()) for_each_node(call->setup.body, drop_python);
  return traits;
}

}  // namespace

Traits traits_of(const Program& program, const std::vector<CallValues>& values) {
  return traits_among(program, values, false);
}

Traits traits_in_graph(const Program& program, const std::vector<CallValues>& values) {
  const Traits traits = traits_among(program, values, true);
  return traits.statements.empty() ? traits_of(program, values) : traits;
}

std::string rarest(const std::set<std::string>& statements) {
  const auto rarity = [](const std::string& statement) {
    return std::ranges::find(kSpellings, statement, &Spellings::meaning) - kSpellings.begin();
  };
  return statements.empty() ? "" : *std::ranges::max_element(statements, {}, rarity);
}

std::string to_string(const Traits& traits) {
  const std::string statements = join({traits.statements.begin(), traits.statements.end()});
  if (traits.conditions.empty()) return statements;
  return statements + "; with " + join({traits.conditions.begin(), traits.conditions.end()});
}

}  // namespace diverge
