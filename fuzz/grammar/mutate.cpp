#include "fuzz/grammar/mutate.h"

#include <algorithm>
#include <utility>

#include "engine/ir/edit.h"
#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

// Mutants are mutated in turn, so without limits they would keep growing.
constexpr size_t kLongestParent = 24;      // statements
constexpr int64_t kLargestInputs = 2'000;  // elements, in one call

// Changes one named dimension, or one dtype, throughout the set-ups.
void mutate_inputs(std::vector<Function>& setups, Rng& rng) {
  const bool sizes = rng.chance(0.5);
  const DType new_type = kDTypes[rng.below(kDTypes.size() - 2)];
  std::optional<Arg> old;
  for (Function& setup : setups) {
    const Arg new_size = rng.pick({1, 2, 3, 4, 5, 8, 16, 17});
    for (Node& node : setup.body.nodes) {
      for (Arg& arg : node.args) {
        if (sizes ? node_name(node) != "constant" : !arg.is<DType>()) continue;
        if (!old && rng.chance(0.6)) old = arg;
        if (arg == old) arg = sizes ? new_size : Arg(new_type);
      }
    }
  }
}

// Copies statements into the builder. Their operands are looked up in `renamed_`, by their old ids.
class Replayer {
 public:
  Replayer(Builder& g, const Function& source) : g_(g), renamed_(source.value_count, kNothing) {}

  void rename(Ref old, Ref now) { renamed_[old.id] = now; }
  Ref renamed(Ref old) const { return renamed_[old.id].ref(); }

  Node translate(Node node) {
    node.args = resolve(node.args, renamed_);
    for (Block& block : node.blocks) {
      for (Node& inner : block.nodes) {
        inner = translate(inner);
        for (Ref& result : inner.results) result = (renamed_[result.id] = g_.draft.new_value()).ref();
      }
      block.results = resolve(block.results, renamed_);
    }
    return node;
  }

  bool add(const Node& original, Node translated) {
    bool complete = true;
    for (const Block& block : translated.blocks) {
      const auto check = [&](const Arg& arg) { complete = complete && arg != Arg(kNothing); };
      for_each_node(block, [&](const Node& inner) { for_each_ref(inner.args, check); });
      for_each_ref(block.results, check);
    }
    if (translated.kind == NodeKind::Op || translated.kind == NodeKind::Custom) translated.results.clear();
    const auto results = complete ? g_.draft.add(std::move(translated)) : std::nullopt;
    for (size_t i = 0; results && i < std::min(results->size(), original.results.size()); ++i)
      rename(original.results[i], (*results)[i]);
    return results.has_value();
  }

 private:
  Builder& g_;
  Environment renamed_;
};

// These are safe only beside the statements that the grammar puts after them.
bool needs_its_context(const Node& node) {
  return node.op != nullptr && node.op->accuracy >= Accuracy::Random;
}

// Takes a run of the donor's statements, and feeds it with tensors that are here.
void splice(Builder& g, const Program& donor) {
  const std::vector<Node>& nodes = donor.function.body.nodes;
  if (nodes.empty()) return;
  Replayer replayer(g, donor.function);
  const size_t first = g.rng.below(static_cast<int64_t>(nodes.size()));
  for (size_t i = first; i < std::min(nodes.size(), first + 5); ++i) {
    if (nodes[i].kind != NodeKind::Op || needs_its_context(nodes[i])) continue;
    Ref previous = kNothing;
    for_each_ref(nodes[i].args, [&](const Arg& arg) {
      if (replayer.renamed(arg.ref()) == kNothing)
        replayer.rename(arg.ref(), previous == kNothing ? g.tensor({.min_rank = 1}) : g.like(previous));
      previous = replayer.renamed(arg.ref());
    });
    replayer.add(nodes[i], replayer.translate(nodes[i]));
  }
}

