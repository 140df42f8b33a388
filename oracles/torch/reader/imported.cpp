#include "oracles/torch/reader/imported.h"

#include <nlohmann/json.hpp>

#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/reader/reader.h"

namespace diverge {

Program read_imported(const nlohmann::json& found, Cotangent cotangent) {
  if (found.contains("obstacle"))
    throw BadInput("a program cannot express {}", found["obstacle"].get<std::string>());
  Program program;
  program.options =
      parse_program("dvg 1\n" + found.at("options").get<std::string>() + "\nfn() {}\ncall {}").options;
  python::Reader reader(program);
  std::string text;
  try {
    reader.read_state(text = found.at("state"));
    python::Bindings names;
    for (const std::string name : found.at("parameters")) names[name] = program.function.new_value();
    program.function.arity = program.function.value_count;
    program.function.body = reader.read(text = found.at("body"), program.function, names);
    for (const nlohmann::json& step : found.at("steps")) {
      if (step.contains("backward")) {
        program.steps.emplace_back(BackwardStep{step["backward"], cotangent});
        continue;
      }
      Function setup;
      setup.body = reader.read(text = step.at("call"), setup, names = {});
      setup.body.results = Args(setup.body.results.at(0).list());
      program.steps.emplace_back(CallStep{std::move(setup)});
    }
  } catch (const python::Unreadable& obstacle) {
    std::string line = split(text, '\n').at(std::max(obstacle.line, 1) - 1);
    line.erase(0, line.find_first_not_of(' '));
    const std::string place = found.at("lines").value(line, "");
    throw BadInput("a program cannot express {}{}", obstacle.what(), place.empty() ? "" : ", at " + place);
  }
  remove_unused_state(program);
  return parse_program(to_text(program), "the imported program");
}

}  // namespace diverge
