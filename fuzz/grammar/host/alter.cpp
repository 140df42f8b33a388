#include "fuzz/grammar/host/alter.h"

#include <algorithm>

#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "oracles/torch/python/vocabulary.h"
#include "oracles/torch/reader/reader.h"

namespace diverge::grammar {
namespace {

constexpr int kAttempts = 6;
// Mutants are mutated in turn, so without a limit they would keep growing.
constexpr int kMostOpsToGrow = 60;
constexpr int64_t kMostElements = 600'000;  // in all of a call's values

// The focuses whose rules a program seems to come from.
Focuses focuses_of(const Program& program) {
  constexpr std::pair<std::string_view, const char*> kMarks[] = {{"torch.nn.", "modules"},
                                                                 {"autocast", "autocast"},
                                                                 {"torch.func.", "transforms"},
                                                                 {"vmap", "transforms"},
                                                                 {"rand", "random"},
                                                                 {"torch.cond", "control-flow"},
                                                                 {"while_loop", "control-flow"},
                                                                 {"_higher_order", "control-flow"},
                                                                 {"checkpoint", "control-flow"}};
  Focuses focuses;
  for (const Function* function : {&program.function, &program.state}) {
    for_each_node(function->body, [&](const Node& node) {
      for (const auto& [mark, focus] : kMarks) {
        if (node.callee.find(mark) != std::string::npos && !node.callee.starts_with("torch.nn.functional."))
          focuses.insert(focus);
      }
    });
  }
  return focuses.empty() ? Focuses{"python"} : focuses;
}

void collect_literals(Args& args, std::vector<Arg*>& found) {
  for (Arg& arg : args) {
    if (arg.is_number()) found.push_back(&arg);
    if (Args* children = arg.children()) collect_literals(*children, found);
  }
}

void change_a_literal(Program& program, Rng& rng) {
  std::vector<Arg*> literals;
  for (Function* function : all_functions(program)) {
    for_each_node(function->body, [&](Node& node) {
      if (state_slot(node) < 0 && (node.op == nullptr || node.op->family == Family::Scalar))
        collect_literals(node.args, literals);
    });
    collect_literals(function->body.results, literals);
  }
  if (literals.empty()) return;
  Arg& literal = *rng.pick(literals);
  literal = literal.is<bool>()      ? Arg(!literal.boolean())
            : literal.is<int64_t>() ? Arg(literal.integer() + rng.pick({-1, 1, 1, 2}))
                                    : Arg(literal.number() * rng.pick({0.5, 2.0}));
}

void draw_other_data(Program& program, Rng& rng) {
  for (Function* function : all_functions(program)) {
    for_each_node(function->body, [&](Node& node) {
      if (node.op == nullptr || node.op->find_param("seed") < 0) return;
      node.args.back() = rng.below(1000);
      // Another side of whatever the values are compared with.
      if (node.op->name == "uniform" && node.args[3].is_number() && rng.chance(0.3))
        node.args[3] = node.args[3].number() + rng.pick({2, 6});
    });
  }
}

// Before a later call, changes an attribute or an item that the function asks an argument or the state about.
void edit_between_calls(Program& program, Rng& rng) {
  if (program.calls().size() < 2) program.steps.emplace_back(CallStep(*program.calls().front()));
  Function& setup = std::get<CallStep>(*std::ranges::find_if(program.steps.rbegin(), program.steps.rend(),
                                                             [](const Step& step) {
                                                               return std::holds_alternative<CallStep>(step);
                                                             }))
                        .setup;
  std::map<int, Node> states;
  std::vector<Node> questions;
  for_each_node(program.function.body, [&](const Node& node) {
    if (state_slot(node) >= 0) states[node.results.at(0).id] = node;
    if (!is_host_node(node) || node.args.empty() || !node.args[0].is<Ref>()) return;
    const int id = node.args[0].ref().id;
    if (id < program.function.arity || states.contains(id)) questions.push_back(node);
  });
  if (questions.empty()) return;
  const Node question = rng.pick(questions);
  const int id = question.args[0].ref().id;
  Arg object = id < program.function.arity ? setup.body.results.at(id) : Arg(setup.new_value());
  if (!object.is<Ref>()) return;
  if (states.contains(id)) setup.body.nodes.emplace_back(states.at(id)).results = {object.ref()};

  const std::string member = question.callee.substr(question.callee.find('.') + 1);
  const bool has_key =
      question.args.size() > 1 && (question.args[1].is<std::string>() || question.args[1].is_number());
  const std::vector<const char*> edits =
      python::is_own_name(member) ? std::vector{"o.{} = 7", "o.{} = 0.5", "del o.{}"}
      : has_key                   ? std::vector{"o[k] = 7", "del o[k]", "o.add(k)", "o.append(k)"}
                : std::vector{"o.append(7)", "o.pop()", "o['e'] = 7", "o.popitem()", "o.add(7)"};
  python::Bindings names = {{"o", object}, {"k", has_key ? question.args[1] : Arg()}};
  const Block edit =
      python::Reader(program).read(fmt::format(fmt::runtime(rng.pick(edits)), member) + "\n", setup, names);
  setup.body.nodes.insert(setup.body.nodes.end(), edit.nodes.begin(), edit.nodes.end());
  renumber(setup, {});
}

// A graph break may come at any place, and so may a statement's second run.
void change_a_statement(Program& program, Rng& rng) {
  std::vector<Block*> blocks = {&program.function.body};
  for_each_node(program.function.body, [&](Node& node) {
    for (Block& block : node.blocks) {
      if (!is_definition(node) && !block.nodes.empty()) blocks.push_back(&block);
    }
  });
  std::vector<Node>& nodes = rng.pick(blocks)->nodes;
  if (nodes.empty()) return;
  const auto place = nodes.begin() + rng.below(static_cast<int64_t>(nodes.size()));
  if (!place->results.empty() || !place->blocks.empty() || rng.chance(0.3)) {
    nodes.insert(place, Node{.op = &op_named("graph_break")});
    program.options.fullgraph = false;
  } else if (rng.chance(0.5)) {
    nodes.insert(place, Node(*place));
  } else {
    nodes.erase(place);
  }
}

void replace_size(Args& args, int64_t from, int64_t to) { std::ranges::replace(args, Arg(from), Arg(to)); }

// How many the values would have if each size that is a multiple of `from` grew with it.
double elements_with(const CallValues& values, int64_t from, int64_t to) {
  double elements = 0;
  for (const Value& value : values) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr) continue;
    double count = 1;
    for (const int64_t size : tensor->sizes)
      count *= static_cast<double>(size % from == 0 ? size / from * to : size);
    elements += count;
  }
  return elements;
}

