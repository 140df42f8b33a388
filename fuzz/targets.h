// Chooses a target, and fits the grammar to it.
#pragma once

#include <memory>

#include "fuzz/grammar/generator.h"

namespace diverge {

// PyTorch if `options` names a Python, and otherwise the engine. It is compared with the baseline, if any.
std::unique_ptr<Target> make_target(const TargetOptions& options);

// Adds the ops that only `target` knows. Returns a sentence for the user if there are none although there
// should be. `target` must outlive every generator that is made from `grammar`.
std::string add_foreign_calls(GrammarOptions& grammar, Target& target);

// Which programs a run generates. Shards of one seed get disjoint ones.
struct Stream {
  uint64_t seed = 0;
  int shard = 0;  // below `shards`
  int shards = 1;

  // Where this shard's program number `index` stands among those of all shards.
  int64_t position(int64_t index) const { return index * shards + shard; }
  uint64_t program_seed(int64_t index) const;
};

}  // namespace diverge
