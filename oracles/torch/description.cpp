#include "oracles/torch/description.h"

#include "engine/core/rng.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/python/settings.h"
#include "oracles/torch/python_printer.h"

namespace diverge {
using nlohmann::json;

json describe_program(const Program& program, const std::string& backend, const std::string& device) {
  // Programs that share a process must not share the names of their custom ops.
  const std::string library = fmt::format("dvg_{:016x}", hash_text(to_text(program)));
  json settings = json::array();
  for (const python::Setting& setting : python::settings_of(program.options)) {
    settings.push_back({setting.module, setting.name, setting.value});
    if (!setting.since.empty()) settings.back().push_back(setting.since);
  }
  return {{"source", python_module(program, device, library)},
          {"library", library},
          {"defines_ops", !program.custom_ops.empty()},
          {"calls", program.calls().size()},
          {"backend", backend},
          {"compile", worker_compile(program, path_named(backend), device)},
          {"settings", std::move(settings)}};
}

}  // namespace diverge
