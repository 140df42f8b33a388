#include "oracles/torch/python/steps.h"

#include <algorithm>
#include <array>

#include <cctype>
#include <cstring>
#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "oracles/torch/python/host_calls.h"

namespace diverge::python {
namespace {

// "in12.base.b" is {"in", 12, ".base.b"}.
struct Observed {
  std::string role;
  size_t index = 0;
  std::string rest;
};

Observed parse_observation(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t first = name.find_first_of(kDigits);
  if (first == std::string_view::npos) throw InternalError("'{}' names no observation", std::string(name));
  const size_t last = std::min(name.find_first_not_of(kDigits, first), name.size());
  return {std::string(name.substr(0, first)), std::stoul(std::string(name.substr(first, last - first))),
          std::string(name.substr(last))};
}

std::string sizes_text(const Sizes& sizes) {
  std::vector<std::string> items;
  for (int64_t size : sizes) items.push_back(std::to_string(size));
  return tuple(items);
}

// `seed` is an expression.
std::string cotangent_text(Cotangent kind, const std::string& output, const std::string& seed,
                           bool for_pairs) {
  if (kind == Cotangent::Ones) return fmt::format("{0}.new_ones({0}.shape)", output);
  if (kind == Cotangent::Expanded) return fmt::format("{0}.new_full((), 0.5).expand({0}.shape)", output);
  const std::string values =
      fmt::format("torch.randint(-8, 9, {}.shape, generator=torch.manual_seed({})) / 4", output, seed);
  if (kind == Cotangent::Random && !for_pairs) return fmt::format("({}).to({})", values, output);
  if (kind == Cotangent::Random) return fmt::format("{0}.new_empty({0}.shape).copy_({1})", output, values);
  return fmt::format("{0}.new_empty({0}.shape[::-1]).permute(list(range({0}.dim()))[::-1]).copy_({1})",
                     output, values);
}

// As python/diverge/holdings.py has them. A corpus is data, so only these are written into a script.
constexpr std::array<std::string_view, 8> kModes = {
    "torch.is_grad_enabled()",         "torch.is_inference_mode_enabled()",
    "torch.get_default_dtype()",       "torch.is_autocast_enabled('cpu')",
    "torch.get_autocast_dtype('cpu')", "torch.is_autocast_cache_enabled()",
    "hash(random.getstate()[1])",      "hash(tuple(torch.get_rng_state().tolist()))"};

// What follows a colon in an observation's name, and how the value is read.
constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kAspects = {
    {{"type", "type({0}).__name__"},
     {"len", "len({0})"},
     {"text", "str({0})"},
     {"keys", "[key for key in {0} if isinstance(key, (str, int, float))]"},
     {"members", "sorted(repr(item) for item in {0} if isinstance(item, (str, int, float)))"},
     {"attributes", R"(sorted(name for name in vars({0}) if name.startswith("my_")))"},
     {"grad", "(torch.zeros_like({0}) if {0}.grad is None else {0}.grad)"},
     {"array", "torch.as_tensor({0}.copy())"}}};

// A program that calls the first may leave a mode changed, which the second puts back for the next run.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kResets = {
    {{"torch.set_grad_enabled", "True"},
     {"torch.set_default_dtype", "torch.float32"},
     {"torch.set_autocast_enabled", R"("cpu", False)"},
     {"torch.set_autocast_dtype", R"("cpu", torch.bfloat16)"}}};

// A layer draws its weights.
bool needs_a_seed(const Node& node) {
  return draws_random_numbers(node) || node.callee.find("torch.nn.") != std::string::npos;
}

bool refers_to(const Step& step, int call) {
  const auto* backward = std::get_if<BackwardStep>(&step);
  const auto* write = std::get_if<WriteStep>(&step);
  return (backward != nullptr && backward->call == call) || (write != nullptr && write->call == call);
}

}  // namespace

bool observes_state(const Program& program) {
  return has_host_code(program) || program.options.settings.contains("inductor.fallback_random");
}

StepWriter::StepWriter(Source& source, const std::vector<CallValues>& values)
    : source_(source), program_(source.program), values_(values), observes_state_(observes_state(program_)) {}

int StepWriter::call_of(int step) const { return std::max(call_of_step(program_, step), 0); }

