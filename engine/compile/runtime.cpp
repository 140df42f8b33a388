#include "engine/compile/runtime.h"

#include <algorithm>
#include <cstring>

#include "engine/ir/interpreter.h"

namespace diverge::compile {
namespace {

using symbolic::Bindings;

// A tensor that is nothing but its elements.
Tensor plain(const Tensor& tensor) {
  return {tensor.storage, tensor.dtype, tensor.sizes, tensor.strides, tensor.offset};
}

Tensor boxed(const Value& scalar) {
  const Arg literal = literal_of(scalar);
  const DType dtype = literal.is<double>() ? DType::Float64 : literal.is<bool>() ? DType::Bool : DType::Int64;
  Tensor tensor = allocate(dtype, {});
  if (literal.is<double>()) {
    write_doubles(tensor, {literal.number()});
  } else {
    write_integers(tensor, {literal.integer()});
  }
  return tensor;
}

Value unboxed(const Tensor& tensor) {
  if (tensor.dtype == DType::Float64) return read_doubles(tensor)[0];
  const int64_t value = read_integers(tensor)[0];
  return tensor.dtype == DType::Bool ? Value(value != 0) : Value(value);
}

bool fills_storage(const Tensor& tensor) {
  return !tensor.is_zero() && tensor.strides == contiguous_strides(tensor.sizes) && tensor.offset == 0 &&
         tensor.storage->size == tensor.numel() * element_size(tensor.dtype);
}

std::vector<Tensor> run_library_step(const Context& context, const prim::Library& library,
                                     const std::vector<Tensor>& operands) {
  std::vector<Value> values;
  // A custom op gets copies, so that one which breaks its schema cannot corrupt the graph's buffers.
  const bool is_custom = library.call->kind == NodeKind::Custom;
  for (const Tensor& operand : operands) values.emplace_back(is_custom ? snapshot(operand) : operand);
  for (int position : library.scalars) values[position] = unboxed(operands[position]);
  std::vector<Value> returned = context.library(*library.call, values);
  for (int position : library.written) returned.push_back(values[position]);

  std::vector<Tensor> results;
  for (const Value& value : returned) {
    if (std::holds_alternative<std::monostate>(value)) continue;
    const Tensor tensor =
        std::holds_alternative<Tensor>(value) ? plain(std::get<Tensor>(value)) : boxed(value);
    const auto shares = [&](const Tensor& other) { return other.storage == tensor.storage; };
    const bool is_own = std::none_of(operands.begin(), operands.end(), shares) &&
                        std::none_of(results.begin(), results.end(), shares);
    results.push_back(is_own && fills_storage(tensor) ? tensor : snapshot(tensor));
  }
  return results;
}

Tensor fed(const Feed& feed, const CallInputs& inputs) {
  if (feed.kind == Feed::Kind::Float) return boxed(inputs.arguments()[feed.index].value);
  const Tensor& tensor = inputs.tensor(feed.index);
  if (feed.kind == Feed::Kind::Tensor) return plain(tensor);
  return {tensor.storage, tensor.dtype, {tensor.storage->size / element_size(tensor.dtype)}, {1}};
}

// Builds views and outputs from what one run of a graph gave.
struct Epilogue {
  const CallInputs* inputs;  // null for the backward, whose outputs are never on a slot
  const std::vector<Tensor>& results;
  const Bindings& bindings;

  Tensor tensor(const View& view) const {
    Tensor made{nullptr, view.dtype, evaluate(view.geometry.sizes, bindings),
                evaluate(view.geometry.strides, bindings), evaluate(view.geometry.offset, bindings)};
    int64_t end = made.offset + 1;
    for (int dim = 0; dim < made.rank(); ++dim) end += (made.sizes[dim] - 1) * made.strides[dim];
    const int64_t bytes = count_elements(made.sizes) == 0 ? 0 : end * element_size(made.dtype);
    switch (view.home) {
      case View::Home::Slot: made.storage = inputs->tensor(view.index).storage; break;
      case View::Home::Result: made.storage = results.at(view.index).storage; break;
      case View::Home::Zero: made.storage = std::make_shared<Storage>(Storage{nullptr, bytes}); break;
    }
    if (bytes > 0 && (made.offset < 0 || bytes > made.storage->size)) {
      throw InternalError("a view reaches outside its storage");
    }
    return made;
  }

