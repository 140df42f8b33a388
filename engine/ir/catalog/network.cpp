// Matrix products, activations, norms, losses, convolution, pooling and attention.
#include "engine/ir/catalog/row.h"

namespace diverge::rows {
namespace {

void products(Table& t) {
  t.family(Family::Matmul);
  const auto product = [&](std::string_view name, std::initializer_list<P> params) {
    return t.add(name, params).gives(Same).on(kNumbers).accuracy(Accumulated);
  };
  const P beta = scalar("beta").initially(1).like({0, 2, -1, 0.5});
  const P alpha = scalar("alpha").initially(1).like({0, 2, -1, 0.5});
  product("mm", {self("mk"), tensor("mat2", "kn")}).out();
  product("bmm", {self("bmk"), tensor("mat2", "bkn")}).out();
  product("mv", {self("mk"), tensor("vec", "k")});
  product("dot", {self("k"), tensor("other", "k")});
  product("outer", {self("m"), tensor("vec2", "n")}).gives(Promote).on(kReals);
  product("matmul", {self("*mk"), tensor("other", "*kn")});
  product("addmm", {self("mn"), tensor("mat1", "mk"), tensor("mat2", "kn"), beta, alpha}).in_place();
  product("baddbmm", {self("bmn"), tensor("batch1", "bmk"), tensor("batch2", "bkn"), beta, alpha}).in_place();
  product("addmv", {self("m"), tensor("mat", "mk"), tensor("vec", "k"), beta, alpha}).in_place();
  product("linear", {self("*k"), tensor("weight", "nk"), tensor("bias", "n").or_none()}).nn();
}

void activations(Table& t) {
  t.family(Family::Activation);
  const auto activation = [&](std::string_view name, std::initializer_list<P> params) {
    return t.add(name, params).on(kFloats).accuracy(Approximate).nn();
  };
  t.add("relu", {self()}).on(kNumbers).in_place();
  for (auto name : {"silu", "mish", "hardswish", "hardsigmoid", "logsigmoid"}) activation(name, {self()});
  activation("relu6", {self()}).on(kNumbers).accuracy(Exact);
  activation("leaky_relu", {self(), real("negative_slope").initially(0.01).like({0.0, 0.5, 1.0, -1.0, 2.0})})
      .accuracy(Rounded);
  activation("elu", {self(), real("alpha").initially(1.0).like({0.0, 0.5, 2.0})});
  activation("gelu", {self(), choice("approximate", {"none", "tanh"})});
  activation("softplus", {self(), real("beta").initially(1.0).like({0.5, 2.0, -1.0}),
                          real("threshold").initially(20.0).like({1.0, 0.0})});
  activation("hardtanh", {self(), real("min_val").initially(-1.0).like({-2.0, 0.0}),
                          real("max_val").initially(1.0).like({0.5, 2.0})})
      .accuracy(Exact);
  activation("softshrink", {self(), real("lambd").initially(0.5).like({0.0, 1.0})}).accuracy(Rounded);
  activation("threshold", {self(), scalar("threshold"), scalar("value")}).on(kNumbers).accuracy(Exact);
}

void layers(Table& t) {
  t.family(Family::Network);
  const auto layer = [&](std::string_view name, std::initializer_list<P> params) {
    return t.add(name, params).gives(Same).on(kFloats).accuracy(Approximate).nn();
  };
  const P eps = real("eps").initially(1e-5).like({1e-3, 0.1, 1.0});
  const P scale = tensor("weight", "c").or_none();
  const P shift = tensor("bias", "c").or_none();
  layer("glu", {self(), dim().initially(-1)});
  for (auto name : {"softmax", "log_softmax"}) {
    layer(name, {self(), dim(), dtype().or_none()}).python("torch." + std::string(name));
  }
  layer("normalize", {self(), real("p").initially(2.0).like({1.0}), dim().initially(1),
                      real("eps").initially(1e-12).like({0.5})});
  layer("layer_norm", {self("*c"), ints("normalized_shape"), scale, shift, eps});
  layer("group_norm", {self("ncl"), integer("num_groups").like({1, 2, 3}), scale, shift, eps});
  // The engine has no training with running statistics, which would write to them.
  layer("batch_norm",
        {self("ncl"), tensor("running_mean", "c").maybe(),
         tensor("running_var", "c").maybe().in(Domain::Positive), scale, shift, flag("training"), eps});

  const P reduction = choice("reduction", {"mean", "sum", "none"});
  const P target = tensor("target", "=");
  for (auto name : {"mse_loss", "l1_loss"}) layer(name, {self(), target, reduction}).gives(Promote);
  layer("smooth_l1_loss", {self(), target, reduction, real("beta").initially(1.0).like({0.0, 0.5, 2.0})})
      .gives(Promote);
  layer("binary_cross_entropy_with_logits", {self(), P(target).in(Domain::Probability), reduction});
  for (auto name : {"nll_loss", "cross_entropy"}) {
    layer(name, {self("nc"), tensor("target", "n").of({DType::Int64}), scale,
                 integer("ignore_index").initially(-100).like({0, 1}), reduction});
  }

  // Each list has one entry for each spatial dimension, or one for all.
  const P kernel = ints("kernel_size").like({1, 2, 3});
  const P stride = ints("stride").like({1, 2, 3});
  const P padding = ints("padding").initially(0).like({1, 2});
  const P dilation = ints("dilation").initially(1).like({2});
  const P groups = integer("groups").initially(1);
  const P bias = tensor("bias", "o").or_none();
  layer("conv1d",
        {self("ncl"), tensor("weight", "oci"), bias, P(stride).initially(1), padding, dilation, groups})
      .accuracy(Accumulated);
  layer("conv2d",
        {self("nchw"), tensor("weight", "ocij"), bias, P(stride).initially(1), padding, dilation, groups})
      .accuracy(Accumulated);
  layer("max_pool2d", {self("nchw"), kernel, P(stride).or_none(), padding, dilation, flag("ceil_mode")})
      .accuracy(Exact)
      .breaks_ties();
  layer("avg_pool2d", {self("nchw"), kernel, P(stride).or_none(), padding, flag("ceil_mode"),
                       flag("count_include_pad", true)});
  layer("adaptive_avg_pool2d", {self("nchw"), ints("output_size").like({1, 2, 3})});
  // A bool mask says where to attend; any other is added to the scores.
  layer("scaled_dot_product_attention", {tensor("query", "*le"), tensor("key", "*se"), tensor("value", "*sv"),
                                         tensor("attn_mask", "ls").of(kBool | kFloats).or_none(),
                                         flag("is_causal"), real("scale").or_none().like({1.0, 0.5})});
}

}  // namespace

void network(Table& table) {
  products(table);
  activations(table);
  layers(table);
}

}  // namespace diverge::rows
