#include "fuzz/campaign/sieve.h"

#include "engine/core/rng.h"
#include "engine/ir/text_format.h"

namespace diverge {
namespace {

// A doubt that came to nothing may be right about other operands, so it is tried again, ever more rarely.
constexpr int kPatience = 4;

uint64_t identity_of(Program program) {
  program.options = {};
  return hash_text(to_text(program));
}

}  // namespace

std::optional<Program> Sieve::pick(int draws, const std::function<std::optional<Program>()>& draw) {
  for (; draws > 0; --draws) {
    std::optional<Program> program = draw();
    if (!program) continue;
    for (const std::string& name : glance_(*program)) {
      Doubt& doubt = doubts_[name];
      if (++doubt.sightings < doubt.due || doubt.is_settled || doubt.program != 0) continue;
      doubt.due = kPatience * doubt.sightings;
      doubt.program = identity_of(*program);
      return program;
    }
  }
  return std::nullopt;
}

void Sieve::learn(const Program& program, const Verdict& verdict) {
  if (doubts_.empty()) return;
  const uint64_t identity = identity_of(program);
  for (auto& [name, doubt] : doubts_) {
    if (doubt.program != identity) continue;
    doubt.program = 0;
    // A regression may raise the same doubt as an old bug.
    doubt.is_settled = verdict.diverges() && verdict.standing != Standing::Old;
  }
}

}  // namespace diverge
