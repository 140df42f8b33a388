// What is asked of a check of a script, and what it has to tell besides the verdict.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "oracles/verdict.h"

namespace diverge {

// As `python` would be given it.
struct ScriptCommand {
  std::string path;  // or a module's name
  bool is_module = false;
  std::vector<std::string> arguments;
  std::optional<std::string> text;  // stands in for the file's
  // If the text has lost statements, the only existing files and folders that it may change.
  std::optional<std::vector<std::string>> products;
};

// Which diverging calls a repro is cut out of.
enum class Cutting : uint8_t { None, LargeModels, Models };

struct CheckOptions {
  std::string backend;     // stands in for the target's own option
  int64_t most_calls = 0;  // 0 for all
  bool locates = false;    // a divergence, with its blame and a workaround
  bool draws_layers = false;
  bool to_the_end = false;  // the script goes on once the verdict is settled
  Cutting cutting = Cutting::None;
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
};

struct Place {
  std::optional<std::string> module;  // as in named_modules(), so empty for the model itself
  std::string module_class;
  std::string op;
  std::string file;
  int line = 0;
};

struct Location {
  Place place;
  int call = 0;  // from 1
  bool is_backward = false;
  bool fails_alone = false;      // the ops, or else the module, were cut out and seen to fail
  std::vector<std::string> ops;  // the last is the place's
  bool needs_dynamic_sizes = false;
  bool is_stale = false;  // the call is right when it is compiled afresh
  std::string stage, culprit;
  std::string workaround;  // that was seen to cure it
};

// Errors are norms, relative to the norm of the float64 result.
struct LayerError {
  Place place;
  double eager = 0;
  std::optional<double> compiled;
};

struct Evidence {
  int calls = 0, backward_passes = 0;
  int64_t tensors = 0;
  bool stopped_early = false;  // at CheckOptions::most_calls
  // The worst of the steps that were measured against float64.
  int measured = 0;
  double eager_error = 0, compiled_error = 0, unseen = 0;
  // Of the ops that were also compiled apart from each other.
  int ops_apart = 0;
  double unseen_in_op = 0;
  std::vector<LayerError> layers;   // of one call, in order
  std::optional<size_t> amplifier;  // the one of those in which eager's error grows most
  double amplification = 0;
};

// The ops that fail alone, as a script that needs only torch.
struct Cut {
  std::string script;
  std::string tensors;  // if the bug needs the real ones: the file beside the script, with the suffix .pt
  int ops = 0, ops_of_call = 0;
};

struct ScriptReport {
  Verdict verdict;
  Evidence evidence;
  std::optional<Location> location;  // of a divergence; only the function's, unless it was looked for
  std::optional<Cut> cut;
  bool deploys = false;   // the script exports a model
  std::string complaint;  // the class of the script's own first error, if it ran to its end
};

struct SourceOptions {
  // Checks a version of the script to its end. Throws as ScriptRunner::check does.
  std::function<ScriptReport(const ScriptCommand&)> check;
  // Is given the smallest text so far before each candidate, and says whether to go on.
  std::function<bool(const std::string&)> on_progress;
};

struct ReducedSource {
  std::string text;
  Verdict verdict;
  bool finished = true;
  bool fails_by_itself = false;  // run by Python alone, it exits with an error
};

}  // namespace diverge
