// Gradients of views.
#include "engine/autograd/formulas/geometry.h"
#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

Term blank_base(B b) { return zeros(b.grad(), b.meta(0).sizes()); }

Term permute(B b) {
  const Dims order = b.attribute(1).integers();
  const int rank = b.grad().rank();
  Dims inverse(rank);
  for (int dim = 0; dim < rank; ++dim) inverse[wrap_dim(order[dim], rank)] = dim;
  return b.grad().op("permute", {inverse});
}

Term narrow(B b) {
  const int dim = b.dim(1);
  const Term size = b.meta(0).size(dim);
  // A negative start counts from the end.
  const Term start = surely(b.meta(2) >= 0) ? b.meta(2) : b.meta(2) + size * (b.meta(2) < 0).op("sym_int");
  Args padding(2 * static_cast<size_t>(b.grad().rank() - dim), 0);
  padding[padding.size() - 2] = start;
  padding.back() = size - start - b.attribute(3);
  return b.grad().op("pad", {padding});
}

Term unfold(B b) {
  const Term grad = b.grad();
  if (b.meta(0).rank() == 0) return grad.op("sum");
  const int dim = b.dim(1);
  const Term starts = count_up(grad.size(dim)) * b.attribute(3);
  const Term positions = flat(starts.op("unsqueeze", {1}) + count_up(b.meta(2)));
  Args sizes = b.meta(0).sizes();
  sizes[dim] = positions.size(0);
  return blank_base(b).op("index_add",
                          {dim, positions, grad.op("movedim", {-1, dim + 1}).op("reshape", {sizes})});
}

// Elements of the operand that share a place share its gradient.
Term as_strided(B b) {
  const Geometry operand = geometry_of(b.meta(0));
  const Geometry view{b.grad().sizes(),
                      b.attribute(2).is<Args>() ? b.attribute(2).list() : Args{b.attribute(2)},
                      b.attribute(3).is_none() ? operand.offset : b.attribute(3)};
  const Term sharers = move_between(b.grad().op("new_ones", {operand.sizes, DType::Int64}), operand, operand);
  return move_between(b.grad(), view, operand) / sharers;
}

Term rejoin(B b, std::string_view op, int dim_param) {
  Args pieces;
  for (int piece = 0; piece < b.result_count(); ++piece) pieces.push_back(b.grad(piece));
  return b.meta(0).with(pieces).op(op, {b.attribute(dim_param)});
}

}  // namespace

void add_views(Derivatives& t) {
  t.add({"view", "reshape", "flatten", "unflatten", "squeeze"},
        [](B b) { return b.grad().op("reshape", {b.meta(0).sizes()}); });
  t.add("unsqueeze", [](B b) { return b.grad().op("select", {b.attribute(1), 0}); });
  t.add("permute", permute);
  t.add("transpose", [](B b) { return b.grad().op("transpose", {b.attribute(1), b.attribute(2)}); });
  t.add("t", [](B b) { return b.grad().op("t"); });
  t.add("movedim", [](B b) { return b.grad().op("movedim", {b.attribute(2), b.attribute(1)}); });
  t.add("expand", pass_through);
  t.add("expand_as", pass_through).ignored = {1};
  t.add("select",
        [](B b) { return blank_base(b).op("select_scatter", {b.grad(), b.attribute(1), b.attribute(2)}); });
  t.add("slice", [](B b) {
    return blank_base(b).op("slice_scatter",
                            {b.grad(), b.attribute(1), b.attribute(2), b.attribute(3), b.attribute(4)});
  });
  t.add("narrow", narrow);
  t.add("diagonal", [](B b) {
    return blank_base(b).op("diagonal_scatter", {b.grad(), b.attribute(1), b.attribute(2), b.attribute(3)});
  });
  t.add("unfold", unfold);
  t.add("as_strided", as_strided);
  t.add({"split", "chunk"}, [](B b) { return rejoin(b, "cat", 2); });
  t.add("unbind", [](B b) { return rejoin(b, "stack", 1); });
  t.add("real", [](B b) { return b.grad().to(b.meta(0).dtype()); });
  t.add("imag", [](B b) { return b.grad().op("zeros_like").op("complex", {b.grad()}); });
  t.add("view_as_real",
        [](B b) { return b.grad().op("select", {-1, 0}).op("complex", {b.grad().op("select", {-1, 1})}); });
  t.add("view_as_complex", [](B b) { return b.grad().op("view_as_real"); });
  t.add("conj", [](B b) { return conjugate(b.grad()); });
}

}  // namespace diverge::autograd
