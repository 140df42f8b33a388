#include "engine/compile/blame.h"

namespace diverge::compile {

std::string blame(const Pipeline& pipeline, const std::function<bool(const Pipeline&)>& diverges) {
  // First the stock pipeline is the reference. This goes before switching passes off, because an optimization
  // may be innocent and still be needed to expose the fault of another pass.
  Pipeline stock = stock_pipeline();
  if (!diverges(stock)) {
    for (const Pass& pass : pipeline.passes) {
      Pipeline repaired = pipeline;
      repaired.pass(pass.name) = stock.pass(pass.name);
      if (pass.name == "decompose") repaired.rules = stock.rules;
      if (!diverges(repaired)) return std::string(pass.name);
    }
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
