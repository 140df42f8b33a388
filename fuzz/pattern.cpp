#include "fuzz/pattern.h"

#include <algorithm>

#include "engine/ir/edit.h"
#include "fuzz/signature.h"
#include "oracles/literal.h"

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

Program take_out(const Program& program, const std::vector<CallValues>& values, const std::string& key) {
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
  std::vector<Ref> params = parameters(program.function);
  for (Ref result : undefined) {
    params.push_back(result);
    for (int call = 0; call < values.size(); ++call) append_argument(rest, call, values[call].at(result.id));
  }
  renumber(rest.function, params);
  return rest;
}

}  // namespace diverge
