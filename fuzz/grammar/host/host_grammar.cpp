#include "fuzz/grammar/host/host_grammar.h"

#include "fuzz/grammar/host/alter.h"
#include "fuzz/grammar/host/cues.h"

namespace diverge {

HostGrammar host_grammar(Target& target) {
  using namespace grammar;
  const auto add_host_code = [&target](Program program, const Focuses& focuses, const std::string& cue,
                                       Rng& rng) {
    Options& options = program.options;
    options.fullgraph = false;
    options.backend = draw_backend(focuses, rng);
    if (!options.backend.empty())
      std::erase_if(options.settings,
                    [](const auto& setting) { return setting.first.starts_with("inductor."); });
    for (const char* setting : {"dynamo.nested_graph_breaks", "dynamo.use_recursive_dict_tags_for_guards"}) {
      if (rng.chance(0.06)) options.settings[setting] = true;
    }
    const int scenes = focuses.contains("python") ? rng.pick({1, 2, 2, 3}) : rng.pick({1, 1, 2});
    return weave(std::move(program), focuses, cue.empty() ? scenes : 1, target, rng, cue);
  };
  return {add_host_code,
          [&target](const Program& program, Rng& rng) { return mutate_host_code(program, target, rng); },
          [&target](const Program& program, Rng& rng) { return enlarge(program, target, rng); }, cues_in,
          focuses_with};
}

}  // namespace diverge
