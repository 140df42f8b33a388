// Compile options: every choice here must leave the program's meaning as it is.
#include <algorithm>
#include <array>

#include "fuzz/grammar/style.h"

namespace diverge::grammar {
namespace {

const std::vector<std::pair<std::string, Arg>>& torch_settings() {
  static const std::vector<std::pair<std::string, Arg>> kSettings = {
      {"dynamo.specialize_float", true},
      {"dynamo.assume_static_by_default", false},
      {"dynamo.nested_graph_breaks", true},
      {"dynamo.use_recursive_dict_tags_for_guards", true},
      {"fx.use_duck_shape", false},
      {"functorch.bundled_autograd_cache", true},
      {"functorch.activation_memory_budget", 0.0},
      {"functorch.aggressive_recomputation", true},
      {"functorch.view_replay_for_aliased_outputs", false},
      {"inductor.aggressive_fusion", true},
      {"inductor.allow_buffer_reuse", false},
      {"inductor.comprehensive_padding", false},
      {"inductor.constant_and_index_propagation", false},
      {"inductor.cpp.dynamic_threads", true},
      {"inductor.cpp.enable_loop_tail_vec", false},
      {"inductor.cpp.enable_tiling_heuristics", false},
      {"inductor.emulate_precision_casts", true},
      {"inductor.enable_auto_functionalized_v2", false},
      {"inductor.force_pointwise_cat", true},
      {"inductor.freezing", true},
      {"inductor.inplace_buffers", false},
      {"inductor.keep_output_stride", false},
      {"inductor.loop_ordering_after_fusion", true},
      {"inductor.max_fusion_size", 1},
      {"inductor.memory_planning", true},
      {"inductor.pattern_matcher", false},
      {"inductor.realize_opcount_threshold", 1},
      {"inductor.realize_reads_threshold", 1},
      {"inductor.reorder_for_locality", false},
      {"inductor.unroll_reductions_threshold", 1},
      {"inductor.unroll_reductions_threshold", 64},
  };
  return kSettings;
}

// Inductor runs these only when asked.
constexpr std::array kSplitAndJoinPasses = {"merge_getitem_cat_pass",
                                            "merge_splits_pass",
                                            "move_reshape_out_of_split_stack_pass",
                                            "mutate_cat_pass",
                                            "remove_split_with_size_one_pass",
                                            "split_cat_pass",
                                            "split_cat_to_slices_pass",
                                            "split_stack_to_cats_pass",
                                            "unbind_cat_to_view_pass",
                                            "unbind_stack_pass",
                                            "unbind_stack_to_slices_pass"};

bool calls_any(const Program& program, std::initializer_list<std::string_view> names) {
  bool found = false;
  for_each_node(program.function.body, [&](const Node& node) {
    found = found || std::find(names.begin(), names.end(), node_name(node)) != names.end();
  });
  return found;
}

// Parts of Inductor that only a setting reaches, and that are too large to be one among the many above.
void draw_optional_parts(const Program& program, Options& drawn, Rng& rng) {
  if (rng.chance(0.015)) drawn.settings["inductor.cpp_wrapper"] = true;
  if (calls_any(program, {"split", "chunk", "unbind"}) && calls_any(program, {"cat", "stack"}) &&
      rng.chance(0.5)) {
    for (const char* pass : kSplitAndJoinPasses) {
      if (rng.chance(0.8)) drawn.settings[std::string("inductor.pre_grad_fusion_options.") + pass] = true;
    }
  }
}

// Guards, unbacked sizes, zero tensors and custom ops are mostly handled before Inductor, where a program
// costs a fifth as much and none of Inductor's own bugs takes up the minimizer's time.
bool focuses_on_tracing(const GrammarOptions& options) {
  const auto is_traced = [](const std::string& focus) {
    return focus == "guards" || focus == "unbacked" || focus == "zero-tensors" || focus == "custom-ops";
  };
  return !options.focus.empty() && std::all_of(options.focus.begin(), options.focus.end(), is_traced);
}

}  // namespace

Options draw_options(const GrammarOptions& options, const Style& style, const Draft& draft,
                     const Program& program, Rng& rng) {
  Options drawn;
  drawn.dynamic = static_cast<Dynamic>(
      rng.weighted(style.has(Theme::Guards) ? std::vector{0.3, 6.0, 4.0} : std::vector{0.7, 6.0, 2.5}));
  // A subclass asks most of the compiler when the sizes of its parts are symbols.
  if (style.subclass && rng.chance(0.5)) drawn.dynamic = Dynamic::On;
  const bool breaks_graph = calls_any(program, {"graph_break"});
  bool unbacked = false;
  for (int id = 0; id < draft.value_count(); ++id) unbacked = unbacked || draft.info({id}).unbacked;

  // Without these, PyTorch breaks the graph where a size depends on data.
  const bool captures = unbacked && rng.chance(0.9);
  if (captures) {
    drawn.settings["dynamo.capture_scalar_outputs"] = true;
    drawn.settings["dynamo.capture_dynamic_output_shape_ops"] = true;
  }
  drawn.fullgraph = !breaks_graph && captures == unbacked && rng.chance(unbacked ? 0.6 : 0.25);
  if (!options.for_torch) return drawn;

  if (rng.chance(style.has(Theme::ZeroTensors) ? 0.2 : 0.04))
    drawn.backend = rng.pick({"aot_eager", "aot_eager_decomp_partition", "make_fx", "eager"});
  if (drawn.backend.empty() && focuses_on_tracing(options) && rng.chance(2.0 / 3))
    drawn.backend = "aot_eager_decomp_partition";
  // Most of what goes wrong in a single op does so in its shape function or its decomposition.
  if (drawn.backend.empty() && style.has(Theme::Corners) && rng.chance(0.8))
    drawn.backend = "aot_eager_decomp_partition";
  for (bool more = rng.chance(0.12); more; more = rng.chance(0.4))
    drawn.settings.insert(rng.pick(torch_settings()));
  if (drawn.backend.empty()) draw_optional_parts(program, drawn, rng);
  // Most builds vectorize anyway. This reaches vector code in those whose probe for it fails.
  if (options.device == "cpu" && drawn.backend.empty() &&
      rng.chance(style.has(Theme::Numerics) ? 0.55 : 0.25))
    drawn.settings["inductor.cpp.vec_isa_ok"] = true;
  return drawn;
}

}  // namespace diverge::grammar
