// Makes programs that are valid by construction: each statement is evaluated as it is added.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "engine/core/rng.h"
#include "oracles/target.h"

namespace diverge {

// The part of the grammar whose programs only a PyTorch can evaluate, from the folder `host`. Each gives
// nothing if no valid program came out.
struct HostGrammar {
  std::function<std::optional<Program>(Program, const std::set<std::string>& focuses, const std::string& cue,
                                       Rng&)>
      add_host_code;
  std::function<std::optional<Program>(const Program&, Rng&)> mutate;
  std::function<std::optional<Program>(const Program&, Rng&)> enlarge;
  // As in host/cues.h.
  std::function<std::vector<std::string>(std::string_view)> cues_in;
  std::function<std::set<std::string>(const std::string&)> focuses_with;
};

struct GrammarOptions {
  std::vector<std::string> focus;     // names from focus_names()
  std::map<std::string, double> ops;  // if not empty, the ops to draw from, with their weights
  bool for_torch = false;             // adds PyTorch's backends and settings to the options
  bool tensor_ops_only = false;       // no host code, unless a focus asks for it
  std::string device = "cpu";
  // Ops outside the catalog, and the target that evaluates them. It must outlive the generator.
  std::vector<ForeignCall> foreign;
  Target* evaluator = nullptr;
  std::optional<HostGrammar> host;
};

const std::vector<std::string>& focus_names();

class Generator {
 public:
  // Throws BadInput for an unknown focus or op.
  explicit Generator(GrammarOptions options);
  ~Generator();

  // The same seed gives the same program, until `discourage` or `learn` is called. A `focus` stands in for
  // those of the options.
  Program generate(uint64_t seed, const std::string& focus = "") const;
  // One call of the focus `corners`, on the default backend. Nothing if eager rejected it.
  std::optional<Program> generate_corner(uint64_t seed) const;
  // A neighbour of `program`, which may take statements from `donor`. Nothing if no valid one came out.
  std::optional<Program> mutate(const Program& program, const Program& donor, uint64_t seed) const;

  // For aiming. A short program that calls some of `ops`, which are catalog names or callees; and a variation
  // of `program` in which those change most. Nothing if no valid or welcome one came out.
  std::optional<Program> generate_around(const std::vector<std::string>& ops, uint64_t seed) const;
  std::optional<Program> vary(const Program& program, const std::vector<std::string>& ops,
                              uint64_t seed) const;
  // The words of a changed text that some host code has too, and a short program with such code.
  std::vector<std::string> cues_in(std::string_view text) const;
  std::optional<Program> generate_with(const std::string& cue, uint64_t seed) const;
  // Each of the user's own ops by itself, with and without gradients.
  std::vector<Program> plain_calls() const;
  // The catalog's ops on tensors and on sizes, and the callees of the foreign calls.
  std::vector<std::string> callable() const;

  // Makes programs that contain this minimized one rarer. Call it each time that a known bug is hit again.
  void discourage(const Program& minimized);
  // Makes whatever keeps coming with wasted runs rarer: those that end in an error or say nothing.
  void learn(const Program& program, bool wasted);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace diverge
