// The part of rule.h that appends primitives. It brings operands into the form that graph.h asks for.
#include <algorithm>

#include "engine/compile/rules/builder.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

using symbolic::Symbol;

Term add(const Term& like, Primitive primitive, ValueIds operands, TensorType type) {
  return builder_of(like.machine()).add(std::move(primitive), std::move(operands), std::move(type));
}

ScalarOp on_bools(ScalarOp op) {
  if (op == ScalarOp::Add || op == ScalarOp::Max) return ScalarOp::Or;
  if (op == ScalarOp::Mul || op == ScalarOp::Min) return ScalarOp::And;
  return op;
}

Combiner for_dtype(Combiner combiner, DType dtype) {
  if (dtype != DType::Bool) return combiner;
  return combiner == Combiner::Sum ? Combiner::Max : combiner == Combiner::Prod ? Combiner::Min : combiner;
}

// The dtype of the tensors among the operands, or else the one that the scalars promote to.
DType operand_type(std::span<const Term> operands) {
  std::optional<DType> of_tensors;
  DType of_scalars = DType::Bool;
  for (const Term& operand : operands) {
    if (!operand.is_tensor()) {
      of_scalars = promote(of_scalars, operand.dtype());
    } else if (of_tensors.value_or(operand.dtype()) == operand.dtype()) {
      of_tensors = operand.dtype();
    } else {
      throw InternalError("a rule mixed {} and {}", name(*of_tensors), name(operand.dtype()));
    }
  }
  return of_tensors.value_or(of_scalars);
}

Term spread(const Term& operand, DType dtype, const Exprs& sizes) {
  if (operand.arg().is_number()) return add(operand, prim::Full{operand.arg()}, {}, {dtype, sizes});
  return broadcast_to(as_tensor(operand, dtype), sizes);
}

Exprs common_sizes(Machine& machine, const Terms& operands) {
  Exprs sizes;
  for (const Term& operand : operands) {
    if (operand.rank() == 0) continue;
    sizes = sizes.empty() ? sizes_of(operand) : broadcast_sizes(machine, sizes, sizes_of(operand));
  }
  return sizes;
}

symbolic::Range range_of(DType dtype) {
  if (dtype == DType::Int64) return {};
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::UInt8) return {0, 255};
  const int64_t half = int64_t{1} << (8 * element_size(dtype) - 1);
  return {-half, half - 1};
}

}  // namespace

Term as_tensor(const Term& operand, DType dtype) {
  Builder& builder = builder_of(operand.machine());
  if (operand.arg().is_number()) return builder.add(prim::Full{operand.arg()}, {}, {dtype, {}});
  if (const Expr* value = builder.find_integer(operand.arg()))
    return as_tensor(iota(builder, *value, {}), dtype);
  if (const SymbolicFloat* real = builder.find_real(operand.arg())) {
    return as_tensor(operand.with(Ref{real->tensor}), dtype);
  }
  if (operand.dtype() == dtype) return operand;
  return builder.add(prim::Convert{}, {value_of(operand)}, {dtype, sizes_of(operand)});
}

Term map(ScalarOp op, const Terms& operands) {
  const bool selects = op == ScalarOp::Select;
  const DType dtype = operand_type(std::span(operands).subspan(selects ? 1 : 0));
  const DType compute = selects ? dtype : math_type(dtype);
  Exprs sizes = common_sizes(operands.at(0).machine(), operands);
  ValueIds values;
  for (const Term& operand : operands) {
    values.push_back(value_of(spread(operand, selects && values.empty() ? DType::Bool : compute, sizes)));
  }
  const Term result = add(operands[0], prim::Map{dtype == DType::Bool ? on_bools(op) : op}, std::move(values),
                          {result_type(op, compute), std::move(sizes)});
  return as_tensor(result, result_type(op, dtype));
}

Term full(const Term& value, DType dtype, const Exprs& sizes) {
  for (const Expr& size : sizes) require(value.machine(), ge(size, 0), "a size is negative");
  return spread(value, dtype, sizes);
}

Term iota(Machine& machine, const Expr& value, const Exprs& sizes) {
  return builder_of(machine).add(prim::Iota{value}, {}, {DType::Int64, sizes});
}

Term reindex(const Term& tensor, Exprs index, Exprs sizes) {
  return add(tensor, prim::Reindex{std::move(index)}, {value_of(tensor)}, {tensor.dtype(), std::move(sizes)});
}

Term reshape(const Term& tensor, Exprs sizes) {
  return add(tensor, prim::Reshape{}, {value_of(tensor)}, {tensor.dtype(), std::move(sizes)});
}

Term bitcast(const Term& tensor, DType dtype, Exprs sizes) {
  return add(tensor, prim::Bitcast{}, {value_of(tensor)}, {dtype, std::move(sizes)});
}

Term update(const Term& base, const Term& source, Exprs index) {
  return add(base, prim::Update{std::move(index)},
             {value_of(base), value_of(as_tensor(source, base.dtype()))}, {base.dtype(), sizes_of(base)});
}

Term cat(const Terms& tensors, int dim) {
  Exprs sizes = sizes_of(tensors.at(0));
  sizes.at(dim) = 0;
  ValueIds values;
  for (const Term& tensor : tensors) {
    sizes[dim] = sizes[dim] + sizes_of(tensor).at(dim);
    values.push_back(value_of(tensor));
  }
  return add(tensors[0], prim::Cat{dim}, std::move(values), {tensors[0].dtype(), std::move(sizes)});
}

