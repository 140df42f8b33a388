#include "engine/compile/blame.h"

namespace diverge::compile {
namespace {

void put_back(Pipeline& pipeline, Pass& pass, const Pipeline& stock) {
  pass = stock.passes.at(&pass - pipeline.passes.data());
  if (pass.name == "decompose") pipeline.rules = stock.rules;
}

// `pipeline` with its first `count` passes replaced by the stock ones.
Pipeline repaired(Pipeline pipeline, Pipeline& stock, size_t count) {
  for (size_t i = 0; i < count; ++i) put_back(pipeline, pipeline.passes[i], stock);
  return pipeline;
}

}  // namespace

std::optional<Pipeline> with_stock_pass(Pipeline pipeline, std::string_view name) {
  static const Pipeline kStock = stock_pipeline();
  for (Pass& pass : pipeline.passes) {
    if (pass.name != name) continue;
    put_back(pipeline, pass, kStock);
    return pipeline;
  }
  return std::nullopt;
}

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
