#include "engine/compile/loops/plan.h"

#include <algorithm>

namespace diverge::compile::loops {

OperationId Kernel::add(Operation operation) {
  body.push_back(std::move(operation));
  return static_cast<OperationId>(body.size()) - 1;
}

DType Kernel::target_type() const {
  return combiner == Combiner::ArgMin || combiner == Combiner::ArgMax ? DType::Int64 : value_type();
}

bool Plan::holds(StorageId storage, const std::vector<BufferId>& among) const {
  return std::any_of(among.begin(), among.end(), [&](BufferId id) { return buffers[id].storage == storage; });
}

void Plan::merge_storage(StorageId from, StorageId to) {
  for (Buffer& buffer : buffers) {
    if (buffer.storage == from) buffer.storage = to;
  }
}

std::vector<BufferId> reads(const Step& step) {
  if (const auto* call = std::get_if<LibraryCall>(&step)) return call->operands;
  if (const auto* bind = std::get_if<Bind>(&step)) return {bind->buffer};
  if (const auto* require = std::get_if<Require>(&step)) return {require->buffer};
  std::vector<BufferId> buffers;
  if (const auto* kernel = std::get_if<Kernel>(&step)) {
    for (const Operation& operation : kernel->body) {
      if (operation.access.buffer != kNone) buffers.push_back(operation.access.buffer);
    }
  }
  return buffers;
}

std::vector<BufferId> writes(const Step& step) {
  if (const auto* call = std::get_if<LibraryCall>(&step)) return call->results;
  if (const auto* kernel = std::get_if<Kernel>(&step)) return {kernel->target.buffer};
  return {};
}

Expr size_in_bytes(const Buffer& buffer) {
  return product(buffer.type.sizes) * element_size(buffer.type.dtype);
}

std::vector<int> last_uses(const Plan& plan) {
  std::vector<int> last(plan.buffers.size(), kNone);
  for (int step = 0; step < plan.steps.size(); ++step) {
    for (const BufferId buffer : reads(plan.steps[step])) last[plan.storage(buffer)] = step;
    for (const BufferId buffer : writes(plan.steps[step])) last[plan.storage(buffer)] = step;
  }
  return last;
}

bool fills_target(const Plan& plan, const Kernel& kernel) {
  return kernel.role == Kernel::Role::Store && is_identity(kernel.target.index) &&
         kernel.extents == plan.buffers[kernel.target.buffer].type.sizes;
}

BufferId copied_buffer(const Plan& plan, const Step& step) {
  const auto* kernel = std::get_if<Kernel>(&step);
  if (kernel == nullptr || kernel->body.size() != 1 || !fills_target(plan, *kernel)) return kNone;
  const Operation& load = kernel->body.front();
  const bool is_copy = load.kind == Operation::Kind::Load && is_identity(load.access.index) &&
                       plan.buffers[load.access.buffer].type == plan.buffers[kernel->target.buffer].type;
  return is_copy ? load.access.buffer : kNone;
}

bool is_identity(const Exprs& index) {
  for (int dim = 0; dim < index.size(); ++dim) {
    if (index[dim].as_symbol() != symbolic::Symbol{symbolic::SymbolKind::Index, dim}) return false;
  }
  return true;
}

bool has_zero(const Exprs& sizes) { return std::find(sizes.begin(), sizes.end(), Expr(0)) != sizes.end(); }

Exprs row_major_strides(const Exprs& sizes) {
  Exprs strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim > 1; --dim) strides[dim - 2] = strides[dim - 1] * sizes[dim - 1];
  return strides;
}

Expr address_of(const Exprs& index, const Exprs& strides) {
  Expr address = 0;
  for (size_t dim = 0; dim < index.size(); ++dim) address = address + index[dim] * strides[dim];
  return address;
}

}  // namespace diverge::compile::loops