void StepWriter::write_state() {
  if (!observes_state_) return;
  CodeWriter& out = source_.out;
  if (!source_.globals.empty()) out.line("global {}", join({source_.globals.begin(), source_.globals.end()}));
  for (const auto& reset : kResets) {
    if (uses(program_, [&](const Node& node) { return node.callee.ends_with(reset.first); }))
      out.line("{}({})", reset.first, reset.second);
  }
  if (uses(program_, needs_a_seed)) out.line("torch.manual_seed(0)");
  if (uses(program_, [](const Node& node) {
        return node.callee.starts_with("random.") || node.callee.starts_with("name.random.");
      })) {
    source_.imports.insert("import random");
    out.line("random.seed(0)");
  }
  write_statements(source_, program_.state.body, {source_.state_values});
}

void StepWriter::write(int step, bool observed) {
  call_ = call_of(step);
  const Step& current = program_.steps[step];
  if (const auto* backward = std::get_if<BackwardStep>(&current)) return write_backward(*backward, observed);
  if (const auto* update = std::get_if<WriteStep>(&current)) return write_update(*update);
  if (std::holds_alternative<RestartStep>(current)) {
    return source_.out.line("torch._dynamo.reset()  # as in a new process: only the disk cache is left");
  }
  write_call(observed || std::any_of(program_.steps.begin(), program_.steps.end(),
                                     [&](const Step& other) { return refers_to(other, call_); }));
}

void StepWriter::write_run() {
  CodeWriter& out = source_.out;
  fills_gradients_ = false;
  const auto write_step = [&](int step) {
    const Step& current = program_.steps[step];
    if (std::holds_alternative<RestartStep>(current)) return out.line("seen.restart()");
    write(step, true);
    if (!std::holds_alternative<BackwardStep>(current)) return write_report();
    out.line("seen.gradients([{}], grads)", join(leaves_of(setup(), setup_names())));
  };
  constexpr std::array kKinds = {"call", "backward", "write", "restart"};
  static_assert(kKinds.size() == std::variant_size_v<Step>);
  out.block("def run(f, step):", [&] {
    write_state();
    if (program_.steps.empty()) out.line("pass");
    for (int i = 0; i < program_.steps.size(); ++i) {
      out.block(
          fmt::format("with step(\"{}\", {}) as seen:", kKinds.at(program_.steps[i].index()), call_of(i)),
          [&] { write_step(i); });
    }
  });
}

void StepWriter::write_report() {
  if (!observes_state_) return source_.out.line("seen.call({}, {})", inputs(), outputs());
  source_.out.line("seen.held(holdings({}, {}, [{}]))", outputs(), inputs(), join(source_.state));
}

void StepWriter::write_call(bool named) {
  Scope scope{setup_names(), std::vector<std::string>(setup().value_count)};
  const Args& arguments = setup().body.results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor* tensor = known_tensor(Side::Input, i);
    if (tensor != nullptr && arguments[i].is<Ref>()) scope.notes[arguments[i].ref().id] = note_for(*tensor);
  }
  write_statements(source_, setup().body, scope);
  if (uses(program_,
           [](const Node& node) { return node.op != nullptr && node.op->accuracy == Accuracy::Random; })) {
    source_.out.line("torch.manual_seed(0)");
  }
  const auto call = [&] {
    source_.out.line("{}f({})", named ? result_name() + " = " : "", join(literals(arguments, scope.names)));
  };
  std::vector<std::string> managers;
  for (const Node& node : setup().body.nodes) {
    if (node.callee == "py.around") managers.push_back(literal(node.args[0], scope.names));
  }
  managers.empty() ? call() : source_.out.block(fmt::format("with {}:", join(managers)), call);
}

