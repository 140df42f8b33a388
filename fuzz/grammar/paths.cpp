#include "fuzz/grammar/paths.h"

#include <algorithm>
#include <array>

#include "engine/ir/edit.h"

namespace diverge {
namespace {

// One op that the exporter cannot translate costs the whole program.
constexpr int kMostOpsForOnnx = 7;
// ONNX has no operator for these.
constexpr std::array<std::string_view, 9> kNotInOnnx = {"cummax",        "cummin",        "fmax",
                                                        "fmin",          "fill_diagonal", "diagonal_scatter",
                                                        "masked_select", "unique",        "view_dtype"};

struct Choice {
  const char* setting;
  double chance;
  std::vector<Arg> values;
};

// Small programs reach the loops, tiles and splits of large ones through these.
const std::vector<Choice>& triton_choices() {
  static const std::vector<Choice> kChoices = {
      {"triton.config", 0.4, {1, 2, 3}},
      {"triton.xblock", 0.3, {1, 2, 4, 8, 64}},
      {"triton.yblock", 0.2, {1, 2, 4}},
      {"triton.rblock", 0.6, {1, 2, 2, 4, 8}},
      {"triton.assemble", 0.03, {true}},
      {"inductor.triton.persistent_reductions", 0.45, {false}},
      {"inductor.unroll_reductions_threshold", 0.4, {1}},
      {"inductor.min_num_split", 0.08, {2, 3}},
      {"inductor.triton.force_cooperative_reductions", 0.05, {true}},
      {"inductor.triton.cooperative_reductions", 0.05, {true}},
      {"inductor.triton.prefer_nd_tiling", 0.15, {true}},
      {"inductor.triton.tile_reductions", 0.12, {true}},
      {"inductor.triton.max_tiles", 0.12, {1, 3, 3}},
      {"inductor.triton.use_block_ptr", 0.08, {true}},
      {"inductor.triton.use_tensor_descriptor", 0.15, {true}},
      {"inductor.triton.native_matmul", 0.3, {true}},
      {"inductor.triton.mix_order_reduction_non_strict_mode", 0.6, {true}},
      {"inductor.triton.dense_indexing", 0.03, {true}},
      {"inductor.triton.coalesce_tiling_analysis", 0.05, {false}},
      {"inductor.triton.codegen_upcast_to_fp32", 0.03, {false}},
      {"inductor.padding_stride_threshold", 0.08, {1}},
      {"inductor.combo_kernels", 0.08, {true}},
      {"inductor.max_autotune_pointwise", 0.1, {true}},
      {"inductor.coordinate_descent_tuning", 0.05, {true}},
  };
  return kChoices;
}

// What `mode="reduce-overhead"` and `mode="max-autotune"` stand for.
void draw_mode(Options& options, Rng& rng) {
  if (!rng.chance(0.15)) return;
  options.settings["inductor.triton.cudagraphs"] = true;
  if (!rng.chance(0.2)) return;
  options.settings["inductor.max_autotune"] = true;
  options.settings["inductor.coordinate_descent_tuning"] = true;
}

void draw_triton_settings(Options& options, Rng& rng) {
  std::erase_if(options.settings,
                [](const auto& setting) { return setting.first.starts_with("inductor.cpp"); });
  for (const Choice& choice : triton_choices()) {
    // A variation of a program mostly keeps what the program had.
    if (rng.chance(0.5) && options.settings.contains(choice.setting)) continue;
    options.settings.erase(choice.setting);
    if (rng.chance(choice.chance)) options.settings[choice.setting] = rng.pick(choice.values);
  }
  options.settings.erase("inductor.assume_aligned_inputs");
  if (options.settings.contains("inductor.triton.use_tensor_descriptor"))
    options.settings["inductor.assume_aligned_inputs"] = true;
}

bool is_deployed(const std::string& path) {
  return path == "export" || path == "aoti" || path == "onnxruntime";
}

template <class Matches>
bool any_node(const Program& program, Matches matches) {
  bool found = false;
  const auto visit = [&](const Node& node) { found = found || matches(node); };
  for_each_node(program.function.body, visit);
  for (const CallStep* call : program.calls()) for_each_node(call->setup.body, visit);
  return found;
}

}  // namespace

bool suits_path(const Program& program, const std::string& path) {
  const auto needs_template = [](const Node& node) { return node.callee.ends_with("flex_attention"); };
  if (!is_deployed(path)) return path != "triton" || !any_node(program, needs_template);
  const auto is_for_dynamo = [](const Node& node) {
    const std::string op = node_name(node);
    return op == "pair" || op == "zero_tensor" || op == "graph_break" ||
           op.find("mark_") != std::string::npos;
  };
  if (any_node(program, is_for_dynamo)) return false;
  // ONNX Runtime has few kernels for these, and the exporter knows no custom op.
  const auto is_unusual = [](const Arg& arg) {
    return arg.is<DType>() && (kComplex.contains(arg.dtype()) || arg.dtype() == DType::BFloat16 ||
                               arg.dtype() == DType::Int16 || arg.dtype() == DType::Int8);
  };
  const auto is_untranslated = [&](const Node& node) {
    const bool is_listed = node.op != nullptr && std::ranges::count(kNotInOnnx, node.op->name) > 0;
    return is_listed || std::ranges::any_of(node.args, is_unusual);
  };
  return path != "onnxruntime" || (program.custom_ops.empty() && count_ops(program) <= kMostOpsForOnnx &&
                                   !any_node(program, is_untranslated));
}

bool can_move_to(const Program& program, const std::string& path) {
  const auto is_call = [](const Step& step) { return std::holds_alternative<CallStep>(step); };
  const bool is_stateless = !has_host_code(program) && std::ranges::all_of(program.steps, is_call);
  const auto is_for_cpp = [](const auto& setting) {
    return setting.first == "inductor.cpp_wrapper" || setting.first == "inductor.freezing" ||
           setting.first == "inductor.max_autotune_gemm";
  };
  if (!path.empty() && std::ranges::any_of(program.options.settings, is_for_cpp)) return false;
  return suits_path(program, path) && (is_stateless || !is_deployed(path));
}

bool has_to_be_mixed_in(const std::string& path) { return path == "triton" || is_deployed(path); }

void fit_to_path(Program& program, const std::string& device, Rng& rng) {
  Options& options = program.options;
  if (options.backend == "triton") {
    draw_triton_settings(options, rng);
  } else {
    std::erase_if(options.settings, [](const auto& setting) { return setting.first.starts_with("triton."); });
  }
  const bool on_inductor =
      options.backend.empty() || options.backend == "inductor" || options.backend == "triton";
  if (device == "cuda" && on_inductor) draw_mode(options, rng);
  if (!is_deployed(options.backend)) return;
  for (size_t step = program.steps.size(); step-- > 0;) {
    if (!std::holds_alternative<CallStep>(program.steps[step])) remove_step(program, step);
  }
  // Each call may need a package of its own.
  if (options.backend == "aoti" && program.steps.size() > 2) program.steps.resize(2);
  std::erase_if(options.settings, [&](const auto& setting) {
    return options.backend != "aoti" || !setting.first.starts_with("inductor.") ||
           setting.first == "inductor.cpp_wrapper";
  });
}

}  // namespace diverge
