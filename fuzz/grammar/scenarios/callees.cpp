// Calls of ops that are not in the catalog: the program's own custom ops, and foreign calls.
#include <algorithm>

#include "fuzz/grammar/productions.h"
#include "oracles/literal.h"

namespace diverge::grammar {
namespace {

constexpr size_t kMostCustomOps = 3;

// Every op that this file defines keeps to its schema: one that does not is a finding by construction.
Schema draw_schema(Builder& g, Registration registration, bool writes) {
  const bool plain = registration == Registration::AutogradFunction;  // takes no lists, defaults or keywords
  Schema schema{.name = fmt::format("op{}", g.draft.program().custom_ops.size())};
  const auto add = [&](SchemaType type, std::optional<Arg> fallback = {}, bool keyword_only = false) {
    schema.params.push_back(
        {fmt::format("{}{}", type.base == SchemaBase::Tensor ? "x" : "k", schema.params.size()),
         std::move(type), std::move(fallback), keyword_only});
  };
  for (int i = 0, count = g.rng.pick({1, 2, 2, 3}); i < count; ++i) {
    const bool written = writes && (i == 0 || g.rng.chance(0.35));
    add({.list = i > 0 && !plain && g.rng.chance(0.2),
         .alias = written ? std::string(1, static_cast<char>('a' + i)) : "",
         .written = written});
  }
  if (plain) {
    if (g.rng.chance(0.5)) add({.base = SchemaBase::Float});
  } else {
    if (g.rng.chance(0.2)) add({.optional = true}, Arg());
    bool keyword_only = false;
    for (int count = g.rng.pick({0, 1, 2, 3}); count > 0; --count) {
      keyword_only = keyword_only || g.rng.chance(0.2);
      switch (g.rng.below(4)) {
        case 0: add({.base = SchemaBase::Float, .optional = true}, Arg(), keyword_only); break;
        case 1: add({.base = SchemaBase::Bool}, Arg(g.rng.chance(0.5)), keyword_only); break;
        case 2: add({.base = SchemaBase::SymInt}, Arg(2), keyword_only); break;
        default: add({.base = SchemaBase::Float}, Arg(1.5), keyword_only);
      }
    }
  }
  if (!writes || g.rng.chance(0.3)) schema.returns.assign(g.rng.chance(0.15) ? 2 : 1, SchemaType{});
  if (schema.returns.size() == 1 && !plain && !writes) schema.returns[0].list = g.rng.chance(0.35);
  schema.returns_none = schema.returns.empty() && registration == Registration::Library && g.rng.chance(0.15);
  return schema;
}

Function with_parameters(size_t count) {
  return {.arity = static_cast<int>(count), .value_count = static_cast<int>(count)};
}

Arg first_tensor(Function& function, const Schema& schema, int slot) {
  return schema.params[slot].type.list ? append_op(function, "getitem", {Ref{slot}, Args{0}})
                                       : Arg(Ref{slot});
}

// Mixes the parameter into `value`, so that a wrong or a dropped argument shows in the result.
Arg mix_in(Function& function, const Schema& schema, int slot, const Arg& value) {
  const SchemaType& type = schema.params[slot].type;
  const std::string_view op = type.base == SchemaBase::Tensor ? "sub" : "mul";
  if (!type.optional && type.base != SchemaBase::Bool)
    return append_op(function, op, {value, first_tensor(function, schema, slot)});
  const Arg condition = type.optional ? append_op(function, "is_none", {Ref{slot}}) : Arg(Ref{slot});
  const Op& row = op_named(type.optional ? op : "neg");
  const Ref changed = function.new_value();
  const Node change{.op = &row,
                    .args = with_defaults(row, type.optional ? Args{value, Ref{slot}} : Args{value}),
                    .results = {changed}};
  const Ref result = function.new_value();
  function.body.nodes.push_back({.kind = NodeKind::Region,
                                 .args = {condition},
                                 .results = {result},
                                 .region = branch_region(),
                                 .blocks = {Block{{}, {value}}, Block{{change}, {changed}}}});
  return result;
}

Args packed(const Schema& schema, Args results) {
  return schema.returns.size() == 1 && schema.returns[0].list ? Args{Arg(std::move(results))} : results;
}

CustomOp draw_custom_op(Builder& g) {
  const bool writes = g.rng.chance(g.style.has(Theme::Grad) ? 0.2 : 0.55);
  const Registration registration = !writes && g.rng.chance(0.25) ? Registration::AutogradFunction
                                    : g.rng.chance(0.65)          ? Registration::CustomOp
                                                                  : Registration::Library;
  CustomOp op{.schema = draw_schema(g, registration, writes), .registration = registration};
  const Schema& schema = op.schema;
  const int params = static_cast<int>(schema.params.size());

  op.body = with_parameters(params);
  Arg value = append_op(op.body, "add", {Ref{0}, 1});
  for (int slot = 1; slot < params; ++slot) value = mix_in(op.body, schema, slot, value);
  for (int slot = 0; slot < params; ++slot) {
    if (!schema.params[slot].type.written) continue;
    const Op& row = op_named(g.rng.pick({"copy", "add", "sub"}));
    op.body.body.nodes.push_back({.op = &row,
                                  .form = Form::InPlace,
                                  .args = with_defaults(row, {first_tensor(op.body, schema, slot), value})});
  }
  // Contiguous results, because the shape function has to promise the strides too.
  Function shape = with_parameters(params);
  for (size_t i = 0; i < schema.returns.size(); ++i) {
    op.body.body.results.push_back(
        append_op(op.body, "contiguous", {i == 0 ? value : append_op(op.body, "neg", {value})}));
    shape.body.results.push_back(append_op(shape, "contiguous", {append_op(shape, "empty_like", {Ref{0}})}));
  }
  op.body.body.results = packed(schema, op.body.body.results);
  shape.body.results = packed(schema, shape.body.results);
  if (registration != Registration::AutogradFunction) op.shape = std::move(shape);
  if (writes) return op;

  // Not the true derivative, on purpose: a compiler that differentiates the body instead is then caught.
  Function backward = with_parameters(params + schema.returns.size());
  const Arg incoming =
      schema.returns[0].list ? append_op(backward, "getitem", {Ref{params}, Args{0}}) : Arg(Ref{params});
  Arg gradient = append_op(backward, "mul", {incoming, g.rng.chance(0.5) ? Arg(3) : Arg(Ref{0})});
  for (int slot = 1; slot < params; ++slot) {
    if (schema.params[slot].type.base != SchemaBase::Tensor)
      gradient = mix_in(backward, schema, slot, gradient);
  }
  for (const SchemaParam& param : schema.params) {
    const bool differentiable = param.type.base == SchemaBase::Tensor && !param.type.optional;
    backward.body.results.push_back(!differentiable   ? Arg()
                                    : param.type.list ? Arg(Args{gradient, None{}})
                                                      : gradient);
  }
  op.backward = std::move(backward);
  return op;
}

// A default is left out, passed, or replaced by another value.
void spell_arguments(Builder& g, const Schema& schema, Ref x, Node& call) {
  const Ref rows = g.rng.chance(0.3) && g.rank(x) > 0 && g.draft.is_writable(x) ? x : kNothing;
  const Ref first = rows == kNothing ? x : g.op("select", {rows, 0, 0});
  const auto operand = [&](bool written) {
    if (rows != kNothing && g.rng.chance(0.6)) return g.op("select", {rows, 0, g.rng.pick({1, -1})});
    return g.tensor({.dtypes = {g.dtype(first)}, .shape = g.shape(first), .writable = written});
  };
  const double defaults = g.rng.pick({0.3, 1.0});
  bool skipped = false;
  for (const SchemaParam& param : schema.params) {
    if (param.fallback && g.rng.chance(0.3)) {
      skipped = true;
      continue;
    }
    if (skipped || param.keyword_only) call.keywords.push_back(param.name);
    if (param.fallback && g.rng.chance(defaults)) {
      call.args.push_back(*param.fallback);
    } else if (param.type.base == SchemaBase::Tensor) {
      const Ref tensor = call.args.empty() ? first : operand(param.type.written);
      call.args.push_back(param.type.list ? Arg(Args{tensor, operand(param.type.written)}) : Arg(tensor));
    } else if (param.type.base == SchemaBase::SymInt) {
      call.args.push_back(g.rng.chance(0.5) ? Arg(3) : Arg(g.symbolic_int()));
    } else {
      call.args.push_back(param.type.base == SchemaBase::Bool ? Arg(g.rng.chance(0.5)) : g.vary(0.5, {}));
    }
  }
}

}  // namespace

void custom_op(Builder& g) {
  std::vector<CustomOp>& ops = g.draft.program().custom_ops;
  // Recorded calls refer to their ops, so the list never moves once it has any.
  if (ops.empty()) ops.reserve(kMostCustomOps);
  const bool define = ops.empty() || (ops.size() < ops.capacity() && g.rng.chance(0.4));
  if (define) ops.push_back(draw_custom_op(g));
  const Schema schema = ops[define ? ops.size() - 1 : g.rng.below(static_cast<int64_t>(ops.size()))].schema;
  const bool writes = !schema.params.empty() && schema.params[0].type.written;
  Ref x = g.tensor({.dtypes = kFloats, .writable = writes});
  if (writes && g.rng.chance(0.3)) x = draw_view(g, x);
  Node call{.kind = NodeKind::Custom, .callee = schema.name};
  spell_arguments(g, schema, x, call);
  bool tracked = false;
  for_each_ref(call.args, [&](const Arg& arg) { tracked = tracked || g.draft.requires_grad(arg.ref()); });
  // PyTorch has no gradients for an op that writes.
  const bool added = is_float(g.dtype(x)) && !(writes && tracked) && g.draft.add(std::move(call));
  if (!added && define) ops.pop_back();
  if (added && writes) g.outputs.emplace_back(g.rng.chance(0.6) ? consume(g, x) : x);
}

int64_t preloaded_count(const GrammarOptions& options) {
  return std::partition_point(options.foreign.begin(), options.foreign.end(), is_preloaded) -
         options.foreign.begin();
}

bool is_preloaded(const ForeignCall& call) { return call.op.find("::") != std::string::npos; }

void foreign_call(Builder& g) {
  const std::vector<ForeignCall>& calls = g.options.foreign;
  const int64_t own = preloaded_count(g.options);
  const int64_t among = own > 0 && g.rng.chance(0.7) ? own : static_cast<int64_t>(calls.size());
  const ForeignCall& sample = calls[g.rng.below(among)];
  call_foreign(g, sample, g.rng.chance(0.3));
}

void call_foreign(Builder& g, const ForeignCall& sample, bool own_values) {
  const DTypeSet floats = sample.dtypes & kFloats;
  const DType real = g.any_dtype(floats.empty() ? DTypeSet{DType::Float32} : floats);
  Node node = sample.function.body.nodes.at(0);
  const bool writes = node.results.empty();
  Environment operands;
  std::vector<Ref> state;
  for (const Tensor& operand : sample.operands) {
    Shape shape;
    for (int64_t size : operand.sizes) shape.push_back(fixed(size));
    Ref value = kNothing;
    // State that the op updates on the side, such as running statistics, gets an input to itself.
    const bool is_state = !writes && sample.written.at(operands.size());
    if (is_float(operand.dtype) && !own_values && !is_state) {
      value =
          g.tensor({.dtypes = {floats.empty() ? operand.dtype : real}, .shape = shape, .writable = writes});
      if (g.info(value).is_parameter && !g.style.only_listed_ops && g.rng.chance(0.3))
        value = g.op(g.rng.pick({"neg", "abs", "clone"}), {value});
    } else {
      value = g.new_input([&](Call& call, int /*index*/) {
        const Arg literal = call.literal(operand);
        if (g.style.has(Theme::Grad) && is_inexact(operand.dtype) && !writes && !is_state)
          call.emit("requires_grad", {literal});
        return literal;
      });
    }
    operands.emplace_back(value);
    if (is_state) state.push_back(value);
    if (writes && !g.info(value).is_parameter) g.outputs.emplace_back(value);
  }
  node.args = resolve(node.args, operands);
  const auto results = g.draft.add(std::move(node));
  for (Ref value : state) g.draft.forget(value);
  if (results && !results->empty() && !g.style.only_listed_ops && g.rng.chance(0.4))
    consume(g, g.rng.pick(*results));
}

}  // namespace diverge::grammar
