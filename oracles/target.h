// Something that can run a program both eagerly and compiled: the embedded engine, or a PyTorch.
// A target belongs to one process and one thread. Whatever the compiler under test does becomes a verdict;
// only a broken environment throws (EnvironmentError), or a request to stop (Interrupted).
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/error.h"
#include "engine/ir/program.h"
#include "oracles/trace.h"
#include "oracles/verdict.h"

namespace diverge {

// Thrown out of a target's function soon after TargetOptions::should_stop has become true.
struct Interrupted : Error {
  Interrupted() : Error("interrupted") {}
};

struct TargetOptions {
  std::string python;  // an interpreter; empty for the native target
  std::string device = "cpu";
  std::string backend;  // if not empty, replaces every program's
  std::vector<std::string> preload;
  std::string fault;
  std::function<bool()> should_stop;  // may be empty
};

struct Build {
  bool is_native() const { return target == "native"; }

  std::string target;   // "native" or "torch"
  std::string version;  // "2.14.1"
  std::string id;       // differs between any two builds: version and git hash, or the injected fault
  std::string device;
};

// One program's result while searching.
struct Run {
  Verdict verdict;
  std::vector<uint64_t> features;  // hashes of what the compiler did with it, for feedback
  std::vector<std::string>
      host_calls;  // the ops that the engine ran on the host, for want of a device kernel
};

struct Blame {
  // The engine's guilty pass, or the first of PyTorch's stages that fails: "dynamo", "aot_autograd",
  // "decompositions", "inductor".
  std::string stage;
  // What narrows it further, where known: the part of Inductor whose switching off cures it.
  std::string culprit;
  // The step is right when it is compiled afresh, so a guard or a cache is at fault.
  bool stale = false;
  // Each variation that was tried and its outcome, one to a line, for reports.
  std::vector<std::string> ablation;
};

// The eager value of each of the function's values (by id) in one call, as it was when it was defined.
// Tensors keep their strides. None for a value that the call did not reach.
using CallValues = std::vector<Value>;

// A valid call of an op outside the catalog, learned from the target itself.
struct ForeignCall {
  std::string op;  // the name that `ops` lists
  // A single Foreign node whose tensor operands are the function's parameters.
  Function function;
  std::vector<Tensor> operands;  // for which it is valid
  DTypeSet dtypes;               // what its floating-point operands could be instead
};

class Target {
 public:
  virtual ~Target() = default;

  virtual Build build() = 0;
  // The backends that programs may name, the default first.
  virtual std::vector<std::string> backends() = 0;

  // How many programs `search` likes to get at once.
  virtual int batch_size() const { return 1; }
  // Judges each program, by any shortcut. A divergence from here is only a candidate.
  virtual std::vector<Run> search(std::span<const Program> programs) = 0;
  // Judges the program alone, in a new process, with only the settings that it records.
  virtual Verdict confirm(const Program& program) = 0;

  // Runs the eager side only. An entry for each call; nothing if any step raises.
  virtual std::optional<std::vector<CallValues>> inspect(const Program& program) = 0;
  // The eager side's trace, for comparing one target with another.
  virtual Trace run_eagerly(const Program& program) = 0;

  virtual Blame blame(const Program& program, const Verdict& verdict) = 0;
  // The compiler's intermediate forms as text. What is too bulky to print goes into `directory`.
  virtual std::string explain(const Program& program, const std::string& directory) = 0;

  // `note` is set to a sentence for the user if there are none although there should be.
  virtual std::vector<ForeignCall> foreign_calls(std::string& /*note*/) { return {}; }
};

}  // namespace diverge
