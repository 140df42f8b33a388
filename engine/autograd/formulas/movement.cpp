// Gradients of ops that copy elements to other places.
#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

Args as_list(const Arg& arg) { return arg.is<Args>() ? arg.list() : Args{arg}; }

Args negated(B b, int param) {
  Args values = as_list(b.attribute(param));
  for (Arg& value : values) value = -Term(b.machine(), value);
  return values;
}

Term cat(B b) {
  const Term grad = b.grad();
  const Args& parts = b.attribute(0).list();
  const Term own = grad.with(parts[b.item()]);
  // An empty vector may stand among tensors of any rank.
  if (own.rank() != grad.rank()) return own.op("zeros_like");
  const int dim = wrap_dim(b.attribute(1).integer(), grad.rank());
  Term start = grad.with(0);
  for (int item = 0; item < b.item(); ++item) {
    const Term part = grad.with(parts[item]);
    if (part.rank() == grad.rank()) start = start + part.size(dim);
  }
  return grad.op("narrow", {dim, start, own.size(dim)});
}

Term pad(B b) {
  const std::string& mode = b.attribute(2).text();
  if (mode == "constant") return b.grad().op("pad", {negated(b, 1)});
  const Term x = mode == "circular" ? b.meta(0) : b.saved(0);
  const Args amounts = as_list(b.attribute(1));
  Term grad = b.grad();
  for (size_t pair = 0; 2 * pair < amounts.size(); ++pair) {
    // Padding the indices themselves shows where each element came from.
    const int dim = x.rank() - 1 - static_cast<int>(pair);
    const Term indices = count_up(x.size(dim)).to(DType::Float64).op("unsqueeze", {0});
    const Term origins = indices.op("pad", {Args{amounts[2 * pair], amounts[2 * pair + 1]}, mode});
    Args sizes = grad.sizes();
    sizes[dim] = x.size(dim);
    grad = zeros(grad, sizes).op("index_add", {dim, origins.op("select", {0, 0}).to(DType::Int64), grad});
  }
  return grad;
}

Term repeat(B b) {
  const Term x = b.meta(0);
  const Args repeats = as_list(b.attribute(1));
  const int added = static_cast<int>(repeats.size()) - x.rank();
  Args sizes(repeats.begin(), repeats.begin() + added);
  Dims copies = reduced_dims(None{}, added);
  for (int dim = 0; dim < x.rank(); ++dim) {
    copies.push_back(static_cast<int64_t>(sizes.size()));
    sizes.insert(sizes.end(), {repeats[added + dim], x.size(dim)});
  }
  return copies.empty() ? b.grad() : b.grad().op("reshape", {sizes}).op("sum", {copies});
}

Term pixel_shuffle(B b) {
  const Term x = b.meta(0);
  const Arg& factor = b.attribute(1);
  Args sizes = b.grad().sizes();
  sizes.resize(sizes.size() - 2);
  sizes.insert(sizes.end(), {x.size(-2), factor, x.size(-1), factor});
  return b.grad()
      .op("reshape", {sizes})
      .op("movedim", {-4, -2})
      .op("movedim", {-1, -3})
      .op("transpose", {-1, -2})
      .op("reshape", {x.sizes()});
}

}  // namespace

void add_movement(Derivatives& t) {
  t.add("cat", cat);
  t.add("stack", [](B b) { return b.grad().op("select", {b.attribute(1), b.item()}); });
  t.add("pad", pad);
  t.add({"flip", "tril", "triu"}, [](B b) { return b.grad().op(b.op(), {b.attribute(1)}); });
  t.add("roll", [](B b) { return b.grad().op("roll", {negated(b, 1), b.attribute(2)}); });
  t.add("repeat", repeat);
  t.add("diag_embed", [](B b) { return b.grad().op("diagonal", {b.attribute(1), -2, -1}); });
  t.add("pixel_shuffle", pixel_shuffle);
}

}  // namespace diverge::autograd