  Value value(const Output& output) const {
    switch (output.kind) {
      case Output::Kind::Literal:
        if (output.literal.is<bool>()) return output.literal.boolean();
        if (output.literal.is<int64_t>()) return output.literal.integer();
        return output.literal.is_none() ? Value() : Value(output.literal.number());
      case Output::Kind::Int: return evaluate(output.integer, bindings);
      case Output::Kind::Bool: return evaluate(output.integer, bindings) != 0;
      case Output::Kind::Float: return unboxed(tensor(output.components[0]));
      case Output::Kind::Tensor: break;
    }
    Tensor first = tensor(output.components[0]);
    first.requires_grad = output.requires_grad;
    if (output.components.size() > 1)
      first.twin = std::make_shared<const Tensor>(tensor(output.components[1]));
    return first;
  }

  void write_back(const WriteBack& write) const {
    const Tensor destination = tensor(write.destination);
    const Tensor& source = results.at(write.result);
    if (destination.sizes != source.sizes || destination.is_zero())
      throw InternalError("a write-back does not fit");
    const int size = element_size(destination.dtype);
    const std::byte* next = source.data();
    for (int64_t offset : element_offsets(destination)) {
      std::memcpy(destination.storage->bytes.get() + offset * size, next, size);
      next += size;
    }
  }

  std::vector<Value> values(const std::vector<Output>& outputs) const {
    std::vector<Value> all;
    all.reserve(outputs.size());
    for (const Output& output : outputs) all.push_back(value(output));
    return all;
  }
};

void raise_if_failed(const DeferredFailure& failure) {
  switch (failure.kind) {
    case DeferredFailure::Kind::None: return;
    case DeferredFailure::Kind::Invalid: throw InvalidProgram(failure.message);
    case DeferredFailure::Kind::Unsupported: throw Unsupported(failure.message);
    case DeferredFailure::Kind::Declined: throw Declined(failure.message);
    case DeferredFailure::Kind::DataDependent: throw DataDependent(failure.message);
    case DeferredFailure::Kind::BranchOnData: throw BranchOnData(failure.message);
  }
}

}  // namespace

std::vector<Tensor> Runtime::run(Direction direction, const std::vector<Tensor>& inputs, Bindings& bindings) {
  std::optional<loops::Executable>& executable = direction == Direction::Forward ? forward_ : backward_;
  if (!executable) executable.emplace(compile_kernels(unit_, direction, context_));
  std::vector<Tensor> results;
  try {
    run_stage("run", [&] {
      results = executable->run(inputs, bindings,
                                [&](const prim::Library& library, const std::vector<Tensor>& operands) {
                                  return run_library_step(context_, library, operands);
                                });
    });
  } catch (const InvalidProgram&) {
    decline_if_presumed(unit_.env_of(direction), bindings);
    throw;
  }
  return results;
}

CallResult Runtime::call(const CallInputs& inputs, Bindings bindings) {
  const Interface& interface = unit_.interface;
  std::vector<Tensor> feeds;
  feeds.reserve(interface.feeds.size());
  for (const Feed& feed : interface.feeds) feeds.push_back(fed(feed, inputs));
  const std::vector<Tensor> results = run(Direction::Forward, feeds, bindings);

  CallResult result;
  run_stage("run", [&] {
    const Epilogue epilogue{&inputs, results, bindings};
    for (const WriteBack& write : interface.write_backs) epilogue.write_back(write);
    result.outputs = epilogue.values(interface.outputs);
  });
  if (std::any_of(interface.outputs.begin(), interface.outputs.end(),
                  [](const Output& one) { return one.requires_grad; })) {
    result.backward = [self = shared_from_this(), bindings = std::move(bindings),
                       saved = std::vector(results.begin() + interface.results, results.end())](
                          const std::vector<Value>& cotangents) {
      return self->backward(cotangents, saved, bindings);
    };
  }
  return result;
}

std::vector<Value> Runtime::backward(const std::vector<Value>& cotangents, const std::vector<Tensor>& saved,
                                     Bindings bindings) {
  const Interface& interface = unit_.interface;
  raise_if_failed(interface.backward_failure);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < interface.outputs.size(); ++i) {
    if (!interface.outputs[i].requires_grad) continue;
    const View& output = interface.outputs[i].components[0];
    const Tensor* given = std::get_if<Tensor>(&cotangents.at(i));
    if (given != nullptr && given->twin)
      throw Unsupported("a compiled backward takes no pair as a cotangent");
    const bool is_zero = given == nullptr || given->is_zero();
    inputs.push_back(is_zero ? allocate(output.dtype, evaluate(output.geometry.sizes, bindings))
                             : plain(*given));
  }
  inputs.insert(inputs.end(), saved.begin(), saved.end());
  const std::vector<Tensor> results = run(Direction::Backward, inputs, bindings);
  std::vector<Value> gradients;
  run_stage("run", [&] { gradients = Epilogue{nullptr, results, bindings}.values(interface.gradients); });
  return gradients;
}

}  // namespace diverge::compile
