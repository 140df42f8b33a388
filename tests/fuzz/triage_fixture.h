// A corpus, and programs for the bugs of a BuggyTarget.
#pragma once

#include <gmock/gmock.h>

#include "fuzz/triage/admit.h"
#include "fuzz/triage/replay.h"
#include "tests/fuzz/buggy_target.h"
#include "tests/scratch_directory.h"

namespace diverge {

// Each of these ops is miscompiled by itself.
inline BuggyTarget::Judge wrong_at(std::vector<std::string> ops, Kind kind = Kind::WrongValue,
                                   std::string symptom = "values") {
  return [=](const Program& program, bool) {
    const bool hit =
        std::any_of(ops.begin(), ops.end(), [&](const std::string& op) { return uses(program, op); });
    return hit ? divergence(kind, symptom) : agreement();
  };
}

// `call` sits in the middle of eight other ops.
inline Program around(const std::string& call) {
  return program_with("a = exp(x)\n b = mul(a, y)\n c = tanh(b)\n d = abs(c)\n e = " + call +
                      "\n f = cos(e)\n g = add(f, a)\n h = relu(g)\n i = neg(h)\n return i");
}

class TriageTest : public testing::Test {
 protected:
  // The findings that the program shows.
  std::vector<Finding> submit(Target& target, const Program& program, const std::string& backend = "") {
    const std::string id =
        admit(corpus, target, {{program, target.search({&program, 1}).front().verdict}}, "", backend).at(0);
    return id.empty() ? std::vector<Finding>() : std::vector{corpus.finding(id)};
  }

  std::vector<ReplayStatus> replay_on(BuggyTarget target, const std::string& backend = "") {
    std::vector<ReplayStatus> statuses;
    skipped.clear();
    replay(corpus, target, corpus.findings(), "", backend,
           {[&](const Replayed& result) { statuses.push_back(result.status); },
            [&](const Finding&, const std::string& reason) { skipped.push_back(reason); }});
    return statuses;
  }

  ScratchDirectory scratch;
  Corpus corpus{scratch / "corpus", Access::Create};
  std::vector<std::string> skipped;
};

}  // namespace diverge
