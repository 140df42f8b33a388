#include "oracles/torch/python/settings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "oracles/torch/python/syntax.h"

namespace diverge::python {
namespace {

constexpr std::array<std::pair<std::string_view, const char*>, 4> kModules = {
    {{"dynamo.", "torch._dynamo.config"},
     {"functorch.", "torch._functorch.config"},
     {"inductor.", "torch._inductor.config"},
     {"fx.", "torch.fx.experimental._config"}}};

enum class Takes : uint8_t { Flag, Number, Threads, Word };

struct Row {
  std::string_view prefix;
  std::string_view steers;  // the reason why these are harmless
  Takes takes;
  std::string_view words;
  std::string_view names;
};

constexpr Row kAllowed[] = {
    {"dynamo.", "what is captured, and what is specialized", Takes::Flag, "",
     "specialize_int specialize_float dynamic_shapes assume_static_by_default automatic_dynamic_shapes "
     "automatic_dynamic_exclusion_guard force_parameter_static_shapes force_nn_module_property_static_shapes "
     "allow_ignore_mark_dynamic allow_unspec_int_on_nn_module capture_scalar_outputs "
     "capture_dynamic_output_shape_ops capture_sparse_compute capture_autograd_function "
     "capture_func_transforms prefer_deferred_runtime_asserts_over_guards "
     "allow_complex_guards_as_runtime_asserts do_not_emit_runtime_asserts rewrite_assert_with_torch_assert "
     "dead_code_elimination replay_side_effects allow_rnn allow_empty_graphs trace_numpy "
     "use_numpy_random_stream trace_autograd_ops inline_inbuilt_nn_modules nested_graph_breaks "
     "install_free_tensors use_graph_deduplication use_lazy_graph_module compiled_autograd "
     "enable_dynamo_decompositions only_allow_pt2_compliant_ops prepare_freezing inline_invoke_subgraph "
     "inline_single_use_invoke_subgraph canonicalize_output_graph_node_order wrap_top_frame optimize_ddp "
     "fake_tensor_cache_enabled fake_tensor_cache_crosscheck_enabled"},
    {"dynamo.", "how guards are checked, and what a failure does", Takes::Flag, "",
     "skip_nnmodule_hook_guards guard_nn_modules guard_nn_modules_using_dict_tags "
     "skip_tensor_guards_with_matching_dict_tags "
     "use_recursive_dict_tags_for_guards skip_no_tensor_aliasing_guards_on_parameters "
     "enable_cpp_guard_manager enable_cpp_symbolic_shape_guards enable_cpp_framelocals_guard_eval "
     "error_on_recompile fail_on_recompile_limit_hit fail_on_cache_limit_hit suppress_errors "
     "verify_correctness verbose disable"},
    {"dynamo.", "how often a function is compiled", Takes::Number, "",
     "recompile_limit accumulated_recompile_limit cache_size_limit accumulated_cache_size_limit "
     "minimum_call_count"},
    {"dynamo.", "what a size that changes becomes", Takes::Word, "dynamic unbacked oblivious",
     "automatic_dynamic_shapes_mark_as"},
    {"functorch.", "how the joint graph is traced and run", Takes::Flag, "",
     "cse functionalize_rng_ops graphsafe_rng_functionalization static_weight_shapes "
     "view_replay_for_aliased_outputs donated_buffer unlift_effect_tokens guess_tangent_strides_as_outputs "
     "force_non_lazy_backward_lowering selective_decompose enable_complex_wrapper check_custom_op_aliasing "
     "error_on_custom_op_aliasing fake_tensor_allow_meta fake_tensor_allow_unsafe_data_ptr_access "
     "fake_tensor_crossref fake_tensor_propagate_real_tensors debug_assert enable_autograd_cache "
     "strict_autograd_cache bundled_autograd_cache autograd_cache_normalize_inputs "
     "autograd_cache_allow_custom_autograd_functions"},
    {"functorch.", "what the backward recomputes", Takes::Flag, "",
     "aggressive_recomputation recompute_views ban_recompute_used_far_apart "
     "ban_recompute_long_fusible_chains ban_recompute_materialized_backward ban_recompute_not_in_allowlist "
     "ban_recompute_reductions"},
    {"functorch.", "what the backward recomputes", Takes::Number, "",
     "activation_memory_budget max_dist_from_bw"},
    {"functorch.", "what the backward recomputes", Takes::Word, "dp greedy ilp",
     "activation_memory_budget_solver"},
    {"fx.", "how sizes are reasoned about", Takes::Flag, "",
     "use_duck_shape backed_size_oblivious no_data_dependent_graph_break meta_nonzero_assume_all_nonzero "
     "translation_validation aggressive_guard_free_semantics"},
    {"fx.", "how sizes are reasoned about", Takes::Number, "", "symbol_guard_limit_before_specialize"},
    {"inductor.", "which graph passes run", Takes::Flag, "",
     "pattern_matcher use_pre_grad_passes use_joint_graph_passes use_post_grad_passes use_dce dce "
     "joint_graph_constant_folding constant_and_index_propagation always_keep_tensor_constants "
     "enable_auto_functionalized_v2 split_cat_fx_passes efficient_conv_bn_eval_fx_passes group_fusion "
     "batch_fusion permute_fusion b2b_gemm_pass decompose_mem_bound_mm conv_1x1_as_mm online_softmax "
     "var_std_reduction_dedup optimize_scatter_upon_const_tensor freezing freezing_discard_parameters "
     "enable_linear_binary_folding static_weight_shapes fallback_by_default implicit_fallbacks "
     "selective_decompose force_fuse_int_mm_with_mul use_mixed_mm keep_addmm_fused_for_half_dtypes"},
    {"inductor.", "fusion, loops, layouts and memory", Takes::Flag, "",
     "aggressive_fusion epilogue_fusion prologue_fusion epilogue_fusion_first force_pointwise_cat "
     "pick_loop_orders loop_ordering_after_fusion loop_reindexing_after_fusion "
     "loop_index_inversion_in_fusion split_reductions combo_kernels combo_kernel_foreach_dynamic_shapes "
     "reorder_for_locality reorder_for_peak_memory inplace_buffers allow_buffer_reuse memory_planning "
     "layout_optimization force_layout_optimization keep_output_stride strict_output_strides shape_padding "
     "force_shape_pad comprehensive_padding inplace_padding pad_channels_last pad_dynamic_shapes pad_outputs "
     "disable_padding_cpu bw_outputs_user_visible assume_aligned_inputs assume_32bit_indexing "
     "graph_partition compute_all_bounds"},
    {"inductor.", "fusion, loops, layouts and memory", Takes::Number, "",
     "max_fusion_size realize_reads_threshold realize_opcount_threshold realize_acc_reads_threshold "
     "realize_acc_reads_size_threshold realize_cpu_opcount_threshold realize_cpu_acc_reads_threshold "
     "score_fusion_memory_threshold unroll_reductions_threshold min_num_split max_pointwise_cat_inputs "
     "max_complex_pointwise_cat_inputs padding_alignment_bytes padding_stride_threshold "
     "unbacked_symint_fallback combo_kernel_allow_mixed_sizes"},
    {"inductor.", "fusion, loops, layouts and memory", Takes::Word, "intermediates outputs combined none",
     "memory_pool"},
    {"inductor.", "numerics, and the checks in generated code", Takes::Flag, "",
     "fallback_random align_random_eager emulate_precision_casts emulate_precision_casts_on_saved_tensors "
     "emulate_divison_rounding eager_numerics.division_rounding eager_numerics.disable_ftz "
     "strict_signed_zero use_fast_math deterministic force_same_precision size_asserts nan_asserts "
     "scalar_asserts alignment_asserts assert_indirect_indexing do_not_emit_runtime_assertions"},
    {"inductor.", "wrappers, tuning, and the caches, which lie in the worker's own folder", Takes::Flag, "",
     "cpp_wrapper fx_wrapper fx_graph_cache force_disable_caches max_autotune max_autotune_gemm "
     "max_autotune_pointwise coordinate_descent_tuning coordinate_descent_check_all_directions "
     "benchmark_fusion"},
    {"inductor.cpp.", "the C++ generator", Takes::Flag, "",
     "vec_isa_ok dynamic_threads no_redundant_loops enable_loop_tail_vec enable_tiling_heuristics "
     "enable_unsafe_math_opt_flag fallback_scatter_reduce_sum weight_prepack enable_concat_linear "
     "enable_grouped_gemm_template use_decompose_tanh force_inline_kernel simd_horizontal_reduction "
     "vec_exp_u20"},
    {"inductor.cpp.", "the C++ generator", Takes::Number, "",
     "simdlen min_chunk_size max_horizontal_fusion_size use_two_step_variance_threshold gemm_max_k_slices"},
    {"inductor.cpp.", "the C++ generator", Takes::Threads, "", "threads"},
    {"inductor.triton.", "the Triton generator, and CUDA graphs", Takes::Flag, "",
     "cudagraphs cudagraph_trees cudagraph_skip_dynamic_graphs cudagraph_support_input_mutation "
     "dense_indexing prefer_nd_tiling tile_reductions persistent_reductions cooperative_reductions "
     "force_cooperative_reductions mix_order_reduction divisible_by_16 use_block_ptr use_tensor_descriptor "
     "codegen_upcast_to_fp32 autotune_pointwise coalesce_tiling_analysis native_matmul unique_kernel_names "
     "mix_order_reduction_non_strict_mode"},
    {"inductor.triton.", "the Triton generator, and CUDA graphs", Takes::Number, "",
     "max_tiles multi_kernel min_split_scan_rblock"},
    {"inductor.pre_grad_fusion_options.", "the optional passes over splits and joins", Takes::Flag, "",
     "normalization_pass remove_split_with_size_one_pass merge_getitem_cat_pass merge_stack_tahn_unbind_pass "
     "merge_splits_pass mutate_cat_pass split_cat_pass unbind_stack_pass split_cat_to_slices_pass "
     "unbind_cat_to_view_pass split_stack_to_cats_pass unbind_stack_to_slices_pass "
     "move_reshape_out_of_split_stack_pass einsum_to_pointwise_pass batch_linear batch_linear_lhs "
     "batch_layernorm batch_tanh batch_relu batch_sigmoid batch_detach batch_nan_to_num batch_clamp"},
};

constexpr double kMostThreads = 256;

constexpr std::array kInEveryRelease = {"dynamo.assume_static_by_default", "dynamo.automatic_dynamic_shapes",
                                        "dynamo.capture_dynamic_output_shape_ops",
                                        "dynamo.capture_scalar_outputs", "dynamo.specialize_int"};

// Inductor's optional passes over splits and joins are switched on in a table, by name.
constexpr std::string_view kPassTable = "pre_grad_fusion_options";
// The others rely on this one having run.
constexpr std::string_view kFirstPass = "normalization_pass";

template <class List>
bool contains(const List& list, std::string_view item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

const Row* row_of(std::string_view name) {
  for (const Row& row : kAllowed) {
    if (name.starts_with(row.prefix) && contains(split(row.names, ' '), name.substr(row.prefix.size())))
      return &row;
  }
  return nullptr;
}

bool allows(const Row& row, const Arg& value) {
  if (row.takes == Takes::Word)
    return value.is<std::string>() && contains(split(row.words, ' '), value.text());
  if (!value.is_number()) return value.is_none();
  if (row.takes == Takes::Flag) return value.number() == 0 || value.number() == 1;
  return std::isfinite(value.number()) && (row.takes != Takes::Threads || value.number() <= kMostThreads);
}

// Nothing for a setting of the other target.
std::optional<Setting> as_setting(const std::string& name, const Arg& value) {
  for (const auto& [prefix, module] : kModules) {
    if (name.starts_with(prefix))
      return Setting{module, name.substr(prefix.size()), literal(value), contains(kInEveryRelease, name)};
  }
  return std::nullopt;
}

Setting pass_table(const std::vector<std::string>& passes) {
  std::vector<std::string> entries = {string_literal(kFirstPass) + ": {}"};
  for (const std::string& pass : passes) {
    if (pass != kFirstPass) entries.push_back(string_literal(pass) + ": {}");
  }
  return {.module = "torch._inductor.config",
          .name = std::string(kPassTable),
          .value = "{" + join(entries) + "}",
          .since = "2.8"};
}

}  // namespace

std::vector<Setting> settings_of(const Options& options) {
  std::vector<Setting> settings;
  std::vector<std::string> passes;
  for (const auto& [name, value] : options.settings) {
    const Row* row = row_of(name);
    const std::optional<Setting> setting = as_setting(name, value);
    if (row == nullptr || !setting) continue;
    if (!allows(*row, value)) refuse(*setting);
    if (!setting->name.starts_with(kPassTable)) {
      settings.push_back(*setting);
    } else if (value.is_number() && value.number() != 0) {
      passes.push_back(name.substr(row->prefix.size()));
    }
  }
  if (!passes.empty()) settings.push_back(pass_table(passes));
  return settings;
}

std::vector<Setting> unlisted_settings(const Options& options) {
  std::vector<Setting> settings;
  for (const auto& [name, value] : options.settings) {
    if (const std::optional<Setting> setting = as_setting(name, value); setting && row_of(name) == nullptr)
      settings.push_back(*setting);
  }
  return settings;
}

void refuse(const Setting& setting) {
  throw BadInput(
      "a program may not set {}.{} = {}: it is not on the list of settings that only steer compilation",
      setting.module, setting.name, setting.value);
}

}  // namespace diverge::python