// Settings that lower a threshold, or that the thresholds of several threads need.
void draw_thresholds(Options& options, Rng& rng) {
  if (rng.chance(0.3)) options.settings["inductor.cpp.threads"] = rng.pick({2, 3});
  if (options.settings.contains("inductor.cpp.threads") && rng.chance(0.5))
    options.settings["inductor.cpp.min_chunk_size"] = rng.pick({1, 64});
  if (rng.chance(0.15)) options.settings["inductor.disable_padding_cpu"] = false;
  if (options.settings.contains("inductor.disable_padding_cpu"))
    options.settings["inductor.padding_stride_threshold"] = rng.pick({8, 1024});
}

}  // namespace

std::optional<Program> mutate_host_code(const Program& program, Target& target, Rng& rng) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Program mutant = program;
    const Focuses focuses = focuses_of(program);
    if (rng.chance(0.5)) draw_other_data(mutant, rng);
    if (rng.chance(0.2)) mutant.options.dynamic = rng.pick({Dynamic::Automatic, Dynamic::On});
    if (rng.chance(0.2)) mutant.options.backend = draw_backend(focuses, rng);
    if (rng.chance(0.2) && mutant.calls().size() < 4)
      mutant.steps.emplace_back(CallStep(*rng.pick(mutant.calls())));
    if (rng.chance(0.4) && count_ops(mutant) < kMostOpsToGrow)
      return weave(std::move(mutant), focuses, 1, target, rng);
    const bool edits = rng.chance(0.35);
    if (edits) edit_between_calls(mutant, rng);
    for (int changes = edits ? 0 : rng.pick({1, 2, 3}); changes > 0; --changes)
      rng.chance(0.7) ? change_a_literal(mutant, rng) : change_a_statement(mutant, rng);
    if (target.inspect(mutant)) return mutant;
  }
  return std::nullopt;
}

std::optional<Program> enlarge(const Program& program, Target& target, Rng& rng) {
  std::vector<int64_t> sizes;
  for (const Node& node : program.calls().front()->setup.body.nodes) {
    if (node_name(node) == "constant" && node.args[0].is<int64_t>() && node.args[0].integer() > 1)
      sizes.push_back(node.args[0].integer());
  }
  const auto small = target.inspect(program);
  for (int attempt = 0; attempt < kAttempts && small && !sizes.empty(); ++attempt) {
    const int64_t from = rng.pick(sizes);
    // Persistent reductions, padded strides, chunked sums, work for several threads, and split reductions.
    const int64_t threshold = attempt < 3 ? rng.pick({1024, 2048, 4096, 4096, 8192, 16384, 32768, 65536})
                                          : rng.pick({64, 128, 256, 512});
    const int64_t to = threshold + rng.pick({-1, 0, 1, 3, 7, 16, 21, 907});
    if (elements_with(small->front(), from, to) > kMostElements) continue;
    Program larger = program;
    for (Function* function : all_functions(larger)) {
      for_each_node(function->body, [&](Node& node) {
        if (node_name(node) == "constant") replace_size(node.args, from, to);
        const int slot =
            node.op == nullptr ? -1 : std::max(node.op->find_param("size"), node.op->find_param("shape"));
        if (slot >= 0 && node.args[slot].is<Args>()) replace_size(*node.args[slot].children(), from, to);
      });
    }
    const auto values = target.inspect(larger);
    if (!values || elements_with(values->front(), 1, 1) > kMostElements) continue;
    draw_thresholds(larger.options, rng);
    return larger;
  }
  return std::nullopt;
}

}  // namespace diverge::grammar
