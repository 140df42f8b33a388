// Gradients of ops that read or write through indices or masks. Where it can, a formula avoids an op whose
// size depends on data, because a compiler could not tell that it equals the size in the forward pass.
#include "engine/autograd/formulas/geometry.h"
#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

Term blank(B b) { return zeros(b.grad(), b.meta(b.wrt()).sizes()); }

// Adds the gradient's elements, in order, at flat positions of the operand.
Term put_back(B b, const Term& positions) {
  const Term sums = flat(blank(b)).op("index_add", {0, flat(positions), flat(b.grad())});
  return sums.op("reshape", {b.meta(0).sizes()});
}

Term embedding(B b) {
  const Term indices = flat(b.saved(0));
  const Term rows = b.grad().op("reshape", {Args{indices.size(0), b.meta(1).size(1)}});
  return blank(b).op("index_add", {0, indices, rows});
}

Term gathered(B b, const Term& values) { return values.op("gather", {b.attribute(1), b.saved(2)}); }
Term cleared(B b, const Term& values) { return values.op("scatter", {b.attribute(1), b.saved(2), 0}); }
Term added(B b, const Term& into, const Term& values) {
  return into.op("scatter_add", {b.attribute(1), b.saved(2), values});
}

Term scatter_product(B b, const Term& self, const Term& source) {
  const auto reduce = [&](const Term& into, const Term& values) {
    return into.op("scatter_reduce", {b.attribute(1), b.saved(2), values, "prod", b.attribute(5)});
  };
  if (b.wrt() == 0) {
    const Term nonzero = where(eq(self, 0), 1, self);
    return b.grad() * reduce(nonzero, source) / nonzero;
  }
  const Term is_zero = eq(source, 0);
  const Term only_zero =
      is_zero & eq(gathered(b, added(b, self.op("zeros_like"), is_zero.to(self.dtype()))), 1);
  return where(only_zero, gathered(b, b.grad() * reduce(self, where(only_zero, 1, source))),
               gathered(b, b.grad() * b.result()) / where(is_zero, 1, source));
}

// The gradient as if the first operand always took part.
Term scatter_combined(B b) {
  const Term self = b.saved(0);
  const Term source = b.saved(3);
  const Term result = b.result();
  const std::string& reduce = b.attribute(4).text();
  const auto for_operand = [&](const Term& values) { return b.wrt() == 0 ? values : gathered(b, values); };
  if (reduce == "sum") return for_operand(b.grad());
  if (reduce == "prod") return scatter_product(b, self, source);
  if (reduce == "mean") {
    const Term counts = added(b, self.op("full_like", {b.attribute(5)}), source.op("ones_like"));
    return for_operand(b.grad() / counts.op("clamp_min", {1}));
  }
  const Term self_wins = eq(self, result).to(self.dtype());
  const Term source_wins = eq(source, gathered(b, result)).to(self.dtype());
  return (b.wrt() == 0 ? self_wins : source_wins) * for_operand(b.grad() / added(b, self_wins, source_wins));
}

Term scatter_reduce(B b) {
  const Term gradient = scatter_combined(b);
  return b.wrt() == 0 && !b.attribute(5).boolean() ? cleared(b, gradient) : gradient;
}

Term selected_rows(B b) {
  const Term rows = b.grad().op("index_select", {b.attribute(1), b.saved(2)});
  const Term source = b.saved(3);
  return rows.rank() == source.rank() ? rows : rows.op("reshape", {source.sizes()});
}
Term cleared_rows(B b) { return b.grad().op("index_fill", {b.attribute(1), b.saved(2), 0}); }

Term index_put(B b) {
  const Term indices = b.saved(1);
  if (b.wrt() == 0) {
    return b.attribute(3).boolean() ? b.grad() : b.grad().op("index_put", {indices, zeros(b.grad(), {})});
  }
  Term picked = b.grad().op("index", {indices});
  while (picked.rank() < b.meta(2).rank()) picked = picked.op("unsqueeze", {0});
  return picked;
}

Term masked_scatter(B b) {
  const Term grad = b.grad();
  if (b.wrt() == 0) return drop(b.saved(1), grad);
  const Term mask = flat(b.saved(1).op("expand", {grad.sizes()}));
  const Term count = product_of(b.machine(), b.meta(2).sizes());
  // Elements outside the mask go to a spare slot at the end.
  const Term slots = where(mask, mask.op("cumsum", {0}) - 1, count);
  const Term sums = zeros(grad, {count + 1}).op("index_add", {0, slots, flat(grad)});
  return sums.op("narrow", {0, 0, count}).op("reshape", {b.meta(2).sizes()});
}

