#include <algorithm>

#include "engine/compile/loops/passes.h"
#include "engine/compile/loops/reshape_index.h"
#include "engine/core/error.h"

namespace diverge::compile::loops {
namespace {

using Kind = Operation::Kind;
using Role = Kernel::Role;
using symbolic::Symbol;

OperationId add_index(Kernel& kernel, Expr value) {
  return kernel.add({.kind = Kind::Index, .dtype = DType::Int64, .access = {kNone, {std::move(value)}}});
}

OperationId add_map(Kernel& kernel, ScalarOp op, OperationId a, OperationId b = kNone,
                    OperationId c = kNone) {
  const DType dtype = result_type(op, kernel.body[op == ScalarOp::Select ? b : a].dtype);
  return kernel.add({.kind = Kind::Map, .dtype = dtype, .op = op, .operands = {a, b, c}});
}

OperationId add_convert(Kernel& kernel, OperationId value, DType dtype) {
  if (kernel.body[value].dtype == dtype) return value;
  return kernel.add({.kind = Kind::Convert, .dtype = dtype, .operands = {value, kNone, kNone}});
}

// Whether no two points of the loops have the same index. It is enough that each loop has a dimension that
// moves with it, and with no other.
bool is_injective(const Exprs& index, const Exprs& extents) {
  for (int loop = 0; loop < extents.size(); ++loop) {
    const auto moves_alone = [&](const Expr& entry) {
      const Expr step = substitute(entry, *index_symbol(loop).as_symbol(), index_symbol(loop) + 1) - entry;
      return step.is_constant() && step != 0 &&
             !(entry - step * index_symbol(loop)).contains(symbolic::SymbolKind::Index);
    };
    if (extents[loop] != 1 && std::none_of(index.begin(), index.end(), moves_alone)) return false;
  }
  return true;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const ShapeEnv& env)
      : graph_(graph), env_(env), buffer_of_(graph.values.size(), kNone) {}

  Plan run(const std::vector<Exprs>& input_strides) {
    plan_.buffers.reserve(graph_.inputs.size() + graph_.instructions.size() + graph_.outputs.size());
    plan_.steps.reserve(graph_.instructions.size() + graph_.outputs.size());
    for (const ValueId input : graph_.inputs) {
      const size_t position = plan_.inputs.size();
      plan_.inputs.push_back(define(input));
      if (position < input_strides.size()) plan_.buffers.back().strides = simplified(input_strides[position]);
    }
    for (const Instruction& instruction : graph_.instructions) {
      if (const auto* item = instruction.as<prim::Item>()) unbound_.push_back(item->symbol);
      if (const auto* call = instruction.as<prim::Library>()) {
        unbound_.insert(unbound_.end(), call->binds.begin(), call->binds.end());
      }
    }
    pending_ = env_.assertions();
    schedule_assertions();
    for (const Instruction& instruction : graph_.instructions) {
      if (is_empty(instruction)) {
        define(instruction.results[0]);
      } else {
        std::visit([&](const auto& primitive) { lower(primitive, instruction); }, instruction.primitive);
      }
    }
    for (const ValueId output : graph_.outputs) {
      const BufferId buffer = buffer_of_[output];
      const StorageId storage = plan_.storage(buffer);
      const bool is_taken = plan_.holds(storage, plan_.inputs) || plan_.holds(storage, plan_.outputs);
      plan_.outputs.push_back(is_taken ? duplicate(buffer) : buffer);
    }
    return std::move(plan_);
  }

 private:
  // ---- Buffers ----

  Exprs simplified(Exprs exprs) const {
    for (Expr& expr : exprs) {
      if (!is_index_symbol(expr)) expr = env_.simplify(expr);
    }
    return exprs;
  }

  static bool is_index_symbol(const Expr& expr) {
    const std::optional<Symbol> symbol = expr.as_symbol();
    return symbol && symbol->kind == symbolic::SymbolKind::Index;
  }

  BufferId add_buffer(TensorType type) {
    const auto id = static_cast<BufferId>(plan_.buffers.size());
    Exprs strides = row_major_strides(type.sizes);
    plan_.buffers.push_back({std::move(type), std::move(strides), id});
    return id;
  }

