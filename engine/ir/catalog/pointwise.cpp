// Ops that compute each element from the broadcast operands' elements at the same index.
#include "engine/ir/catalog/row.h"

namespace diverge::rows {
namespace {

constexpr DTypeSet kIntegral = kBool | kInts;

void unary(Table& t) {
  t.family(Family::Unary);
  const auto math = [&](std::string_view name, Domain domain = Domain::Any) {
    return t.add(name, {self().in(domain)}).gives(ToFloat).on(kReals).accuracy(Approximate).in_place().out();
  };
  for (auto name :
       {"asinh", "atan", "cos", "sin", "tanh", "sigmoid", "erf", "erfc", "sinc", "deg2rad", "rad2deg"}) {
    math(name);
  }
  for (auto name : {"cosh", "sinh", "exp", "exp2", "expm1"}) math(name, Domain::Small);
  for (auto name : {"log", "log2", "log10", "log1p", "rsqrt", "lgamma"}) math(name, Domain::Positive);
  for (auto name : {"acos", "asin", "atanh", "tan"}) math(name, Domain::Unit);
  math("acosh", Domain::AtLeastOne);
  math("logit", Domain::Probability);
  math("sqrt", Domain::Positive).accuracy(Rounded);
  math("reciprocal", Domain::NonZero).accuracy(Rounded).on(kAllTypes);

  const auto exact = [&](std::string_view name, DTypeSet dtypes) {
    return t.add(name, {self()}).on(dtypes).in_place().out();
  };
  for (auto name : {"floor", "ceil", "round", "trunc"}) exact(name, kNumbers);
  exact("frac", kFloats);
  exact("neg", kNumbers | kComplex);
  exact("abs", kNumbers | kComplex).gives(ToReal);
  exact("sign", kReals);
  exact("sgn", kAllTypes).accuracy(Rounded);  // of a complex number, it is a quotient
  exact("square", kNumbers | kComplex).accuracy(Rounded);
  exact("conj_physical", kAllTypes).aliases(Aliasing::MaybeView);
  exact("bitwise_not", kIntegral).no_gradient();
  exact("logical_not", kAllTypes).gives(ToBool).no_gradient();
  t.add("nan_to_num", {self(), real("nan").or_none().like({0.0, 1.0, -2.5}),
                       real("posinf").or_none().like({9.0}), real("neginf").or_none().like({-9.0})})
      .on(kReals)
      .in_place()
      .out();
  for (auto name : {"isnan", "isinf", "isfinite", "isposinf", "isneginf", "signbit"}) {
    t.add(name, {self()}).gives(ToBool).on(kReals).no_gradient();
  }
}

void binary(Table& t) {
  t.family(Family::Binary);
  const P other = operand("other");
  const P divisor = operand("other").in(Domain::NonZero);
  const P alpha = scalar("alpha").initially(1).like({0, 2, -1, 3, 0.5});
  t.add("add", {self(), other, alpha}).accuracy(Rounded).in_place().out();
  t.add("sub", {self(), other, alpha}).on(kNumbers | kComplex).accuracy(Rounded).in_place().out();
  t.add("rsub", {self(), other, alpha}).on(kNumbers | kComplex).accuracy(Rounded);
  t.add("mul", {self(), other}).accuracy(Rounded).in_place().out();
  // True division gives floats; with a rounding mode the type is the promoted one.
  t.add("div", {self(), divisor, choice("rounding_mode", {None{}, "trunc", "floor"})})
      .gives(Own)
      .accuracy(Rounded)
      .in_place()
      .out();
  t.add("floor_divide", {self(), divisor}).on(kNumbers).accuracy(Rounded).no_gradient().in_place().out();
  t.add("remainder", {self(), divisor}).on(kNumbers).accuracy(Rounded).in_place().out();
  t.add("fmod", {self(), divisor}).on(kNumbers).accuracy(Rounded).in_place().out();
  t.add("pow", {operand("input").in(Domain::Positive),
                operand("exponent").in(Domain::Small).like({0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.0, 2.0})})
      .on(kNumbers)
      .accuracy(Approximate)
      .in_place()
      .out();
  t.add("atan2", {self(), tensor("other")}).gives(ToFloat).on(kReals).accuracy(Approximate).in_place().out();
  t.add("hypot", {self(), tensor("other")}).on(kFloats).accuracy(Approximate).in_place().out();
  t.add("logaddexp", {self(), tensor("other")}).on(kFloats).accuracy(Approximate).out();
  t.add("xlogy", {self(), operand("other").in(Domain::Positive)})
      .gives(ToFloat)
      .on(kReals)
      .accuracy(Approximate)
      .in_place()
      .out();
  t.add("copysign", {self(), other}).gives(ToFloat).on(kReals).in_place().out();
  t.add("heaviside", {self(), tensor("values")}).gives(Same).on(kReals).no_gradient().in_place().out();
  for (auto name : {"maximum", "minimum", "fmax", "fmin"})
    t.add(name, {self(), tensor("other")}).on(kReals).out();
  for (auto name : {"eq", "ne"}) t.add(name, {self(), other}).gives(ToBool).no_gradient().in_place().out();
  for (auto name : {"lt", "le", "gt", "ge"}) {
    t.add(name, {self(), other}).gives(ToBool).on(kReals).no_gradient().in_place().out();
  }
  for (auto name : {"logical_and", "logical_or", "logical_xor"}) {
    t.add(name, {self(), tensor("other")}).gives(ToBool).on(kReals).no_gradient().in_place().out();
  }
  for (auto name : {"bitwise_and", "bitwise_or", "bitwise_xor"}) {
    t.add(name, {self(), other}).on(kIntegral).no_gradient().in_place().out();
  }
  for (auto name : {"bitwise_left_shift", "bitwise_right_shift"}) {
    t.add(name, {self(), operand("other").in(Domain::Probability).like({0, 1, 2, 3, 7})})
        .on(kInts)
        .no_gradient()
        .in_place()
        .out();
  }
  t.add("complex", {tensor("real"), tensor("imag")}).gives(Own).on({DType::Float32, DType::Float64});
}

void ternary(Table& t) {
  t.family(Family::Ternary);
  const P value = scalar("value").initially(1).like({0, 2, -1, 0.5});
  t.add("where", {mask("condition"), operand("input"), operand("other")});
  // The bounds are both tensors or both scalars.
  t.add("clamp", {self(), operand("min").or_none(), operand("max").or_none()}).on(kNumbers).in_place().out();
  t.add("clamp_min", {self(), operand("min")}).on(kNumbers).in_place().out();
  t.add("clamp_max", {self(), operand("max")}).on(kNumbers).in_place().out();
  t.add("masked_fill", {self(), mask("mask"), operand("value").shaped("0")}).gives(First).in_place().method();
  t.add("lerp", {self(), tensor("end"), operand("weight")})
      .gives(Same)
      .on(kFloats)
      .accuracy(Approximate)
      .in_place()
      .out();
  t.add("addcmul", {self(), tensor("tensor1"), tensor("tensor2"), value})
      .on(kNumbers)
      .accuracy(Accumulated)
      .in_place()
      .out();
  t.add("addcdiv", {self(), tensor("tensor1"), tensor("tensor2").in(Domain::NonZero), value})
      .on(kFloats)
      .accuracy(Approximate)
      .in_place()
      .out();
}

void copies(Table& t) {
  t.family(Family::Copy);
  t.add("clone", {self(), choice("memory_format", {"preserve_format", "contiguous_format", "channels_last"})})
      .method();
  t.add("contiguous", {self(), choice("memory_format", {"contiguous_format", "channels_last"})})
      .aliases(Aliasing::MaybeView)
      .method();
  t.add("to", {self(), dtype(), flag("copy")}).aliases(Aliasing::MaybeView).accuracy(Rounded).method();
  // Programs can only spell these in place, but machines also run their functional forms.
  t.add("copy", {self(), tensor("src")}).gives(First).accuracy(Rounded).only_in_place();
  t.add("fill", {self(), operand("value").shaped("0")}).gives(First).accuracy(Rounded).only_in_place();
  t.add("zero", {self()}).only_in_place();
  t.add("fill_diagonal", {self("mn"), scalar("fill_value")}).accuracy(Rounded).only_in_place();
}

}  // namespace

void pointwise(Table& table) {
  unary(table);
  binary(table);
  ternary(table);
  copies(table);
}

}  // namespace diverge::rows
