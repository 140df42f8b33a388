// Each rule has already run, as its op's shape rule, and capture kept what it built.
#include "engine/compile/passes/passes.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {

void decompose(Joint& joint) {
  Rewriter rewriter(joint);
  rewriter.run([&](Instruction& instruction) {
    auto* composite = std::get_if<prim::Composite>(&instruction.primitive);
    if (composite == nullptr) return rewriter.keep(std::move(instruction));
    for (Instruction& inner : composite->body) rewriter.keep(std::move(inner));
  });
  joint.level = Level::Decomposed;
}

}  // namespace diverge::compile
