#include "fuzz/grammar/dwell.h"

#include <algorithm>

#include "engine/ir/edit.h"
#include "fuzz/grammar/productions.h"
#include "fuzz/grammar/rebuild.h"

namespace diverge::grammar {
namespace {

constexpr int64_t kLargestInputs = 40'000;  // elements, in one call

bool is_among(const Node& node, const std::vector<std::string>& ops) {
  return std::ranges::count(ops, node.op != nullptr ? std::string(node.op->name) : node.callee) > 0;
}

// The op is given, so the variety has to come from its operands.
void favour_odd_inputs(Style& style, Rng& rng) {
  if (rng.chance(0.25)) style.special_values = 0.8;
  if (rng.chance(0.2)) style.odd_layout = 0.8;
}

void call_named(Builder& g, const std::string& name) {
  if (const Op* op = find_op(name)) {
    const Ref result = op->is_tensor_op() ? call_op(g, *op) : kNothing;
    if (result != kNothing && g.rng.chance(0.3)) consume(g, result);
    return;
  }
  std::vector<const ForeignCall*> samples;
  for (const ForeignCall& call : g.options.foreign) {
    if (call.function.body.nodes.at(0).callee == name) samples.push_back(&call);
  }
  if (samples.empty() || (g.rng.chance(0.3) && call_twisted(g, *g.rng.pick(samples)))) return;
  call_foreign(g, *g.rng.pick(samples), g.rng.chance(0.3));
}

// Arithmetic on sizes means nothing by itself, so the productions have to bring it. Generating costs a
// thousandth of compiling.
Program richest_in(const GrammarOptions& options, const Op& op, Rng& rng) {
  constexpr int kDraws = 60;
  const GrammarOptions plain{
      .focus = {"guards", "guards", "unbacked"}, .for_torch = options.for_torch, .device = options.device};
  std::pair<int64_t, Program> best = {-1, {}};
  for (int draw = 0; draw < kDraws; ++draw) {
    Builder g(plain, draw_style(plain, rng), rng);
    grow(g, 8);
    Program program = finish(g);
    // What the compiler believes of a number shows most where it takes a branch on it.
    const std::vector<Node>& nodes = program.function.body.nodes;
    const int64_t count = std::ranges::count(nodes, &op, &Node::op) *
                          (1 + 2 * std::ranges::count(nodes, NodeKind::Region, &Node::kind));
    if (count > best.first) best = {count, std::move(program)};
  }
  return std::move(best.second);
}

// What one output needs, which is cheaper to compile, and leaves fewer places for a change to fall on.
void keep_one_output(Program& program, const std::vector<std::string>& ops, Rng& rng) {
  Args outputs = program.function.body.results;
  rng.shuffle(outputs);
  for (const Arg& output : outputs) {
    Function slice = program.function;
    slice.body.results = {output};
    remove_dead_nodes(slice, program);
    if (!ops.empty() &&
        std::ranges::none_of(slice.body.nodes, [&](const Node& node) { return is_among(node, ops); }))
      continue;
    program.function = std::move(slice);
    return;
  }
}

// Integers may be indices, and so keep their values.
void redraw_inputs(Builder& g, Replayer& replayer, int arity) {
  const std::optional<DType> dtype = g.rng.chance(0.3) ? std::optional(any_real_type(g)) : std::nullopt;
  for (int i = 0; i < arity; ++i) {
    const Ref old = replayer.renamed({i});
    if (!g.info(old).is_tensor || !is_float(g.dtype(old))) continue;
    const Ref fresh = g.new_tensor(dtype.value_or(g.dtype(old)), Shape(g.shape(old)));
    if (fresh == kNothing) continue;
    replayer.rename({i}, fresh);
    g.draft.forget(old);
  }
}

// The same elements in another order of dimensions, or in another type.
Ref disguise(Builder& g, Ref x) {
  if (g.rank(x) < 2 || g.rng.chance(0.4)) return g.op("to", {x, any_real_type(g)});
  return g.op("transpose", {x, -1, g.rng.below(g.rank(x) - 1)});
}

// For the calls of which no row says what their arguments may be. Eager has the last word.
bool change_a_number(Args& args, Rng& rng) {
  std::vector<Arg*> numbers;
  for (Arg& arg : args) {
    if (arg.is_number()) numbers.push_back(&arg);
    for (Arg& item : arg.is<Args>() ? std::span(*arg.children()) : std::span<Arg>()) {
      if (item.is_number()) numbers.push_back(&item);
    }
  }
  if (numbers.empty()) return false;
  Arg& number = *rng.pick(numbers);
  if (number.is<bool>()) {
    number = !number.boolean();
  } else if (number.is<int64_t>()) {
    number = rng.chance(0.25) ? -number.integer() : number.integer() + rng.pick({-1, 1, 1, 2});
  } else {
    number = rng.pick({0.1, 0.25, 0.5, 2.0, -0.5});
  }
  return true;
}

// A named dimension grows a little, and so stays past any threshold, with another remainder.
void stretch(std::vector<Function>& setups, Rng& rng) {
  std::vector<int64_t> sizes;
  const auto each_size = [&](const auto& visit) {
    for (Function& setup : setups) {
      for (Node& node : setup.body.nodes) {
        if (node_name(node) == "constant" && node.args[0].is<int64_t>()) visit(node.args[0]);
      }
    }
  };
  each_size([&](const Arg& size) { sizes.push_back(size.integer()); });
  if (sizes.empty()) return;
  const int64_t old = std::max(rng.pick(sizes), rng.pick(sizes));
  const int64_t longer = old + rng.between(1, 7);
  each_size([&](Arg& size) { size = size == Arg(old) ? Arg(longer) : size; });
}

// False if the statement has yet to be added.
bool add_varied(Builder& g, Replayer& replayer, const Node& original) {
  Node node = replayer.translate(original);
  if (node.kind == NodeKind::Foreign || (node.op != nullptr && node.op->family == Family::Scalar)) {
    Node changed = node;
    if (g.rng.chance(0.6) && change_a_number(changed.args, g.rng) && replayer.add(original, changed))
      return true;
  }
  const bool has_subject =
      !node.args.empty() && node.args[0].is<Ref>() && g.info(node.args[0].ref()).is_tensor;
  if (!has_subject || original.results.empty()) return add_changed(g, replayer, original);
  switch (g.rng.weighted({node.op != nullptr && node.op->is_tensor_op() ? 4.0 : 0.0, 3, 2, 1})) {
    case 0: {
      const Ref result = call_op(g, *node.op, node.args[0].ref());
      if (result != kNothing) replayer.rename(original.results[0], result);
      return result != kNothing;
    }
    case 1: return add_changed(g, replayer, original);
    case 2: node.args[0] = disguise(g, node.args[0].ref()); return replayer.add(original, std::move(node));
    default:
      // Twice. Nothing reads the first, so it is returned.
      replayer.add(original, std::move(node));
      return false;
  }
}

}  // namespace

Program generate_around(const GrammarOptions& options, const std::vector<std::string>& ops, Rng& rng) {
  if (const Op* op = find_op(ops.front()); op != nullptr && !op->is_tensor_op())
    return richest_in(options, *op, rng);
  Style style = draw_style(options, rng);
  style.rejected = false;
  // A further call is most often a further compilation.
  if (style.calls > 1 && !style.has(Theme::Guards) && rng.chance(0.7)) {
    style.calls = 1;
    for (Extent& extent : style.extents) extent = fixed(extent[0]);
  }
  favour_odd_inputs(style, rng);
  Builder g(options, std::move(style), rng);
  if (rng.chance(0.4)) grow(g, 2);
  // Most of a program's cost is the same for one call as for several.
  for (int calls = rng.pick({1, 2, 3, 5, 6}), attempts = 16; calls > 0 && attempts > 0; --attempts) {
    const int before = g.draft.node_count();
    call_named(g, rng.pick(ops));
    calls -= g.draft.node_count() > before;
  }
  if (rng.chance(0.3)) grow(g, 2);
  return finish(g);
}

Program plain_call(const GrammarOptions& options, const ForeignCall& call, Operands operands, Rng& rng) {
  Style style{.dtypes = {DType::Float32}, .extents = {fixed(2)}, .ranks = {1}, .only_listed_ops = true};
  style.themes.set(static_cast<int>(Theme::Grad), operands == Operands::WithGrad);
  Builder g(options, std::move(style), rng);
  call_foreign(g, call, operands != Operands::Drawn);
  return finish(g);
}

std::optional<Program> vary(const GrammarOptions& options, Program program,
                            const std::vector<std::string>& ops, Rng& rng) {
  if (rng.chance(0.4)) keep_one_output(program, ops, rng);
  std::vector<Function> setups = setups_of(program);
  if (setups.empty()) return std::nullopt;
  if (rng.chance(0.55)) rng.chance(0.5) ? mutate_inputs(setups, rng) : stretch(setups, rng);
  if (rng.chance(0.15)) alias_inputs(setups, rng);
  Builder g = builder_for(options, program, setups.size(), rng);
  Replayer replayer(g, program.function);
  if (!load_inputs(g, replayer, std::move(setups), program.function, kLargestInputs)) return std::nullopt;
  favour_odd_inputs(g.style, rng);
  if (rng.chance(0.4)) redraw_inputs(g, replayer, program.function.arity);

  const std::vector<Node>& nodes = program.function.body.nodes;
  for (const Node& node : nodes) {
    const double rate = is_among(node, ops) ? 0.6 : std::min(0.5, 1.5 / static_cast<double>(nodes.size()));
    if (!rng.chance(rate) || !add_varied(g, replayer, node)) replayer.add(node, replayer.translate(node));
  }
  if (g.draft.node_count() == 0) return std::nullopt;
  if (rng.chance(0.35)) grow(g, 2);
  if (rng.chance(0.7)) {
    for_each_ref(program.function.body.results,
                 [&](const Arg& result) { g.outputs.emplace_back(replayer.renamed(result.ref())); });
  }
  Program varied = finish(g);
  if (rng.chance(0.8)) {
    varied.options.dynamic = program.options.dynamic;
    varied.options.backend = program.options.backend;
    varied.options.settings.insert(program.options.settings.begin(), program.options.settings.end());
  }
  return varied;
}

}  // namespace diverge::grammar