  BufferId define(ValueId value) {
    const TensorType& type = graph_.type(value);
    return buffer_of_[value] = add_buffer({type.dtype, simplified(type.sizes)});
  }

  const TensorType& type(BufferId buffer) const { return plan_.buffers[buffer].type; }
  BufferId operand(const Instruction& instruction, int position) const {
    return buffer_of_[instruction.operands[position]];
  }

  // An instruction that gives no elements needs no kernel, and its index may well divide by zero.
  bool is_empty(const Instruction& instruction) const {
    if (instruction.results.size() != 1 || instruction.is<prim::Library>()) return false;
    const Exprs& sizes = graph_.type(instruction.results[0]).sizes;
    return std::any_of(sizes.begin(), sizes.end(),
                       [&](const Expr& size) { return env_.simplify(size) == 0; });
  }

  // A complex buffer as pairs of reals; any other as it is.
  BufferId as_real(BufferId id) {
    if (!is_complex(type(id).dtype)) return id;
    Buffer view = plan_.buffers[id];
    view.type.dtype = real_type(view.type.dtype);
    view.type.sizes.emplace_back(2);
    for (Expr& stride : view.strides) stride = stride * 2;
    view.strides.emplace_back(1);
    plan_.buffers.push_back(std::move(view));
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  // ---- Kernels ----

  Kernel over(BufferId buffer) const {
    return {.extents = type(buffer).sizes, .outer_loops = type(buffer).rank()};
  }

  // Loops over `target`, and stores to each of its elements.
  Kernel filling(BufferId target) const {
    Kernel kernel = over(target);
    kernel.target = {target, identity_index(type(target).rank())};
    return kernel;
  }

  OperationId load(Kernel& kernel, BufferId buffer, Exprs index) const {
    return kernel.add(
        {.kind = Kind::Load, .dtype = type(buffer).dtype, .access = {buffer, std::move(index)}});
  }
  OperationId load(Kernel& kernel, BufferId buffer) const {
    return load(kernel, buffer, identity_index(type(buffer).rank()));
  }

  void emit(Kernel& kernel, OperationId value) {
    kernel.value = value;
    const Exprs outer(kernel.extents.begin(), kernel.extents.begin() + kernel.outer_loops);
    if (!has_zero(outer)) plan_.steps.emplace_back(std::move(kernel));
  }

  void copy(BufferId source, BufferId target) {
    Kernel kernel = filling(as_real(target));
    emit(kernel, load(kernel, as_real(source)));
  }

  BufferId duplicate(BufferId source) {
    const BufferId target = add_buffer(type(source));
    copy(source, target);
    return target;
  }

  // The address in `buffer` that the operands from `first` on are the index of, or -1 if that is out of
  // bounds.
  OperationId checked_address(Kernel& kernel, BufferId buffer, const Instruction& instruction,
                              int first) const {
    const OperationId zero = add_index(kernel, 0);
    OperationId address = kNone;
    OperationId is_inside = kNone;
    for (int dim = 0; dim < type(buffer).rank(); ++dim) {
      const OperationId index = load(kernel, operand(instruction, first + dim));
      const OperationId above = add_map(kernel, ScalarOp::Le, zero, index);
      const OperationId below =
          add_map(kernel, ScalarOp::Lt, index, add_index(kernel, type(buffer).sizes[dim]));
      const OperationId fits = add_map(kernel, ScalarOp::And, above, below);
      const Expr& stride = plan_.buffers[buffer].strides[dim];
      const OperationId offset =
          stride == 1 ? index : add_map(kernel, ScalarOp::Mul, index, add_index(kernel, stride));
      address = dim == 0 ? offset : add_map(kernel, ScalarOp::Add, address, offset);
      is_inside = dim == 0 ? fits : add_map(kernel, ScalarOp::And, is_inside, fits);
    }
    return add_map(kernel, ScalarOp::Select, is_inside, address, add_index(kernel, -1));
  }

  // Loops over `source` with the dimensions `inner` innermost, and loads it. `position` is where.
  Kernel combining(Role role, Combiner combiner, BufferId source, const std::vector<int>& inner,
                   Exprs& position) const {
    Kernel kernel{.role = role, .combiner = combiner};
    position.resize(type(source).rank());
    const auto add_loop = [&](int dim) {
      position[dim] = index_symbol(static_cast<int>(kernel.extents.size()));
      kernel.extents.push_back(type(source).sizes[dim]);
    };
    for (int dim = 0; dim < position.size(); ++dim) {
      if (std::find(inner.begin(), inner.end(), dim) == inner.end()) add_loop(dim);
    }
    kernel.outer_loops = static_cast<int>(kernel.extents.size());
    for (const int dim : inner) add_loop(dim);
    kernel.value = load(kernel, source, position);
    return kernel;
  }

  void reduce(Combiner combiner, BufferId source, const std::vector<int>& dims, BufferId target) {
    Exprs position;
    Kernel kernel = combining(Role::Reduce, combiner, source, dims, position);
    kernel.target = {target, identity_index(kernel.outer_loops)};
    emit(kernel, kernel.value);
  }

  // ---- Primitives ----

  void lower(const prim::Map& map, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    std::array<OperationId, 3> loads = {kNone, kNone, kNone};
    for (int i = 0; i < instruction.operands.size(); ++i) loads.at(i) = load(kernel, operand(instruction, i));
    emit(kernel, add_map(kernel, map.op, loads[0], loads[1], loads[2]));
  }

  void lower(const prim::Convert& /*convert*/, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    const OperationId value = load(kernel, operand(instruction, 0));
    emit(kernel, add_convert(kernel, value, type(kernel.target.buffer).dtype));
  }

  void lower(const prim::Full& full, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    const OperationId value = full.value.is<double>() ? kernel.add({.number = full.value.number()})
                                                      : add_index(kernel, full.value.integer());
    emit(kernel, add_convert(kernel, value, type(kernel.target.buffer).dtype));
  }

  void lower(const prim::Iota& iota, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    emit(kernel, add_index(kernel, env_.simplify(iota.value)));
  }

  void lower(const prim::Reindex& reindex, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    emit(kernel, load(kernel, operand(instruction, 0), simplified(reindex.index)));
  }

  void lower(const prim::Reshape& /*reshape*/, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    const BufferId source = operand(instruction, 0);
    if (has_zero(type(source).sizes)) return;
    emit(kernel, load(kernel, source, reshape_index(type(source).sizes, kernel.extents)));
  }

  void lower(const prim::Bitcast& /*bitcast*/, const Instruction& instruction) {
    BufferId source = operand(instruction, 0);
    // An input may be strided, or not aligned for the new dtype.
    if (plan_.holds(plan_.storage(source), plan_.inputs)) source = duplicate(source);
    const BufferId view = define(instruction.results[0]);
    plan_.buffers[view].storage = plan_.storage(source);
  }

  void lower(const prim::Update& update, const Instruction& instruction) {
    const BufferId target = define(instruction.results[0]);
    const BufferId source = operand(instruction, 1);
    copy(operand(instruction, 0), target);
    if (has_zero(type(source).sizes)) return;
    Kernel kernel = over(source);
    kernel.target = {target, simplified(update.index)};
    if (!is_injective(kernel.target.index, kernel.extents)) {
      kernel.role = Role::Scatter;
      kernel.address = add_index(kernel, address_of(kernel.target.index, plan_.buffers[target].strides));
      kernel.target.index.clear();
    }
    emit(kernel, load(kernel, source));
  }

  void lower(const prim::Cat& cat, const Instruction& instruction) {
    const BufferId target = define(instruction.results[0]);
    Exprs index = identity_index(type(target).rank());
    for (const ValueId part : instruction.operands) {
      Kernel kernel = over(buffer_of_[part]);
      kernel.target = {target, index};
      index[cat.dim] = index[cat.dim] + kernel.extents[cat.dim];
      emit(kernel, load(kernel, buffer_of_[part]));
    }
  }

  void lower(const prim::Reduce& reduction, const Instruction& instruction) {
    reduce(reduction.combiner, operand(instruction, 0), reduction.dims, define(instruction.results[0]));
  }

  void lower(const prim::Scan& scan, const Instruction& instruction) {
    Exprs position;
    Kernel kernel = combining(Role::Scan, scan.combiner, operand(instruction, 0), {scan.dim}, position);
    kernel.target = {define(instruction.results[0]), position};
    emit(kernel, kernel.value);
  }

  void lower(const prim::Gather& /*gather*/, const Instruction& instruction) {
    Kernel kernel = filling(define(instruction.results[0]));
    const BufferId source = operand(instruction, 0);
    const OperationId address = checked_address(kernel, source, instruction, 1);
    emit(kernel, kernel.add({.kind = Kind::Gather,
                             .dtype = type(source).dtype,
                             .operands = {address, kNone, kNone},
                             .access = {source, {}}}));
  }

  void lower(const prim::Scatter& scatter, const Instruction& instruction) {
    const BufferId target = define(instruction.results[0]);
    copy(operand(instruction, 0), target);
    Kernel kernel = over(operand(instruction, 1));
    kernel.role = Role::Scatter;
    kernel.combiner = scatter.combiner;
    kernel.target = {target, {}};
    kernel.address = checked_address(kernel, target, instruction, 2);
    emit(kernel, load(kernel, operand(instruction, 1)));
  }

  void lower(const prim::Assert& assertion, const Instruction& instruction) {
    const BufferId condition = operand(instruction, 0);
    std::vector<int> dims(type(condition).rank());
    for (int dim = 0; dim < dims.size(); ++dim) dims[dim] = dim;
    const BufferId all = add_buffer({DType::Bool, {}});
    reduce(Combiner::Min, condition, dims, all);
    plan_.steps.emplace_back(Require{all, assertion.message});
  }

  void lower(const prim::Item& item, const Instruction& instruction) {
    plan_.steps.emplace_back(Bind{operand(instruction, 0), item.symbol});
    std::erase(unbound_, item.symbol);
    schedule_assertions();
  }

  void lower(const prim::Library& library, const Instruction& instruction) {
    LibraryCall call{.library = library};
    for (const ValueId value : instruction.operands) call.operands.push_back(buffer_of_[value]);
    for (int result = 0; result < instruction.results.size(); ++result) {
      call.results.push_back(define(instruction.results[result]));
      const Exprs& sizes = graph_.type(instruction.results[result]).sizes;
      for (int dim = 0; dim < sizes.size(); ++dim) {
        const std::optional<Symbol> symbol = sizes[dim].as_symbol();
        if (symbol && std::erase(unbound_, *symbol) > 0) call.binds.push_back({result, dim, *symbol});
      }
    }
    plan_.steps.emplace_back(std::move(call));
    schedule_assertions();
  }

  template <class Primitive>
  void lower(const Primitive& /*primitive*/, const Instruction& instruction) {
    throw InternalError("lower: {} must be gone by now", name(instruction.primitive));
  }

  void schedule_assertions() {
    std::vector<symbolic::Assertion> later;
    for (symbolic::Assertion& assertion : pending_) {
      const auto is_needed = [&](Symbol symbol) { return assertion.condition.as_int().contains(symbol); };
      if (std::any_of(unbound_.begin(), unbound_.end(), is_needed)) {
        later.push_back(std::move(assertion));
      } else {
        plan_.steps.emplace_back(std::move(assertion));
      }
    }
    pending_ = std::move(later);
  }

  const Graph& graph_;
  const ShapeEnv& env_;
  Plan plan_;
  std::vector<BufferId> buffer_of_;  // by ValueId
  std::vector<Symbol> unbound_;      // those that a later instruction binds
  std::vector<symbolic::Assertion> pending_;
};

}  // namespace

Plan lower(const Graph& graph, const ShapeEnv& env, const std::vector<Exprs>& input_strides) {
  return Lowering(graph, env).run(input_strides);
}

}  // namespace diverge::compile::loops