// Adds a variation of the statement in its place, or says that none came out.
bool add_changed(Builder& g, Replayer& replayer, const Node& original) {
  Node node = replayer.translate(original);
  if (node.kind != NodeKind::Op || !node.op->is_tensor_op() || !node.args[0].is<Ref>() ||
      !g.info(node.args[0].ref()).is_tensor)
    return false;
  const Ref subject = node.args[0].ref();
  const size_t slot = g.rng.below(static_cast<int64_t>(node.op->params.size()));
  Arg& arg = node.args[slot];
  switch (g.rng.below(3)) {
    case 0: {
      std::vector<const Op*> siblings;
      for (const Op& op : catalog()) {
        if (op.family == node.op->family && op.has(node.form)) siblings.push_back(&op);
      }
      const Op& sibling = *g.rng.pick(siblings);
      const Ref result =
          node.form == Form::InPlace ? call_in_place(g, sibling.name, subject) : call_op(g, sibling, subject);
      if (!original.results.empty()) replayer.rename(original.results[0], result);
      return result != kNothing;
    }
    case 1:
      if (arg.is<Ref>() && g.info(arg.ref()).is_tensor) {
        const Ref computed = consume(g, arg.ref());
        arg = g.shape(computed) == g.shape(arg.ref()) ? computed : g.like(arg.ref());
        break;
      }
      [[fallthrough]];
    default: {
      const Param& param = node.op->params[slot];
      if (param.kind == ParamKind::Tensor || param.kind == ParamKind::Tensors ||
          param.kind == ParamKind::Subscript || slot == 0)
        return false;
      arg = param.kind == ParamKind::Operand ? g.scalar_for(g.dtype(subject))
                                             : draw_attribute(g, param, subject);
    }
  }
  return replayer.add(original, std::move(node));
}

// Gives the builder the program's calls and parameters. False if eager rejects a set-up, or it is too large.
bool load_inputs(Builder& g, Replayer& replayer, std::vector<Function> setups, const Function& function) {
  const int arity = function.arity;
  std::vector<Args> arguments(arity);
  try {
    for (size_t index = 0; index < setups.size(); ++index) {
      const Args results = std::exchange(setups[index].body.results, {});
      for (int i = 0; i < arity; ++i) arguments[i].push_back(results.at(i));
      g.draft.call(static_cast<int>(index)).replay(std::move(setups[index]));
    }
  } catch (const InvalidProgram&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
  const std::vector<int> uses = count_uses(function);
  int64_t elements = 0;
  for (int i = 0; i < arity; ++i) {
    if (uses[i] == 0 && g.rng.chance(0.8)) continue;
    const Ref parameter = g.draft.add_parameter(arguments[i]);
    replayer.rename({i}, parameter);
    if (!g.info(parameter).is_tensor) continue;
    g.style.extents.insert(g.style.extents.end(), g.shape(parameter).begin(), g.shape(parameter).end());
    g.style.dtypes.push_back(g.dtype(parameter));
    elements += largest(product(g.shape(parameter)));
  }
  return elements <= kLargestInputs;
}

}  // namespace

std::optional<Program> mutate(const GrammarOptions& options, const Program& program, const Program& donor,
                              Rng& rng) {
  const std::vector<Node>& nodes = program.function.body.nodes;
  std::vector<Function> setups;
  for (const CallStep* call : program.calls()) setups.push_back(call->setup);
  if (nodes.empty() || nodes.size() > kLongestParent || setups.empty() ||
      std::any_of(nodes.begin(), nodes.end(), needs_its_context))
    return std::nullopt;
  setups.resize(std::min<size_t>(setups.size(), kMaxCalls));
  if (rng.chance(0.35)) mutate_inputs(setups, rng);

  Style style = draw_style(options, rng);
  style.calls = static_cast<int>(setups.size());
  style.extents = {fixed(rng.between(2, 5))};
  style.rejected = false;
  Builder g(options, std::move(style), rng);
  g.draft.allow_non_finite = true;
  g.draft.program().custom_ops = program.custom_ops;
  Replayer replayer(g, program.function);
  if (!load_inputs(g, replayer, std::move(setups), program.function)) return std::nullopt;

  const double rate = 1.2 / static_cast<double>(nodes.size());
  for (const Node& node : nodes) {
    if (rng.chance(rate / 2)) grow(g, 1);
    if (rng.chance(rate / 3) && options.ops.empty()) splice(g, donor);
    if (rng.chance(rate / 2)) continue;
    if (!rng.chance(rate) || !options.ops.empty() || !add_changed(g, replayer, node))
      replayer.add(node, replayer.translate(node));
  }
  if (g.draft.node_count() == 0) return std::nullopt;
  if (rng.chance(0.6)) grow(g, 2);
  for_each_ref(program.function.body.results,
               [&](const Arg& result) { g.outputs.emplace_back(replayer.renamed(result.ref())); });
  return finish(g);
}

}  // namespace diverge::grammar
