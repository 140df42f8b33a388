#include "cmd/command.h"
#include "cmd/console.h"
#include "corpus/corpus.h"

namespace diverge::cmd {
namespace {

int run_merge(const Arguments& arguments) {
  // All are opened first, so that a typo changes nothing.
  std::vector<Corpus> sources;
  for (const std::string& directory : arguments.all("DIR")) {
    if (!Corpus::exists(directory)) throw BadInput("there is no corpus at '{}'", directory);
    sources.emplace_back(directory, Access::Read);
  }
  Corpus corpus(arguments.corpus(), Access::Create);
  const size_t before = corpus.findings().size();
  for (const Corpus& source : sources) corpus.merge(source);
  const size_t after = corpus.findings().size();

  if (arguments.json()) {
    print(Json::object(
        {{"findings_before", before}, {"findings_after", after}, {"seeds", corpus.seed_count()}}));
  } else {
    print_line(fmt::format("{} has {} (it had {}) and {}", arguments.corpus(), counted(after, "finding"),
                           before, counted(corpus.seed_count(), "seed")));
  }
  return kNothingToReport;
}

}  // namespace

Command merge_command() {
  return {"merge",
          "Add other corpora to this one",
          "The order does not matter, and merging one twice changes nothing. Every ID stays valid.",
          {"merge shard-0 shard-1 --corpus nightly"},
          {{.name = "DIR", .value = "DIR", .help = "Corpora to read", .required = true, .many = true}},
          run_merge};
}

}  // namespace diverge::cmd
