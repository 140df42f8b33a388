// Writes one divergence out for people and tools that do not have the corpus. Names, titles and logs stay
// text in every format, whatever characters they hold.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "corpus/records.h"
#include "engine/ir/program.h"
#include "oracles/target.h"

namespace diverge {

struct Repro {
  std::string name;  // a finding's ID or a file's stem; tests are named after it
  Program program;
  Verdict verdict;  // need not be a divergence: any program can be exported
  Build build;      // where the verdict was reached; empty if the program has not been run
  Blame blame;      // empty if not known
  // The options that it was run with; `should_stop` is not used.
  TargetOptions options;
  // From Target::inspect. If not empty, Python exports give each value's size, stride and dtype.
  std::vector<CallValues> values;
};

// Of the finding's best occurrence. Throws BadInput if its program cannot be read.
Repro repro_of(const Finding& finding);

// "py", "pytest", "issue", "dvg" and "gtest".
const std::vector<std::string>& export_formats();

// Throws BadInput for an unknown format, and for one that cannot hold this program.
std::string export_repro(const Repro& repro, std::string_view format);

}  // namespace diverge