Term as_strided_scatter(B b) {
  const Geometry whole = geometry_of(b.meta(0));
  const Geometry part{b.meta(1).sizes(),
                      b.attribute(3).is<Args>() ? b.attribute(3).list() : Args{b.attribute(3)},
                      b.attribute(4).is_none() ? whole.offset : b.attribute(4)};
  if (b.wrt() == 1) return move_between(b.grad(), whole, part);
  return keep(eq(move_between(b.grad().op("new_ones", {part.sizes, DType::Int64}), part, whole), 0),
              b.grad());
}

Term masked_select(B b) {
  const Term broadcast = keep(b.saved(1), b.saved(0).op("zeros_like"));
  return broadcast.op("masked_scatter", {b.saved(1), b.grad()});
}

Term repeat_interleave(B b) {
  const bool flattened = b.attribute(2).is_none();
  const int dim = flattened ? 0 : b.dim(2);
  const Term sums = flattened ? flat(blank(b)) : blank(b);
  const Term repeats = as_tensor(b.meta(1), count_up(sums.size(dim)));
  const Term ends = repeats.op("expand", {Args{sums.size(dim)}}).op("cumsum", {0});
  const Term origins = count_up(b.grad().size(dim)).op("bucketize", {ends, true});
  return sums.op("index_add", {dim, origins, b.grad()}).op("reshape", {b.meta(0).sizes()});
}

void add_reads(Derivatives& t) {
  t.add("gather", [](B b) { return added(b, zeros(b.grad(), b.saved(0).sizes()), b.grad()); });
  t.add("index_select", [](B b) { return blank(b).op("index_add", {b.attribute(1), b.saved(2), b.grad()}); });
  t.add("take", [](B b) {
    const Term count = product_of(b.machine(), b.saved(0).sizes());
    return put_back(b, where(b.saved(1) < 0, b.saved(1) + count, b.saved(1)));
  });
  t.add("index", [](B b) { return blank(b).op("index_put", {b.saved(1), b.grad(), true}); });
  t.add("embedding", embedding).refused = kComplex;
  t.add("masked_select", masked_select);
  t.add("repeat_interleave", repeat_interleave);
  t.add("unique", not_implemented);
}

void add_writes(Derivatives& t) {
  t.add("scatter", [](B b) { return b.wrt() == 0 ? cleared(b, b.grad()) : gathered(b, b.grad()); });
  t.add("scatter_add", [](B b) { return b.wrt() == 0 ? b.grad() : gathered(b, b.grad()); });
  t.add("scatter_reduce", scatter_reduce);
  t.add("index_add", [](B b) { return b.wrt() == 0 ? b.grad() : scaled(selected_rows(b), b.attribute(4)); });
  t.add("index_copy", [](B b) { return b.wrt() == 0 ? cleared_rows(b) : selected_rows(b); });
  t.add("index_fill", cleared_rows);
  t.add("index_put", index_put);
  t.add("masked_scatter", masked_scatter);
  t.add("select_scatter", [](B b) {
     if (b.wrt() == 1) return b.grad().op("select", {b.attribute(2), b.attribute(3)});
     return b.grad().op(b.op(), {b.meta(1).op("zeros_like"), b.attribute(2), b.attribute(3)});
   }).refused = kComplex;
  t.add("slice_scatter", [](B b) {
     if (b.wrt() == 1)
       return b.grad().op("slice", {b.attribute(2), b.attribute(3), b.attribute(4), b.attribute(5)});
     return b.grad().op(b.op(), {b.meta(1).op("zeros_like"), b.attribute(2), b.attribute(3), b.attribute(4),
                                 b.attribute(5)});
   }).refused = kComplex;
  t.add("diagonal_scatter", [](B b) {
    if (b.wrt() == 1) return b.grad().op("diagonal", {b.attribute(2), b.attribute(3), b.attribute(4)});
    return b.grad().op(b.op(), {b.meta(1).op("zeros_like"), b.attribute(2), b.attribute(3), b.attribute(4)});
  });
  t.add("as_strided_scatter", as_strided_scatter);
}

}  // namespace

void add_indexing(Derivatives& table) {
  add_reads(table);
  add_writes(table);
}

}  // namespace diverge::autograd
