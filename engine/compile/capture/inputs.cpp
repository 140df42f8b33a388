#include "engine/compile/capture/inputs.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace diverge::compile {
namespace {

using symbolic::Source;
using Property = Source::Property;

class InputTracer {
 public:
  InputTracer(Compilation& compilation, Machines& machines)
      : compilation_(compilation),
        machines_(machines),
        inputs_(*compilation.inputs),
        slots_(inputs_.signature().slots),
        graph_(compilation.joint.graph),
        env_(compilation.joint.env) {}

  TracedInputs run() {
    traced_.values.assign(slots_.size(), -1);
    storages_.assign(slots_.size(), -1);
    traced_.arguments.resize(inputs_.arguments().size());
    for (int position = 0; position < slots_.size(); ++position) {
      const Slot& slot = slots_[position];
      if (slot.of_twin) continue;
      add_tensor(position);
      if (!slot.of_base) traced_.arguments[slot.argument] = Ref{traced_.values[position]};
    }
    for (int position = 0; position < traced_.arguments.size(); ++position) {
      const Value& value = inputs_.arguments()[position].value;
      if (!std::holds_alternative<Tensor>(value)) traced_.arguments[position] = scalar(position, value);
    }
    for (ValueId value : traced_.values) compilation_.geometries.push_back(machines_.tracer.geometry(value));
    return std::move(traced_);
  }

 private:
  bool observe(const Source& source, int64_t value) { return compilation_.dynamism->observe(source, value); }

  ValueId feed(TensorType type, Feed feed) {
    graph_.inputs.push_back(graph_.add_value(std::move(type)));
    compilation_.unit.interface.feeds.push_back(std::move(feed));
    return graph_.inputs.back();
  }

  Arg scalar(int position, const Value& value) {
    const Source source{position, Property::Value};
    if (const auto* integer = std::get_if<int64_t>(&value); integer != nullptr && observe(source, *integer)) {
      return machines_.builder.integer(env_.new_backed(*integer, source));
    }
    const auto* real = std::get_if<double>(&value);
    if (real != nullptr && observe(source, std::bit_cast<int64_t>(*real))) {
      const ValueId tensor = feed({DType::Float64, {}}, {Feed::Kind::Float, position});
      return machines_.builder.real({.tensor = tensor, .hint = *real, .arguments = {position}});
    }
    compilation_.specialized.push_back(position);
    return literal_of(value);
  }

  Expr size(const Slot& slot, const Tensor& tensor, int dim) {
    const int64_t hint = tensor.sizes[dim];
    const Source source = slot.source(Property::Size, dim);
    const Mark mark = tensor.marks.empty() ? Mark::None : tensor.marks[dim];
    const bool varies = observe(source, hint);
    if (mark == Mark::Unbacked && !slot.of_twin && slot.twin < 0) return env_.new_unbacked({.low = 0});
    if (hint < 2 || mark == Mark::Static || (mark == Mark::None && !varies)) return hint;
    if (mark == Mark::Dynamic) return env_.new_backed(hint, source, {.low = 2});
    auto [shared, is_new] = size_symbols_.try_emplace(hint);
    if (is_new) shared->second = env_.new_backed(hint, source, {.low = 2});
    return shared->second;
  }

  Exprs strides(const Slot& slot, const Tensor& tensor, const Exprs& sizes) {
    std::vector<int> order(sizes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return tensor.strides[a] < tensor.strides[b]; });
    const bool has_symbols =
        std::any_of(sizes.begin(), sizes.end(), [](const Expr& e) { return !e.is_constant(); });
    Exprs strides(sizes.size());
    std::map<int64_t, Expr> spans{{0, 0},
                                  {1, 1}};  // what steps over each dimension so far, by its present value
    for (int dim : order) {
      const int64_t hint = tensor.strides[dim];
      const Source source = slot.source(Property::Stride, dim);
      const bool varies = observe(source, hint) || has_symbols;
      const auto span = spans.find(hint);
      strides[dim] = span != spans.end() ? span->second
                     : varies            ? env_.new_backed(hint, source, {.low = 2})
                                         : hint;
      if (hint > 0 && tensor.sizes[dim] > 0) spans[hint * tensor.sizes[dim]] = strides[dim] * sizes[dim];
    }
    return strides;
  }

  Expr offset(const Slot& slot, const Tensor& tensor) {
    const Source source = slot.source(Property::Offset);
    return observe(source, tensor.offset) && tensor.offset > 0
               ? env_.new_backed(tensor.offset, source, {.low = 1})
               : tensor.offset;
  }

