#include "fuzz/triage/title.h"

#include <algorithm>
#include <map>

#include "engine/core/text.h"
#include "fuzz/triage/traits.h"

namespace diverge {
namespace {

constexpr size_t kMostOps = 4;

std::string keyword_text(std::string_view keyword, const Arg& value) {
  if (value.is<Ref>()) return fmt::format("{}=..", keyword);
  return fmt::format("{}={}", keyword, value.is<std::string>() ? "'" + value.text() + "'" : to_string(value));
}

std::string short_name(std::string name) {
  for (const std::string_view prefix : {"torch.", "nn.functional.", "ops.", "Tensor.", "py.", "method."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  // A private module says nothing that the function's own name does not.
  if (name.starts_with('_')) name.erase(0, name.rfind('.') + 1);
  return name.ends_with("_of") ? name.substr(0, name.size() - 3) : name;
}

// With the optional arguments that it is given, apart from those that only say where.
std::string call_text(const Node& node) {
  std::vector<std::string> given;
  for (size_t i = 0; node.op != nullptr && node.op->family != Family::View && i < node.op->params.size();
       ++i) {
    const Param& param = node.op->params[i];
    const bool places = param.kind == ParamKind::Dim || param.kind == ParamKind::Dims;
    if (!places && param.fallback && node.args[i] != *param.fallback)
      given.push_back(keyword_text(param.name, node.args[i]));
  }
  for (size_t i = 0; i < node.keywords.size(); ++i)
    given.push_back(keyword_text(node.keywords[i], node.args[node.args.size() - node.keywords.size() + i]));
  const std::string name = node.kind == NodeKind::Custom ? "a custom op" : short_name(general_name(node));
  return given.empty() || node.kind == NodeKind::Custom ? name : fmt::format("{}({})", name, join(given));
}

std::string ops_text(const Program& program, const std::vector<CallValues>& values) {
  std::vector<std::string> ops;
  std::string sort;
  for_each_described_node(program, values, [&](const Node& node, const std::vector<CallValues>& values) {
    if (describe(program, node, values).empty() || std::ranges::count(ops, call_text(node)) > 0) return;
    if (node_name(node) == "def" || node.callee == "py.call") return;
    ops.push_back(call_text(node));
    if (sort.empty()) sort = operand_sort(node, values);
  });
  if (ops.size() > kMostOps) ops.erase(ops.begin() + 1, ops.end() - (kMostOps - 1))[0].insert(0, ".., ");
  return join(ops) + sort;
}

std::string fault_text(const Verdict& verdict) {
  if (verdict.aspect != Aspect::Values) return "wrong " + verdict.symptom;
  if (verdict.kind == Kind::WrongGrad) return "wrong gradients";
  if (verdict.observation.starts_with("hash(")) return "wrong state of the random generator";
  if (verdict.kind == Kind::WrongMetadata) return fmt::format("wrong {} afterwards", verdict.observation);
  return verdict.kind == Kind::WrongMutation ? "wrong mutation" : "wrong values";
}

std::string stage_text(const Blame& blame) {
  const std::map<std::string, std::string> names = {{"dynamo", "Dynamo"},
                                                    {"aot_autograd", "AOTAutograd"},
                                                    {"inductor", "Inductor"},
                                                    {"triton", "Inductor's Triton kernels"},
                                                    {"aot_inductor", "AOTInductor"},
                                                    {"onnx_exporter", "the ONNX exporter"},
                                                    {"onnxruntime", "ONNX Runtime"}};
  if (blame.stage.empty()) return "";
  const std::string part = blame.stale ? "stale guard or cache" : blame.culprit;
  return fmt::format(" in {}{}", names.contains(blame.stage) ? names.at(blame.stage) : blame.stage,
                     part.empty() ? "" : " (" + part + ")");
}

}  // namespace

std::string title_of(const Program& program, const std::vector<CallValues>& values, const Verdict& verdict,
                     const Blame& blame) {
  if (verdict.kind == Kind::SchemaViolation) return verdict.title;  // it names the op
  std::set<std::string> conditions;
  for (const std::string& condition : conditions_of(program, values))
    conditions.insert(short_name(condition));
  std::string ops = ops_text(program, values);
  // A function that only calls a module is named after that.
  if (const auto layer = conditions.lower_bound("nn.");
      ops.empty() && layer != conditions.end() && layer->starts_with("nn."))
    ops = conditions.extract(layer).value();
  if (ops.empty()) ops = "no op";
  if (!is_silent(verdict.kind)) return fmt::format("{}: {}", ops, verdict.title);
  if (conditions.erase("dynamic") > 0) conditions.insert("dynamic sizes");
  if (conditions.erase("around") > 0) conditions.insert("a mode around the call");
  for (const char* glue : {"call", "def"}) conditions.erase(glue);
  if (verdict.kind == Kind::WrongGrad) conditions.erase("backward");
  if (verdict.kind == Kind::WrongGrad || conditions.contains("backward")) conditions.erase("gradients");
  return fmt::format("{}: {}{}{}{}", ops, fault_text(verdict), stage_text(blame),
                     conditions.empty() ? "" : ", with ", join({conditions.begin(), conditions.end()}));
}

}  // namespace diverge
