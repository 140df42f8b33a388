#include "cmd/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cmd/console.h"
#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge::cmd {
namespace {

constexpr const char* kDescription =
    "Finds tensor programs that behave differently when run eagerly and when compiled.";
constexpr const char* kFooter = R"(Examples:
  diverge fuzz                                  fuzz the embedded engine briefly
  diverge fuzz --python .venv --time 10m        fuzz torch.compile
  diverge check repro.py                        judge a script of your own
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
  CLI::Option* declared = app.add_option(option.name == "--output" ? "-o,--output" : option.name);
  declared->description(help)->type_name(option.name.starts_with('-') ? option.value : "")->group(group);
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.many) declared->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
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

}  // namespace

std::optional<Invocation> parse_command_line(const std::vector<std::string>& words,
                                             const std::string& version) {
  CLI::App app(kDescription, "diverge");
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", "diverge " + version);
  const std::vector<Command> all = commands();
  std::vector<std::string> names;
  for (const Command& command : all) {
    declare(app, command);
    names.push_back(command.name);
  }
  for (const Option& option : shared_options()) declare(app, option, "Shared options");
  app.footer(kFooter);

  try {
    std::vector<std::string> reversed(words.rbegin(), words.rend());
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
    invocation.arguments.command_line = shell_words(words);
    return invocation;
  }
  throw BadInput("a command is required\n\n{}", app.help());
}

}  // namespace diverge::cmd
