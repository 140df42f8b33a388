// Which functions a program may call besides the catalog's ops. Whatever is not named here is refused.
#include <algorithm>
#include <array>

#include "engine/core/text.h"
#include "oracles/torch/foreign.h"

namespace diverge {
namespace {

// Longest first, since the first that matches is taken off.
constexpr std::array<std::string_view, 8> kNamespaces = {"torch.nn.functional.",
                                                         "torch.signal.windows.",
                                                         "torch.special.",
                                                         "torch.linalg.",
                                                         "torch.masked.",
                                                         "torch.fft.",
                                                         "torch.",
                                                         "Tensor."};

// In each of those namespaces, and among ATen's operators, each of these names is a tensor op or nothing.
// So are its in-place and _foreach_ forms. Every name has a space on either side.
constexpr std::string_view kNames =
    " "
    "H T _adaptive_avg_pool2d _batch_norm_with_update _chunk_cat _int_mm _log_softmax "
    "_native_batch_norm_legit _safe_softmax _softmax _softmax_backward_data _to_copy "
    "_upsample_bilinear2d_aa abs absolute acos acosh adaptive_avg_pool1d adaptive_avg_pool2d "
    "adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool1d_with_indices adaptive_max_pool2d "
    "adaptive_max_pool2d_with_indices adaptive_max_pool3d adaptive_max_pool3d_with_indices add addbmm "
    "addcdiv addcmul addmm addmv addr adjoint affine_grid airy_ai alias alias_copy all allclose "
    "alpha_dropout amax amin aminmax angle any arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh "
    "argmax argmin argsort argwhere as_strided as_strided_copy as_strided_scatter asin asinh atan atan2 "
    "atanh atleast_1d atleast_2d atleast_3d avg_pool1d avg_pool2d avg_pool3d baddbmm bartlett batch_norm "
    "bernoulli bessel_j0 bessel_j1 bessel_y0 bessel_y1 bfloat16 bilinear binary_cross_entropy "
    "binary_cross_entropy_with_logits bincount bitwise_and bitwise_left_shift bitwise_not bitwise_or "
    "bitwise_right_shift bitwise_xor blackman block_diag bmm bool broadcast_tensors broadcast_to bucketize "
    "byte cartesian_prod cat cauchy cdist cdouble ceil celu cfloat channel_shuffle char "
    "chebyshev_polynomial_t chebyshev_polynomial_u chebyshev_polynomial_v chebyshev_polynomial_w cholesky "
    "cholesky_ex cholesky_inverse cholesky_solve chunk clamp clamp_max clamp_min clip clone column_stack "
    "combinations complex concat concatenate cond conj conj_physical constant_pad_nd contiguous conv1d "
    "conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution copy copysign corrcoef "
    "cos cosh cosine cosine_embedding_loss cosine_similarity count_nonzero cov cross cross_entropy ctc_loss "
    "cummax cummin cumprod cumsum cumulative_trapezoid deg2rad det detach diag diag_embed diagflat diagonal "
    "diagonal_copy diagonal_scatter diff digamma dist div divide dot double dropout dropout1d dropout2d "
    "dropout3d dsplit dstack eig eigh eigvals eigvalsh einsum elu embedding embedding_bag empty empty_like "
    "empty_permuted empty_strided entr eq equal erf erfc erfcx erfinv exp exp2 expand expand_as expand_copy "
    "expit expm1 exponential eye fake_quantize_per_channel_affine fake_quantize_per_tensor_affine "
    "feature_alpha_dropout fft fft2 fftfreq fftn fftshift fill fill_diagonal fix flatten flip fliplr flipud "
    "float float_power floor floor_divide fmax fmin fmod fold frac fractional_max_pool2d "
    "fractional_max_pool3d frexp full full_like gammainc gammaincc gammaln gather gaussian "
    "gaussian_nll_loss gcd ge gelu general_cosine general_hamming geometric geqrf ger glu gradient greater "
    "greater_equal grid_sample grid_sampler grid_sampler_2d grid_sampler_3d group_norm gru gru_cell gt "
    "gumbel_softmax half hamming hamming_window hann hann_window hardshrink hardsigmoid hardswish hardtanh "
    "heaviside hermite_polynomial_h hermite_polynomial_he hfft hfft2 hfftn hinge_embedding_loss histc "
    "histogram householder_product hsplit hstack huber_loss hypot i0 i0e i1 i1e ifft ifft2 ifftn ifftshift "
    "igamma igammac ihfft ihfft2 ihfftn imag index index_add index_copy index_fill index_put index_reduce "
    "index_select inner instance_norm int interpolate inv inv_ex inverse irfft irfft2 irfftn isclose "
    "isfinite isin isinf isnan isneginf isposinf isreal istft kaiser kl_div kron kthvalue l1_loss "
    "laguerre_polynomial_l layer_norm lcm ldexp ldl_factor ldl_factor_ex ldl_solve le leaky_relu "
    "legendre_polynomial_p lerp less less_equal lgamma linear linspace local_response_norm log log10 log1p "
    "log2 log_ndtr log_normal log_softmax logaddexp logaddexp2 logcumsumexp logdet logical_and logical_not "
    "logical_or logical_xor logit logsigmoid logspace logsumexp long lp_pool1d lp_pool2d lp_pool3d lstm "
    "lstm_cell lstsq lt lu lu_factor lu_factor_ex lu_solve lu_unpack mH mT margin_ranking_loss masked_fill "
    "masked_scatter masked_select matmul matrix_exp matrix_norm matrix_power matrix_rank max max_pool1d "
    "max_pool1d_with_indices max_pool2d max_pool2d_with_indices max_pool2d_with_indices_backward max_pool3d "
    "max_pool3d_with_indices max_unpool1d max_unpool2d max_unpool3d maximum mean median meshgrid min "
    "minimum mish mm mode modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1 "
    "moveaxis movedim mse_loss msort mul multi_dot multi_head_attention_forward multi_margin_loss "
    "multigammaln multilabel_margin_loss multilabel_soft_margin_loss multinomial multiply mv mvlgamma "
    "nan_to_num nanmean nanmedian nanquantile nansum narrow narrow_copy native_batch_norm native_dropout "
    "native_dropout_backward native_group_norm native_layer_norm ndtr ndtri ne neg negative new_empty "
    "new_empty_strided new_full new_ones new_zeros nextafter nll_loss nonzero nonzero_static norm normal "
    "normalize not_equal nuttall one_hot ones ones_like ormqr outer pad pairwise_distance pdist permute "
    "permute_copy pinv pinverse pixel_shuffle pixel_unshuffle poisson poisson_nll_loss polar polygamma "
    "positive pow prelu prod psi put qr quantile rad2deg rand rand_like randint randint_like randn "
    "randn_like random randperm ravel real reciprocal relu relu6 remainder renorm repeat repeat_interleave "
    "reshape reshape_as resize resize_as resolve_conj resolve_neg rfft rfft2 rfftfreq rfftn rms_norm "
    "rnn_relu rnn_tanh roll rot90 round row_stack rrelu rsqrt rsub scalar_tensor "
    "scaled_dot_product_attention scaled_modified_bessel_k0 scaled_modified_bessel_k1 scatter scatter_add "
    "scatter_reduce searchsorted select select_copy select_scatter selu set sgn "
    "shifted_chebyshev_polynomial_t shifted_chebyshev_polynomial_u shifted_chebyshev_polynomial_v "
    "shifted_chebyshev_polynomial_w short sigmoid sign signbit silu sin sinc sinh slice slice_copy "
    "slice_scatter slogdet smooth_l1_loss soft_margin_loss softmax softmin softplus softshrink softsign "
    "solve solve_ex solve_triangular sort spherical_bessel_j0 split split_copy split_with_sizes "
    "split_with_sizes_copy sqrt square squeeze squeeze_copy stack std std_mean stft sub subtract sum "
    "sum_to_size svd svdvals swapaxes swapdims t t_copy take take_along_dim tan tanh tanhshrink "
    "tensor_split tensordot tensorinv tensorsolve threshold tile to topk trace transpose transpose_copy "
    "trapezoid trapz triangular_solve tril tril_indices triplet_margin_loss "
    "triplet_margin_with_distance_loss triu triu_indices true_divide trunc type_as unbind unbind_copy "
    "unflatten unfold unfold_copy uniform unique unique_consecutive unravel_index unsafe_chunk unsafe_split "
    "unsqueeze unsqueeze_copy upsample_bilinear upsample_nearest vander var var_mean vdot vecdot "
    "vector_norm view view_as view_as_complex view_as_real view_copy vsplit vstack where xlog1py xlogy zero "
    "zeros zeros_like zeta ";

// The one name above that means something else somewhere: control flow, not the condition number.
constexpr std::string_view kNotAnOp = "torch.cond";

// Operator libraries of PyTorch's own, some of which read files or talk to other processes.
constexpr std::array<std::string_view, 18> kOwnLibraries = {"prim",
                                                            "prims",
                                                            "debugprims",
                                                            "rngprims",
                                                            "profiler",
                                                            "inductor",
                                                            "higher_order",
                                                            "export",
                                                            "onnx",
                                                            "fsdp",
                                                            "c10d",
                                                            "c10d_functional",
                                                            "_c10d_functional",
                                                            "symm_mem",
                                                            "static_runtime",
                                                            "load_library",
                                                            "loaded_libraries",
                                                            "import_module"};

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_plain_word(std::string_view word) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto fits = [&](char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !word.empty() && !is_digit(word[0]) && !word.starts_with("__") &&
         std::all_of(word.begin(), word.end(), fits);
}

bool is_listed(std::string_view name) {
  take_prefix(name, "_foreach_");
  if (name.ends_with('_')) name.remove_suffix(1);
  return is_plain_word(name) && kNames.find(" " + std::string(name) + " ") != std::string_view::npos;
}

// LIBRARY.NAME, or LIBRARY.NAME.OVERLOAD.
bool is_allowed_operator(std::string_view path) {
  const std::vector<std::string> parts = split(path, '.');
  if (parts.size() < 2 || parts.size() > 3 || !std::all_of(parts.begin(), parts.end(), is_plain_word))
    return false;
  // Attributes of an operator that are not overloads.
  if (parts.size() == 3 && (parts[2] == "op" || parts[2] == "overloads" || parts[2].starts_with('_')))
    return false;
  if (parts[0] != "aten")
    return std::find(kOwnLibraries.begin(), kOwnLibraries.end(), parts[0]) == kOwnLibraries.end();
  std::string_view name = parts[1];
  for (const std::string_view family : {"linalg_", "fft_", "special_"}) take_prefix(name, family);
  return is_listed(name);
}

}  // namespace

bool is_allowed_foreign(std::string_view callee) {
  if (callee == kNotAnOp) return false;
  if (take_prefix(callee, "torch.ops.")) return is_allowed_operator(callee);
  for (const std::string_view prefix : kNamespaces) {
    if (take_prefix(callee, prefix)) return is_listed(callee);
  }
  return false;
}

std::string custom_operator(std::string_view callee) {
  if (!take_prefix(callee, "torch.ops.") || callee.starts_with("aten.")) return "";
  const std::vector<std::string> parts = split(callee, '.');
  return parts.size() < 2 ? "" : parts[0] + "::" + parts[1];
}

void require_preloaded(const Program& program, const std::vector<std::string>& operators) {
  const auto check = [&](const Function& function) {
    for_each_node(function.body, [&](const Node& node) {
      const std::string name = node.kind == NodeKind::Foreign ? custom_operator(node.callee) : "";
      if (name.empty() || std::find(operators.begin(), operators.end(), name) != operators.end()) return;
      throw BadInput("line {}: no preloaded module defines the op {}; name its module with --preload",
                     node.line, name);
    });
  };
  check(program.function);
  check(program.state);
  for (const CallStep* call : program.calls()) check(call->setup);
  for (const CustomOp& op : program.custom_ops) {
    check(op.body);
    if (op.shape) check(*op.shape);
    if (op.backward) check(*op.backward);
  }
}

}  // namespace diverge
