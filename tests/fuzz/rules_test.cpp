// The rules for host code, without a PyTorch to run what they give.
#include <gmock/gmock.h>

#include "engine/core/text.h"
#include "fuzz/grammar/generator.h"
#include "fuzz/grammar/host/cues.h"
#include "fuzz/grammar/host/rules.h"
#include "oracles/torch/reader/reader.h"

namespace diverge {
namespace {

// Throws Unreadable.
void read(const grammar::Scene& scene) {
  Program program;
  python::Reader reader(program);
  reader.read_state(scene.state);
  python::Bindings names;
  for (const std::string& setup : scene.setups) reader.read(setup, program.function, names = {});
  names = {{"x", program.function.new_value()}, {"f", program.function.new_value()}};
  for (const std::string& name : scene.passed) names[name] = program.function.new_value();
  reader.read(scene.body, program.function, names);
}

TEST(Rules, EveryExpansionIsPythonThatAProgramCanHold) {
  for (const char* focus : {"python", "modules", "autocast", "control-flow", "transforms", "random"}) {
    Rng rng(1);
    int drawn = 0;
    for (int i = 0; i < 600; ++i) {
      grammar::Scene scene;
      try {
        scene = grammar::draw_scene(i % 4 == 0 ? "wrap" : "scene", {focus}, 2,
                                    {{"n", "3"}, {"dtype", "torch.float32"}}, rng);
        read(scene);
        ++drawn;
      } catch (const Unsupported&) {
        continue;
      } catch (const python::Unreadable& error) {
        ADD_FAILURE() << error.what() << " at line " << error.line << " of one of:\n"
                      << join({scene.state, join(scene.setups, "\n"), scene.body}, "\n");
      }
    }
    EXPECT_GT(drawn, 400) << focus;
  }
}

TEST(Cues, AreThePartsOfNamesThatFewRulesCall) {
  EXPECT_THAT(grammar::cues_in("GuardBuilder.HASATTR"), testing::ElementsAre("hasattr"));
  EXPECT_THAT(grammar::cues_in("needs_hooks = frobnicate(sum)"), testing::ElementsAre("hook"));
  EXPECT_THAT(grammar::focuses_with("hook"), testing::Contains("modules"));
  EXPECT_TRUE(grammar::has_cue("m.register_forward_hook(f)", "hook"));
  EXPECT_FALSE(grammar::has_cue("hook = unhooked(f)", "hook"));
}

TEST(Rules, TheirFocusesNeedPyTorch) { EXPECT_THROW(Generator({.focus = {"modules"}}), BadInput); }

}  // namespace
}  // namespace diverge
