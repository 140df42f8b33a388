// Ops that combine or order the elements along dimensions. A `dim` of None means all of them.
#include <limits>

#include "engine/ir/catalog/row.h"

namespace diverge::rows {

void reductions(Table& t) {
  const P keepdim = flag("keepdim");
  const P any_dims = dims().or_none();
  const P any_dim = dim().or_none();
  const P result_type = dtype().or_none();
  const P correction = integer("correction").initially(1).like({0, 2});

  t.family(Family::Reduction);
  t.add("sum", {self(), any_dims, keepdim, result_type}).gives(Accumulate).accuracy(Accumulated);
  t.add("nansum", {self(), any_dims, keepdim, result_type})
      .gives(Accumulate)
      .on(kReals)
      .accuracy(Accumulated);
  t.add("prod", {self(), any_dim, keepdim, result_type}).gives(Accumulate).on(kReals).accuracy(Accumulated);
  t.add("mean", {self(), any_dims, keepdim, result_type}).on(kFloats | kComplex).accuracy(Approximate);
  for (auto name : {"amax", "amin"}) t.add(name, {self(), any_dims, keepdim}).on(kReals);
  t.add("aminmax", {self(), any_dim, keepdim}).on(kReals).results(2);
  // Values and indices.
  for (auto name : {"max", "min"}) t.add(name, {self(), dim(), keepdim}).on(kReals).results(2).breaks_ties();
  for (auto name : {"argmax", "argmin"}) {
    t.add(name, {self(), any_dim, keepdim}).gives(ToLong).on(kNumbers).no_gradient().breaks_ties();
  }
  // Bool, except that uint8 stays uint8.
  for (auto name : {"any", "all"})
    t.add(name, {self(), any_dim, keepdim}).gives(Own).on(kReals).no_gradient();
  t.add("count_nonzero", {self(), any_dims}).gives(ToLong).on(kReals).no_gradient();
  for (auto name : {"var", "std"}) {
    t.add(name, {self(), any_dims, correction, keepdim}).on(kFloats).accuracy(Approximate);
  }
  t.add("var_mean", {self(), any_dims, correction, keepdim}).on(kFloats).results(2).accuracy(Approximate);
  t.add("logsumexp", {self(), dims(), keepdim}).gives(ToFloat).on(kReals).accuracy(Approximate);
  t.add("vector_norm",
        {self(), scalar("ord").initially(2).like({0, 1, 3, std::numeric_limits<double>::infinity()}),
         any_dims, keepdim})
      .on(kFloats)
      .accuracy(Approximate)
      .python("torch.linalg.vector_norm");
  t.add("trace", {self("mn")}).gives(Accumulate).on(kNumbers - kHalves).accuracy(Accumulated);

  t.family(Family::Scan);
  for (auto name : {"cumsum", "cumprod"}) {
    t.add(name, {self(), dim(), result_type}).gives(Accumulate).on(kReals).accuracy(Accumulated).in_place();
  }
  for (auto name : {"cummax", "cummin"}) t.add(name, {self(), dim()}).on(kReals).results(2).breaks_ties();
  t.add("logcumsumexp", {self(), dim()}).on(kFloats).accuracy(Approximate);
  t.add("diff", {self(), dim().initially(-1)}).on(kReals).accuracy(Rounded);

  t.family(Family::Sort);
  const P last = dim().initially(-1);
  t.add("sort", {self(), last, flag("descending"), flag("stable")}).on(kReals).results(2).breaks_ties();
  t.add("argsort", {self(), last, flag("descending"), flag("stable")})
      .gives(ToLong)
      .on(kReals)
      .no_gradient()
      .breaks_ties();
  t.add("topk", {self(), integer("k").like({0, 1, 2, 3}), last, flag("largest", true)})
      .on(kNumbers)
      .results(2)
      .breaks_ties();
  t.add("bucketize", {self(), tensor("boundaries", "b"), flag("right")})
      .gives(ToLong)
      .on(kNumbers)
      .no_gradient();
}

}  // namespace diverge::rows
