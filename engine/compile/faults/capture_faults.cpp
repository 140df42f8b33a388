// Faults that misread the program.
#include <utility>

#include "engine/compile/faults/planting.h"

namespace diverge::compile {
namespace {

Fault misreading(std::string_view name, std::string_view description, void (*misread)(Program&)) {
  const GraphPass pass = [misread](Compilation& compilation) {
    Program changed = *compilation.program;
    misread(changed);
    const Program* original = std::exchange(compilation.program, &changed);
    capture(compilation);
    compilation.program = original;
  };
  return {name, "capture", description, [pass](Pipeline& pipeline) { pipeline.pass("capture").run = pass; }};
}

void drop_default_arguments(Program& program) {
  for (CustomOp& op : program.custom_ops) {
    if (!op.backward) continue;
    size_t slots = op.backward->body.results.size();
    for_each_node(program.function.body, [&](const Node& node) {
      if (node.kind != NodeKind::Custom || node.callee != op.schema.name) return;
      const Args args = bind_arguments(op.schema, node.args, node.keywords);
      size_t kept = args.size();
      while (kept > 0 && op.schema.params[kept - 1].fallback == args[kept - 1]) --kept;
      slots = std::min(slots, kept);
    });
    op.backward->body.results.resize(slots);
  }
}

void forget_no_grad(Program& program) {
  for_each_node(program.function.body, [](Node& node) {
    if (node.form == Form::Functional) node.mode = nullptr;
  });
}

void elide_clones(Program& program) {
  for_each_node(program.function.body, [](Node& node) {
    if (node.op == nullptr || node.op->name != "clone" || node.args[1] != Arg("preserve_format")) return;
    node.op = &op_named("transpose");
    node.args = {node.args[0], 0, 0};
  });
}

}  // namespace

std::vector<Fault> capture_faults() {
  return {
      misreading("defaults-dropped-before-backward",
                 "a custom op's trailing arguments that equal their defaults lose their gradient slots",
                 drop_default_arguments),
      misreading("no-grad-forgotten", "a functional op under no_grad is differentiated", forget_no_grad),
      misreading("clone-elided", "a clone is taken for a no-op, and so aliases its source", elide_clones),
  };
}

}  // namespace diverge::compile
