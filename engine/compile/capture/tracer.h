// The machine that a function is captured on. Each op becomes a Composite, built by its rule, and its results
// get the storage and strides that eager mode would give them. In-place and out= forms also add a Write.
#pragma once

#include "engine/compile/capture/strides.h"
#include "engine/compile/joint.h"
#include "engine/compile/rules/builder.h"

namespace diverge::compile {

class Tracer final : public MachineLayer {
 public:
  // `builder` appends to the graph of `joint`. Both must outlive the tracer.
  Tracer(Joint& joint, Builder& builder, bool fullgraph);

  Args apply(const Op& op, Form form, const Args& args) override;
  // As one library call. See custom_ops.cpp.
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;

  // Gives a value a new storage, which it fills.
  void allocate(ValueId value, Dense dense, bool is_zero = false);
  void place(ValueId value, Layout layout);
  const Layout& layout(ValueId value) const;
  Geometry geometry(ValueId value) const;
  bool is_zero(const Arg& arg) const;

  struct Checkpoint {
    size_t instructions = 0;
    Memory memory;
  };
  // Rolling back drops the instructions since, and what they did to memory. The shape environment is not part
  // of it.
  Checkpoint checkpoint() const { return {graph_.instructions.size(), memory_}; }
  void roll_back(Checkpoint checkpoint);

 private:
  Args apply_language(const Op& op, const Args& args);
  Args compute(const Op& op, const Args& args);
  Args strided_view(const Op& op, Args args);
  Args strided_scatter(const Op& op, Args args);
  void overwrite(const Op& op, Form form, const Args& args);
  void write(ValueId destination, ValueId source);

  bool place_view(const Op& op, ValueId operand, ValueId result, size_t first_instruction);
  Dense fresh_layout(const Op& op, const Args& args, ValueId result);
  // The whole storage of a value, as a 1-d tensor: in the storage's dtype, and in the value's.
  ValueId flat(int storage);
  ValueId flat_like(ValueId value);
  // Moves the instructions from `first` on into a Composite.
  void enclose(const Op& op, const Args& args, const Args& results, size_t first);

  Builder& builder_;
  Graph& graph_;
  ShapeEnv& env_;
  Memory& memory_;
  bool fullgraph_;
};

}  // namespace diverge::compile
