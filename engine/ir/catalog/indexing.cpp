// Ops that read or write where a tensor of indices or a mask says.
#include "engine/ir/catalog/row.h"

namespace diverge::rows {

void indexing(Table& t) {
  const P long_index = tensor("index").of({DType::Int64});
  // One entry for each leading dimension: None, an integer tensor or a mask.
  const P indices = P("indices", ParamKind::Subscript);

  t.family(Family::Indexing);
  t.add("gather", {self(), dim(), long_index});
  t.add("index_select", {self(), dim(), index("index")});
  t.add("take", {self(), long_index});
  t.add("index", {self(), indices}).python("torch.ops.aten.index");
  t.add("embedding", {index("input"), tensor("weight", "ve")}).nn();
  t.add("one_hot", {tensor("input").of({DType::Int64}), integer("num_classes")})
      .gives(ToLong)
      .no_gradient()
      .nn();
  t.add("scatter", {self(), dim(), long_index, operand("src")}).gives(Same).in_place();
  t.add("scatter_add", {self(), dim(), long_index, tensor("src")})
      .gives(Same)
      .accuracy(Accumulated)
      .in_place();
  t.add("scatter_reduce", {self(), dim(), long_index, tensor("src"),
                           P("reduce", ParamKind::Choice).like({"sum", "prod", "mean", "amax", "amin"}),
                           flag("include_self", true)})
      .gives(Same)
      .on(kNumbers)
      .accuracy(Accumulated)
      .in_place();
  t.add("index_add",
        {self(), dim(), index("index"), tensor("source"), scalar("alpha").initially(1).like({2, -1})})
      .gives(Same)
      .accuracy(Accumulated)
      .in_place();
  t.add("index_copy", {self(), dim(), long_index, tensor("source")}).gives(Same).in_place();
  t.add("index_fill", {self(), dim(), long_index, scalar("value")}).in_place();
  t.add("index_put", {self(), indices, tensor("values"), flag("accumulate")})
      .gives(Same)
      .accuracy(Accumulated)
      .in_place();
  t.add("masked_scatter", {self(), mask("mask"), tensor("source")}).gives(Same).in_place();
  t.add("select_scatter", {self(), tensor("src"), dim(), integer("index")}).gives(First);
  t.add("slice_scatter", {self(), tensor("src"), dim().initially(0), integer("start").or_none(),
                          integer("end").or_none(), integer("step").initially(1)})
      .gives(First);
  t.add("diagonal_scatter", {self(), tensor("src"), integer("offset").initially(0), dim("dim1").initially(0),
                             dim("dim2").initially(1)})
      .gives(First);
  t.add("as_strided_scatter",
        {self(), tensor("src"), ints("size"), ints("stride"), integer("storage_offset").or_none()})
      .gives(First);

  // The size of the result depends on the values of an operand, as does that of `index` with a mask.
  t.family(Family::DataDependent);
  t.add("nonzero", {self()}).gives(ToLong).on(kReals).no_gradient();
  t.add("unique", {self()}).on(kReals).no_gradient();
  t.add("masked_select", {self(), mask("mask")});
  t.add("repeat_interleave", {self(), operand("repeats").of({DType::Int32, DType::Int64}), dim().or_none()});
}

}  // namespace diverge::rows
