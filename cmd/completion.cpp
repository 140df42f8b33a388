#include "cmd/command.h"
#include "cmd/console.h"
#include "engine/core/code_writer.h"
#include "engine/core/text.h"

namespace diverge::cmd {
namespace {

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  for (const Option& option : shared_options()) options.push_back(option);
  std::erase_if(options, [](const Option& option) { return !option.name.starts_with('-'); });
  return options;
}

void write_bash_cases(CodeWriter& out) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    names.push_back(command.name);
    std::vector<std::string> flags = {"--help"};
    for (const Option& option : options_of(command)) {
      flags.push_back(option.name);
      if (!option.choices.empty())
        out.line("'{} {} '*) words='{}' ;;", command.name, option.name, join(option.choices, " "));
    }
    out.line("'{} '*' -'*) words='{}' ;;", command.name, join(flags, " "));
  }
  out.line("*) [ \"$COMP_CWORD\" = 1 ] && words='{} --help --version' ;;", join(names, " "));
}

void write_bash(CodeWriter& out) {
  out.block(
      "_diverge() {",
      [&] {
        out.line("local word=${COMP_WORDS[COMP_CWORD]} words=");
        out.block(
            R"(case "${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD-1]} $word" in)", [&] { write_bash_cases(out); },
            "esac");
        out.line(R"sh(COMPREPLY=($(compgen -W "$words" -- "$word")))sh");
      },
      "}");
  out.line("complete -o default -F _diverge diverge");
}

void write_fish(CodeWriter& out) {
  for (const Command& command : commands()) {
    out.line("complete -c diverge -f -n __fish_use_subcommand -a {} -d {}", command.name,
             shell_words({command.summary}));
    for (const Option& option : options_of(command)) {
      std::string value = option.value.empty() ? "" : " -r";
      if (!option.choices.empty()) value = fmt::format(" -x -a '{}'", join(option.choices, " "));
      out.line("complete -c diverge -n '__fish_seen_subcommand_from {}' -l {}{} -d {}", command.name,
               option.name.substr(2), value, shell_words({option.help}));
    }
  }
}

int run_completion(const Arguments& arguments) {
  const std::string shell = arguments.text("SHELL", "bash");
  CodeWriter out;
  if (shell == "zsh") out.line("autoload -U +X bashcompinit && bashcompinit");
  shell == "fish" ? write_fish(out) : write_bash(out);
  write_file("-", out.text());
  return kNothingToReport;
}

}  // namespace

Command completion_command() {
  return {"completion",
          "Print a shell's completion script",
          "",
          {"completion bash > ~/.local/share/bash-completion/completions/diverge"},
          {{"SHELL", "SHELL", "The shell (default: bash)", {"bash", "zsh", "fish"}}},
          run_completion};
}

}  // namespace diverge::cmd
