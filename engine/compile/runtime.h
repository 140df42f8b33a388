// Runs a unit: feeds its graphs, copies results back into the inputs that the function writes to, and
// rebuilds the outputs as views.
#pragma once

#include "engine/compile/driver.h"

namespace diverge::compile {

// Kernels are compiled when a graph first runs. A call's backward keeps its runtime alive.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  Runtime(Unit unit, Context context) : unit_(std::move(unit)), context_(std::move(context)) {}

  const Unit& unit() const { return unit_; }
  // `bindings` are from the unit's guards, which the call has passed.
  CallResult call(const CallInputs& inputs, symbolic::Bindings bindings);

 private:
  std::vector<Tensor> run(Direction direction, const std::vector<Tensor>& inputs,
                          symbolic::Bindings& bindings);
  std::vector<Value> backward(const std::vector<Value>& cotangents, const std::vector<Tensor>& saved,
                              symbolic::Bindings bindings);

  Unit unit_;
  Context context_;
  std::optional<loops::Executable> forward_;
  std::optional<loops::Executable> backward_;
};

}  // namespace diverge::compile
