// What mutation is written with: a program is built again, statement by statement, in a new builder.
#pragma once

#include "fuzz/grammar/builder.h"

namespace diverge::grammar {

// Copies statements into the builder. Their operands are looked up by their old ids.
class Replayer {
 public:
  Replayer(Builder& g, const Function& source) : g_(g), renamed_(source.value_count, kNothing) {}

  void rename(Ref old, Ref now) { renamed_[old.id] = now; }
  Ref renamed(Ref old) const { return renamed_[old.id].ref(); }

  Node translate(Node node);
  bool add(const Node& original, Node translated);

 private:
  Builder& g_;
  Environment renamed_;
};

// These are safe only beside the statements that the grammar puts after them.
bool needs_its_context(const Node& node);

// Empty if the program is not one to mutate.
std::vector<Function> setups_of(const Program& program);
// Changes one named dimension, or one dtype, throughout the set-ups.
void mutate_inputs(std::vector<Function>& setups, Rng& rng);
// Passes one tensor for several arguments that are alike, and for other ones in each of at least two calls.
void alias_inputs(std::vector<Function>& setups, Rng& rng);

Builder builder_for(const GrammarOptions& options, const Program& program, size_t calls, Rng& rng);
// Gives the builder the program's calls and parameters. False if eager rejects a set-up, or if a call has
// more than `most` elements.
bool load_inputs(Builder& g, Replayer& replayer, std::vector<Function> setups, const Function& function,
                 int64_t most);

// Adds a variation of the statement in its place, or says that none came out.
bool add_changed(Builder& g, Replayer& replayer, const Node& original);

}  // namespace diverge::grammar
