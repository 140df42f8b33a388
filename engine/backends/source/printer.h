// Prints what a kernel does at one point, as C++ that is also CUDA. A dialect adds the loops around it.
//
// In the text, `words` holds the arguments: the address of each buffer b0, b1, ..., and then the value of
// each symbol n0, n1, ... The loop variables are x0, x1, ... Symbols are numbered afresh, so that equal
// kernels of different plans have equal text.
#pragma once

#include "engine/compile/loops/plan.h"
#include "engine/core/code_writer.h"

namespace diverge::backends {

using compile::loops::Kernel;

// The text of a scalar operation on operands of type `dtype`.
using Speller = std::string (*)(compile::ScalarOp op, DType dtype, const std::vector<std::string>& operands);

// A call of the prelude's function for the operation.
std::string spell(compile::ScalarOp op, DType dtype, const std::vector<std::string>& operands);

class Printer {
 public:
  // `kernel` is flat, and must outlive this.
  Printer(const Kernel& kernel, Speller speller);

  const Kernel& kernel() const { return kernel_; }
  const std::vector<symbolic::Symbol>& symbols() const { return symbols_; }
  int words() const { return static_cast<int>(buffers_.size() + symbols_.size()); }

  // An int64 expression that can be the operand of any operator.
  std::string index(const symbolic::Expr& expr) const;

  // Declares the buffers, the symbols and, for a reduction or a scan, its reducer as `R`.
  void write_arguments(CodeWriter& out) const;
  // The body, and for a Store or a Scatter what is done with its value.
  void write_point(CodeWriter& out) const;
  // The body's value as a state of `R`.
  std::string lifted() const;
  // Stores the result of a state of `R`.
  void write_result(CodeWriter& out, std::string_view state) const;

 private:
  std::string atom(const symbolic::Atom& atom) const;
  std::string element(int buffer, const std::string& address) const;
  std::string operation(const compile::loops::Operation& operation) const;
  void write_scatter(CodeWriter& out) const;

  const Kernel& kernel_;
  Speller speller_;
  std::vector<DType> buffers_;
  std::vector<symbolic::Symbol> symbols_;
};

// Nested plain loops over [first, end), around what `body` writes.
void write_loops(CodeWriter& out, const Printer& printer, int first, int end,
                 const std::function<void()>& body);

}  // namespace diverge::backends
