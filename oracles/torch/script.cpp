#include "oracles/torch/script.h"

#include <set>

#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "oracles/likeness.h"
#include "oracles/torch/canary.h"
#include "oracles/torch/reader/imported.h"
#include "oracles/torch/runtime.h"
#include "oracles/torch/script_check.h"
#include "oracles/torch/scripts/reduce.h"
#include "oracles/torch/torch_target.h"

namespace diverge {
namespace {

using nlohmann::json;

// Each candidate costs a compilation.
constexpr size_t kMostCandidates = 8;

// As python/diverge/importing/catalog.py tells them apart.
std::string_view kind_name(ParamKind kind) {
  switch (kind) {
    case ParamKind::Tensor: return "tensor";
    case ParamKind::Operand: return "operand";
    case ParamKind::Tensors: return "tensors";
    case ParamKind::Scalar: return "scalar";
    case ParamKind::Int:
    case ParamKind::Dim: return "int";
    case ParamKind::Float: return "float";
    case ParamKind::Flag: return "flag";
    case ParamKind::Dims:
    case ParamKind::Ints: return "ints";
    case ParamKind::Scalars:
    case ParamKind::Subscript: return "list";
    case ParamKind::DType: return "dtype";
    case ParamKind::Choice: return "choice";
    case ParamKind::Anything: break;
  }
  return "anything";
}

json describe_param(const Param& param) {
  json choices = json::array();
  for (const Arg& example : param.examples) {
    if (example.is<std::string>()) choices.push_back(example.text());
  }
  return {{"name", param.name},
          {"kind", kind_name(param.kind)},
          {"optional", param.fallback.has_value()},
          {"nullable", param.nullable || (param.fallback && param.fallback->is_none())},
          {"choices", std::move(choices)}};
}

json describe_catalog() {
  json rows = json::array();
  for (const Op& op : catalog()) {
    if (!op.is_tensor_op()) continue;
    json row = {{"name", op.name}, {"python", op.python}, {"results", op.results}};
    if (op.has(Form::Functional)) row["forms"].push_back("functional");
    if (op.has(Form::InPlace)) row["forms"].push_back("in_place");
    if (op.has(Form::Out)) row["forms"].push_back("out");
    for (const Param& param : op.params) row["params"].push_back(describe_param(param));
    rows.push_back(std::move(row));
  }
  return rows;
}

// A program observes an argument's memory in ways that a script does not, so one silent kind may show as
// another.
bool survives(const Verdict& script, const Verdict& program) {
  if (script.outcome == Outcome::Inconclusive) return !program.diverges();
  if (!script.diverges() || !program.diverges()) return script.outcome == program.outcome;
  return same_sort(script, program);
}

std::string_view summary(const Verdict& verdict) {
  return verdict.diverges() ? name(verdict.kind) : name(verdict.outcome);
}

std::vector<Message> run_importer(Runtime& runtime, std::string_view module, const ScriptCommand& command,
                                  bool uses_catalog) {
  json request = script_request(command, runtime.options().backend);
  request.update(
      {{"backends", runtime.backends()}, {"catalog", uses_catalog ? describe_catalog() : json::array()}});
  Reply reply =
      runtime.run(Lane::Fresh, fmt::format("importing.{}.import_script", module), request, kScriptLimits);
  if (!reply.death) return std::move(reply.messages);
  runtime.rule_out_machine(*reply.death);
  throw BadInput("{}: cannot be imported: run eagerly, it ends in {}", command.path, reply.death->type);
}

}  // namespace

ScriptRunner::ScriptRunner(TargetOptions options)
    : runtime_(std::make_shared<Runtime>(std::move(options))), target_(make_torch_target(runtime_)) {}

ScriptReport ScriptRunner::check(const ScriptCommand& command, const CheckOptions& options) {
  return check_script(*runtime_, command, options);
}

ReducedSource ScriptRunner::reduce(const ScriptCommand& command, const SourceOptions& options) {
  if (command.is_module)
    throw BadInput("{}: only a file's source can be reduced; name the module's file", command.path);
  return reduce_source(*runtime_, command, options);
}

std::vector<PatchStatus> ScriptRunner::probe_patches() { return probe_script_patches(*runtime_); }

ImportedScript ScriptRunner::import(const ScriptCommand& command, const Verdict& expected) {
  // A trace of the tensor ops gives a program that the engine can run too, so it comes first. An op of the
  // catalog may take less than its namesake in PyTorch does.
  for (const bool uses_catalog : {true, false}) {
    bool has_tried = false;
    if (auto traced = import_trace(command, expected, uses_catalog, has_tried)) return std::move(*traced);
    if (!has_tried) break;
  }
  try {
    Program program =
        read_imported(run_importer(*runtime_, "host", command, false).at(0).head, Cotangent::Random);
    Verdict verdict = target_->confirm(program);
    if (survives(expected, verdict)) return {std::move(program), std::move(verdict), {}};
    throw BadInput("its verdict is {}, but that of a program which makes the same calls is {}{}",
                   summary(expected), summary(verdict),
                   verdict.reason.empty() ? "" : " (" + verdict.reason + ")");
  } catch (const BadInput& error) {
    throw BadInput("{}: cannot be imported: {}", command.path, error.what());
  }
}

std::optional<ImportedScript> ScriptRunner::import_trace(const ScriptCommand& command,
                                                         const Verdict& expected, bool uses_catalog,
                                                         bool& has_tried) {
  const std::vector<Message> messages = run_importer(*runtime_, "importer", command, uses_catalog);
  std::vector<std::string> obstacles;
  for (const Message& message : messages) {
    if (message.head.contains("obstacle")) obstacles.push_back(message.head.at("obstacle"));
  }
  std::set<std::string> tried;
  for (const Message& message : messages) {
    const std::string text = message.head.value("program", "");
    if (text.empty() || tried.size() == kMostCandidates || !tried.insert(text).second) continue;
    has_tried = true;
    try {
      Program program = parse_program(text, "the imported program");
      Verdict verdict = target_->confirm(program);
      if (survives(expected, verdict))
        return ImportedScript{std::move(program), std::move(verdict), obstacles};
    } catch (const BadInput&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace diverge
