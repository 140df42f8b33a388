#include "fuzz/admit.h"

namespace diverge {

std::vector<Finding> admit(Corpus& corpus, Target& target, std::vector<Candidate> candidates,
                           const std::string& command_line, const std::string& backend) {
  const auto count = static_cast<int64_t>(candidates.size());
  const RunRecord run = corpus.begin_run({.command = "check",
                                          .options = command_line,
                                          .build = target.build(),
                                          .counts = {.programs = count, .diverged = count}});
  Intake intake(corpus, target, {.run = run.id, .backend = backend}, {});
  try {
    for (Candidate& candidate : candidates) {
      intake.offer(std::move(candidate));
      intake.work(true);
    }
  } catch (const Interrupted&) {
    // The one at hand goes to the backlog.
  }
  intake.finish();
  return corpus.findings_of(run.id);
}

}  // namespace diverge
