#include "fuzz/grammar/rebuild.h"

#include <algorithm>
#include <utility>

#include "engine/ir/edit.h"
#include "fuzz/grammar/productions.h"

namespace diverge::grammar {

Node Replayer::translate(Node node) {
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

bool Replayer::add(const Node& original, Node translated) {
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

bool needs_its_context(const Node& node) {
  return node.op != nullptr && node.op->accuracy >= Accuracy::Random;
}

std::vector<Function> setups_of(const Program& program) {
  // Mutants are mutated in turn, so without a limit they would keep growing.
  constexpr size_t kLongestParent = 24;
  const std::vector<Node>& nodes = program.function.body.nodes;
  if (nodes.empty() || nodes.size() > kLongestParent || std::ranges::any_of(nodes, needs_its_context))
    return {};
  std::vector<Function> setups;
  for (const CallStep* call : program.calls()) setups.push_back(call->setup);
  setups.resize(std::min<size_t>(setups.size(), kMaxCalls));
  return setups;
}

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

void alias_inputs(std::vector<Function>& setups, Rng& rng) {
  Call call;
  try {
    call.replay(setups[0]);
  } catch (const InvalidProgram&) {
    return;
  } catch (const Unsupported&) {
    return;
  }
  const Args values = resolve(setups[0].body.results, call.setup_values);
  if (values.empty()) return;
  const Arg model = rng.pick(values);
  std::vector<size_t> alike;
  for (size_t i = 0; i < values.size() && model.is<Ref>(); ++i) {
    if (!values[i].is<Ref>()) continue;
    const Tensor& one = call.machines->evaluator.tensor(values[i].ref());
    const Tensor& other = call.machines->evaluator.tensor(model.ref());
    if (one.dtype == other.dtype && one.sizes == other.sizes) alike.push_back(i);
  }
  if (alike.size() < 2) return;
  if (setups.size() == 1) setups.push_back(setups[0]);
  double chance = 0.9;
  for (Function& setup : setups) {
    for (const size_t i : alike) {
      if (rng.chance(chance)) setup.body.results[i] = setup.body.results[alike[0]];
    }
    chance = 0.5;
  }
}

Builder builder_for(const GrammarOptions& options, const Program& program, size_t calls, Rng& rng) {
  Style style = draw_style(options, rng);
  style.calls = static_cast<int>(calls);
  style.extents = {fixed(rng.between(2, 5))};
  style.rejected = false;
  Builder g(options, std::move(style), rng);
  g.draft.allow_non_finite = true;
  g.draft.program().custom_ops = program.custom_ops;
  return g;
}

bool load_inputs(Builder& g, Replayer& replayer, std::vector<Function> setups, const Function& function,
                 int64_t most) {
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
  return elements <= most;
}

bool add_changed(Builder& g, Replayer& replayer, const Node& original) {
  Node node = replayer.translate(original);
  if (node.kind != NodeKind::Op || !node.op->is_tensor_op() || !node.args[0].is<Ref>() ||
      !g.info(node.args[0].ref()).is_tensor)
    return false;
  const Ref subject = node.args[0].ref();
  const bool is_binary = node.op->params.size() > 1 && node.op->params[1].kind == ParamKind::Operand;
  const size_t slot =
      is_binary && g.rng.chance(0.5) ? 1 : g.rng.below(static_cast<int64_t>(node.op->params.size()));
  Arg& arg = node.args[slot];
  const bool takes_tensor = slot > 0 && node.op->params[slot].kind == ParamKind::Operand;
  switch (g.rng.below(takes_tensor ? 4 : 3)) {
    case 3: {
      // The operand is broadcast along other dimensions.
      Shape shape = g.shape(subject);
      shape.erase(shape.begin(), shape.begin() + g.rng.below(g.rank(subject) + 1));
      for (Extent& size : shape) size = g.rng.chance(0.3) ? fixed(1) : size;
      arg = g.new_tensor(g.dtype(subject), shape);
      break;
    }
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

}  // namespace diverge::grammar
