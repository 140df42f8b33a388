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
#include "oracles/change.h"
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
  std::string baseline;               // an interpreter or "stock"; only `make_target` acts on it
  std::function<bool()> should_stop;  // may be empty
};

struct Build {
  std::string target;   // "native" or "torch"
  std::string version;  // "2.14.1"
  std::string id;       // differs between any two builds: version, commit and edits, or the injected fault
  std::string device;
  std::vector<std::string> preload;  // the user's modules that ran first
  std::string baseline;              // the ID of the build that it is compared with, if any
  // Where its source is, if it has any on disk. Corpora do not keep these.
  std::string folder;
  std::string commit;
};

// One program's result while searching.
struct Run {
  Verdict verdict;
  std::vector<uint64_t> features;  // hashes of what the compiler did with it, for feedback
  std::vector<std::string>
      host_calls;  // the ops that the engine ran on the host, for want of a device kernel
  // Once Target::change has been called: every hunk that it ran through, and those marks that are not common.
  std::vector<int> hunks;
  std::vector<HunkMark> marks;
  // Of the tensor ops that its first call makes, roughly the share that ran in a compiled graph.
  double compiled_share = 1;
  double seconds = 0;  // that its compiled side took, where runs are dear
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

  // The rest is for a regression.
  std::string cure;     // the key of a hunk without which it passes
  std::string hunks;    // those that it runs through, with their commits, for reports
  std::string commits;  // "GOOD..BAD", if the build is a git checkout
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
  DTypeSet dtypes;               // that the op takes; empty if unknown
  std::vector<bool> written;     // by operand
};

// What looking into one divergence may spend.
struct Allowance {
  int candidates = 0;  // of the minimizer
  int confirmations = 1;
};

// What the code that drives a target has to know of it.
struct Profile {
  // A run takes about a millisecond. So every divergence is looked into at once and run alone first, and a
  // program that tells nothing is no waste worth steering away from.
  bool runs_are_cheap = false;
  // `search` and `inspect` run the compiler in the caller's process, which a crash takes with it.
  bool shares_process = false;
  // A backend that stops before the default one's dearest stage, if there is one.
  std::string early_backend;
  // One that has all the default one's stages but the last, and is cheaper. A build may lack it.
  std::string quick_backend;

  Allowance silent;
  Allowance loud;
  Allowance minor;
  double seconds_per_finding = 0;  // until there are measurements
  double seconds_to_conclude = 0;  // to confirm and blame
  // A finding with more ops than this is minimized again from other programs, so many times.
  int tolerable_ops = 0;
  int retries = 0;
};

// Whether programs go through `search` or through `confirm`.
enum class Route : uint8_t { Search, Alone };

// A change that the target makes to its compiler's private parts.
struct PatchStatus {
  std::string name;
  std::string replaces;
  std::string problem;    // empty if its probe shows that it works
  bool optional = false;  // a build without a use for it is nothing to warn of
};

struct SelfTest {
  std::vector<PatchStatus> patches;
  // Set if even the healthy canary diverges, alone. The compiler is then broken for most programs.
  std::optional<std::pair<Program, Verdict>> broken;
};

class Target {
 public:
  virtual ~Target() = default;

  virtual Build build() = 0;
  virtual const Profile& profile() const = 0;
  // The backends that programs may name, the default first.
  virtual std::vector<std::string> backends() = 0;
  // Those of them that the baseline lacks.
  virtual std::vector<std::string> added_backends() { return {}; }
  // The built-in ones that a user's own may rest on, going by what has run so far. The cheapest is first, and
  // empty stands for the default.
  virtual std::vector<std::string> foundations() { return {""}; }

  // How many programs `search` likes to get at once.
  virtual int batch_size() const { return 1; }
  // Proves that on this route and backend (empty for the default) a healthy program agrees and a wrong one
  // diverges. Switches off the shortcuts that are in the way, and throws EnvironmentError if it cannot judge.
  virtual SelfTest self_test(Route /*route*/, const std::string& /*backend*/) { return {}; }

  // Judges each program, by any shortcut. A divergence from here is only a candidate.
  virtual std::vector<Run> search(std::span<const Program> programs) = 0;
  // Judges the program alone, in a new process, with only the settings that it records.
  virtual Verdict confirm(const Program& program) = 0;

  // Runs the eager side only. An entry for each call; nothing if any step raises.
  virtual std::optional<std::vector<CallValues>> inspect(const Program& program) = 0;
  // What looks wrong with the program's ops, at about the cost of an eager run. Each is a name, the same
  // whenever an op looks wrong in that way.
  virtual std::vector<std::string> doubts(const Program& /*program*/) { return {}; }
  // The eager side's trace, for comparing one target with another.
  virtual Trace run_eagerly(const Program& program) = 0;

  virtual Blame blame(const Program& program, const Verdict& verdict) = 0;

  // Whether the symptom alone tells this bug from all others, as the message and place of most errors do.
  virtual bool symptom_identifies(const Verdict& verdict) const = 0;

  // Whether the blame names a change of this build's, and the program stops diverging when that is undone.
  virtual bool undoing_cures(const Blame& /*blame*/, const Program& /*program*/, Kind /*kind*/) {
    return false;
  }

  // Names the build to which `change`, and the blame for a regression, refer. Without a folder, all is new.
  virtual void set_baseline(const Build& /*baseline*/) {}
  // From the first call on, `search` keeps these up to date. Empty without a baseline.
  virtual std::span<const Hunk> change() { return {}; }
  // As `confirm`, on the baseline. Nothing without one.
  virtual std::optional<Verdict> confirm_on_baseline(const Program& /*program*/) { return std::nullopt; }

  // The compiler's intermediate forms as text. What is too bulky to print goes into `directory`.
  virtual std::string explain(const Program& program, const std::string& directory) = 0;

  // `note` is set to a sentence for the user if there are none although there should be.
  virtual std::vector<ForeignCall> foreign_calls(std::string& /*note*/) { return {}; }
};

}  // namespace diverge