Term reduce(Combiner combiner, const Term& tensor, std::vector<int> dims, bool keepdim) {
  std::sort(dims.begin(), dims.end());
  const Exprs sizes = sizes_of(tensor);
  Exprs remaining;
  Exprs kept = sizes;
  Exprs index;
  for (int dim = 0; dim < sizes.size(); ++dim) {
    if (std::binary_search(dims.begin(), dims.end(), dim)) {
      kept[dim] = 1;
    } else {
      remaining.push_back(sizes[dim]);
      index.push_back(index_symbol(dim));
    }
  }
  const bool locates = combiner == Combiner::ArgMin || combiner == Combiner::ArgMax;
  const Term wide = as_tensor(tensor, math_type(tensor.dtype()));
  Term result = add(tensor, prim::Reduce{for_dtype(combiner, wide.dtype()), std::move(dims)},
                    {value_of(wide)}, {locates ? DType::Int64 : wide.dtype(), std::move(remaining)});
  if (!locates) result = as_tensor(result, tensor.dtype());
  return keepdim ? reindex(result, std::move(index), std::move(kept)) : result;
}

Term scan(Combiner combiner, const Term& tensor, int dim) {
  const Term wide = as_tensor(tensor, math_type(tensor.dtype()));
  const Term result = add(tensor, prim::Scan{for_dtype(combiner, wide.dtype()), dim}, {value_of(wide)},
                          {wide.dtype(), sizes_of(wide)});
  return as_tensor(result, tensor.dtype());
}

Term gather(const Term& source, const Terms& indices) {
  Exprs sizes = common_sizes(source.machine(), indices);
  ValueIds operands{value_of(source)};
  for (const Term& index : indices) operands.push_back(value_of(spread(index, DType::Int64, sizes)));
  return add(source, prim::Gather{}, std::move(operands), {source.dtype(), std::move(sizes)});
}

Term scatter(Combiner combiner, const Term& base, const Term& source, const Terms& indices) {
  const DType compute = combiner == Combiner::Replace ? base.dtype() : math_type(base.dtype());
  const Exprs sizes = sizes_of(source);
  ValueIds operands{value_of(as_tensor(base, compute)), value_of(as_tensor(source, compute))};
  for (const Term& index : indices) operands.push_back(value_of(spread(index, DType::Int64, sizes)));
  const Term result =
      add(base, prim::Scatter{for_dtype(combiner, compute)}, std::move(operands), {compute, sizes_of(base)});
  return as_tensor(result, base.dtype());
}

Term item(const Term& tensor) {
  Builder& builder = builder_of(tensor.machine());
  const DType dtype = tensor.dtype();
  if (is_complex(dtype)) throw Unsupported("item: the engine has no complex scalars");
  require(builder, eq(product(sizes_of(tensor)), 1), "item: the tensor must have one element");
  const Term element = reindex(tensor, Exprs(tensor.rank()), {});
  if (is_float(dtype))
    return tensor.with(builder.real({.tensor = value_of(as_tensor(element, DType::Float64))}));
  const ValueId operand = value_of(as_tensor(element, DType::Int64));
  const Expr symbol = builder.env().new_unbacked(range_of(dtype));
  builder.graph().instructions.push_back({prim::Item{symbol.as_symbol().value()}, {operand}, {}});
  return tensor.with(builder.integer(symbol, dtype == DType::Bool ? DType::Bool : DType::Int64));
}

Terms call_library(Builder& builder, Node call, const ValueIds& written, std::vector<TensorType> results,
                   std::vector<Symbol> binds) {
  prim::Library library{.binds = std::move(binds)};
  ValueIds operands;
  for_each_ref(call.args, [&](Arg& arg) {
    const Term operand(builder, arg);
    const ValueId value = value_of(as_tensor(operand, operand.dtype()));
    const int position =
        static_cast<int>(std::find(operands.begin(), operands.end(), value) - operands.begin());
    if (position == operands.size()) {
      operands.push_back(value);
      if (!operand.is_tensor()) library.scalars.push_back(position);
    }
    arg = Ref{position};
  });
  for (ValueId value : written) {
    library.written.push_back(
        static_cast<int>(std::find(operands.begin(), operands.end(), value) - operands.begin()));
    results.push_back(builder.graph().type(value));
  }
  library.call = std::make_shared<const Node>(std::move(call));
  ValueIds values;
  Terms terms;
  for (TensorType& type : results) {
    values.push_back(builder.graph().add_value(std::move(type)));
    terms.emplace_back(builder, Ref{values.back()});
  }
  builder.graph().instructions.push_back({std::move(library), std::move(operands), std::move(values)});
  return terms;
}

Terms library(Machine& machine, std::string_view op, Args args, const std::vector<TensorType>& results,
              const Exprs& binds) {
  std::vector<Symbol> symbols;
  for (const Expr& size : binds) symbols.push_back(size.as_symbol().value());
  const Op& row = op_named(op);
  return call_library(builder_of(machine), {.op = &row, .args = with_defaults(row, std::move(args))}, {},
                      results, std::move(symbols));
}

}  // namespace diverge::compile
