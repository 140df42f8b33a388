#include "engine/compile/capture/tracer.h"

#include <algorithm>
#include <limits>

#include "engine/compile/compiled_function.h"
#include "engine/ir/catalog/checks.h"

namespace diverge::compile {
namespace {

// What eager mode gives without computing anything, when an operand is a zero tensor. It shows: 0 * inf is 0.
struct Shortcut {
  double value = 0;
  bool is_zero = true;
};

std::optional<Shortcut> zero_shortcut(const Tracer& tracer, const Op& op, const Args& args) {
  if (args.size() < 2) return std::nullopt;
  const bool left = tracer.is_zero(args[0]);
  const bool right = tracer.is_zero(args[1]);
  if (!left && !right) return std::nullopt;
  if (op.name == "mul" || op.name == "outer") return Shortcut{};
  const bool is_dot = op.name == "dot" || op.name == "matmul";
  if (is_dot && tracer.rank(args[0].ref()) == 1 && tracer.rank(args[1].ref()) == 1) return Shortcut{};
  if ((op.name == "add" || op.name == "sub") && left && right) return Shortcut{};
  if (op.name != "div" || !args[2].is_none()) return std::nullopt;
  using Limits = std::numeric_limits<double>;
  return right ? Shortcut{left ? Limits::quiet_NaN() : Limits::infinity(), false} : Shortcut{};
}

ValueIds tensors_in(const Machine& machine, const Args& args) {
  ValueIds tensors;
  for_each_ref(args, [&](const Arg& arg) {
    if (is_tensor(machine, arg)) tensors.push_back(arg.ref().id);
  });
  return tensors;
}

}  // namespace

Tracer::Tracer(Joint& joint, Builder& builder, bool fullgraph)
    : MachineLayer(builder),
      builder_(builder),
      graph_(joint.graph),
      env_(joint.env),
      memory_(joint.memory),
      fullgraph_(fullgraph) {}

Args Tracer::apply(const Op& op, Form form, const Args& args) {
  if (form != Form::Functional) {
    overwrite(op, form, args);
    return {};
  }
  if (!op.is_tensor_op()) return apply_language(op, args);
  if (op.name == "as_strided") return strided_view(op, args);
  if (op.name == "as_strided_scatter") return strided_scatter(op, args);
  if (op.name == "contiguous") {
    const Geometry own = geometry(value_of({*this, args[0]}));
    if (has_format(env_, own, args[1].text() == "channels_last")) return {args[0]};
  }
  return compute(op, args);
}

Args Tracer::apply_language(const Op& op, const Args& args) {
  if (op.name == "graph_break") {
    if (fullgraph_) throw Declined("there is a graph break under fullgraph");
    return {};
  }
  if (op.name == "base") {
    const ValueId base = layout(value_of({*this, args[0]})).base;
    return {base < 0 ? Arg() : Arg(Ref{base})};
  }
  if (op.name == "storage_offset") return {builder_.integer(layout(value_of({*this, args[0]})).offset)};
  if (op.name == "stride") {
    const Exprs& strides = layout(value_of({*this, args[0]})).strides;
    if (strides.empty()) throw InvalidProgram("stride: the tensor has no dimensions");
    const int dim = wrap_dim(builder_.specialize(args[1]).integer(), static_cast<int>(strides.size()));
    return {builder_.integer(strides[dim])};
  }
  if (op.family == Family::Input && op.name != "tensor" && op.name != "zero_tensor") {
    throw Unsupported("{} belongs in the set-up of a call, and is not compiled", op.name);
  }
  return compute(op, args);
}

Args Tracer::compute(const Op& op, const Args& args) {
  const size_t first_instruction = graph_.instructions.size();
  const size_t first_value = graph_.values.size();
  Args results = builder_.apply(op, Form::Functional, args);
  const std::optional<Shortcut> shortcut = zero_shortcut(*this, op, args);
  if (shortcut) {
    const Term computed(builder_, results[0]);
    results[0] = full(computed.with(shortcut->value), computed.dtype(), sizes_of(computed));
  }
  const bool is_zero = op.name == "zero_tensor" || (shortcut && shortcut->is_zero);
  const bool may_alias = op.aliasing != Aliasing::Fresh && op.name != "contiguous" &&
                         !(op.name == "to" && builder_.decide(args[2]));
  for (Arg& result : results) {
    if (!is_tensor(*this, result)) continue;
    if (may_alias && result == args[0]) return results;
    if (op.family == Family::View && place_view(op, args[0].ref().id, result.ref().id, first_instruction))
      continue;
    // A rule may give back what it was given, or one value twice.
    if (result.ref().id < first_value || memory_.find(result.ref().id) != nullptr) {
      const Term same(builder_, result);
      result = reshape(same, sizes_of(same));
    }
    const ValueId value = result.ref().id;
    allocate(value,
             is_zero ? contiguous_layout(env_, graph_.type(value).sizes) : fresh_layout(op, args, value),
             is_zero);
  }
  enclose(op, args, results, first_instruction);
  return results;
}

bool Tracer::place_view(const Op& op, ValueId operand, ValueId result, size_t first_instruction) {
  const auto view = std::find_if(graph_.instructions.begin() + first_instruction, graph_.instructions.end(),
                                 [&](const Instruction& one) { return one.results == ValueIds{result}; });
  if (view == graph_.instructions.end()) throw InternalError("the rule of {} gave no view", op.name);
  std::optional<Geometry> found = view_geometry(env_, graph_, op, *view, geometry(operand));
  if (!found) return false;
  const Layout& parent = layout(operand);
  // Only a view that gradients pass through has a base.
  const ValueId base = !op.differentiable ? -1 : parent.base >= 0 ? parent.base : operand;
  place(result, {parent.storage, std::move(found->strides), std::move(found->offset), base, parent.window});
  return true;
}

Dense Tracer::fresh_layout(const Op& op, const Args& args, ValueId result) {
  const Exprs& sizes = graph_.type(result).sizes;
  ResultLayout kind = builder_.rule(op).layout;
  if (op.name == "clone" || op.name == "contiguous") {
    if (args[1].text() == "channels_last") return channels_last_layout(sizes);
    if (args[1].text() == "contiguous_format") kind = ResultLayout::Contiguous;
  }
  if (kind == ResultLayout::Contiguous || sizes.empty()) return contiguous_layout(env_, sizes);
  if (kind == ResultLayout::Preserve) return preserved_layout(env_, geometry(args[0].ref().id));
  std::vector<Geometry> operands;
  for (ValueId operand : tensors_in(*this, args)) operands.push_back(geometry(operand));
  return pointwise_layout(env_, sizes, operands);
}

Args Tracer::strided_view(const Op& op, Args args) {
  const ValueId operand = value_of({*this, args[0]});
  if (args[3].is_none()) args[3] = builder_.integer(layout(operand).offset);
  args[0] = Ref{flat_like(operand)};
  const Args results = compute(op, args);
  memory_.layouts[results[0].ref().id]->base = layout(operand).base >= 0 ? layout(operand).base : operand;
  return results;
}

// It writes into a copy of the whole storage, unless the operand is expanded: then into a contiguous copy.
Args Tracer::strided_scatter(const Op& op, Args args) {
  const ValueId operand = value_of({*this, args[0]});
  const Geometry own = geometry(operand);
  for (int dim = 0; dim < own.rank(); ++dim) {
    const Cond repeats = gt(own.sizes[dim], 1) && gt(product(own.sizes), 0);
    if (!env_.decide_or_false(eq(own.strides[dim], 0)) || env_.try_decide(repeats) == false) continue;
    env_.presume(repeats, "as_strided_scatter presumed that an expanded operand repeats its elements");
    return compute(op, args);
  }
  if (args[4].is_none()) args[4] = builder_.integer(own.offset);
  args[0] = Ref{flat_like(operand)};
  const size_t first_instruction = graph_.instructions.size();
  const Term contents(builder_, builder_.apply(op, Form::Functional, args).at(0));
  const Term result = reindex(contents, {position_in_storage(layout(operand))}, own.sizes);
  allocate(value_of(result), contiguous_layout(env_, own.sizes));
  enclose(op, args, {result}, first_instruction);
  return {result};
}

void Tracer::overwrite(const Op& op, Form form, const Args& args) {
  const Term destination(builder_, form == Form::Out ? args.back() : args.front());
  const ValueId target = value_of(destination);
  const Args operands(args.begin(), args.begin() + static_cast<ptrdiff_t>(op.params.size()));
  const size_t first_instruction = graph_.instructions.size();
  const Term result(builder_, builder_.apply(op, Form::Functional, operands).at(0));
  rows::check_written_type(builder_, op, args, result.dtype(), destination.dtype());
  const Exprs sizes = sizes_of(destination);
  const Exprs computed = sizes_of(result);
  Cond fits(sizes.size() == computed.size());
  for (size_t dim = 0; dim < std::min(sizes.size(), computed.size()); ++dim) {
    if (sizes[dim] != computed[dim]) fits = fits && eq(sizes[dim], computed[dim]);
  }
  if (form == Form::Out) {
    if (env_.try_decide(fits) == false) throw Unsupported("{}: an out= tensor is not resized", op.name);
    env_.presume(fits, "an out= tensor was presumed to need no resizing");
  }
  require(builder_, fits, "the result of an in-place op does not have the sizes of its destination");
  const Term source = reshape(as_tensor(result, destination.dtype()), sizes);
  enclose(op, operands, {source}, first_instruction);
  write(target, value_of(source));
}

void Tracer::write(ValueId destination, ValueId source) {
  const int storage = layout(destination).storage;
  if (memory_.storages[storage].is_zero) throw InvalidProgram("a zero tensor is immutable");
  const bool stores_bools = graph_.type(flat(storage)).dtype == DType::Bool;
  if (stores_bools != (graph_.type(destination).dtype == DType::Bool)) {
    throw Declined("memory is written that is seen both as bools and as bytes that need not be 0 or 1");
  }
  ValueIds& written = memory_.storages[storage].written;
  const ValueId window = layout(destination).window;
  if (std::count(written.begin(), written.end(), window) == 0) written.push_back(window);
  graph_.instructions.push_back({prim::Write{}, {destination, source}, {}});
}

ValueId Tracer::flat(int storage) {
  StorageInfo& info = memory_.storages[storage];
  if (info.flat >= 0) return info.flat;
  if (info.root >= 0) {
    info.flat = flatten_in_order(graph_, info.root, info.order);
  } else if (info.is_zero) {
    info.flat = graph_.add(prim::Full{0}, {}, info.slot_contents);
  } else {
    info.flat = graph_.add_value(info.slot_contents);  // capture makes it an input
  }
  place(info.flat, {.storage = storage, .strides = {1}, .window = info.flat});
  return info.flat;
}

ValueId Tracer::flat_like(ValueId value) {
  const int storage = layout(value).storage;
  const Term whole(builder_, Ref{flat(storage)});
  const DType dtype = graph_.type(value).dtype;
  if (dtype == whole.dtype()) return value_of(whole);
  const Expr count = floor_div(sizes_of(whole)[0] * element_size(whole.dtype()), element_size(dtype));
  const Expr used = exact_div(count * element_size(dtype), element_size(whole.dtype()));
  const ValueId recast = value_of(bitcast(reindex(whole, {index_symbol(0)}, {used}), dtype, {count}));
  place(recast, {.storage = storage, .strides = {1}, .window = value_of(whole)});
  return recast;
}

void Tracer::enclose(const Op& op, const Args& args, const Args& results, size_t first) {
  std::vector<Instruction>& instructions = graph_.instructions;
  if (first == instructions.size()) return;
  prim::Composite composite{&op,
                            {std::make_move_iterator(instructions.begin() + static_cast<ptrdiff_t>(first)),
                             std::make_move_iterator(instructions.end())}};
  instructions.resize(first);
  instructions.push_back({std::move(composite), tensors_in(*this, args), tensors_in(*this, results)});
}

void Tracer::allocate(ValueId value, Dense dense, bool is_zero) {
  const int storage = static_cast<int>(memory_.storages.size());
  memory_.storages.push_back({.root = value, .order = std::move(dense.order), .is_zero = is_zero});
  place(value, {.storage = storage, .strides = std::move(dense.strides), .window = value});
}

void Tracer::place(ValueId value, Layout layout) {
  if (value >= memory_.layouts.size()) memory_.layouts.resize(value + 1);
  memory_.layouts[value] = std::move(layout);
}

const Layout& Tracer::layout(ValueId value) const {
  const Layout* found = memory_.find(value);
  if (found == nullptr) throw InternalError("%{} has no layout", value);
  return *found;
}

Geometry Tracer::geometry(ValueId value) const {
  return {graph_.type(value).sizes, layout(value).strides, layout(value).offset};
}

bool Tracer::is_zero(const Arg& arg) const {
  const Layout* found = arg.is<Ref>() ? memory_.find(arg.ref().id) : nullptr;
  return found != nullptr && memory_.storages[found->storage].is_zero;
}

void Tracer::roll_back(Checkpoint checkpoint) {
  graph_.instructions.resize(checkpoint.instructions);
  memory_ = std::move(checkpoint.memory);
}

}  // namespace diverge::compile
