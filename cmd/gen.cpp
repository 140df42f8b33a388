#include <filesystem>

#include "cmd/console.h"
#include "cmd/generation.h"
#include "cmd/workbench.h"
#include "engine/ir/text_format.h"
#include "fuzz/grammar/paths.h"
#include "fuzz/stop.h"
#include "oracles/torch/python_printer.h"

namespace diverge::cmd {
namespace {

int run_gen(const Arguments& arguments) {
  const TargetOptions options = target_options(arguments);
  const Stream stream = stream_of(arguments);
  const int64_t count = arguments.integer("--count", 0, 0);
  const double deadline = clock_seconds() + arguments.duration("--time", kNever);
  const std::string format = arguments.text("--format", "dvg");
  const std::filesystem::path directory = arguments.text("--output");

  GrammarOptions grammar = grammar_of(arguments, options);
  // The engine's programs need no target, whatever backend and device they are meant for.
  const std::unique_ptr<Target> target = grammar.for_torch ? make_target(options) : nullptr;
  if (const std::string note = target ? add_foreign_calls(grammar, *target) : ""; !note.empty())
    say("warning: " + note);
  const Generator generator(std::move(grammar));

  std::vector<Json> files;
  for (int64_t i = 0; i < count && clock_seconds() < deadline; ++i) {
    if (stop_signal() != 0) throw Interrupted();
    Program program = generator.generate(stream.program_seed(i));
    if (!options.backend.empty()) program.options.backend = options.backend;
    Rng rng(stream.program_seed(i));
    if (target) fit_to_path(program, options.device, rng);
    const std::string path = directory / fmt::format("{:06}.{}", stream.position(i), format);
    write_file(path, format == "dvg"
                         ? to_text(program)
                         : python_script(program, {.device = options.device, .preload = options.preload}));
    files.emplace_back(path);
  }
  say(fmt::format("wrote {} to {}, with seed {}", counted(files.size(), "program"), directory.string(),
                  stream.seed));
  if (arguments.json()) print(Json::object({{"seed", stream.seed}, {"files", files}}));
  return kNothingToReport;
}

}  // namespace

Command gen_command() {
  std::vector<Option> options = generation_options();
  for (Option& option : options) option.required = option.name == "--count";
  options.push_back({"--format", "NAME", "Programs (the default), or standalone scripts", {"dvg", "py"}});
  options.push_back(
      {.name = "--output", .value = "DIR", .help = "The directory to write to", .required = true});
  return {"gen",
          "Only generate programs",
          "Takes the options of `fuzz`; --jobs and --no-minimize have no effect.",
          {"gen --count 100 --seed 1 -o programs", "gen --count 20 --python .venv --format py -o scripts"},
          options,
          run_gen};
}

}  // namespace diverge::cmd
