#include "fuzz/triage/admit.h"

namespace diverge {

std::vector<std::string> admit(Corpus& corpus, Target& target, std::vector<Candidate> candidates,
                               const std::string& command_line, const std::string& backend) {
  const auto count = static_cast<int64_t>(candidates.size());
  const RunRecord run = corpus.begin_run({.command = "check",
                                          .options = command_line,
                                          .build = target.build(),
                                          .counts = {.programs = count, .diverged = count}});
  std::vector<std::string> ids(count);
  int at_hand = 0;
  Intake intake(corpus, target, {.run = run.id, .backend = backend, .owes_old_bugs = true},
                {.on_placed = [&](const std::string& id) { ids[at_hand] = id; }});
  try {
    for (; at_hand < count; ++at_hand) {
      intake.offer(std::move(candidates[at_hand]));
      intake.work(true);
    }
  } catch (const Interrupted&) {
    for (++at_hand; at_hand < count; ++at_hand) intake.postpone(std::move(candidates[at_hand]));
  }
  intake.finish();
  return ids;
}

}  // namespace diverge
