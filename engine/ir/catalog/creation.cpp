// Ops that make a tensor without reading the elements of another.
#include "engine/ir/catalog/row.h"

namespace diverge::rows {

void creation(Table& t) {
  const P type = dtype().or_none();
  const P fill = scalar("fill_value");

  t.family(Family::Creation);
  const auto create = [&](std::string_view name, std::initializer_list<P> params) {
    return t.add(name, params).no_gradient();
  };
  for (auto name : {"zeros", "ones"}) create(name, {ints("size"), type});
  create("empty", {ints("size"), type}).accuracy(Uninitialized);
  create("full", {ints("size"), fill, type}).gives(Own).accuracy(Rounded);
  create("arange", {scalar("start"), scalar("end"), scalar("step").initially(1), type})
      .gives(Own)
      .on(kNumbers)
      .accuracy(Accumulated);
  create("linspace", {scalar("start"), scalar("end"), integer("steps"), type})
      .on(kFloats)
      .accuracy(Approximate);
  create("eye", {integer("n"), integer("m"), type});
  for (auto name : {"zeros_like", "ones_like"}) create(name, {self(), type});
  create("empty_like", {self(), type}).accuracy(Uninitialized);
  create("full_like", {self(), fill, type}).accuracy(Rounded);
  create("rand_like", {self(), type}).on(kFloats).accuracy(Random);
  for (auto name : {"new_zeros", "new_ones"}) create(name, {self(), ints("size"), type}).method();
  create("new_full", {self(), ints("size"), fill, type}).accuracy(Rounded).method();
}

}  // namespace diverge::rows
