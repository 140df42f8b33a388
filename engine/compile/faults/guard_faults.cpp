// Faults that let a graph serve a call that it was not compiled for.
#include <algorithm>

#include "engine/compile/faults/planting.h"

namespace diverge::compile {
namespace {

void guard_only_what_is_read(Compilation& compilation) {
  const Graph& graph = compilation.joint.graph;
  const std::vector<Feed>& feeds = compilation.unit.interface.feeds;
  ValueIds read = graph.outputs;
  for (const Instruction& instruction : graph.instructions) {
    read.insert(read.end(), instruction.operands.begin(), instruction.operands.end());
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i].kind != Feed::Kind::Tensor || std::count(read.begin(), read.end(), graph.inputs[i]) > 0)
      continue;
    std::erase_if(compilation.unit.guards.geometries,
                  [&](const GeometryGuard& guard) { return guard.slot == feeds[i].index; });
  }
}

// A symbol that is read from the very stride that it is compared with accepts any.
void accept_any_strides(Compilation& compilation) {
  Unit& unit = compilation.unit;
  for (auto& [slot, geometry] : unit.guards.geometries) {
    for (int dim = 0; dim < geometry.rank(); ++dim) {
      const symbolic::Source source =
          unit.guards.signature.slots[slot].source(symbolic::Source::Property::Stride, dim);
      geometry.strides[dim] = unit.env.new_backed(compilation.inputs->read(source), source);
    }
  }
}

void forget_floats(Compilation& compilation) {
  std::erase_if(compilation.unit.guards.literals,
                [](const LiteralGuard& guard) { return guard.value.is<double>(); });
}

void forget_conditions(Compilation& compilation) {
  ShapeEnv& env = compilation.unit.env;
  env = {env.symbols(), {}, env.assertions(), env.facts()};
}

Unit load_without_geometry(std::string_view bytes) {
  Unit unit = deserialize(bytes);
  unit.guards.geometries.clear();
  unit.guards.literals.clear();
  return unit;
}

}  // namespace

std::vector<Fault> guard_faults() {
  return {
      after("guards", "guards-from-pruned-arguments",
            "an argument that the graph no longer reads is not guarded", guard_only_what_is_read),
      after("guards", "strides-not-guarded", "a graph serves inputs whose strides differ",
            accept_any_strides),
      after("guards", "float-not-guarded", "a float argument keeps the value that it was compiled with",
            forget_floats),
      after("guards", "size-conditions-not-guarded",
            "what tracing decided about dynamic sizes is not tested again", forget_conditions),
      {"cache-loses-guards", "cache", "a graph from the disk cache is matched by dtypes and ranks alone",
       [](Pipeline& pipeline) { pipeline.pass("cache").run = CacheLoader(load_without_geometry); }},
  };
}

}  // namespace diverge::compile
