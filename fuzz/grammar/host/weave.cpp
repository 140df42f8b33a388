#include "fuzz/grammar/host/weave.h"

#include <algorithm>

#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "fuzz/grammar/host/cues.h"
#include "fuzz/grammar/host/rules.h"
#include "oracles/literal.h"
#include "oracles/torch/reader/reader.h"
#include "oracles/torch/reader/scopes.h"

namespace diverge::grammar {
namespace {

using Values = std::vector<CallValues>;

constexpr size_t kLongestScene = 70;  // statements

// Where a scene goes: before a statement of the function's own block.
struct Site {
  Ref subject;
  size_t position = 0;
  std::vector<Node> slice;  // for a wrap, the statements that lead from the subject to a result
};

const Tensor* tensor_at(const Values& values, Ref ref, size_t call = 0) {
  return ref.id < values[call].size() ? std::get_if<Tensor>(&values[call][ref.id]) : nullptr;
}

bool can_be_subject(const Values& values, Ref ref) {
  for (size_t call = 0; call < values.size(); ++call) {
    const Tensor* tensor = tensor_at(values, ref, call);
    if (tensor == nullptr || !is_float(tensor->dtype) || tensor->rank() == 0 || tensor->numel() == 0)
      return false;
  }
  return true;
}

std::vector<Site> sites_in(const Function& function, const Values& values) {
  const std::vector<bool> variables = variables_of(function.body, function.value_count);
  std::vector<Site> sites;
  for (Ref param : parameters(function)) {
    if (can_be_subject(values, param)) sites.push_back({param});
  }
  const std::vector<Node>& nodes = function.body.nodes;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].results.size() == 1 && can_be_subject(values, nodes[i].results[0]))
      sites.push_back({nodes[i].results[0], variables[nodes[i].results[0].id] ? nodes.size() : i + 1});
  }
  return sites;
}

// Follows the subject through a few statements without effects.
void extend_to_slice(Site& site, const Program& program, const Values& values, Rng& rng) {
  const std::vector<Node>& nodes = program.function.body.nodes;
  Ref last = site.subject;
  for (size_t i = site.position, length = rng.between(1, 4); i < nodes.size() && site.slice.size() < length;
       ++i) {
    bool reads = false;
    for_each_ref(nodes[i].args, [&](const Arg& arg) { reads = reads || arg.ref() == last; });
    if (!reads || !nodes[i].blocks.empty() || has_effect(nodes[i], program) || is_glue(nodes[i]) ||
        !can_be_subject(values, nodes[i].results[0]))
      continue;
    site.slice.push_back(nodes[i]);
    site.position = i + 1;
    last = nodes[i].results[0];
  }
}

Node function_of(const Site& site, Function& function) {
  const Ref param = function.new_value();
  std::map<int, Arg> renamed = {{site.subject.id, param}};
  Block block = copy_block({site.slice, {site.slice.back().results[0]}}, function, renamed);
  block.params = {param};
  return {.kind = NodeKind::Region,
          .results = {function.new_value()},
          .region = find_construct("def"),
          .blocks = {block}};
}

void add_setups(Program& program, const Scene& scene, python::Reader& reader) {
  size_t call = 0;
  for (Step& step : program.steps) {
    auto* made = std::get_if<CallStep>(&step);
    if (made == nullptr) continue;
    std::string text = scene.setups[call++];
    for (const std::string& name : python::assigned_in(python::parse_python(text))) {
      if (reader.slot_of(name) >= 0) text.insert(0, "global " + name + "\n");
    }
    python::Bindings names;
    const Block block =
        reader.read(text + fmt::format("return [{}]", join(scene.passed)), made->setup, names);
    Block& body = made->setup.body;
    body.nodes.insert(body.nodes.end(), block.nodes.begin(), block.nodes.end());
    std::ranges::copy(block.results.at(0).list(), std::back_inserter(body.results));
    renumber(made->setup, {});
  }
}

void add_backward_steps(Program& program, Rng& rng) {
  const auto is_backward = [](const Step& step) { return std::holds_alternative<BackwardStep>(step); };
  if (std::ranges::any_of(program.steps, is_backward)) return;
  std::vector<Step> steps;
  int call = 0;
  for (const Step& step : program.steps) {
    steps.push_back(step);
    if (std::holds_alternative<CallStep>(step))
      steps.emplace_back(BackwardStep{call++, Cotangent::Random, rng.below(1000)});
  }
  program.steps = std::move(steps);
}

