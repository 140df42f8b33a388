#include "engine/compile/loops/executable.h"

#include <algorithm>

#include "engine/compile/compiled_function.h"
#include "engine/compile/loops/flatten.h"

namespace diverge::compile::loops {
namespace {

// One run of a plan.
class Run {
 public:
  Run(const Plan& plan, Backend& backend, symbolic::Bindings& bindings)
      : plan_(plan), backend_(backend), bindings_(bindings), regions_(plan.buffers.size()) {}

  // Planned sizes are simplified by assertions, so a tensor from outside is compared with them only once the
  // assertions that follow its arrival have passed: see `admit`.
  void receive(BufferId buffer, const Tensor& tensor) { arrivals_.emplace_back(buffer, tensor); }

  void admit() {
    for (auto& [buffer, tensor] : arrivals_) admit(plan_.buffers[buffer], std::move(tensor));
    arrivals_.clear();
  }

  void launch(KernelSet& kernels, int number, const Kernel& kernel, const std::vector<BufferId>& buffers) {
    for (int loop = 0; loop < kernel.outer_loops; ++loop) {
      if (evaluate(kernel.extents[loop], bindings_) == 0) return;
    }
    std::vector<Region> arguments;
    arguments.reserve(buffers.size());
    for (const BufferId buffer : buffers) arguments.push_back(region(buffer));
    kernels.launch(number, arguments, bindings_);
  }

  void call(const LibraryCall& step, const LibraryRunner& library) {
    std::vector<PlacedTensor> placed_operands;
    for (const BufferId buffer : step.operands) placed_operands.push_back(placed(buffer));
    if (std::optional<Region> result = backend_.try_call(*step.library.call, placed_operands)) {
      regions_[plan_.storage(step.results.front())] = std::move(*result);
      return;
    }
    std::vector<Tensor> operands;
    for (const PlacedTensor& operand : placed_operands) operands.push_back(backend_.download(operand));
    const std::vector<Tensor> results = library(step.library, operands);
    if (results.size() != step.results.size()) {
      throw InternalError("run: a library call gave {} results instead of {}", results.size(),
                          step.results.size());
    }
    for (const auto& [result, dim, symbol] : step.binds) {
      if (dim >= results[result].rank()) throw InternalError("run: a library call gave too few dimensions");
      bindings_.bind(symbol, results[result].sizes[dim]);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      // From here on the result is a buffer like any other, which must fill its storage.
      const Tensor& result = results[i];
      const bool is_exact = !result.is_zero() && result.is_contiguous() &&
                            result.storage->size == result.numel() * element_size(result.dtype);
      receive(step.results[i], is_exact ? result : snapshot(result));
    }
  }

  int64_t scalar(BufferId buffer) { return read_integers(tensor(buffer)).front(); }

  void test(const symbolic::Assertion& assertion) const {
    for (const symbolic::Symbol symbol : symbols_of(assertion.condition.as_int())) {
      if (!bindings_.find(symbol)) return;
    }
    if (evaluate(assertion.condition, bindings_)) return;
    if (assertion.presumed) throw Declined(assertion.message);
    throw InvalidProgram(assertion.message);
  }

  Tensor tensor(BufferId id) { return backend_.download(placed(id)); }

 private:
  const Region& region(BufferId id) {
    const Buffer& buffer = plan_.buffers[id];
    Region& found = regions_[buffer.storage];
    if (!found.owner) {
      const int64_t count = count_elements(evaluate(buffer.type.sizes, bindings_));
      found = backend_.allocate(count * element_size(buffer.type.dtype));
    }
    return found;
  }

  PlacedTensor placed(BufferId id) {
    const Buffer& buffer = plan_.buffers[id];
    PlacedTensor result{region(id), buffer.type.dtype, evaluate(buffer.type.sizes, bindings_)};
    const bool is_empty = count_elements(result.sizes) == 0;
    result.strides = is_empty ? contiguous_strides(result.sizes) : evaluate(buffer.strides, bindings_);
    if (!is_empty) check_fits(result);
    return result;
  }

  static void check_fits(const PlacedTensor& tensor) {
    int64_t last = 0;
    for (size_t dim = 0; dim < tensor.sizes.size(); ++dim)
      last += (tensor.sizes[dim] - 1) * tensor.strides[dim];
    if ((last + 1) * element_size(tensor.dtype) > tensor.region.size) {
      throw InternalError("run: a buffer does not fit in its storage");
    }
  }

  void admit(const Buffer& buffer, Tensor tensor) {
    const Sizes sizes = evaluate(buffer.type.sizes, bindings_);
    if (tensor.dtype != buffer.type.dtype || tensor.sizes != sizes) {
      throw InternalError("run: expected {}{} but got {}{}", name(buffer.type.dtype),
                          diverge::to_string(sizes), name(tensor.dtype), diverge::to_string(tensor.sizes));
    }
    if (tensor.numel() == 0) return;
    const Sizes strides = evaluate(buffer.strides, bindings_);
    if (!tensor.is_contiguous() && strides == contiguous_strides(sizes)) tensor = snapshot(tensor);
    regions_[buffer.storage] = backend_.upload(tensor);
    check_fits({regions_[buffer.storage], tensor.dtype, sizes, strides});
  }

  const Plan& plan_;
  Backend& backend_;
  symbolic::Bindings& bindings_;
  std::vector<Region> regions_;  // by storage; allocated on first use, when the sizes are known
  std::vector<std::pair<BufferId, Tensor>> arrivals_;
};

}  // namespace

Executable::Executable(Plan plan, Backend& backend) : plan_(std::move(plan)), backend_(&backend) {
  std::vector<Kernel> kernels;
  for (const Step& step : plan_.steps) {
    if (const auto* kernel = std::get_if<Kernel>(&step)) {
      FlatKernel flat = flatten(plan_, *kernel);
      kernels.push_back(std::move(flat.kernel));
      arguments_.push_back(std::move(flat.arguments));
    }
  }
  kernels_ = backend.compile(std::move(kernels));
}

std::vector<Tensor> Executable::run(const std::vector<Tensor>& inputs, symbolic::Bindings& bindings,
                                    const LibraryRunner& library) const {
  if (inputs.size() != plan_.inputs.size()) {
    throw InternalError("run: expected {} inputs but got {}", plan_.inputs.size(), inputs.size());
  }
  Run run(plan_, *backend_, bindings);
  for (size_t i = 0; i < inputs.size(); ++i) run.receive(plan_.inputs[i], inputs[i]);
  int launched = 0;
  for (const Step& step : plan_.steps) {
    if (const auto* assertion = std::get_if<symbolic::Assertion>(&step)) {
      run.test(*assertion);
      continue;
    }
    run.admit();
    if (const auto* kernel = std::get_if<Kernel>(&step)) {
      run.launch(*kernels_, launched, *kernel, arguments_[launched]);
      ++launched;
    } else if (const auto* call = std::get_if<LibraryCall>(&step)) {
      run.call(*call, library);
    } else if (const auto* bind = std::get_if<Bind>(&step)) {
      bindings.bind(bind->symbol, run.scalar(bind->buffer));
    } else if (const auto& require = std::get<Require>(step); run.scalar(require.buffer) == 0) {
      throw InvalidProgram(require.message);
    }
  }
  run.admit();
  std::vector<Tensor> outputs;
  for (const BufferId output : plan_.outputs) outputs.push_back(run.tensor(output));
  return outputs;
}

}  // namespace diverge::compile::loops
