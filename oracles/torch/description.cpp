#include "oracles/torch/description.h"

#include <array>

#include "engine/core/rng.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/python/compile_options.h"
#include "oracles/torch/python/settings.h"
#include "oracles/torch/python_printer.h"

namespace diverge {
namespace {

using nlohmann::json;

json describe_step(const Step& step) {
  constexpr std::array kCotangents = {"ones", "random", "transposed", "expanded"};
  if (const auto* backward = std::get_if<BackwardStep>(&step)) {
    return {{"kind", "backward"},
            {"call", backward->call},
            {"cotangent", kCotangents.at(static_cast<int>(backward->cotangent))},
            {"seed", backward->seed}};
  }
  if (const auto* write = std::get_if<WriteStep>(&step)) {
    return {{"kind", "write"},
            {"call", write->call},
            {"side", write->side == Side::Input ? "input" : "output"},
            {"index", write->index}};
  }
  return {{"kind", std::holds_alternative<CallStep>(step) ? "call" : "restart"}};
}

}  // namespace

json describe_program(const Program& program, const std::string& backend, const std::string& device) {
  // Programs that share a process must not share the names of their custom ops.
  const std::string library = fmt::format("dvg_{:016x}", hash_text(to_text(program)));
  json settings = json::array();
  for (const python::Setting& setting : python::settings_of(program.options)) {
    settings.push_back({setting.module, setting.name, setting.value});
    if (!setting.since.empty()) settings.back().push_back(setting.since);
  }
  json steps = json::array();
  for (const Step& step : program.steps) steps.push_back(describe_step(step));
  const Dynamic dynamic = program.options.dynamic;
  return {{"source", python_module(program, device, library)},
          {"library", library},
          {"defines_ops", !program.custom_ops.empty()},
          {"backend", backend},
          {"dynamic", dynamic == Dynamic::Automatic ? json() : json(dynamic == Dynamic::On)},
          {"fullgraph", program.options.fullgraph},
          {"settings", std::move(settings)},
          {"steps", std::move(steps)}};
}

}  // namespace diverge