void StepWriter::write_backward(const BackwardStep& step, bool observed) {
  CodeWriter& out = source_.out;
  const std::string leaves = "[" + join(leaves_of(setup(), setup_names())) + "]";
  if (leaves == "[]") return out.line("grads = []");
  const bool for_pairs = uses(program_, "pair");
  const char* absent = fills_gradients_ ? "materialize_grads=True" : "allow_unused=True";
  const Tensor* only = program_.function.body.results.size() == 1 ? known_tensor(Side::Output, 0) : nullptr;
  if (only != nullptr && only->requires_grad && !observes_state_) {
    out.line("cotangent = {}",
             cotangent_text(step.cotangent, output(0), std::to_string(step.seed), for_pairs));
    out.line("{}torch.autograd.grad({}, {}, cotangent, {})", observed ? "grads = " : "", output(0), leaves,
             absent);
    return;
  }
  out.line("roots = {{i: t for i, t in enumerate({}) if torch.is_tensor(t) and t.requires_grad}}", outputs());
  out.line("cotangents = [{} for i, t in roots.items()]",
           cotangent_text(step.cotangent, "t", fmt::format("{} + i", step.seed), for_pairs));
  out.line("grads = torch.autograd.grad([*roots.values()], {}, cotangents, {}) if roots else []", leaves,
           absent);
}

void StepWriter::write_update(const WriteStep& step) {
  const std::string target = step.side == Side::Output
                                 ? output(step.index)
                                 : literal(setup().body.results.at(step.index), setup_names());
  const Tensor* tensor = known_tensor(step.side, step.index);
  CodeWriter& out = source_.out;
  out.block("with torch.no_grad():", [&] {
    if (tensor != nullptr)
      return out.line("{}.{}", target, tensor->dtype == DType::Bool ? "logical_not_()" : "add_(1)");
    out.line("written = {}", target);
    out.block("if torch.is_tensor(written):", [&] {
      out.line("written.logical_not_() if written.dtype == torch.bool else written.add_(1)");
    });
  });
}

const Function& StepWriter::setup() const { return program_.calls().at(call_)->setup; }

Names StepWriter::setup_names() const {
  constexpr int kLetters = 26;
  const std::string prefix =
      call_ < kLetters ? std::string(1, static_cast<char>('a' + call_)) : fmt::format("v{}_", call_);
  Names names(setup().value_count);
  int defined = 0;
  for_each_node(setup().body, [&](const Node& node) {
    for (Ref result : node.results)
      names[result.id] = is_unwritten(node) ? "" : prefix + std::to_string(defined++);
    for (const Block& block : node.blocks) {
      for (Ref param : block.params) names[param.id] = prefix + std::to_string(defined++);
    }
  });
  name_aliases(source_, setup().body, names);
  return names;
}

bool StepWriter::returns_sequence() const {
  const Args& results = program_.function.body.results;
  return results.size() > 1 || (results.size() == 1 && results[0].is<Args>() && !observes_state_);
}

std::string StepWriter::result_name() const {
  return program_.calls().size() == 1 ? "out" : fmt::format("out{}", call_);
}

std::string StepWriter::output(size_t index) const {
  return returns_sequence() ? fmt::format("{}[{}]", result_name(), index) : result_name();
}

std::string StepWriter::outputs() const {
  return returns_sequence() ? result_name() : "[" + result_name() + "]";
}

std::string StepWriter::inputs() const {
  return "[" + join(literals(setup().body.results, setup_names())) + "]";
}

std::string StepWriter::outputs_and_inputs() const { return "[" + join(roots()) + "]"; }

std::vector<std::string> StepWriter::roots() const {
  std::vector<std::string> items = literals(setup().body.results, setup_names());
  items.insert(items.begin(), (returns_sequence() ? "*" : "") + result_name());
  items.insert(items.end(), source_.state.begin(), source_.state.end());
  return items;
}

// `path` is subscripts and attributes, as python/diverge/holdings.py writes them.
std::string StepWriter::held(const std::string& root, std::string path) const {
  const size_t colon = std::min(path.find(':'), path.size());
  const std::string aspect = path.substr(std::min(colon + 1, path.size()));
  path.resize(colon);
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("_.[]'-", c) != nullptr;
  };
  if (!std::ranges::all_of(path, fits) || path.find("__") != std::string::npos)
    throw BadInput("{} names no observation", string_literal(path));
  if (const size_t base = path.find(".base"); base != std::string::npos) path.insert(base + 1, "_");
  if (aspect == "same")
    return fmt::format("[{}{} is other for other in {}]", root, path, outputs_and_inputs());
  const auto* row = std::ranges::find(kAspects, aspect, [](const auto& each) { return each.first; });
  if (row == kAspects.end()) return root + path;
  return fill_pattern(row->second, [&](std::string_view /*hole*/) { return root + path; });
}

