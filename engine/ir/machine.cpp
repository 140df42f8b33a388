#include "engine/ir/machine.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/ir/catalog/checks.h"

namespace diverge {
namespace {

// The types of the operands that take part in promotion. Those with a dtype set of their own are checked.
std::vector<OperandType> promoted_operands(const Machine& machine, const Op& op, const Args& args) {
  std::vector<OperandType> operands;
  const auto add = [&](const Param& param, const Arg& arg) {
    if (arg.is_none() && param.nullable) return;
    const OperandType type = type_of(machine, arg);
    if (param.kind != ParamKind::Operand && type.tier == Tier::Scalar) {
      throw InvalidProgram("{}: {} must be a tensor", op.name, param.name);
    }
    if (param.dtypes.empty()) {
      operands.push_back(type);
    } else if (!param.dtypes.contains(type.dtype)) {
      rows::reject_dtype(op, type.dtype,
                         fmt::format("{}: {} cannot be {}", op.name, param.name, name(type.dtype)));
    }
  };
  for (size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    if (param.kind == ParamKind::Tensor || param.kind == ParamKind::Operand) add(param, args[i]);
    if (param.kind != ParamKind::Tensors) continue;
    for (const Arg& item : args[i].list()) add(param, item);
  }
  return operands;
}

DType common_type(const Op& op, const std::vector<OperandType>& operands) {
  if (operands.empty() || (op.rule != DTypeRule::Same && op.rule != DTypeRule::First))
    return promote(operands);
  const DType first = operands.front().dtype;
  for (const OperandType& operand : operands) {
    if (op.rule == DTypeRule::Same && operand.tier != Tier::Scalar && operand.dtype != first) {
      throw InvalidProgram("{}: expected one dtype, but got {} and {}", op.name, name(first),
                           name(operand.dtype));
    }
  }
  return first;
}

OpTypes apply_dtype_rule(const Machine& machine, const Op& op, const Args& args) {
  DType type = common_type(op, promoted_operands(machine, op, args));
  const int requested = op.find_param("dtype");
  const bool overridden = requested >= 0 && !args[requested].is_none();
  if (overridden) type = args[requested].dtype();
  if (!op.dtypes.contains(type)) {
    rows::reject_dtype(op, type, fmt::format("{} is not implemented for {}", op.name, name(type)));
  }
  if (overridden) return {type, type};
  switch (op.rule) {
    case DTypeRule::ToFloat: type = is_inexact(type) ? type : DType::Float32; break;
    case DTypeRule::Accumulate: type = is_inexact(type) ? type : DType::Int64; break;
    case DTypeRule::ToBool: return {type, DType::Bool};
    case DTypeRule::ToReal: return {type, real_type(type)};
    case DTypeRule::ToLong: return {type, DType::Int64};
    default: break;
  }
  return {type, type};
}

}  // namespace

OperandType type_of(const Machine& machine, const Arg& arg) {
  if (arg.is<bool>()) return {DType::Bool, Tier::Scalar};
  if (arg.is<int64_t>()) return {DType::Int64, Tier::Scalar};
  if (arg.is<double>()) return {DType::Float64, Tier::Scalar};
  return machine.type(arg.ref());
}

bool is_tensor(const Machine& machine, const Arg& arg) {
  return arg.is<Ref>() && machine.type(arg.ref()).tier != Tier::Scalar;
}

Args emit_all(Machine& machine, std::string_view op, Args args) {
  const Op& row = op_named(op);
  return machine.apply(row, Form::Functional, with_defaults(row, std::move(args)));
}

Arg emit(Machine& machine, std::string_view op, Args args) {
  return std::move(emit_all(machine, op, std::move(args)).at(0));
}

OpTypes infer_types(const Machine& machine, const Op& op, const Args& args) {
  const OpTypes types = apply_dtype_rule(machine, op, args);
  rows::check_arguments(machine, op, args, types);
  return types;
}

int wrap_dim(int64_t dim, int rank) {
  const int64_t count = std::max(rank, 1);
  if (dim < -count || dim >= count)
    throw InvalidProgram("dimension {} is out of range for rank {}", dim, rank);
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

}  // namespace diverge