  Geometry geometry(int position) {
    const Slot& slot = slots_[position];
    const Tensor& tensor = inputs_.tensor(position);
    Geometry result;
    for (int dim = 0; dim < slot.rank; ++dim) result.sizes.push_back(size(slot, tensor, dim));
    result.strides = strides(slot, tensor, result.sizes);
    result.offset = offset(slot, tensor);
    return result;
  }

  int storage(int position) {
    const int first = slots_[position].storage;
    if (storages_[first] >= 0) return storages_[first];
    const Source source = slots_[first].source(Property::StorageSize);
    std::vector<StorageInfo>& storages = compilation_.joint.memory.storages;
    storages.push_back(
        {.slot = first,
         .slot_contents = {slots_[first].dtype, {env_.new_backed(inputs_.read(source), source, {0})}},
         .is_zero = slots_[first].is_zero});
    return storages_[first] = static_cast<int>(storages.size()) - 1;
  }

  ValueId component(int position, ValueId base) {
    const Slot& slot = slots_[position];
    Geometry own = geometry(position);
    TensorType type{slot.dtype, std::move(own.sizes)};
    const ValueId value = slot.is_zero ? graph_.add(prim::Full{0}, {}, std::move(type))
                                       : feed(std::move(type), {Feed::Kind::Tensor, position, own.strides});
    machines_.tracer.place(value, {storage(position), std::move(own.strides), own.offset, base, value});
    return value;
  }

  // The index of a row of the base is not among the arguments. A temporary symbol stands for it, until
  // offset = base offset + stride * index gives it by exact division.
  std::optional<Term> replay_row(int position, const Term& base) {
    const Slot& slot = slots_[position];
    const Tensor& row = inputs_.tensor(position);
    const Tensor& whole = inputs_.tensor(slot.base);
    const auto tail = [](const Sizes& values) { return Sizes(values.begin() + 1, values.end()); };
    if (whole.rank() != row.rank() + 1 || tail(whole.sizes) != row.sizes ||
        tail(whole.strides) != row.strides) {
      return std::nullopt;
    }
    const int64_t distance = row.offset - whole.offset;
    const int64_t stride = whole.strides[0];
    if (stride == 0 || distance < 0 || distance % stride != 0 || distance / stride >= whole.sizes[0])
      return std::nullopt;
    const Geometry outer = machines_.tracer.geometry(base.arg().ref().id);
    if (outer.strides[0].contains(symbolic::SymbolKind::Unbacked)) return std::nullopt;
    const Expr own_offset = offset(slot, row);
    const Expr index = env_.new_temporary(distance / stride);
    env_.check(eq(mod(own_offset - outer.offset, outer.strides[0]), 0), "the view is not a row of its base");
    if (!env_.solve(outer.offset + outer.strides[0] * index, own_offset)) return std::nullopt;
    env_.check(ge(env_.simplify(index), 0), "the view starts before its base");
    return base.op("select", {0, machines_.builder.integer(index)});
  }

  ValueId replay(int position) {
    const Term base(machines_.recorder, Ref{traced_.values[slots_[position].base]});
    if (const std::optional<Term> row = replay_row(position, base)) return value_of(*row);
    const Geometry own = geometry(position);
    Builder& builder = machines_.builder;
    return value_of(base.op("as_strided", {to_args(builder, own.sizes), to_args(builder, own.strides),
                                           builder.integer(own.offset)}));
  }

  void add_tensor(int position) {
    const Slot& slot = slots_[position];
    ValueId& value = traced_.values[position];
    if (slot.same_as >= 0) {
      value = traced_.values[slot.same_as];
    } else if (slot.is_replayed) {
      value = replay(position);
    } else {
      value = component(position, slot.base < 0 ? -1 : traced_.values[slot.base]);
      if (slot.twin >= 0) machines_.pairs.pair(value, component(slot.twin, -1));
      if (slot.requires_grad) {
        machines_.recorder.watch(Ref{value}, slot.is_leaf);
        traced_.sources.push_back(position);
      }
    }
    if (slot.twin >= 0) traced_.values[slot.twin] = machines_.pairs.components(value).back();
  }

  Compilation& compilation_;
  Machines& machines_;
  const CallInputs& inputs_;
  const std::vector<Slot>& slots_;
  Graph& graph_;
  ShapeEnv& env_;
  TracedInputs traced_;
  std::vector<int> storages_;  // by the first slot on each
  std::map<int64_t, Expr> size_symbols_;
};

}  // namespace

Machines::Machines(Compilation& compilation)
    : builder(compilation.joint.graph, compilation.joint.env, *compilation.rules, compilation.joint.features),
      tracer(compilation.joint, builder, compilation.program->options.fullgraph),
      pairs(tracer),
      recorder(pairs) {}

TracedInputs trace_inputs(Compilation& compilation, Machines& machines) {
  return InputTracer(compilation, machines).run();
}

}  // namespace diverge::compile
