#include "fuzz/targets.h"

#include "engine/compile/backend.h"
#include "engine/core/rng.h"
#include "engine/thrust/gpu.h"
#include "fuzz/grammar/host/host_grammar.h"
#include "fuzz/triage/baseline.h"
#include "oracles/native/native_target.h"
#include "oracles/torch/torch_target.h"

namespace diverge {

std::unique_ptr<Target> make_target(const TargetOptions& options) {
  if (!options.baseline.empty()) {
    TargetOptions own = options;
    own.baseline.clear();
    std::shared_ptr<Target> build = make_target(own);
    return against_baseline(std::move(build), make_target(baseline_options(options)), options.backend);
  }
  if (!options.python.empty()) return make_torch_target(options);
  return make_native_target(options, nullptr, options.device == "cuda" ? eager::gpu_processor() : nullptr);
}

std::string add_foreign_calls(GrammarOptions& grammar, Target& target) {
  std::string note;
  grammar.foreign = target.foreign_calls(note);
  grammar.evaluator = &target;
  if (grammar.for_torch) grammar.host = host_grammar(target);
  return note;
}

uint64_t Stream::program_seed(int64_t index) const { return mix(seed, position(index)); }

}  // namespace diverge
