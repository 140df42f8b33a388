// A custom op is a library call, of which the compiler knows only the schema and the results' metadata. That
// comes from a speculative trace of the shape function, or else of the body, which is then rolled back.
#include <algorithm>

#include "engine/compile/capture/tracer.h"
#include "engine/compile/compiled_function.h"
#include "engine/ir/interpreter.h"

namespace diverge::compile {
namespace {

// The tensors among the arguments that the schema says are written, or else among all of them.
ValueIds tensors_of(const Machine& machine, const Schema& schema, const Args& args, bool written_only) {
  ValueIds tensors;
  for (size_t i = 0; i < args.size(); ++i) {
    if (written_only && !schema.params[i].type.written) continue;
    for (const Arg& item : flatten({args[i]})) {
      if (is_tensor(machine, item) && std::count(tensors.begin(), tensors.end(), item.ref().id) == 0) {
        tensors.push_back(item.ref().id);
      }
    }
  }
  return tensors;
}

// Whether the speculative trace made a symbol that `value` depends on. Nothing will bind such a symbol.
bool is_speculative(const Expr& value, size_t known_symbols) {
  const std::vector<symbolic::Symbol> symbols = symbols_of(value);
  return !symbols.empty() && symbols.back().id >= known_symbols;
}

Node call_node(const Schema& schema, const Args& args) {
  Node call{.kind = NodeKind::Custom, .callee = schema.name, .args = args};
  for (const SchemaParam& param : schema.params) {
    if (param.keyword_only) call.keywords.push_back(param.name);
  }
  return call;
}

// An autograd.Function is traced through, and so is what copies of the arguments could not express: a result
// that is an alias, or a written argument that shares memory with another.
bool is_traced_through(const Tracer& tracer, const CustomOp& op, const Args& args) {
  if (op.registration == Registration::AutogradFunction) return true;
  const std::vector<SchemaType>& returns = op.schema.returns;
  if (std::any_of(returns.begin(), returns.end(),
                  [](const SchemaType& type) { return !type.alias.empty(); })) {
    return true;
  }
  for (ValueId written : tensors_of(tracer, op.schema, args, true)) {
    for (ValueId other : tensors_of(tracer, op.schema, args, false)) {
      if (other != written && tracer.layout(other).storage == tracer.layout(written).storage) return true;
    }
  }
  return false;
}

}  // namespace

Args Tracer::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  if (is_traced_through(*this, op, args)) {
    if (op.kernel) throw Declined("{} aliases its arguments, and has no body to trace", op.schema.name);
    return flatten(interpret(program, op.body, args, *this));
  }
  if (op.kernel && !op.shape && !op.schema.returns.empty()) {
    throw Declined("{} has no shape function", op.schema.name);
  }

  Checkpoint before = checkpoint();
  const size_t known_symbols = env_.symbols().size();
  Args results;
  if (!op.schema.returns.empty())
    results = flatten(interpret(program, op.shape ? *op.shape : op.body, args, *this));
  std::vector<TensorType> types;
  std::vector<Dense> layouts;
  std::vector<symbolic::Symbol> binds;
  for (const Arg& result : results) {
    if (result.is_none()) continue;
    const Term traced(builder_, result);
    TensorType& type = types.emplace_back(TensorType{traced.dtype(), sizes_of(traced)});
    const size_t bound = binds.size();
    for (Expr& size : type.sizes) {
      if (!is_speculative(size, known_symbols)) continue;
      size = env_.new_unbacked({.low = 0});
      binds.push_back(size.as_symbol().value());
    }
    // A shape function that says "contiguous" promises nothing about the stride of a dimension of size 1.
    const bool keeps_strides = traced.is_tensor() && binds.size() == bound &&
                               !(op.shape && is_contiguous(env_, geometry(value_of(traced))));
    layouts.push_back(keeps_strides ? preserved_layout(env_, geometry(value_of(traced)))
                                    : contiguous_layout(env_, type.sizes));
  }
  roll_back(std::move(before));

  const ValueIds written = tensors_of(*this, op.schema, args, true);
  const Terms values =
      call_library(builder_, call_node(op.schema, args), written, std::move(types), std::move(binds));
  size_t next = 0;
  for (Arg& result : results) {
    if (result.is_none()) continue;
    const Expr* integer = builder_.find_integer(result);
    if (is_tensor(*this, result)) {
      result = values[next];
      allocate(result.ref().id, std::move(layouts[next]));
    } else if (result.is<Ref>() && (integer == nullptr || is_speculative(*integer, known_symbols))) {
      result = item(values[next]);
    }
    ++next;
  }
  for (ValueId destination : written) write(destination, value_of(values[next++]));
  return results;
}

}  // namespace diverge::compile
