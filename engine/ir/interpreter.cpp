#include "engine/ir/interpreter.h"

#include <algorithm>

#include "engine/ir/subscript.h"

namespace diverge {
namespace {

void require_known(const Construct* construct, const Construct* known) {
  if (construct != nullptr && construct != known)
    throw Unsupported("{} runs only on the torch target", construct->keyword());
}

class NoGradScope {
 public:
  NoGradScope(Machine& machine, const Construct* mode) : machine_(mode != nullptr ? &machine : nullptr) {
    require_known(mode, no_grad_mode());
    if (mode != nullptr) previous_ = machine.set_grad_enabled(false);
  }
  NoGradScope(const NoGradScope&) = delete;
  NoGradScope& operator=(const NoGradScope&) = delete;
  ~NoGradScope() {
    if (machine_ != nullptr) machine_->set_grad_enabled(previous_);
  }

 private:
  Machine* machine_;
  bool previous_ = false;
};

Args apply_op(const Op& op, Form form, const Args& args, Machine& machine) {
  if (op.family == Family::Syntax || op.family == Family::Scalar) {
    if (op.name == "constant") return {args[0]};
    if (op.name == "is_none") return {Arg(args[0].is_none())};
    if (op.name == "getitem") return {get_item(machine, args[0], args[1].list())};
    if (op.name == "setitem") {
      set_item(machine, args[0], args[1].list(), args[2]);
      return {};
    }
  }
  return machine.apply(op, form, args);
}

Args run_block(const Program& program, const Block& block, Environment& environment, Machine& machine) {
  for (const Node& node : block.nodes) interpret_node(program, node, environment, machine);
  return resolve(block.results, environment);
}

Args run_branch(const Program& program, const Node& node, Environment& environment, Machine& machine) {
  require_known(node.region, branch_region());
  Arg condition = resolve(node.args, environment).at(0);
  bool taken = false;
  try {
    if (is_tensor(machine, condition)) condition = emit(machine, "item", {condition});
    taken = machine.decide(condition);
  } catch (const DataDependent& error) {
    throw BranchOnData(std::string(error.what()));
  }
  const NoGradScope scope(machine, node.mode);
  return run_block(program, node.blocks[taken ? 0 : 1], environment, machine);
}

}  // namespace

Args interpret(const Program& program, const Function& function, const Args& args, Machine& machine) {
  if (args.size() != function.arity)
    throw InvalidProgram("a function of {} parameters got {} arguments", function.arity, args.size());
  Environment environment(function.value_count);
  std::copy(args.begin(), args.end(), environment.begin());
  return run_block(program, function.body, environment, machine);
}

void interpret_node(const Program& program, const Node& node, Environment& environment, Machine& machine) {
  Args results = node.kind == NodeKind::Region
                     ? run_branch(program, node, environment, machine)
                     : apply_node(program, node, resolve(node.args, environment), machine);
  if (node.results.empty()) return;
  if (results.size() != node.results.size()) {
    throw InvalidProgram("{} gave {} results, not {}", node_name(node), results.size(), node.results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) environment[node.results[i].id] = std::move(results[i]);
}

Args apply_node(const Program& program, const Node& node, const Args& args, Machine& machine) {
  const NoGradScope scope(machine, node.mode);
  if (node.kind == NodeKind::Op) return apply_op(*node.op, node.form, args, machine);
  if (node.kind != NodeKind::Custom)
    throw Unsupported("{} is outside the catalog, and runs only on the torch target", node.callee);
  const CustomOp* op = program.find_custom(node.callee);
  if (op == nullptr) throw InvalidProgram("there is no custom op '{}'", node.callee);
  return machine.apply_custom(program, *op, bind_arguments(op->schema, args, node.keywords));
}

Args resolve(Args args, const Environment& environment) {
  for_each_ref(args, [&](Arg& arg) { arg = environment[arg.ref().id]; });
  return args;
}

Args flatten(const Args& args) {
  Args flat;
  for (const Arg& arg : args) {
    if (!arg.is<Args>()) {
      flat.push_back(arg);
      continue;
    }
    for (Arg& item : flatten(arg.list())) flat.push_back(std::move(item));
  }
  return flat;
}

}  // namespace diverge
