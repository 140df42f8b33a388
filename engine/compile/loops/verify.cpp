#include <algorithm>

#include "engine/compile/loops/plan.h"
#include "engine/core/error.h"

namespace diverge::compile::loops {
namespace {

using Kind = Operation::Kind;
using Role = Kernel::Role;

bool accepts(ScalarOp op, DType dtype) {
  switch (op) {
    case ScalarOp::Select: return true;
    case ScalarOp::Real:
    case ScalarOp::Imag:
    case ScalarOp::Complex: return false;
    case ScalarOp::Not:
    case ScalarOp::And:
    case ScalarOp::Or:
    case ScalarOp::Xor: return !is_float(dtype);
    case ScalarOp::Shl:
    case ScalarOp::Shr: return is_integer(dtype);
    default: break;
  }
  if (kHalves.contains(dtype)) return false;
  if (op <= ScalarOp::SignBit || (op >= ScalarOp::Atan2 && op <= ScalarOp::CopySign)) return is_float(dtype);
  return dtype != DType::Bool || op >= ScalarOp::Eq;
}

bool accepts(Role role, Combiner combiner, DType dtype) {
  if (combiner == Combiner::Replace) return role == Role::Store || role == Role::Scatter;
  if (role == Role::Store || kHalves.contains(dtype)) return false;
  switch (combiner) {
    case Combiner::Sum:
    case Combiner::Prod: return dtype != DType::Bool;
    case Combiner::ArgMin:
    case Combiner::ArgMax: return role == Role::Reduce;
    case Combiner::LogAddExp: return role == Role::Scan && is_float(dtype);
    default: return true;
  }
}

class Verifier {
 public:
  explicit Verifier(const Plan& plan) : plan_(plan), is_written_(plan.buffers.size()) {}

  void run() {
    for (const BufferId input : plan_.inputs) is_written_[plan_.storage(input)] = true;
    for (; step_ < plan_.steps.size(); ++step_) {
      const Step& step = plan_.steps[step_];
      if (const auto* kernel = std::get_if<Kernel>(&step)) {
        check_kernel(*kernel);
        check_write(kernel->target.buffer);
        continue;
      }
      for (const BufferId buffer : reads(step)) check_read(buffer);
      for (const BufferId buffer : writes(step)) check_write(buffer);
    }
    std::vector<BufferId> taken = plan_.inputs;
    for (const BufferId output : plan_.outputs) {
      check_read(output);
      expect(!plan_.holds(plan_.storage(output), taken), "an output shares its storage");
      taken.push_back(output);
    }
  }

 private:
  void expect(bool condition, const char* complaint) const {
    if (!condition) throw InternalError("step {}: {}", step_, complaint);
  }

  const TensorType& type(BufferId buffer) const {
    expect(buffer >= 0 && buffer < plan_.buffers.size(), "no such buffer");
    return plan_.buffers[buffer].type;
  }

  // A buffer with a symbolic size may be known to be empty, and then has no kernel.
  void check_read(BufferId buffer) const {
    const Exprs& sizes = type(buffer).sizes;
    const auto may_be_zero = [](const Expr& size) { return size == 0 || !size.is_constant(); };
    expect(is_written_[plan_.storage(buffer)] || std::any_of(sizes.begin(), sizes.end(), may_be_zero),
           "a buffer is read before it is written");
  }

  void check_write(BufferId buffer) {
    expect(!plan_.holds(plan_.storage(buffer), plan_.inputs), "an input is written");
    is_written_[plan_.storage(buffer)] = true;
  }

  void check_operation(const Kernel& kernel, OperationId id) const {
    const Operation& operation = kernel.body[id];
    const auto operand_type = [&](int position) {
      const OperationId operand = operation.operands[position];
      expect(operand >= 0 && operand < id, "an operand is not defined");
      return kernel.body[operand].dtype;
    };
    expect(!is_complex(operation.dtype), "a kernel has a complex value");
    if (operation.kind == Kind::Load || operation.kind == Kind::Gather) {
      const TensorType& source = type(operation.access.buffer);
      check_read(operation.access.buffer);
      expect(source.dtype == operation.dtype, "a load has the wrong dtype");
      expect(operation.kind == Kind::Load ? operation.access.index.size() == source.rank()
                                          : operand_type(0) == DType::Int64,
             "a load has the wrong index");
    } else if (operation.kind == Kind::Convert) {
      operand_type(0);
    } else if (operation.kind == Kind::Map) {
      const int first = operation.op == ScalarOp::Select ? 1 : 0;
      const DType dtype = operand_type(first);
      expect(first == 0 || operand_type(0) == DType::Bool, "a condition is not a bool");
      expect(operand_type(arity(operation.op) - 1) == dtype, "operands differ in dtype");
      expect(accepts(operation.op, dtype), "an operation does not take this dtype");
      expect(operation.dtype == result_type(operation.op, dtype), "a result has the wrong dtype");
    }
  }

  void check_kernel(const Kernel& kernel) const {
    const auto is_defined = [&](OperationId id) { return id >= 0 && id < kernel.body.size(); };
    for (OperationId id = 0; id < kernel.body.size(); ++id) check_operation(kernel, id);
    expect(is_defined(kernel.value), "a kernel has no value");
    expect(accepts(kernel.role, kernel.combiner, kernel.value_type()), "a combiner is out of place");
    const TensorType& target = type(kernel.target.buffer);
    expect(target.dtype == kernel.target_type(), "a store has the wrong dtype");
    if (kernel.role == Role::Scatter) {
      expect(is_defined(kernel.address) && kernel.body[kernel.address].dtype == DType::Int64,
             "a scatter has no address");
    } else {
      expect(kernel.target.index.size() == target.rank(), "a store has the wrong index");
    }
    const bool has_inner = kernel.role == Role::Reduce || kernel.role == Role::Scan;
    expect(
        has_inner ? kernel.outer_loops <= kernel.extents.size() : kernel.outer_loops == kernel.extents.size(),
        "a kernel has the wrong number of outer loops");
  }

  const Plan& plan_;
  std::vector<bool> is_written_;  // by storage
  size_t step_ = 0;
};

}  // namespace

void verify(const Plan& plan) { Verifier(plan).run(); }

}  // namespace diverge::compile::loops
