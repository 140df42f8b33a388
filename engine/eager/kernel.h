// What a kernel is: a function from one call of an op to its functional result. A kernel writes to none of
// its operands; the evaluator derives the in-place and out= forms, and applies it to each half of a pair.
#pragma once

#include <functional>

#include "engine/core/error.h"
#include "engine/eager/elements.h"
#include "engine/eager/layout.h"
#include "engine/ir/machine.h"

namespace diverge::eager {

class Evaluator;

// Which half of each wrapper subclass a call sees.
enum class Component : uint8_t { First, Second };

// The arguments of one call, by their position in the op's row. Asking for one of the wrong kind throws
// InvalidProgram.
class Call {
 public:
  Call(const Evaluator& evaluator, const Op& op, const Args& args, Component component, Form form);

  const Machine& machine() const;
  const Op& op() const { return op_; }
  const Args& args() const { return args_; }
  Form form() const { return form_; }
  // From the row's dtype rule.
  DType compute_type() const { return types_.compute; }
  DType result_type() const { return types_.result; }

  const Arg& operator[](int position) const { return args_[position]; }
  bool has(int position) const { return !args_[position].is_none(); }
  bool is_tensor(int position) const { return args_[position].is<Ref>(); }
  const Tensor& tensor(int position) const { return tensor_of(args_[position]); }
  const Tensor& tensor_of(const Arg& arg) const;
  // A tensor as it is, or a Python scalar as a 0-d tensor of `scalar_type`.
  Tensor operand(int position, DType scalar_type) const;
  // A dimension of the first operand, in [0, rank).
  int dim(int position) const { return wrap_dim(args_[position].integer(), tensor(0).rank()); }
  // Distinct dimensions of the first operand.
  Sizes dims(int position) const;
  int64_t integer_or(int position, int64_t fallback) const {
    return has(position) ? args_[position].integer() : fallback;
  }

  // Throws InvalidProgram, naming the op, unless the condition holds.
  void require(bool condition, std::string_view requirement) const {
    if (!condition) reject(requirement);
  }
  [[noreturn]] void reject(std::string_view reason) const;

 private:
  const Evaluator& evaluator_;
  const Op& op_;
  const Args& args_;
  Component component_;
  Form form_;
  OpTypes types_;
};

// One tensor, any number of them, or an Arg: a Python scalar, or the Ref of an operand that is returned
// itself.
using Results = std::variant<Tensor, Tensors, Arg>;
using Kernel = std::function<Results(const Call&)>;

std::span<Tensor> tensors_in(Results& results);

// The kernel, with its results laid out like the first operand, whose sizes they must have.
Kernel preserving_layout(Kernel kernel);

class KernelTable {
 public:
  void add(std::string_view op, Kernel kernel);
  // Null if the op has none.
  const Kernel* find(const Op& op) const { return by_op_[op.index] ? &by_op_[op.index] : nullptr; }

 private:
  std::vector<Kernel> by_op_{catalog().size()};
};

const KernelTable& kernel_table();

// One for each file in kernels/.
void add_activation_kernels(KernelTable& table);
void add_binary_kernels(KernelTable& table);
void add_copy_kernels(KernelTable& table);
void add_creation_kernels(KernelTable& table);
void add_gather_kernels(KernelTable& table);
void add_input_kernels(KernelTable& table);
void add_loss_kernels(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_movement_kernels(KernelTable& table);
void add_norm_kernels(KernelTable& table);
void add_reduction_kernels(KernelTable& table);
void add_scalar_kernels(KernelTable& table);
void add_scan_kernels(KernelTable& table);
void add_scatter_kernels(KernelTable& table);
void add_ternary_kernels(KernelTable& table);
void add_unary_kernels(KernelTable& table);
void add_view_kernels(KernelTable& table);
void add_window_kernels(KernelTable& table);

}  // namespace diverge::eager
