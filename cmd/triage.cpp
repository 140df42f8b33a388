#include "cmd/console.h"
#include "cmd/present.h"
#include "corpus/corpus.h"

namespace diverge::cmd {
namespace {

int run_triage(const Arguments& arguments) {
  Triage change{.link = arguments.find("--link"), .note = arguments.find("--note")};
  if (arguments.has("--state")) change.state = parse_state(arguments.text("--state"));
  Corpus corpus(arguments.corpus(), Access::Update);
  // Every ID is resolved before anything changes.
  std::string id = corpus.finding(arguments.text("ID")).id;
  std::vector<std::string> duplicates;
  for (const std::string& duplicate : arguments.all("--join"))
    duplicates.push_back(corpus.finding(duplicate).id);
  if (!change.state && !change.link && !change.note && duplicates.empty() && !arguments.has("--split")) {
    throw BadInput("there is nothing to change; give --state, --link, --note, --join or --split");
  }

  if (arguments.has("--split")) id = corpus.split(id, arguments.text("--split"));
  for (const std::string& duplicate : duplicates) corpus.join(id, duplicate);
  corpus.triage(id, change);

  if (arguments.json()) {
    print(json_of(corpus.finding(id)));
  } else {
    print_findings({corpus.finding(id)});
  }
  return kNothingToReport;
}

}  // namespace

Command triage_command() {
  return {"triage",
          "Annotate, join or split findings",
          "Known and ignored findings do not fail a nightly job. With --split, the other options apply to\n"
          "the new finding.",
          {"triage 3fa9 --state known --link https://github.com/pytorch/pytorch/issues/NUMBER",
           "triage 3fa9 --join 77c0 --note 'both come from one lowering'", "triage 3fa9 --split 77c0"},
          {{.name = "ID", .value = "ID", .help = "A finding's ID, or the start of it", .required = true},
           {"--state", "STATE", "Set its state", state_names()},
           {"--link", "URL", "Set its link, such as to an upstream issue"},
           {"--note", "TEXT", "Set its note"},
           {"--join", "ID", "Make that finding part of this one"},
           {"--split", "ID", "Make a finding of one of the signatures or occurrences that `show` lists"}},
          run_triage};
}

}  // namespace diverge::cmd
