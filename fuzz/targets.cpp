#include "fuzz/targets.h"

#include "engine/core/rng.h"
#include "oracles/native/native_target.h"
#include "oracles/torch/torch_target.h"

namespace diverge {

std::unique_ptr<Target> make_target(const TargetOptions& options) {
  return options.python.empty() ? make_native_target(options) : make_torch_target(options);
}

std::string add_foreign_calls(GrammarOptions& grammar, Target& target) {
  std::string note;
  grammar.foreign = target.foreign_calls(note);
  grammar.evaluator = &target;
  return note;
}

uint64_t Stream::program_seed(int64_t index) const { return mix(seed, position(index)); }

}  // namespace diverge
