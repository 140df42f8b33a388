#include <set>

#include "cmd/console.h"
#include "cmd/workbench.h"
#include "engine/core/text.h"
#include "engine/eager/device/device.h"

namespace diverge::cmd {
namespace {

std::string signature_of(const Op& op) {
  std::vector<std::string> params;
  for (const Param& param : op.params) {
    params.push_back(std::string(param.name) + (param.fallback ? "=" + to_string(*param.fallback) : ""));
  }
  return fmt::format("{}({})", op.name, join(params));
}

std::set<std::string> foreign_ops(Workbench& bench) {
  std::set<std::string> names;
  if (!bench.is_torch()) return names;
  std::string note;
  for (const ForeignCall& call : bench.target().foreign_calls(note)) names.insert(call.op);
  if (!note.empty()) say("warning: " + note);
  return names;
}

int run_ops(const Arguments& arguments) {
  Workbench bench(arguments);
  std::vector<Json> listed;
  std::vector<std::vector<std::string>> rows = {{"FAMILY", "FORMS", "ON CUDA", "OP"}};
  for (const Op& op : catalog()) {
    if (!op.is_tensor_op() && !arguments.has("--all")) continue;
    const bool calls_host = eager::placement(op) == eager::Placement::HostCall;
    listed.push_back(Json::object({{"name", op.name},
                                   {"native", true},
                                   {"family", name(op.family)},
                                   {"in_place", op.has_in_place},
                                   {"out", op.has_out},
                                   {"cuda_host_call", calls_host}}));
    rows.push_back({std::string(name(op.family)),
                    fmt::format("{}{}", op.has_in_place ? "op_ " : "", op.has_out ? "out=" : ""),
                    calls_host ? "host call" : "", signature_of(op)});
  }
  const size_t native = listed.size();
  for (const std::string& op : foreign_ops(bench)) {
    listed.push_back(Json::object({{"name", op}, {"native", false}, {"family", "foreign"}}));
    rows.push_back({"foreign", "", "", op});
  }

  if (arguments.json()) {
    print(listed);
  } else {
    print_table(rows);
    say(fmt::format("{} native ops and {} foreign ones", native, listed.size() - native));
  }
  return kNothingToReport;
}

}  // namespace

Command ops_command() {
  return {"ops",
          "List the op catalog",
          "With --python, also the foreign ops, which are learned from that PyTorch.",
          {"ops", "ops --python .venv"},
          {{"--all", "", "Also the rest of the language: inputs, Python scalars, subscripts"}},
          run_ops};
}

}  // namespace diverge::cmd
