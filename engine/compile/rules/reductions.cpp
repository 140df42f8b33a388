// Rules for ops that combine the elements along dimensions.
#include <algorithm>
#include <cmath>

#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using C = const Call&;

// The dimensions that a call reduces, and whether it keeps them.
class Reduction {
 public:
  Reduction(C c, int dim_position, bool keepdim) : c_(c), keepdim_(keepdim) {
    if (!c[dim_position].is_none()) {
      for (int64_t named : c.args[dim_position].integers()) {
        const int dim = wrap_dim(named, c[0].rank());
        require(c, std::count(dims_.begin(), dims_.end(), dim) == 0, "a dimension is listed twice");
        dims_.push_back(dim);
      }
    }
    if (dims_.empty() || c[0].rank() == 0) dims_ = dim_range(0, c[0].rank());
  }
  // For the usual order of parameters: input, dim, keepdim.
  explicit Reduction(C c) : Reduction(c, 1, c.args[2].boolean()) {}

  const Dims& dims() const { return dims_; }
  Term operator()(Combiner combiner, const Term& tensor) const {
    return reduce(combiner, tensor, dims_, keepdim_);
  }

  Expr count() const {
    Expr count = 1;
    for (int dim : dims_) count = count * size_of(c_[0], dim);
    return count;
  }
  // In float64, where the sum cannot overflow before it is divided.
  Term mean(const Term& tensor) const {
    if (is_complex(tensor.dtype())) {
      return map(ScalarOp::Complex,
                 {mean(map(ScalarOp::Real, {tensor})), mean(map(ScalarOp::Imag, {tensor}))});
    }
    return map(ScalarOp::Div,
               {(*this)(Combiner::Sum, as_tensor(tensor, DType::Float64)), to_term(c_.machine, count())});
  }

  // For the combiners that have no identity.
  Term extreme(Combiner combiner, const Term& tensor) const {
    for (int dim : dims_) require(c_, ne(size_of(tensor, dim), 0), "cannot reduce over no elements");
    return (*this)(combiner, tensor);
  }

  // The index along the one dimension, or else into the flattened tensor.
  Term locate(Combiner combiner) const {
    const Term values = c_[0].dtype() == DType::Bool ? as_tensor(c_[0], DType::UInt8) : c_[0];
    if (dims_.size() == 1) return extreme(combiner, values);
    require(c_, ne(numel(values), 0), "cannot reduce over no elements");
    return reindex(reduce(combiner, flat(values), {0}), {}, Exprs(keepdim_ ? values.rank() : 0, 1));
  }

 private:
  C c_;
  bool keepdim_;
  Dims dims_;
};

Term truth(C c, Combiner combiner) {
  const Term result = Reduction(c)(combiner, as_tensor(c[0], DType::Bool));
  return c[0].dtype() == DType::UInt8 ? as_tensor(result, DType::UInt8) : result;
}

Term nansum(C c) {
  const Term x = operand(c, 0);
  return Reduction(c)(Combiner::Sum, is_float(x.dtype()) ? select(is_nan(x), 0, x) : x);
}

// In float64, where neither the squares nor the differences from the mean lose what the result needs.
Term variance(C c) {
  const Reduction reduction(c, 1, c.args[3].boolean());
  const Term x = as_tensor(c[0], DType::Float64);
  const Term deviation = x - mean_over(x, reduction.dims());
  const Expr freedom = max(reduction.count() - c.integer(2), 0) * ne(reduction.count(), 0).as_int();
  return reduction(Combiner::Sum, deviation * deviation) / to_term(c.machine, freedom);
}

Results var_mean(C c) {
  return {rounded(c, variance(c)), rounded(c, Reduction(c, 1, c.args[3].boolean()).mean(c[0]))};
}

Term logsumexp(C c) {
  const Reduction reduction(c);
  const Term x = wide(c, 0);
  const auto finite_peak = [](const Term& peak) { return select(peak.op("isinf"), 0, peak); };
  const Term shifted = x - finite_peak(reduce(Combiner::Max, x, reduction.dims(), true));
  return rounded(
      c, reduction(Combiner::Sum, shifted.op("exp")).op("log") + finite_peak(reduction(Combiner::Max, x)));
}

Term vector_norm(C c) {
  const Reduction reduction(c, 2, c.args[3].boolean());
  const double order = specialize(c[1]).number();
  const Term magnitude = wide(c, 0).op("abs");
  if (std::isinf(order)) return reduction.extreme(order > 0 ? Combiner::Max : Combiner::Min, magnitude);
  if (order == 0) return reduction(Combiner::Sum, as_tensor(ne(magnitude, 0), magnitude.dtype()));
  if (order == 1) return reduction(Combiner::Sum, magnitude);
  const Term powers = as_tensor(magnitude, DType::Float64).op("pow", {order});
  const Term total = order < 0 ? reduction.extreme(Combiner::Sum, powers) : reduction(Combiner::Sum, powers);
  return total.op("pow", {1 / order});
}

Term trace(C c) {
  require(c, c[0].rank() == 2, "the input must be a matrix");
  return reduce(Combiner::Sum, operand(c, 0).op("diagonal"), {0});
}

}  // namespace

void add_reduction_rules(RuleTable& t) {
  using enum Combiner;
  t.add("sum", [](C c) { return Reduction(c)(Sum, operand(c, 0)); });
  t.add("nansum", nansum);
  t.add("prod", [](C c) { return Reduction(c)(Prod, operand(c, 0)); });
  t.add("mean", [](C c) { return rounded(c, Reduction(c).mean(attribute(c, 0))); });
  t.add("amax", [](C c) { return Reduction(c).extreme(Max, c[0]); });
  t.add("amin", [](C c) { return Reduction(c).extreme(Min, c[0]); });
  t.add("aminmax",
        [](C c) { return Results{Reduction(c).extreme(Min, c[0]), Reduction(c).extreme(Max, c[0])}; });
  t.add("max", [](C c) { return Results{Reduction(c).extreme(Max, c[0]), Reduction(c).locate(ArgMax)}; });
  t.add("min", [](C c) { return Results{Reduction(c).extreme(Min, c[0]), Reduction(c).locate(ArgMin)}; });
  t.add("argmax", [](C c) { return Reduction(c).locate(ArgMax); });
  t.add("argmin", [](C c) { return Reduction(c).locate(ArgMin); });
  t.add("any", [](C c) { return truth(c, Max); });
  t.add("all", [](C c) { return truth(c, Min); });
  t.add("count_nonzero",
        [](C c) { return Reduction(c, 1, false)(Sum, rounded(c, as_tensor(c[0], DType::Bool))); });
  t.add("var", [](C c) { return rounded(c, variance(c)); });
  t.add("std", [](C c) { return rounded(c, variance(c).op("sqrt")); });
  t.add("var_mean", var_mean);
  t.add("logsumexp", logsumexp);
  t.add("vector_norm", [](C c) { return rounded(c, vector_norm(c)); });
  t.add("trace", trace);
}

}  // namespace diverge::compile
