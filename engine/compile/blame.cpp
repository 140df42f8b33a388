#include "engine/compile/blame.h"

namespace diverge::compile {
namespace {

// `pipeline` with its first `count` passes replaced by the stock ones.
Pipeline repaired(Pipeline pipeline, Pipeline& stock, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    Pass& pass = pipeline.passes[i];
    pass = stock.pass(pass.name);
    if (pass.name == "decompose") pipeline.rules = stock.rules;
  }
  return pipeline;
}

}  // namespace

std::string blame(const Pipeline& pipeline, const std::function<bool(const Pipeline&)>& diverges) {
  // First bisect against the stock pipeline. This goes before switching passes off, because an optimization
  // may be innocent and still be needed to expose the fault of another pass.
  Pipeline stock = stock_pipeline();
  if (!diverges(stock)) {
    size_t too_few = 0;
    size_t enough = pipeline.passes.size();
    while (enough - too_few > 1) {
      const size_t middle = (too_few + enough) / 2;
      (diverges(repaired(pipeline, stock, middle)) ? too_few : enough) = middle;
    }
    if (too_few == 0 && !diverges(pipeline)) return "";
    return std::string(pipeline.passes[too_few].name);
  }
  // The last pass goes first, since it cannot be what exposes a later one.
  for (auto pass = pipeline.passes.rbegin(); pass != pipeline.passes.rend(); ++pass) {
    if (!pass->is_optional) continue;
    Pipeline reduced = pipeline;
    reduced.disable(pass->name);
    if (!diverges(reduced)) return std::string(pass->name);
  }
  return "";
}

}  // namespace diverge::compile
