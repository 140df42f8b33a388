// Ops that rearrange elements: as views of the same storage, or as copies.
#include "engine/ir/catalog/row.h"

namespace diverge::rows {

void views(Table& t) {
  const P offset = integer("offset").initially(0).like({-2, -1, 1, 2});

  t.family(Family::View);
  const auto view = [&](std::string_view name, std::initializer_list<P> params) {
    return t.add(name, params).gives(First).aliases(Aliasing::View).method();
  };
  view("view", {self(), ints("size")});
  view("view_dtype", {self(), dtype()}).no_gradient().python(".view");
  view("reshape", {self(), ints("shape")}).aliases(Aliasing::MaybeView);
  view("flatten", {self(), dim("start_dim").initially(0), dim("end_dim").initially(-1)})
      .aliases(Aliasing::MaybeView);
  view("unflatten", {self(), dim(), ints("sizes")});
  view("squeeze", {self(), dim().or_none()});
  view("unsqueeze", {self(), dim()});
  view("permute", {self(), ints("dims")});
  view("transpose", {self(), dim("dim0"), dim("dim1")});
  view("t", {self()});
  view("movedim", {self(), dim("source"), dim("destination")});
  view("expand", {self(), ints("size")});
  view("expand_as", {self(), tensor("other")});
  view("select", {self(), dim(), integer("index").like({0, 1, -1})});
  view("slice",
       {self(), dim(), integer("start").or_none(), integer("end").or_none(), integer("step").initially(1)})
      .python("torch.ops.aten.slice");
  view("narrow", {self(), dim(), integer("start").like({0, 1}), integer("length").like({0, 1, 2})});
  view("diagonal", {self(), offset, dim("dim1").initially(0), dim("dim2").initially(1)});
  view("unfold",
       {self(), dim("dimension"), integer("size").like({1, 2, 3}), integer("step").like({1, 2, 3})});
  view("as_strided", {self(), ints("size"), ints("stride"), integer("storage_offset").or_none()});
  view("detach", {self()}).no_gradient();
  // One size for every piece, or a list of sizes.
  view("split", {self(), ints("split_size").like({1, 2, 3}), dim().initially(0)}).results(kVariadic);
  view("chunk", {self(), integer("chunks").like({1, 2, 3}), dim().initially(0)}).results(kVariadic);
  view("unbind", {self(), dim().initially(0)}).results(kVariadic);
  view("real", {self()}).gives(ToReal).python("torch.real");
  view("imag", {self()}).gives(ToReal).on(kComplex).python("torch.imag");
  view("view_as_real", {self()}).gives(ToReal).on(kComplex).python("torch.view_as_real");
  view("view_as_complex", {self()})
      .gives(Own)
      .on({DType::Float32, DType::Float64})
      .python("torch.view_as_complex");
  // PyTorch conjugates lazily, in a view; the engine copies a complex tensor.
  view("conj", {self()}).aliases(Aliasing::MaybeView);

  t.family(Family::Movement);
  const P diagonal = integer("diagonal").initially(0).like({-2, -1, 1, 2});
  t.add("cat", {tensors("tensors"), dim().initially(0)}).out();
  t.add("stack", {tensors("tensors"), dim().initially(0)});
  t.add("pad", {self(), ints("pad"), choice("mode", {"constant", "reflect", "replicate", "circular"}),
                real("value").or_none().like({0.0, 1.0, -1.0, 2.5})})
      .nn();
  t.add("flip", {self(), dims("dims")});
  t.add("roll", {self(), ints("shifts"), dims("dims").or_none()});
  t.add("repeat", {self(), ints("repeats")}).method();
  for (auto name : {"tril", "triu"}) t.add(name, {self("*mn"), diagonal}).in_place();
  t.add("diag_embed", {self("*n"), offset});
  t.add("pixel_shuffle", {self("*chw"), integer("upscale_factor").like({1, 2})});
}

}  // namespace diverge::rows
