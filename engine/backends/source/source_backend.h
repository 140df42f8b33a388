// What the backends that print source have in common: kernels named by their content, and many plans in one
// compiler run.
#pragma once

#include <map>

#include "engine/backends/source/printer.h"
#include "engine/compile/backend.h"

namespace diverge::backends {

// Compiled source, loaded.
class Binary {
 public:
  virtual ~Binary() = default;

  // `extents` are those of `kernel`, evaluated.
  virtual void launch(const std::string& name, const Kernel& kernel, const Sizes& extents,
                      std::span<const int64_t> words) = 0;
};

class SourceBackend : public compile::Backend {
 public:
  explicit SourceBackend(Speller speller) : speller_(speller) {}

  std::unique_ptr<compile::KernelSet> compile(std::vector<Kernel> kernels) final;
  int batch_size() const final { return 64; }
  void prepare(const std::function<void(Backend& stand_in)>& rehearse) final;

 protected:
  virtual std::string signature(const std::string& name, const Printer& printer) const = 0;
  // What goes between the function's braces.
  virtual void write_function(CodeWriter& out, const Printer& printer) const = 0;
  // `functions` has no prelude yet. A batch is unlikely to be asked for again, so it is not worth caching.
  virtual std::unique_ptr<Binary> build(const std::string& functions, bool is_batch) = 0;

 private:
  class StandIn;
  using Functions = std::map<std::string, std::string>;  // texts by name

  // Gives the function's name.
  std::string add_function(Functions& functions, const Printer& printer) const;

  Speller speller_;
  Functions batch_functions_;
  std::shared_ptr<Binary> batch_;
};

}  // namespace diverge::backends
