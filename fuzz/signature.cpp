#include "fuzz/signature.h"

#include <algorithm>
#include <set>

#include "engine/core/text.h"
#include "oracles/likeness.h"

namespace diverge {
namespace {

// How much a node says about a bug.
enum class Weight : uint8_t { Nothing, Carrier, View, Write, Telling };

bool is_one_of(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op.name) != names.end();
}

bool is_pointwise(const Op& op) { return op.family <= Family::Copy || op.family == Family::Activation; }

bool has_tensor_subscript(const Node& node) {
  const Args* items = node.args[1].children();
  return items != nullptr &&
         std::any_of(items->begin(), items->end(), [](const Arg& item) { return item.is<Ref>(); });
}

bool is_indexed_update(const Node& node) {
  return node.op && node.op->family == Family::Indexing && node.op->has_in_place;
}

bool updates_from_itself(const Node& node) {
  return is_indexed_update(node) && std::count(node.args.begin(), node.args.end(), node.args[0]) > 1;
}

// Or is turned into a write by the compiler.
bool writes(const Node* node) {
  if (node->kind == NodeKind::Foreign) return node->results.empty();
  return node->op &&
         (node->form != Form::Functional || node->op->name == "setitem" || updates_from_itself(*node));
}

Weight weight_of(const Node& node) {
  if (node.kind == NodeKind::Branch) return Weight::Carrier;
  if (node.kind != NodeKind::Op) return Weight::Telling;
  const Op& op = *node.op;
  if (is_one_of(op, {"constant", "size", "graph_break", "check"})) return Weight::Nothing;
  if (op.name == "setitem") return has_tensor_subscript(node) ? Weight::Telling : Weight::Write;
  if (node.form != Form::Functional && is_pointwise(op)) return Weight::Write;
  // These views reinterpret memory, and have bugs of their own.
  if (is_one_of(op, {"as_strided", "view_dtype", "unfold", "conj"})) return Weight::Telling;
  if (op.family == Family::View || op.name == "getitem") return Weight::View;
  if (op.family == Family::Creation || is_one_of(op, {"add", "sub", "mul", "neg", "clone", "cat"}))
    return Weight::Carrier;
  return Weight::Telling;
}

// The name without the mark of an in-place form. Custom ops' names are arbitrary, so how they are registered
// stands in.
std::string plain_name(const Program& program, const Node& node) {
  // Compilers lower the indexed updates alike.
  if (updates_from_itself(node)) return "indexed-update-from-itself";
  if (is_indexed_update(node) && node.form != Form::Functional && count_ops(program) > 1)
    return "indexed-write";
  if (node_name(node) == "setitem") return "indexed-write";
  if (node.kind == NodeKind::Op) return std::string(node.op->name);
  if (node.kind != NodeKind::Custom) return node_name(node);
  const CustomOp* custom = program.find_custom(node.callee);
  return custom && custom->registration == Registration::AutogradFunction ? "autograd-function" : "custom-op";
}

// Functional, and pointwise or an ordinary view.
bool is_plain(const Node* node) {
  return node->op && node->form == Form::Functional &&
         (is_pointwise(*node->op) || weight_of(*node) <= Weight::View);
}

bool has_narrow_integers(const Program& program) {
  const auto is_narrow = [](const Arg& arg) {
    return arg.is<DType>() && is_integer(arg.dtype()) && element_size(arg.dtype()) <= 2;
  };
  bool found = false;
  const auto look = [&](const Node& node) {
    found |= std::any_of(node.args.begin(), node.args.end(), is_narrow);
  };
  for_each_node(program.function.body, look);
  for (const CallStep* call : program.calls()) for_each_node(call->setup.body, look);
  return found;
}

// Whether some argument is a Python float that differs between calls.
bool changes_a_float(const Program& program) {
  const std::vector<const CallStep*> calls = program.calls();
  for (const CallStep* call : calls) {
    const Args& arguments = call->setup.body.results;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].is<double>() && arguments[i] != calls.front()->setup.body.results.at(i)) return true;
    }
  }
  return false;
}

bool takes_a_zero_tensor(const Program& program) {
  bool found = false;
  for (const CallStep* call : program.calls())
    for_each_node(call->setup.body, [&](const Node& node) { found |= node_name(node) == "zero_tensor"; });
  return found;
}

