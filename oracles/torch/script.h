// Users' own Python scripts, as pasted from a bug report. These functions execute the script, in a new
// process with torch.compile intercepted. docs/scripts.md says what is compared and what can be imported.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "oracles/target.h"
#include "oracles/torch/scripts/report.h"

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
  ScriptReport check(const ScriptCommand& command, const CheckOptions& options);
  Verdict check(const std::string& path) { return check({.path = path}, {}).verdict; }

  // The compiled function with its inputs, options and calls. Throws BadInput, naming the construct in
  // the way, if there is no such program or it has another verdict than the script's `expected` one.
  ImportedScript import(const ScriptCommand& command, const Verdict& expected);

  // Throws BadInput for a module, and if the script does not diverge.
  ReducedSource reduce(const ScriptCommand& command, const SourceOptions& options);

  // Whether scripts can still be intercepted on this PyTorch.
  std::vector<PatchStatus> probe_patches();

  // A torch target on the same processes, which saves starting PyTorch again.
  Target& target() { return *target_; }

 private:
  std::optional<ImportedScript> import_trace(const ScriptCommand& command, const Verdict& expected,
                                             bool uses_catalog, bool& has_tried);

  std::shared_ptr<Runtime> runtime_;
  std::unique_ptr<Target> target_;
};

}  // namespace diverge
