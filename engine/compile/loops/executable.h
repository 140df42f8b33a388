// A plan whose kernels a backend has compiled, ready to run for any sizes that the guards allow.
#pragma once

#include <functional>

#include "engine/compile/backend.h"
#include "engine/core/tensor.h"

namespace diverge::compile::loops {

using LibraryRunner = std::function<std::vector<Tensor>(const prim::Library&, const std::vector<Tensor>&)>;

class Executable {
 public:
  // `backend` must outlive this.
  Executable(Plan plan, Backend& backend);

  // `bindings` comes with the symbols that the inputs determine, and gains those that the plan binds. Throws
  // InvalidProgram for a failed assertion, Declined for a failed presumption, and InternalError for an input
  // or a library result whose type is not the planned one.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, symbolic::Bindings& bindings,
                          const LibraryRunner& library) const;

 private:
  Plan plan_;
  Backend* backend_;
  std::vector<std::vector<BufferId>> arguments_;  // of each kernel
  std::unique_ptr<KernelSet> kernels_;
};

}  // namespace diverge::compile::loops
