#include "engine/autograd/formulas/notation.h"

#include <algorithm>
#include <numeric>

#include "engine/core/error.h"

namespace diverge::autograd {

Term conjugate(const Term& value) { return is_complex(value.dtype()) ? value.op("conj_physical") : value; }
Term widen(const Term& value) { return value.to(math_type(value.dtype())); }
Term scaled(const Term& value, const Arg& factor) { return factor == Arg(1) ? value : value * factor; }
Term keep(const Term& condition, const Term& value) { return where(condition, value, 0); }
Term drop(const Term& condition, const Term& value) { return where(condition, 0, value); }

Term as_tensor(const Term& value, const Term& like) {
  return value.is_tensor() ? value : like.op("new_full", {Args{}, value});
}

Term zeros(const Term& like, const Args& sizes) { return like.op("new_zeros", {sizes}); }
Term count_up(const Term& count) { return count.with(0).op("arange", {count}); }

Term product_of(Machine& machine, const Args& sizes) {
  Term product(machine, 1);
  for (const Arg& size : sizes) product = product * size;
  return product;
}

Term flat(const Term& tensor) {
  if (tensor.rank() == 1) return tensor;
  return tensor.op("reshape", {Args{product_of(tensor.machine(), tensor.sizes())}});
}

Dims reduced_dims(const Arg& dim, int rank) {
  Dims dims = dim.is_none() || rank == 0 ? Dims{} : dim.integers();
  for (int64_t& each : dims) each = wrap_dim(each, rank);
  std::sort(dims.begin(), dims.end());
  if (dims.empty()) {
    dims.resize(rank);
    std::iota(dims.begin(), dims.end(), 0);
  }
  return dims;
}

Term sum_over(const Term& tensor, const Dims& dims) {
  return dims.empty() ? tensor : tensor.op("sum", {dims, true});
}
Term mean_over(const Term& tensor, const Dims& dims) {
  return dims.empty() ? tensor : tensor.op("mean", {dims, true});
}

Term sum_to(Term gradient, const Args& sizes) {
  const int rank = static_cast<int>(sizes.size());
  const int added = gradient.rank() - rank;
  if (added < 0)
    throw InvalidProgram("a gradient has rank {}, but its tensor has rank {}", gradient.rank(), rank);
  Dims summed(added);
  std::iota(summed.begin(), summed.end(), 0);
  for (int dim = added; dim < added + rank; ++dim) {
    const Term have = gradient.size(dim);
    const Term want = gradient.with(sizes[dim - added]);
    if (have.arg() == want.arg() || surely(eq(have, want))) continue;
    if (surely(eq(want, 1))) {
      summed.push_back(dim);
      continue;
    }
    // The sizes depend on data, so whether the dimension was stretched is only known at run time.
    (eq(have, want) | eq(want, 1)).op_all("check");
    Args folded = gradient.sizes();
    folded[dim] = want;
    gradient =
        zeros(gradient, folded).op("index_add", {dim, count_up(have).op("clamp_max", {want - 1}), gradient});
  }
  gradient = sum_over(gradient, summed);
  for (int dim = 0; dim < added; ++dim) gradient = gradient.op("select", {0, 0});
  return gradient;
}

Term pass_through(const Backward& b) { return b.grad(); }
Term zero_gradient(const Backward& b) { return b.meta(b.wrt()).op("zeros_like"); }
Term not_implemented(const Backward& b) {
  throw InvalidProgram("the derivative of {} is not implemented", b.op());
}

Term grad_of_same_kind(const Backward& b) {
  if (is_complex(b.grad().dtype()) && !is_complex(b.meta(b.wrt()).dtype())) {
    throw InvalidProgram("{}: a real operand got a complex gradient", b.op());
  }
  return b.grad();
}

}  // namespace diverge::autograd
