// Gradients of matrix products.
#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

Term transposed(const Term& matrices) { return conjugate(matrices.op("transpose", {-1, -2})); }

// For `left @ right`, whose operands are the parameters `first` and `first + 1`. A vector is taken as a
// matrix of one row on the left, and of one column on the right.
Term product(B b, int first) {
  const bool left_is_vector = b.meta(first).rank() == 1;
  const bool right_is_vector = b.meta(first + 1).rank() == 1;
  Term gradient = b.grad();
  if (right_is_vector) gradient = gradient.op("unsqueeze", {-1});
  if (left_is_vector) gradient = gradient.op("unsqueeze", {-2});
  if (b.wrt() == first) {
    const Term right = b.saved(first + 1);
    return gradient.op("matmul", {transposed(right_is_vector ? right.op("unsqueeze", {1}) : right)});
  }
  const Term left = b.saved(first);
  const Term of_right =
      transposed(left_is_vector ? left.op("unsqueeze", {0}) : left).op("matmul", {gradient});
  return right_is_vector ? of_right.op("select", {-1, 0}) : of_right;
}

Term added_product(B b) {
  return b.wrt() == 0 ? scaled(b.grad(), b.attribute(3)) : scaled(product(b, 1), b.attribute(4));
}

Term linear(const std::vector<Term>& args) {
  const Term product = args[0].op("matmul", {args[1].op("t")});
  return args[2].is_none() ? product : product + args[2];
}

}  // namespace

void add_products(Derivatives& t) {
  t.add({"mm", "bmm", "mv", "dot", "matmul"}, [](B b) { return product(b, 0); });
  t.add({"addmm", "baddbmm", "addmv"}, added_product);
  t.expand("outer", [](const std::vector<Term>& args) { return args[0].op("unsqueeze", {1}) * args[1]; });
  t.expand("linear", linear);
}

}  // namespace diverge::autograd
