// The parts of the language that are not tensor ops: input data, Python arithmetic, and syntax.
#include "engine/ir/catalog/row.h"

namespace diverge::rows {
namespace {

// The random data ops draw from a Mersenne twister exactly as PyTorch's CPU generator does, so both targets
// get the same bits. Their results are contiguous, and are not views.
void inputs(Table& t) {
  t.family(Family::Input);
  const P size = ints("size");
  const P seed = integer("seed");
  const auto input = [&](std::string_view name, std::initializer_list<P> params) {
    return t.add(name, params).no_gradient();
  };
  // Row-major values; a complex element takes one value, its real part.
  input("tensor", {size, dtype(), scalars("values")})
      .python("torch.tensor({2}, dtype={1}).reshape({0}).clone()");
  input("uniform", {size, dtype(), real("low"), real("high"), seed})
      .python("(torch.rand({0}, generator=torch.manual_seed({4})) * ({3} - {2}) + {2}).to({1})");
  // In [low, high), for a range below 2^28.
  input("integers", {size, dtype(), integer("low"), integer("high"), seed})
      .python("torch.randint({2}, {3}, {0}, generator=torch.manual_seed({4})).to({1})");
  input("choice", {size, dtype(), scalars("values"), seed})
      .python(
          "torch.tensor({2}, dtype={1}).take(torch.randint(len({2}), {0}, "
          "generator=torch.manual_seed({3})))");
  input("zero_tensor", {size, dtype()}).python("torch._efficientzerotensor({0}, dtype={1})");
  // A wrapper subclass with two components of equal metadata. Every op applies to both.
  input("pair", {tensor("a"), tensor("b", "=")}).gives(Same).python("TwoTensor({0}, {1})");
  // Makes its operand a leaf whose gradient a backward step observes.
  input("requires_grad", {self()}).on(kFloats | kComplex).results(0).python("{0}.requires_grad_()");
  for (std::string_view name : {"mark_static", "maybe_mark_dynamic", "mark_dynamic"}) {
    input(name, {self(), dim()}).results(0).python("torch._dynamo." + std::string(name));
  }
  input("mark_unbacked", {self(), dim()}).results(0).python("torch._dynamo.decorators.mark_unbacked");
}

// With Python's semantics, except that integers beyond 64 bits are unsupported.
void arithmetic(Table& t) {
  t.family(Family::Scalar);
  const auto spell = [&](std::string_view name, std::initializer_list<P> params, std::string_view python) {
    t.add(name, params).gives(Own).no_gradient().python(python);
  };
  spell("constant", {scalar("value")}, "{0}");
  spell("size", {self(), dim()}, ".size");
  spell("stride", {self(), dim()}, ".stride");
  spell("numel", {self()}, ".numel");
  spell("storage_offset", {self()}, ".storage_offset");
  spell("item", {self()}, ".item");

  using Spelling = std::pair<std::string_view, std::string_view>;
  for (auto [name, python] : std::initializer_list<Spelling>{{"sym_add", "{0} + {1}"},
                                                             {"sym_sub", "{0} - {1}"},
                                                             {"sym_mul", "{0} * {1}"},
                                                             {"sym_truediv", "{0} / {1}"},
                                                             {"sym_floordiv", "{0} // {1}"},
                                                             {"sym_mod", "{0} % {1}"},
                                                             {"sym_pow", "{0} ** {1}"},
                                                             {"sym_min", "min({0}, {1})"},
                                                             {"sym_max", "max({0}, {1})"},
                                                             {"sym_eq", "{0} == {1}"},
                                                             {"sym_ne", "{0} != {1}"},
                                                             {"sym_lt", "{0} < {1}"},
                                                             {"sym_le", "{0} <= {1}"},
                                                             {"sym_gt", "{0} > {1}"},
                                                             {"sym_ge", "{0} >= {1}"},
                                                             {"sym_and", "{0} & {1}"},
                                                             {"sym_or", "{0} | {1}"}}) {
    spell(name, {scalar("a"), scalar("b")}, python);
  }
  for (auto [name, python] : std::initializer_list<Spelling>{{"sym_neg", "-{0}"},
                                                             {"sym_abs", "abs({0})"},
                                                             {"sym_not", "not {0}"},
                                                             {"sym_int", "int({0})"},
                                                             {"sym_float", "float({0})"},
                                                             {"sym_floor", "math.floor({0})"},
                                                             {"sym_ceil", "math.ceil({0})"},
                                                             {"sym_round", "round({0})"},
                                                             {"sym_sqrt", "math.sqrt({0})"}}) {
    spell(name, {scalar("a")}, python);
  }
}

void syntax(Table& t) {
  t.family(Family::Syntax);
  const P subscript = P("subscript", ParamKind::Subscript);
  // Python's subscripts, on a tensor or on a list.
  t.add("getitem", {P("input", ParamKind::Anything), subscript})
      .aliases(Aliasing::MaybeView)
      .python("{0}[{1}]");
  t.add("setitem", {self(), subscript, operand("value")}).gives(First).results(0).python("{0}[{1}] = {2}");
  t.add("is_none", {P("value", ParamKind::Anything)}).no_gradient().python("{0} is None");
  // The tensor that a view was taken of.
  t.add("base", {self()}).aliases(Aliasing::View).python("{0}._base");
  // Raises unless the condition holds, and lets a compiler assume that it does.
  t.add("check", {scalar("condition")}).results(0).no_gradient().python("torch._check");
  t.add("graph_break", {}).results(0).no_gradient().python("torch._dynamo.graph_break");
}

}  // namespace

void language(Table& table) {
  inputs(table);
  arithmetic(table);
  syntax(table);
}

}  // namespace diverge::rows
