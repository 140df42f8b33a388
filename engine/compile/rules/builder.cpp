#include "engine/compile/rules/builder.h"

#include "engine/compile/compiled_function.h"

namespace diverge::compile {
namespace {

// A rule branches on these, so it needs their values.
bool must_be_literal(ParamKind kind) {
  return kind == ParamKind::Flag || kind == ParamKind::Dim || kind == ParamKind::Dims;
}

bool has_ref(const Arg& arg) {
  if (arg.is<Ref>()) return true;
  bool found = false;
  if (const Args* children = arg.children()) for_each_ref(*children, [&](const Arg&) { found = true; });
  return found;
}

}  // namespace

void RuleTable::add(std::string_view op, std::function<Results(const Call&)> build, ResultLayout layout) {
  rules_.resize(catalog().size());
  rules_[op_named(op).index] = {std::move(build), layout};
}

const Rule* RuleTable::find(const Op& op) const {
  return op.index < rules_.size() && rules_[op.index].build ? &rules_[op.index] : nullptr;
}

Terms Call::list(int position) const {
  const Args* items = args[position].get_if<Args>();
  if (items == nullptr) return {(*this)[position]};
  Terms terms;
  terms.reserve(items->size());
  for (const Arg& item : *items) terms.push_back(term(item));
  return terms;
}

Expr Call::integer(int position) const { return to_expr((*this)[position]); }

Exprs Call::integers(int position) const {
  Exprs values;
  for (const Term& item : list(position)) values.push_back(to_expr(item));
  return values;
}

Builder::Builder(Graph& graph, ShapeEnv& env, const RuleTable& rules, Features features)
    : graph_(graph), env_(env), rules_(rules), features_(features) {}

const Rule& Builder::rule(const Op& op) const {
  const Rule* found = rules_.find(op);
  if (found == nullptr) throw InternalError("there is no rule for {}", op.name);
  return *found;
}

std::optional<Args> Builder::with_literals(const Op& op, const Args& args) {
  std::optional<Args> settled;
  for (size_t i = 0; i < op.params.size(); ++i) {
    if (!must_be_literal(op.params[i].kind) || !has_ref(args[i])) continue;
    Args literal{args[i]};
    for_each_ref(literal, [&](Arg& scalar) { scalar = specialize(scalar); });
    if (!settled) settled = args;
    (*settled)[i] = literal[0];
  }
  return settled;
}

Args Builder::apply(const Op& op, Form form, const Args& args) {
  if (form != Form::Functional) throw InternalError("a rule may not write, but one called {}_", op.name);
  if (const std::optional<Args> settled = with_literals(op, args)) return apply(op, form, *settled);
  const OpTypes types = op.is_tensor_op() ? infer_types(*this, op, args) : OpTypes{};
  // Whether a float fits into an integer tensor is checked on its value.
  for (size_t i = 0; op.is_tensor_op() && is_integer(types.compute) && i < op.params.size(); ++i) {
    if (const SymbolicFloat* real = find_real(args[i]); real == nullptr || !real->hint) continue;
    Args settled = args;
    settled[i] = specialize(args[i]);
    return apply(op, form, settled);
  }
  const size_t before = graph_.instructions.size();
  Args results = rule(op).build({*this, op, args, types}).values;
  // The length of an expansion tells the rule's paths apart.
  features_.note(op.name, mix(static_cast<uint64_t>(types.compute), graph_.instructions.size() - before));
  return results;
}

Args Builder::apply_custom(const Program& /*program*/, const CustomOp& op, const Args& /*args*/) {
  throw InternalError("a rule called the custom op {}", op.schema.name);
}

OperandType Builder::type(Ref value) const {
  const TensorType& type = graph_.type(value.id);
  if (value.id < scalars_.size() && scalars_[value.id].index() != 0) return {type.dtype, Tier::Scalar};
  return {type.dtype, type.sizes.empty() ? Tier::ZeroDim : Tier::Dimensioned};
}

Arg Builder::size(Ref tensor, int dim) { return integer(graph_.type(tensor.id).sizes.at(dim)); }

bool Builder::decide(const Arg& condition) {
  if (condition.is_none()) return false;
  if (const Expr* value = find_integer(condition)) return env_.decide(Cond(*value));
  if (is_tensor(*this, condition)) return decide(item({*this, condition}));
  const SymbolicFloat* real = find_real(condition);
  if (real != nullptr && !real->hint)
    throw DataDependent("cannot determine whether a float from data is zero");
  return specialize(condition).number() != 0;
}

bool Builder::decide_or_false(const Arg& condition) {
  if (const Expr* value = find_integer(condition)) return env_.decide_or_false(Cond(*value));
  const SymbolicFloat* real = find_real(condition);
  if ((real != nullptr && !real->hint) || is_tensor(*this, condition)) return false;
  return decide(condition);
}

Term Builder::add(Primitive primitive, ValueIds operands, TensorType type) {
  if (type.rank() > kMaxRank) throw Unsupported("rank {} is above the limit of {}", type.rank(), kMaxRank);
  return {*this, Ref{graph_.add(std::move(primitive), std::move(operands), std::move(type))}};
}

Arg Builder::integer(Expr value, DType dtype) {
  // Each use of a value can double the cost of the next, so one that has grown this large is guarded instead.
  constexpr int64_t kLargestSymbolic = 400;
  if (tree_size(value) > kLargestSymbolic && env_.hint(value)) value = env_.specialize(value);
  if (!value.is_constant()) value = env_.simplify(value);
  if (!value.is_constant()) return add_scalar(dtype, std::move(value));
  return dtype == DType::Bool ? Arg(value.constant() != 0) : Arg(value.constant());
}

Arg Builder::real(SymbolicFloat value) { return add_scalar(DType::Float64, std::move(value)); }

Arg Builder::add_scalar(DType dtype, Scalar value) {
  const ValueId id = graph_.add_value({dtype, {}});
  scalars_.resize(id + 1);
  scalars_[id] = std::move(value);
  return Ref{id};
}

const Builder::Scalar* Builder::find_scalar(const Arg& arg) const {
  const Ref* ref = arg.get_if<Ref>();
  return ref != nullptr && ref->id < scalars_.size() ? &scalars_[ref->id] : nullptr;
}

const Expr* Builder::find_integer(const Arg& arg) const { return std::get_if<Expr>(find_scalar(arg)); }

const SymbolicFloat* Builder::find_real(const Arg& arg) const {
  return std::get_if<SymbolicFloat>(find_scalar(arg));
}

Arg Builder::specialize(const Arg& scalar) {
  if (const Expr* value = find_integer(scalar))
    return integer(constant(*this, *value), type(scalar.ref()).dtype);
  const SymbolicFloat* real = find_real(scalar);
  if (real == nullptr) {
    if (scalar.is<Ref>()) throw InvalidProgram("expected a Python scalar, but got a tensor");
    return scalar;
  }
  if (!real->hint) throw Declined("a float that was computed from data is needed as a constant");
  for (const Expr& value : real->integers) env_.specialize(value);
  specialized_arguments_.insert(specialized_arguments_.end(), real->arguments.begin(), real->arguments.end());
  return *real->hint;
}

Builder& builder_of(Machine& machine) { return static_cast<Builder&>(machine); }

ValueId value_of(const Term& tensor) {
  if (!tensor.is_tensor()) throw InvalidProgram("expected a tensor, but got {}", to_string(tensor.arg()));
  return tensor.arg().ref().id;
}

}  // namespace diverge::compile
