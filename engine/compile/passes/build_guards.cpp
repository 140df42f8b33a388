#include "engine/compile/compilation.h"

namespace diverge::compile {

void build_guards(Compilation& compilation) {
  Guards& guards = compilation.unit.guards;
  guards.signature = compilation.inputs->signature();
  for (int argument : compilation.specialized) {
    guards.literals.push_back({argument, literal_of(compilation.inputs->arguments()[argument].value)});
  }
  for (int slot = 0; slot < compilation.geometries.size(); ++slot) {
    guards.geometries.push_back({slot, compilation.geometries[slot]});
  }
  compilation.unit.env = compilation.joint.env;
}

}  // namespace diverge::compile
