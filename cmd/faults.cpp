#include "engine/compile/faults/faults.h"
#include "cmd/command.h"
#include "cmd/console.h"

namespace diverge::cmd {
namespace {

int run(const Arguments& arguments) {
  std::vector<Json> listed;
  std::vector<std::vector<std::string>> rows = {{"FAULT", "STAGE", "WHAT IT DOES"}};
  for (const auto& fault : compile::faults()) {
    listed.push_back(
        Json::object({{"name", fault.name}, {"stage", fault.stage}, {"description", fault.description}}));
    rows.push_back({std::string(fault.name), std::string(fault.stage), std::string(fault.description)});
  }
  if (arguments.json()) {
    print(Json::array(listed));
  } else {
    print_table(rows);
  }
  return kNothingToReport;
}

}  // namespace

Command faults_command() {
  return {"faults",
          "List the faults that --inject can plant in the engine",
          "They test the fuzzer, and let you test a nightly job.",
          {"faults"},
          {},
          run};
}

}  // namespace diverge::cmd
