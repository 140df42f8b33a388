#include "engine/compile/faults/faults.h"
#include "cmd/command.h"
#include "cmd/console.h"
#include "cmd/workbench.h"
#include "engine/backends/faults/faults.h"

namespace diverge::cmd {
namespace {

int run_faults(const Arguments& arguments) {
  std::vector<Json> listed;
  std::vector<std::vector<std::string>> rows = {{"FAULT", "STAGE", "WHAT IT DOES"}};
  const auto add = [&](std::string_view name, std::string_view stage, std::string_view description) {
    listed.push_back(Json::object({{"name", name}, {"stage", stage}, {"description", description}}));
    rows.push_back({std::string(name), std::string(stage), std::string(description)});
  };
  for (const auto& fault : compile::faults()) add(fault.name, fault.stage, fault.description);
  const TargetOptions options = target_options(arguments);
  if (options.backend == "cpp" || options.device == "cuda") {
    for (const auto& fault : backends::printer_faults()) add(fault.name, "backend", fault.description);
  }
  if (arguments.json()) {
    print(listed);
  } else {
    print_table(rows);
  }
  return kNothingToReport;
}

}  // namespace

Command faults_command() {
  return {"faults",
          "List the faults that --inject can plant in the engine",
          "They test the fuzzer, and let you test a nightly job. With --backend cpp, also those of the "
          "kernel printer.",
          {"faults", "faults --backend cpp"},
          {},
          run_faults};
}

}  // namespace diverge::cmd
