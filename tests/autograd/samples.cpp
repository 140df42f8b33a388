#include "tests/autograd/samples.h"

#include <tuple>

#include "engine/ir/op.h"

namespace diverge::autograd {
namespace {

using Samples = std::vector<Sample>;

// Each differentiable pointwise op that takes only one or two operands, in their domains.
Samples from_catalog() {
  Samples all;
  for (const Op& op : catalog()) {
    const bool pointwise = op.family == Family::Unary || op.family == Family::Binary ||
                           op.family == Family::Ternary || op.family == Family::Activation;
    if (!pointwise || !op.differentiable || op.name == "complex") continue;
    Sample sample{"y = " + std::string(op.name) + "(x0", {{2, 4}}};
    bool fits = op.params[0].dtypes.empty();
    for (const Param& param : op.params) {
      if (param.domain != Domain::Any) std::tie(sample.low, sample.high) = std::pair(0.1, 0.9);
      if (param.domain == Domain::AtLeastOne) std::tie(sample.low, sample.high) = std::pair(1.5, 3.0);
      if (&param == &op.params[0] || param.fallback) continue;
      fits = fits && sample.inputs.size() == 1 && param.dtypes.empty() && param.kind != ParamKind::Scalar;
      sample.inputs.push_back({4});
      sample.statements += ", x1";
    }
    sample.statements += ")";
    if (fits && op.name != "clamp") all.push_back(sample);
  }
  return all;
}

Samples pointwise() {
  return {
      {"y = add(x0, x1, 3)", {{2, 3}, {3}}},
      {R"(y = div(x0, x1, "floor"))", {{4}, {4}}},
      {"y = pow(x0, 3)", {{4}}},
      {"y = pow(2.0, x0)", {{4}}},
      {"y = clamp(x0, -1.0, 1.0)", {{8}}},
      {"y = clamp(x0, x1, x2)", {{4, 6}, {6}, {4, 1}}},
      {"y = clamp(x0, None, x1)", {{8}, {8}}},
      {"m = gt(x0, 0); y = where(m, x0, x1)", {{2, 3}, {3}}},
      {"m = gt(x0, 0); y = masked_fill(x0, m, x1)", {{6}, {}}},
      {"y = lerp(x0, x1, x2)", {{3}, {3}, {3}}},
      {"y = addcmul(x0, x1, x2, 2)", {{3}, {3}, {3}}},
      {"y = addcdiv(x0, x1, x2, 2)", {{3}, {3}, {3}}},
      {"y = lgamma(x0)", {{8}}},
      {R"(y = gelu(x0, "tanh"))", {{8}}},
      {"y = softplus(x0, 2.0, 1.0)", {{8}}},
      {"y = threshold(x0, 0.5, 3)", {{8}}},
      {"y = glu(x0, 0)", {{4, 3}}},
      {"t = t(x0); c = contiguous(t); d = clone(c); y = to(d, float64, True)", {{2, 3}}},
  };
}

Samples complex_numbers() {
  return {
      {"z = complex(x0, x1); w = complex(x1, x0); p = mul(z, w); q = div(p, x0); r = div(q, z); y = "
       "view_as_real(r)",
       {{3}, {3}}},
      {"z = complex(x0, x1); s = sgn(z); r = reciprocal(s); q = square(r); y = imag(q)", {{3}, {3}}},
      {"z = view_as_complex(x0); c = conj(z); d = conj_physical(z); p = mul(c, d); y = real(p)", {{3, 2}}},
      {"z = complex(x0, x1); y = abs(z)", {{3}, {3}}},
      {"z = complex(x0, x1); i = imag(z); mul_(i, x0); y = view_as_real(z)", {{3}, {3}}},
      {"t = clone(x0); z = view_as_complex(t); mul_(z, x1); y = sin(t)", {{3, 2}, {3}}},
  };
}

Samples views() {
  return {
      {"a = view(x0, [3, 2]); b = t(a); c = reshape(b, [6]); d = unflatten(c, 0, [1, 2, 3]); y = flatten(d, "
       "1)",
       {{6}}},
      {"a = squeeze(x0); y = unsqueeze(a, -1)", {{1, 3, 1}}},
      {"a = permute(x0, [2, 0, 1]); b = transpose(a, 0, 1); y = movedim(b, 2, 0)", {{2, 3, 4}}},
      {"a = expand(x0, [2, 3, 4]); y = expand_as(x1, a)", {{3, 1}, {4}}},
      {"a = select(x0, 1, -1); y = slice(a, 0, 1, None, 2)", {{5, 3}}},
      {"y = narrow(x0, 0, -3, 2)", {{5, 2}}},
      {"y = diagonal(x0, 1, 2, 0)", {{4, 2, 3}}},
      {"y = unfold(x0, 0, 3, 2)", {{7, 2}}},
      {"y = as_strided(x0, [2, 3], [1, 2], 1)", {{8}}},
      {"a = expand(x0, [2, 4]); y = as_strided(a, [3], [1])", {{4}}},
      {"a, y, c = split(x0, [1, 2, 2])", {{5}}},
      {"a, b = chunk(x0, 2, 1); y = mul(a, b)", {{2, 4}}},
      {"a, y = unbind(x0, 1)", {{3, 2}}},
  };
}

Samples writes() {
  return {
      {"y = clone(x0); mul_(y, x1); sin_(y); add_(y, x0)", {{4}, {4}}},
      {"y = clone(x0); v = getitem(y, [1:, ::2]); mul_(v, x1)", {{3, 4}, {2}}},
      {"b = clone(x0); y = getitem(b, [0]); d = diagonal(b); pow_(d, 2)", {{3, 3}}},
      {"y = zeros([2, 3], float64); v = view(y, [6]); w = narrow(v, 0, 1, 3); copy_(w, x0)", {{3}}},
      {"y = clone(x0); a = getitem(y, [2:]); v = as_strided(a, [2], [2], 2); mul_(v, x1)", {{5}, {2}}},
      {"y = clone(x0); v = select(y, 0, 1); fill_(v, x1); w = select(y, 1, 0); zero_(w)", {{3, 3}, {}}},
      {"y = clone(x0); fill_diagonal_(y, 2.0)", {{3, 3}}},
      {"y = clone(x0); m = gt(x0, 0); setitem(y, [m], x1)", {{6}, {}}},
  };
}

Samples movement() {
  return {
      {"y = cat([x0, x1, x0], 1)", {{2, 1}, {2, 3}}},
      {"y = stack([x0, x1], -1)", {{2, 2}, {2, 2}}},
      {R"(y = pad(x0, [1, -1, 0, 2], "constant", 3.0))", {{2, 3}}},
      {R"(y = pad(x0, [2, 1, 1, 0], "reflect"))", {{1, 2, 3}}},
      {R"(y = pad(x0, [2, -1], "replicate"))", {{2, 3}}},
      {R"(y = pad(x0, [2, 1], "circular"))", {{1, 2, 3}}},
      {"a = flip(x0, [0]); b = roll(a, [1, 2], [0, 1]); y = roll(b, [2])", {{2, 3}}},
      {"y = repeat(x0, [2, 3, 2])", {{2, 3}}},
      {"a = tril(x0, 1); y = triu(a, -1)", {{3, 4}}},
      {"y = diag_embed(x0, -1)", {{2, 3}}},
      {"y = pixel_shuffle(x0, 2)", {{8, 2, 3}}},
  };
}

Samples indexing() {
  return {
      {"i = tensor([2, 2], int64, [2, 2, 0, 1]); y = gather(x0, 1, i)", {{3, 3}}},
      {"i = tensor([3], int64, [2, 0, 2]); y = index_select(x0, 1, i)", {{2, 3}}},
      {"i = tensor([3], int64, [-1, 0, 5]); y = take(x0, i)", {{2, 3}}},
      {"i = tensor([3], int64, [-1, 0, 2]); y = index(x0, [None, i])", {{2, 3}}},
      {"i = tensor([2, 2], int64, [2, 2, 0, 1]); y = embedding(i, x0)", {{3, 2}}},
      {"i = tensor([1, 2], int64, [2, 0]); y = scatter(x0, 1, i, x1)", {{2, 3}, {1, 2}}},
      {"i = tensor([3], int64, [2, 0, 2]); y = scatter_add(x0, 0, i, x1)", {{3}, {3}}},
      {R"(i = tensor([3], int64, [2, 0, 2]); y = scatter_reduce(x0, 0, i, x1, "prod"))", {{3}, {3}}},
      {R"(i = tensor([3], int64, [2, 0, 2]); y = scatter_reduce(x0, 0, i, x1, "mean", False))", {{3}, {3}}},
      {R"(i = tensor([3], int64, [2, 0, 2]); y = scatter_reduce(x0, 0, i, x1, "amax"))", {{3}, {3}}},
      {"i = tensor([3], int64, [2, 0, 2]); y = index_add(x0, 0, i, x1, 2)", {{3, 2}, {3, 2}}},
      {"i = tensor([2], int64, [2, 0]); y = index_copy(x0, 0, i, x1)", {{3, 2}, {2, 2}}},
      {"i = tensor([1], int64, [1]); y = index_fill(x0, 1, i, 4)", {{3, 2}}},
      {"i = tensor([2], int64, [2, 0]); y = index_put(x0, [i], x1)", {{3, 2}, {2}}},
      {"m = gt(x0, 0); y = masked_scatter(x0, m, x1)", {{2, 3}, {7}}},
      {"y = select_scatter(x0, x1, 1, -1)", {{2, 3}, {2}}},
      {"y = slice_scatter(x0, x1, 0, 1, None, 2)", {{5}, {2}}},
      {"y = diagonal_scatter(x0, x1, 1)", {{3, 3}, {2}}},
      {"y = as_strided_scatter(x0, x1, [2], [3], 1)", {{2, 3}, {2}}},
      {"m = gt(x1, 0); y = masked_select(x0, m)", {{3}, {4, 3}}},
      {"r = tensor([3], int64, [2, 0, 3]); y = repeat_interleave(x0, r, 1)", {{2, 3}}},
      {"y = repeat_interleave(x0, 2)", {{2, 2}}},
  };
}

Samples reductions() {
  return {
      {"a = sum(x0, [0, 2]); b = nansum(x0, 0, True); c = mean(b, [0, -1]); y = mul(a, c)", {{2, 3, 2}}},
      {"y = prod(x0, 1)", {{2, 3}}},
      {"a = amax(x0, [0]); b = amin(x0); y = mul(a, b)", {{3, 3}}},
      {"a, b = aminmax(x0, 1); y = mul(a, b)", {{3, 3}}},
      {"a, i = max(x0, 0); b, j = min(x0, 1, True); y = mul(a, b)", {{3, 3}}},
      {"a = var(x0, [0], 0); b = std(x0); y = mul(a, b)", {{3, 3}}},
      {"a, b = var_mean(x0, [1]); y = mul(a, b)", {{2, 4}}},
      {"y = logsumexp(x0, [0])", {{3, 2}}},
      {"a = vector_norm(x0); b = vector_norm(x0, 3, [0]); c = vector_norm(x0, inf, [1], True); y = "
       "addcmul(a, b, c)",
       {{3, 2}}},
      {"y = trace(x0)", {{2, 3}}},
      {"a = cumsum(x0, 0); y = cumprod(a, 1)", {{2, 4}}},
      {"a, i = cummax(x0, 0); b, j = cummin(x0, 0); y = mul(a, b)", {{6}}},
      {"y = logcumsumexp(x0, 1)", {{2, 4}}},
      {"y = diff(x0, 0)", {{3, 2}}},
      {"y, i = sort(x0, 0, True)", {{4, 2}}},
      {"y, i = topk(x0, 2)", {{2, 4}}},
  };
}

Samples network() {
  return {
      {"a = mm(x0, x1); b = mv(a, x2); c = dot(b, b); d = outer(b, x2); y = mul(c, d)",
       {{2, 3}, {3, 4}, {4}}},
      {"y = bmm(x0, x1)", {{2, 2, 3}, {2, 3, 1}}},
      {"y = matmul(x0, x1)", {{2, 1, 2, 3}, {3, 3, 2}}},
      {"y = matmul(x0, x1)", {{3}, {2, 3, 2}}},
      {"y = addmm(x0, x1, x2, 2, 0.5)", {{4}, {2, 3}, {3, 4}}},
      {"y = baddbmm(x0, x1, x2, 2, 0.5)", {{1}, {2, 2, 3}, {2, 3, 2}}},
      {"y = addmv(x0, x1, x2, 2, 0.5)", {{2}, {2, 3}, {3}}},
      {"y = linear(x0, x1, x2)", {{2, 2, 3}, {4, 3}, {4}}},
      {"a = softmax(x0, 0); y = log_softmax(a, 1)", {{3, 3}}},
      {"y = normalize(x0)", {{2, 3}}},
      {"y = layer_norm(x0, [2, 3], x1, x2)", {{2, 2, 3}, {2, 3}, {2, 3}}},
      {"y = group_norm(x0, 2, x1, x2)", {{2, 4, 3}, {4}, {4}}},
      {"y = batch_norm(x0, None, None, x1, x2, True)", {{3, 2, 2}, {2}, {2}}},
      {"m = tensor([2], float64, [0.5, 2.0]); y = batch_norm(x0, m, m, x1, x2)", {{3, 2, 2}, {2}, {2}}},
      {R"(a = mse_loss(x0, x1); b = l1_loss(x0, x1, "sum"); c = smooth_l1_loss(x0, x1, "none"); y = addcmul(a, b, c))",
       {{6}, {6}}},
      {"y = binary_cross_entropy_with_logits(x0, x1)", {{4}, {4}}},
      {"t = tensor([3], int64, [1, 0, 2]); w = tensor([3], float64, [1.0, 2.0, 3.0]); y = nll_loss(x0, t, w, "
       "0)",
       {{3, 3}}},
      {R"(t = tensor([2], int64, [1, 2]); y = cross_entropy(x0, t, reduction="none"))", {{2, 3}}},
      {"y = conv1d(x0, x1, x2, [2], [1], [2], 2)", {{4, 7}, {4, 2, 2}, {4}}},
      {"y = conv2d(x0, x1, x2, [1, 2], [1, 0])", {{2, 2, 3, 4}, {3, 2, 2, 2}, {3}}},
      {"y = max_pool2d(x0, [2, 3], [2, 2], [1, 1], [1, 1], True)", {{2, 4, 4}}},
      {"y = avg_pool2d(x0, [3, 2], [2, 2], [1, 0], True)", {{1, 2, 4, 3}}},
      {"y = avg_pool2d(x0, [3], [1], [1], False, False)", {{1, 3, 3}}},
      {"y = adaptive_avg_pool2d(x0, [2, 3])", {{2, 5, 4}}},
      {"y = scaled_dot_product_attention(x0, x1, x2, x3)", {{2, 2, 3}, {2, 4, 3}, {2, 4, 2}, {2, 4}}},
      {"y = scaled_dot_product_attention(x0, x1, x2, is_causal=True)", {{3, 2}, {3, 2}, {3, 1}}},
  };
}

}  // namespace

std::vector<Sample> samples() {
  Samples all;
  for (auto group :
       {from_catalog, pointwise, complex_numbers, views, writes, movement, indexing, reductions, network}) {
    for (Sample& sample : group()) all.push_back(std::move(sample));
  }
  return all;
}

}  // namespace diverge::autograd
