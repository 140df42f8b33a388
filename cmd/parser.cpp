#include "cmd/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cmd/console.h"
#include "cmd/judge.h"
#include "cmd/workbench.h"
#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge::cmd {
namespace {

constexpr const char* kDescription =
    "Finds tensor programs that behave differently when run eagerly and when compiled.";
constexpr const char* kFooter = R"(Examples:
  diverge fuzz                                  fuzz the embedded engine briefly
  diverge fuzz --python .venv --time 10m        fuzz torch.compile
  diverge check train.py -- --epochs 1          bug or rounding in your script, and where?
  diverge export ID --format py -o repro.py     write a finding as a standalone script
  diverge COMMAND --help                        options and examples

Exit status: 0 nothing to report, 1 a divergence, 2 bad usage or input, 3 the environment failed,
4 `check` could judge nothing.)";

void declare(CLI::App& app, const Option& option, const std::string& group) {
  const std::string help =
      option.choices.empty() ? option.help : fmt::format("{} [{}]", option.help, join(option.choices));
  if (option.value.empty()) {
    app.add_flag(option.name, help)->disable_flag_override()->group(group);
    return;
  }
  CLI::Option* declared = app.add_option(option.name == "--output"   ? "-o,--output"
                                         : option.name == "--module" ? "-m,--module"
                                                                     : option.name);
  declared->description(help)->type_name(option.name.starts_with('-') ? option.value : "")->group(group);
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.many) declared->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
  if (command.summary.empty()) subcommand->group("");
  for (const Option& option : command.options) declare(*subcommand, option, "Options");
  for (const Option& option : shared_options()) declare(*subcommand, option, "Shared options");
  std::string footer = command.details.empty() ? "Examples:" : command.details + "\n\nExamples:";
  for (const std::string& example : command.examples) footer += "\n  diverge " + example;
  subcommand->footer(footer);
}

void collect(const CLI::App& app, const Option& option, Arguments& arguments) {
  for (const std::string& given : app.get_option(option.name)->results()) {
    for (const std::string& value : option.list && !given.empty() ? split(given, ',') : std::vector{given}) {
      const auto& choices = option.choices;
      if (!choices.empty() && std::find(choices.begin(), choices.end(), value) == choices.end()) {
        throw BadInput("{} takes one of {}, and not '{}'{}", option.name, join(choices), value,
                       suggestion(value, choices));
      }
      arguments.values[option.name].push_back(value);
    }
  }
}

void reject_extras(const CLI::App& app, std::vector<std::string> names, const std::string& help) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    for (const Option& option : shared_options()) names.push_back(option.name);
    const char* what = word.starts_with('-') ? "option" : app.get_parent() ? "argument" : "command";
    throw BadInput("unknown {} '{}'{} (see `{}`)", what, word, suggestion(word, names), help);
  }
}

Arguments read_arguments(const CLI::App& app, const Command& command) {
  const CLI::App& subcommand = *app.get_subcommand(command.name);
  const std::string help = fmt::format("diverge {} --help", command.name);
  std::vector<std::string> names;
  for (const Option& option : command.options) names.push_back(option.name);
  reject_extras(subcommand, names, help);

  Arguments arguments;
  for (const Option& option : shared_options()) {
    collect(app, option, arguments);
    collect(subcommand, option, arguments);
  }
  for (const Option& option : command.options) {
    collect(subcommand, option, arguments);
    if (option.required && !arguments.has(option.name))
      throw BadInput("{} is required (see `{}`)", option.name, help);
  }
  return arguments;
}

// What follows a script and then `--` is the script's. Any other `--` only ends the options.
std::vector<std::string>::const_iterator end_of_ours(const std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  bool has_script = false;
  for (auto word = words.begin(); word != dashes; ++word) {
    const bool is_value =
        word != words.begin() && (word[-1] == "-o" || word[-1] == "--output" || word[-1] == "--preload");
    has_script |= word->starts_with("-m") || word->starts_with("--module") ||
                  (!is_value && !word->starts_with('-') && is_script(*word));
  }
  return has_script ? dashes : words.end();
}

}  // namespace

std::optional<Invocation> parse_command_line(const std::vector<std::string>& words,
                                             const std::string& version) {
  CLI::App app(kDescription, "diverge");
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", "diverge " + version);
  std::vector<Command> all = commands();
  all.push_back(judge_command());
  std::vector<std::string> names;
  for (const Command& command : all) {
    declare(app, command);
    names.push_back(command.name);
  }
  for (const Option& option : shared_options()) declare(app, option, "Shared options");
  app.footer(kFooter);

  const auto ours = end_of_ours(words);
  try {
    std::vector<std::string> reversed(std::make_reverse_iterator(ours), words.rend());
    if (!words.empty() && words.front() == "help") {
      reversed.pop_back();
      reversed.insert(reversed.begin(), "--help");
    }
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw BadInput(error.what());
  }

  reject_extras(app, names, "diverge --help");
  for (const Command& command : all) {
    if (!app.got_subcommand(command.name)) continue;
    Invocation invocation{command, read_arguments(app, command)};
    if (ours != words.end()) {
      if (std::ranges::count(command.options, "--module", &Option::name) == 0)
        throw BadInput("only `check`, `import` and `minimize` pass arguments to a script");
      invocation.arguments.values["--"].assign(ours + 1, words.end());
    }
    invocation.arguments.command_line = shell_words(words);
    return invocation;
  }
  throw BadInput("a command is required\n\n{}", app.help());
}

}  // namespace diverge::cmd