std::string StepWriter::observed(std::string_view observation) const {
  if (is_mode(observation)) {
    if (observation.find("random.") != std::string_view::npos) source_.imports.insert("import random");
    return std::string(observation);
  }
  const Observed parts = parse_observation(observation);
  std::string text = parts.role == "out"     ? output(parts.index)
                     : parts.role == "in"    ? literal(setup().body.results.at(parts.index), setup_names())
                     : parts.role == "state" ? source_.state.at(parts.index)
                                             : fmt::format("grads[{}]", parts.index);
  if (observes_state_) {
    text = held(text, parts.rest);
  } else {
    if (parts.rest.starts_with(".base")) text += "._base";
    if (parts.rest.ends_with(".b")) text += ".b";
  }
  return uses(program_, "pair") && !parts.rest.ends_with(".b") && !is_text(observation)
             ? fmt::format("getattr({0}, \"a\", {0})", text)
             : text;
}

std::optional<DType> StepWriter::observed_dtype(std::string_view observation) const {
  if (is_mode(observation)) return std::nullopt;
  const Observed parts = parse_observation(observation);
  if (observes_state_ && (!parts.rest.empty() || (parts.role != "in" && parts.role != "out")))
    return std::nullopt;
  const Tensor* tensor = nullptr;
  if (parts.role != "grad") {
    tensor = known_tensor(parts.role == "out" ? Side::Output : Side::Input, parts.index);
    return tensor != nullptr ? std::optional(tensor->dtype) : std::nullopt;
  }
  // A gradient has the dtype of its leaf, which is known if the leaf is an argument.
  const Names names = setup_names();
  const std::vector<std::string> arguments = literals(setup().body.results, names);
  const auto leaf = std::find(arguments.begin(), arguments.end(), leaves_of(setup(), names).at(parts.index));
  if (leaf != arguments.end()) tensor = known_tensor(Side::Input, leaf - arguments.begin());
  return tensor != nullptr ? std::optional(tensor->dtype) : std::nullopt;
}

const Tensor* StepWriter::known_tensor(Side side, size_t index) const {
  if (call_ >= values_.size()) return nullptr;
  if (side == Side::Output) {
    const Args& results = program_.function.body.results;
    if (index >= results.size() || !results[index].is<Ref>()) return nullptr;
    index = results[index].ref().id;
  }
  return index < values_[call_].size() ? std::get_if<Tensor>(&values_[call_][index]) : nullptr;
}

std::string note_for(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    return fmt::format("size={} stride={} {}", sizes_text(tensor->sizes), sizes_text(tensor->strides),
                       name(tensor->dtype));
  }
  if (const auto* flag = std::get_if<bool>(&value)) return literal(*flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) return literal(*integer);
  if (const auto* number = std::get_if<double>(&value)) return float_text(*number);
  return "";
}

bool draws_random_numbers(const Node& node) {
  constexpr std::array kMarks = {"rand",        "dropout",     "Dropout",   "bernoulli", "normal",
                                 "multinomial", "uniform_",    "poisson",   "rrelu",     "RReLU",
                                 "gumbel",      "exponential", "geometric", "cauchy"};
  return !node.callee.starts_with("random.") && std::ranges::any_of(kMarks, [&](const char* mark) {
    return node.callee.find(mark) != std::string::npos;
  });
}

bool is_mode(std::string_view observation) { return std::ranges::count(kModes, observation) > 0; }

bool is_text(std::string_view observation) {
  return is_mode(observation) || (observation.find(':') != std::string_view::npos &&
                                  !observation.ends_with(":array") && !observation.ends_with(":grad"));
}

bool uses(const Program& program, const std::function<bool(const Node&)>& matches) {
  bool found = false;
  const auto search = [&](const Function& function) {
    for_each_node(function.body, [&](const Node& node) { found = found || matches(node); });
  };
  search(program.function);
  search(program.state);
  for (const CallStep* call : program.calls()) search(call->setup);
  for (const CustomOp& op : program.custom_ops) {
    search(op.body);
    if (op.backward) search(*op.backward);
  }
  return found;
}

bool uses(const Program& program, std::string_view op) {
  return uses(program, [&](const Node& node) { return node.op != nullptr && node.op->name == op; });
}

}  // namespace diverge::python
