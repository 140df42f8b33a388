// Users' own Python scripts, as pasted from a bug report. Both functions execute the script, in a new
// process with torch.compile intercepted. docs/scripts.md says what is compared and what can be imported.
#pragma once

#include <memory>
#include <string>

#include <optional>
#include "oracles/target.h"

namespace diverge {

class Runtime;

struct ImportedScript {
  Program program;
  Verdict verdict;                    // the program's own, which has the script's outcome and kind
  std::vector<std::string> left_out;  // for each group of the script's calls that the program lacks, why
};

class ScriptRunner {
 public:
  // Throws as make_torch_target does.
  explicit ScriptRunner(TargetOptions options);

  // Judges every compiled call against eager on copies of its inputs, whatever the script itself asserts.
  // Throws BadInput if the script cannot be read, compiles nothing, or fails before it does.
  // `backend`, if given, stands in for the target's own option.
  Verdict check(const std::string& path, const std::string& backend = "");

  // The compiled function with its inputs, options and calls. Throws BadInput as `check` does, and also,
  // naming the construct in the way, if there is no such program or it has another verdict.
  ImportedScript import(const std::string& path);

  // Whether scripts can still be intercepted on this PyTorch.
  std::vector<PatchStatus> probe_patches();

  // A torch target on the same processes, which saves starting PyTorch again.
  Target& target() { return *target_; }

 private:
  // `expected` is the script's own verdict, which is found when there is first a program to hold to it.
  ImportedScript import_source(const std::string& path, std::optional<Verdict>& expected);
  ImportedScript import_with(const std::string& path, bool uses_catalog, std::optional<Verdict>& expected);

  std::shared_ptr<Runtime> runtime_;
  std::unique_ptr<Target> target_;
};

}  // namespace diverge
