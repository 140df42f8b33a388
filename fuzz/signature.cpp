#include "fuzz/signature.h"

#include <algorithm>
#include <set>

#include "engine/core/rng.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

// How much a node says about a bug.
enum class Weight : uint8_t { Nothing, Carrier, View, Write, Telling };

bool is_one_of(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op.name) != names.end();
}

bool is_pointwise(const Op& op) { return op.family <= Family::Copy || op.family == Family::Activation; }

Weight weight_of(const Node& node) {
  if (node.kind == NodeKind::Branch) return Weight::Carrier;
  if (node.kind != NodeKind::Op) return Weight::Telling;
  const Op& op = *node.op;
  if (is_one_of(op, {"constant", "size", "graph_break", "check"})) return Weight::Nothing;
  if (op.name == "setitem" || (node.form != Form::Functional && is_pointwise(op))) return Weight::Write;
  // These views reinterpret memory, and have bugs of their own.
  if (is_one_of(op, {"as_strided", "view_dtype", "unfold", "conj"})) return Weight::Telling;
  if (op.family == Family::View || op.name == "getitem") return Weight::View;
  if (op.family == Family::Creation || is_one_of(op, {"add", "sub", "mul", "neg", "clone"}))
    return Weight::Carrier;
  return Weight::Telling;
}

// The name without the mark of an in-place form. Custom ops' names are arbitrary, so how they are registered
// stands in.
std::string plain_name(const Program& program, const Node& node) {
  if (node.kind == NodeKind::Op) return std::string(node.op->name);
  if (node.kind != NodeKind::Custom) return node_name(node);
  const CustomOp* custom = program.find_custom(node.callee);
  return custom && custom->registration == Registration::AutogradFunction ? "autograd-function" : "custom-op";
}

std::string_view kind_class(Kind kind) { return is_silent(kind) ? "silent" : name(kind); }

}  // namespace

bool symptom_identifies(const Build& build, const Verdict& verdict) {
  if (verdict.kind == Kind::Crash || verdict.kind == Kind::Hang) return build.target == "native";
  return !is_silent(verdict.kind);
}

std::string symptom_signature(const Build& build, const Verdict& verdict) {
  return fmt::format("{} {}: {}", build.target, name(verdict.kind), verdict.symptom);
}

std::string blame_signature(const Build& build, const Verdict& verdict, const Blame& blame,
                            const Program& program) {
  std::string signature = fmt::format("{} {} in {}", build.target, kind_class(verdict.kind), blame.stage);
  if (build.target == "native" && !blame.stage.empty()) return signature;
  return fmt::format("{}{}: {}", signature, blame.stale ? " (stale)" : "", essence(program));
}

std::string provisional_signature(const Build& build, const Verdict& verdict, std::string_view program) {
  const std::string what = program.empty() ? verdict.symptom : fmt::format("{:016x}", hash_text(program));
  return fmt::format("{} {}, not minimized: {}", build.target, name(verdict.kind), what);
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

std::string essence(const Program& program) {
  const std::vector<const Node*> nodes = essential_nodes(program);
  std::set<std::string> names;
  for (const Node* node : nodes) {
    const Weight weight = weight_of(*node);
    if (weight == Weight::View) {
      names.insert("view");
    } else if (weight == Weight::Write && count_ops(program) > 1) {
      names.insert("write");
    } else {
      names.insert(plain_name(program, *node));
    }
  }
  return join({names.begin(), names.end()}, " ");
}

}  // namespace diverge