// "out: shares memory with in only when compiled"
std::string aliasing_fault(const Verdict& verdict) {
  std::string text = verdict.title;
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return text;
}

std::string_view kind_class(Kind kind) { return is_silent(kind) ? "silent" : name(kind); }

}  // namespace

bool symptom_identifies(const Build& build, const Verdict& verdict) {
  // Any ops can make the expressions for sizes grow until nothing gets through them.
  if (verdict.kind == Kind::Hang && verdict.symptom.ends_with(kInSymbolicSizes)) return true;
  if (is_fatal(verdict.kind)) return build.is_native();
  return !is_silent(verdict.kind);
}

std::string symptom_signature(const Build& build, const Verdict& verdict) {
  return fmt::format("{} {}: {}", build.target, name(verdict.kind), verdict.symptom);
}

std::string blame_signature(const Build& build, const Verdict& verdict, const Blame& blame,
                            const Program& program) {
  std::string signature = fmt::format("{} {} in {}", build.target, kind_class(verdict.kind), blame.stage);
  if (build.is_native() && !blame.stage.empty()) return signature;
  if (blame.stale) signature += " (stale)";
  // Any op can read the old value.
  if (blame.stale && changes_a_float(program)) return signature + ": a Python float";
  // Any op can be the first to read a tensor that has no storage.
  if (verdict.kind == Kind::Crash && takes_a_zero_tensor(program)) return signature + ": a zero tensor";
  // Any op can make the value that then gets the wrong memory, so the guilty part says more than the ops do.
  if (verdict.aspect == Aspect::Aliasing && blame.stage == "inductor")
    return fmt::format("{}: {}", blame.culprit.empty() ? signature : signature + ", " + blame.culprit,
                       aliasing_fault(verdict));
  return fmt::format("{}: {}", signature, essence(program, verdict));
}

std::vector<const Node*> essential_nodes(const Program& program) {
  std::vector<const Node*> nodes;
  for_each_node(program.function.body, [&](const Node& node) {
    if (weight_of(node) != Weight::Nothing) nodes.push_back(&node);
  });
  std::stable_sort(nodes.begin(), nodes.end(),
                   [](const Node* a, const Node* b) { return weight_of(*a) > weight_of(*b); });
  if (nodes.empty()) return nodes;
  // Next to a telling op, a view only supplies a layout that an input could have had as well.
  const Weight top = weight_of(*nodes.front());
  const Weight least = top == Weight::Telling ? Weight::Write : std::min(top, Weight::View);
  std::erase_if(nodes, [&](const Node* node) { return weight_of(*node) < least; });
  return nodes;
}

std::string essence(const Program& program, const Verdict& verdict) {
  const std::vector<const Node*> nodes = essential_nodes(program);
  if (std::all_of(nodes.begin(), nodes.end(), is_plain)) {
    // Many ops can be an identity or a common subexpression, and one pass removes them all.
    if (verdict.aspect == Aspect::Aliasing) return aliasing_fault(verdict);
    // The minimizer would have kept one op if one were wrong, and a wide dtype if that had done. So it is
    // the narrow value between two ops that goes wrong.
    if (verdict.aspect == Aspect::Values && count_ops(program) > 1 && has_narrow_integers(program))
      return "narrow integers between ops";
  }
  // The minimizer keeps a write only if the bug is about when memory is read. What is computed from it is
  // then beside the point.
  const bool about_order = std::any_of(nodes.begin(), nodes.end(), writes);
  std::set<std::string> names;
  for (const Node* node : nodes) {
    const Weight weight = weight_of(*node);
    const bool computes = node->op ? node->op->family != Family::View : node->kind == NodeKind::Foreign;
    if (about_order && computes && !writes(node) && weight == Weight::Telling) continue;
    if (weight == Weight::View) {
      names.insert("view");
    } else if (weight == Weight::Write && (count_ops(program) > 1 || node->op->name == "setitem")) {
      names.insert("write");
    } else {
      names.insert(plain_name(program, *node));
    }
  }
  return join({names.begin(), names.end()}, " ");
}

}  // namespace diverge
