#include "fuzz/pattern.h"

#include <algorithm>

#include "fuzz/signature.h"

namespace diverge {
namespace {

const Tensor* tensor_of(const Arg& arg, const std::vector<CallValues>& values) {
  for (const CallValues& call : values) {
    if (const auto* tensor = std::get_if<Tensor>(&call.at(arg.ref().id))) return tensor;
  }
  return nullptr;
}

// Widths are left out, as the minimizer changes them freely.
std::string_view dtype_sort(DType dtype) {
  if (dtype == DType::Bool) return "bool";
  if (is_complex(dtype)) return "complex";
  return is_float(dtype) ? "float" : "int";
}

std::string describe(const Node& node, const std::vector<CallValues>& values) {
  std::string text = node.kind == NodeKind::Custom ? "custom" : node_name(node);
  const Tensor* first = nullptr;
  for_each_ref(node.args, [&](const Arg& arg) { first = first ? first : tensor_of(arg, values); });
  if (first) text += fmt::format(" {}", dtype_sort(first->dtype));
  if (node.kind != NodeKind::Op) return text;
  for (size_t i = 0; i < node.op->params.size(); ++i) {
    const Param& param = node.op->params[i];
    const bool changes_meaning = param.kind != ParamKind::Dim && param.kind != ParamKind::Dims &&
                                 param.name != "keepdim" && param.fallback && node.args[i] != *param.fallback;
    if (changes_meaning) text += fmt::format(" {}", param.name);
  }
  return text;
}

template <class Number>
Args as_args(const std::vector<Number>& numbers) {
  return Args(numbers.begin(), numbers.end());
}

// Appends `value` to what a call's set-up returns.
bool pass_literal(Function& setup, const Value& value) {
  Args& arguments = setup.body.results;
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    if (is_complex(tensor->dtype)) return false;
    const Args elements =
        is_float(tensor->dtype) ? as_args(read_doubles(*tensor)) : as_args(read_integers(*tensor));
    const Ref result = setup.new_value();
    setup.body.nodes.push_back(
        {.op = &op_named("tensor"), .args = {tensor->sizes, tensor->dtype, elements}, .results = {result}});
    arguments.emplace_back(result);
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    arguments.emplace_back(*flag);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    arguments.emplace_back(*integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    arguments.emplace_back(*real);
  } else {
    return false;
  }
  return true;
}

void renumber(Block& block, const std::vector<int>& new_ids) {
  const auto update = [&](Arg& arg) { arg = Ref{new_ids[arg.ref().id]}; };
  for (Node& node : block.nodes) {
    for_each_ref(node.args, update);
    for (Ref& result : node.results) result.id = new_ids[result.id];
    for (Block& inner : node.blocks) renumber(inner, new_ids);
  }
  for_each_ref(block.results, update);
}

// Parameters have the lowest ids, so the other values move up.
void make_parameters(Function& function, const std::vector<Ref>& undefined) {
  const int added = static_cast<int>(undefined.size());
  std::vector<int> new_ids(function.value_count);
  for (int id = 0; id < function.value_count; ++id) new_ids[id] = id < function.arity ? id : id + added;
  for (int i = 0; i < added; ++i) new_ids[undefined[i].id] = function.arity + i;
  renumber(function.body, new_ids);
  function.arity += added;
  function.value_count += added;
}

}  // namespace

Pattern pattern_of(const Program& minimized, const std::vector<CallValues>& values) {
  Pattern pattern;
  for (const Node* node : essential_nodes(minimized)) pattern.push_back(describe(*node, values));
  return pattern;
}

std::vector<std::string> describe_statements(const Program& program, const std::vector<CallValues>& values) {
  std::vector<std::string> statements;
  for (const Node& node : program.function.body.nodes) statements.push_back(describe(node, values));
  return statements;
}

bool contains(const std::vector<std::string>& statements, const Pattern& pattern) {
  return !pattern.empty() && std::all_of(pattern.begin(), pattern.end(), [&](const std::string& op) {
    return std::find(statements.begin(), statements.end(), op) != statements.end();
  });
}

std::optional<Program> take_out(const Program& program, const std::vector<CallValues>& values,
                                const std::string& key) {
  Program rest = program;
  Block& body = rest.function.body;
  body.nodes.clear();
  std::vector<Ref> undefined;
  for (const Node& node : program.function.body.nodes) {
    if (describe(node, values) != key) {
      body.nodes.push_back(node);
      continue;
    }
    undefined.insert(undefined.end(), node.results.begin(), node.results.end());
    for_each_ref(node.args, [&](const Arg& operand) {
      const bool returned =
          std::find(body.results.begin(), body.results.end(), operand) != body.results.end();
      if (!returned && operand.ref().id >= program.function.arity) body.results.push_back(operand);
    });
  }
  int call = 0;
  for (Step& step : rest.steps) {
    auto* call_step = std::get_if<CallStep>(&step);
    if (!call_step) continue;
    for (Ref result : undefined) {
      if (!pass_literal(call_step->setup, values.at(call).at(result.id))) return std::nullopt;
    }
    ++call;
  }
  make_parameters(rest.function, undefined);
  return rest;
}

}  // namespace diverge