// Throws Unreadable if the scene's parts do not fit together.
Program with_scene(Program program, const Site& site, const Scene& scene, Rng& rng) {
  python::Reader reader(program);
  reader.read_state(scene.state);
  add_setups(program, scene, reader);

  Function& function = program.function;
  std::vector<Ref> params = parameters(function);
  python::Bindings names = {{"x", site.subject}};
  for (const std::string& name : scene.passed) names[name] = params.emplace_back(function.new_value());
  std::vector<Node> added;
  if (!site.slice.empty()) {
    names["f"] = added.emplace_back(function_of(site, function)).results[0];
    names["y"] = site.slice.back().results[0];
  }
  const python::Bindings before = names;
  for (const std::string& name : scene.shown) names.emplace(name, None{});
  std::ranges::copy(reader.read(scene.body, function, names).nodes, std::back_inserter(added));

  std::vector<Node>& nodes = function.body.nodes;
  const auto place = nodes.begin() + static_cast<int>(site.position);
  Block rest{{place, nodes.end()}, function.body.results};
  const std::string changed = site.slice.empty() ? "x" : "y";
  if (names[changed] != before.at(changed)) {
    if (!variables_of(function.body, function.value_count)[before.at(changed).ref().id])
      replace_uses(rest, before.at(changed).ref(), names[changed]);
    if (std::ranges::count(rest.results, names[changed]) == 0) rest.results.push_back(names[changed]);
  }
  for (const std::string& name : scene.shown) {
    if (names[name].is<Ref>() && std::ranges::count(rest.results, names[name]) == 0)
      rest.results.push_back(names[name]);
  }
  nodes.erase(place, nodes.end());
  for (const std::vector<Node>* part : {&added, &rest.nodes})
    nodes.insert(nodes.end(), part->begin(), part->end());
  function.body.results = rest.results;
  // An unused draw is part of what a scene tests, but what it has replaced is not.
  std::vector<Ref> spared;
  for (const Node& node : added) {
    if (!is_glue(node)) spared.insert(spared.end(), node.results.begin(), node.results.end());
  }
  remove_dead_nodes(function, program, spared);
  renumber(function, params);
  remove_unused_state(program);

  for (const std::string& setting : scene.settings) {
    const size_t sign = setting.find(" = ");
    if (setting.starts_with("inductor.")) program.options.backend.clear();
    program.options.settings[setting.substr(0, sign)] =
        python::parse_python(setting.substr(sign + 3)).parts.at(0).value;
  }
  if (scene.backward && rng.chance(0.8)) add_backward_steps(program, rng);
  return program;
}

// Some call returns, and any other step ends as the scene says.
bool raises_as_meant(const Program& program, const Scene& scene, Target& target) {
  const Trace trace = target.run_eagerly(program);
  const auto is_meant = [&](const StepTrace& step) {
    return !step.failure || step.failure->type == scene.raises;
  };
  const auto returns = [](const StepTrace& step) { return !step.failure && !step.observations.empty(); };
  return std::ranges::all_of(trace, is_meant) && std::ranges::any_of(trace, returns);
}

void add_subject(Program& program, Rng& rng) {
  std::vector<Ref> params = parameters(program.function);
  params.push_back(program.function.new_value());
  renumber(program.function, params);
  const Args sizes = {rng.between(2, 4), rng.between(2, 5)};
  for (Step& step : program.steps) {
    if (auto* call = std::get_if<CallStep>(&step))
      call->setup.body.results.push_back(
          append_op(call->setup, "uniform", {sizes, DType::Float32, -2.0, 2.0, rng.below(1000)}));
  }
}

// Drawing costs a thousandth of compiling. Throws Unsupported if none has the cue.
Scene scene_with(const std::string& cue, const std::function<Scene()>& draw) {
  constexpr int kDraws = 150;
  if (cue.empty()) return draw();
  for (int i = 0; i < kDraws; ++i) {
    try {
      Scene scene = draw();
      if (has_cue(scene.state + join(scene.setups, "") + scene.body, cue)) return scene;
    } catch (const Unsupported&) {
      continue;
    }
  }
  throw Unsupported("no scene");
}

size_t size_of(const Program& program) {
  size_t size = 0;
  for_each_node(program.function.body, [&](const Node& node) { size += is_glue(node) ? 0 : 1; });
  return size;
}

}  // namespace

std::optional<Program> weave(Program program, const Focuses& focuses, int scenes, Target& target, Rng& rng,
                             const std::string& cue) {
  std::optional<Values> values = target.inspect(program);
  if (values && sites_in(program.function, *values).empty()) {
    add_subject(program, rng);
    values = target.inspect(program);
  }
  int added = 0;
  for (int attempts = 6 * scenes; values && added < scenes && attempts > 0; --attempts) {
    const std::vector<Site> sites = sites_in(program.function, *values);
    if (sites.empty()) break;
    Site site = rng.pick(sites);
    if (rng.chance(0.3)) extend_to_slice(site, program, *values, rng);
    const Tensor& subject = *tensor_at(*values, site.subject);
    const std::map<std::string, std::string> facts = {
        {"n", std::to_string(subject.sizes.back())}, {"dtype", fmt::format("torch.{}", name(subject.dtype))}};
    try {
      const Scene scene = scene_with(cue, [&] {
        return draw_scene(site.slice.empty() ? "scene" : "wrap", focuses, static_cast<int>(values->size()),
                          facts, rng);
      });
      Program candidate = with_scene(program, site, scene, rng);
      if (size_of(candidate) > size_of(program) + kLongestScene) continue;
      std::optional<Values> seen = target.inspect(candidate);
      if (!seen && (scene.raises.empty() || !raises_as_meant(candidate, scene, target))) continue;
      program = std::move(candidate);
      values = std::move(seen);
      ++added;
    } catch (const python::Unreadable&) {
      continue;
    } catch (const Unsupported&) {
      continue;
    }
  }
  return added > 0 ? std::optional(std::move(program)) : std::nullopt;
}

std::string draw_backend(const Focuses& focuses, Rng& rng) {
  // The shares that stop after Dynamo, and after AOTAutograd.
  static const std::map<std::string, std::pair<double, double>> kShares = {
      {"python", {0.8, 0.12}},       {"modules", {0.1, 0.25}},     {"autocast", {0.2, 0.45}},
      {"control-flow", {0.05, 0.5}}, {"transforms", {0.12, 0.55}}, {"random", {0.15, 0.2}}};
  const auto& [dynamo, aot] = kShares.at(*std::ranges::min_element(
      focuses, {}, [](const std::string& focus) { return kShares.at(focus).first; }));
  return std::vector<std::string>{"eager", "aot_eager", ""}[rng.weighted({dynamo, aot, 1 - dynamo - aot})];
}

}  // namespace diverge::grammar
