#include "engine/backends/source/source_backend.h"

#include <algorithm>

#include "engine/backends/vm/vm.h"
#include "engine/core/error.h"
#include "engine/core/rng.h"

namespace diverge::backends {
namespace {

struct Entry {
  std::string name;
  std::vector<symbolic::Symbol> symbols;
};

class LoadedKernels final : public compile::KernelSet {
 public:
  LoadedKernels(std::vector<Kernel> kernels, std::vector<Entry> entries, std::shared_ptr<Binary> binary)
      : kernels_(std::move(kernels)), entries_(std::move(entries)), binary_(std::move(binary)) {}

  void launch(int number, std::span<const compile::Region> arguments,
              const symbolic::Bindings& bindings) override {
    std::vector<int64_t> words;
    for (const compile::Region& region : arguments) words.push_back(reinterpret_cast<intptr_t>(region.data));
    for (const symbolic::Symbol symbol : entries_[number].symbols) words.push_back(bindings.at(symbol));
    const Sizes extents = evaluate(kernels_[number].extents, bindings);
    count_elements(extents);  // the same limit as on the vm
    binary_->launch(entries_[number].name, kernels_[number], extents, words);
  }

 private:
  std::vector<Kernel> kernels_;
  std::vector<Entry> entries_;
  std::shared_ptr<Binary> binary_;
};

std::string concatenated(const std::map<std::string, std::string>& functions) {
  std::string text;
  for (const auto& [name, function] : functions) text += function;
  return text;
}

}  // namespace

// Notes the kernels that it is asked for, and runs them on the vm.
class SourceBackend::StandIn final : public compile::Backend {
 public:
  StandIn(const SourceBackend& principal, Functions& functions)
      : principal_(principal), functions_(functions) {}

  std::unique_ptr<compile::KernelSet> compile(std::vector<Kernel> kernels) override {
    for (const Kernel& kernel : kernels)
      principal_.add_function(functions_, Printer(kernel, principal_.speller_));
    return vm_->compile(std::move(kernels));
  }

 private:
  const SourceBackend& principal_;
  Functions& functions_;
  std::unique_ptr<compile::Backend> vm_ = vm::make_backend();
};

std::string SourceBackend::add_function(Functions& functions, const Printer& printer) const {
  CodeWriter body;
  body.indent();
  write_function(body, printer);
  std::string name = fmt::format("kernel_{:016x}", hash_text(body.text()));
  functions.try_emplace(name, fmt::format("{} {{\n{}}}\n\n", signature(name, printer), body.text()));
  return name;
}

std::unique_ptr<compile::KernelSet> SourceBackend::compile(std::vector<Kernel> kernels) {
  Functions functions;
  std::vector<Entry> entries;
  for (const Kernel& kernel : kernels) {
    const Printer printer(kernel, speller_);
    entries.push_back({add_function(functions, printer), printer.symbols()});
  }
  const bool is_prepared = std::all_of(entries.begin(), entries.end(), [&](const Entry& entry) {
    return batch_functions_.contains(entry.name);
  });
  std::shared_ptr<Binary> binary = is_prepared ? batch_ : build(concatenated(functions), /*is_batch=*/false);
  return std::make_unique<LoadedKernels>(std::move(kernels), std::move(entries), std::move(binary));
}

void SourceBackend::prepare(const std::function<void(Backend& stand_in)>& rehearse) {
  Functions functions;
  StandIn stand_in(*this, functions);
  rehearse(stand_in);
  if (functions.empty()) return;
  try {
    batch_ = build(concatenated(functions), /*is_batch=*/true);
    batch_functions_ = std::move(functions);
  } catch (const InternalError&) {
    // Some kernel does not compile. Each plan now compiles alone, so the error reaches the one that has it.
    batch_.reset();
    batch_functions_.clear();
  }
}

}  // namespace diverge::backends
