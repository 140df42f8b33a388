// What the corpus's tests share.
#pragma once

#include <gmock/gmock.h>

#include "corpus/corpus.h"
#include "tests/scratch_directory.h"

namespace diverge {

inline Occurrence occurrence(const std::string& program, int ops = 1, Kind kind = Kind::WrongValue) {
  return {.program = program,
          .ops = ops,
          .verdict = {.outcome = Outcome::Diverge, .kind = kind, .title = "title of " + program},
          .build = {"torch", "2.8.0", "2.8.0", "cpu"},
          .minimized = true,
          .attempts = 2,
          .failures = 2};
}

inline std::string begin_run(Corpus& corpus, const std::string& version = "2.8.0") {
  return corpus.begin_run({.command = "fuzz", .build = {"torch", version, version, "cpu"}}).id;
}

template <class Expected, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "nothing was thrown";
}

class CorpusTest : public testing::Test {
 protected:
  ScratchDirectory scratch;
  Corpus corpus{scratch / "corpus", Access::Create};
  std::string run = begin_run(corpus);
};

}  // namespace diverge
