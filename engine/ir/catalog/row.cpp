#include "engine/ir/catalog/row.h"

namespace diverge::rows {

P::P(std::string_view name, ParamKind kind) : param_{.name = name, .kind = kind} {}
P::P(const P& other) = default;
P::~P() = default;

P& P::initially(const Arg& fallback) {
  param_.fallback = fallback;
  return *this;
}

P& P::maybe() {
  param_.nullable = true;
  return *this;
}

P& P::of(DTypeSet dtypes) {
  param_.dtypes = dtypes;
  return *this;
}

P& P::shaped(std::string_view pattern) {
  param_.shape = pattern;
  return *this;
}

P& P::in(Domain domain) {
  param_.domain = domain;
  return *this;
}

P& P::like(std::initializer_list<Arg> examples) {
  param_.examples = examples;
  return *this;
}

P& P::or_none() { return maybe().initially(None{}); }

P self(std::string_view shape) { return tensor("input", shape); }
P tensor(std::string_view name, std::string_view shape) { return P(name, ParamKind::Tensor).shaped(shape); }
P operand(std::string_view name) { return {name, ParamKind::Operand}; }
P tensors(std::string_view name) { return {name, ParamKind::Tensors}; }
P mask(std::string_view name) { return tensor(name).of(kBool); }
P index(std::string_view name) { return tensor(name).of({DType::Int32, DType::Int64}); }
P scalar(std::string_view name) { return {name, ParamKind::Scalar}; }
P integer(std::string_view name) { return {name, ParamKind::Int}; }
P real(std::string_view name) { return {name, ParamKind::Float}; }
P flag(std::string_view name, bool fallback) { return P(name, ParamKind::Flag).initially(fallback); }
P dim(std::string_view name) { return {name, ParamKind::Dim}; }
P dims(std::string_view name) { return {name, ParamKind::Dims}; }
P ints(std::string_view name) { return {name, ParamKind::Ints}; }
P scalars(std::string_view name) { return {name, ParamKind::Scalars}; }
P dtype() { return {"dtype", ParamKind::DType}; }

P choice(std::string_view name, std::initializer_list<Arg> choices) {
  P param = P(name, ParamKind::Choice).like(choices).initially(*choices.begin());
  return choices.begin()->is_none() ? param.maybe() : param;
}

Row& Row::gives(DTypeRule rule) {
  op_.rule = rule;
  return *this;
}

Row& Row::on(DTypeSet dtypes) {
  op_.dtypes = dtypes;
  return *this;
}

Row& Row::results(int count) {
  op_.results = count;
  return *this;
}

Row& Row::aliases(Aliasing aliasing) {
  op_.aliasing = aliasing;
  return *this;
}

Row& Row::accuracy(Accuracy accuracy) {
  op_.accuracy = accuracy;
  return *this;
}

Row& Row::no_gradient() {
  op_.differentiable = false;
  return *this;
}

Row& Row::breaks_ties() {
  op_.breaks_ties = true;
  return *this;
}

Row& Row::in_place() {
  op_.has_in_place = true;
  return *this;
}

Row& Row::out() {
  op_.has_out = true;
  return *this;
}

Row& Row::python(std::string_view spelling) {
  op_.python = spelling;
  return *this;
}

Row& Row::only_in_place() {
  op_.has_functional = false;
  return in_place().python("." + std::string(op_.name) + "_");
}

Row& Row::method() { return python("." + std::string(op_.name)); }
Row& Row::nn() { return python("torch.nn.functional." + std::string(op_.name)); }

Row Table::add(std::string_view name, std::initializer_list<P> params) {
  Op op{.name = name,
        .index = static_cast<int>(ops_.size()),
        .family = family_,
        .python = "torch." + std::string(name)};
  for (const P& param : params) op.params.push_back(param.param());
  ops_.push_back(std::move(op));
  return Row(ops_.back());
}

}  // namespace diverge::rows
