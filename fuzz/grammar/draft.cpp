#include "fuzz/grammar/draft.h"

#include <algorithm>
#include <cmath>

#include "engine/ir/edit.h"
#include "oracles/literal.h"
#include "oracles/native/hazards.h"

namespace diverge::grammar {
namespace {

constexpr int64_t kLargestResult = 20'000;  // elements
constexpr int kHighestRank = 5;
// Beyond this, whether a later step overflows depends on the order of evaluation.
constexpr double kLargestMagnitude = 1e15;

bool depends_on_data(const Node& node, const Draft& draft) {
  bool found = node.op != nullptr && (node.op->family == Family::DataDependent || node.op->name == "item");
  const bool indexes = node.op != nullptr && (node.op->name == "getitem" || node.op->name == "index");
  for_each_ref(node.args, [&](const Arg& arg) {
    const ValueInfo& info = draft.info(arg.ref());
    found = found || info.unbacked ||
            (indexes && info.is_tensor && info.dtype == DType::Bool && arg != node.args[0]);
  });
  return found;
}

}  // namespace

Draft::Draft(int calls, Target* foreign) : foreign_(foreign), calls_(calls) {}

const ValueInfo& Draft::info(Ref value) const {
  static const ValueInfo kAbsent;
  return value.id >= 0 && value.id < infos_.size() ? infos_[value.id] : kAbsent;
}

const Tensor& Draft::tensor(Ref value, int call) const {
  return calls_[call].machines->evaluator.tensor(scalar(value, call).ref());
}

Extent Draft::integer(Ref value) const {
  Extent extent{};
  for (int call = 0; call < kMaxCalls; ++call)
    extent[call] = scalar(value, call < call_count() ? call : 0).integer();
  return extent;
}

bool Draft::requires_grad(Ref value) const {
  return info(value).is_tensor && std::any_of(calls_.begin(), calls_.end(), [&](const Call& call) {
           return call.machines->recorder.requires_grad(call.values[value.id].ref());
         });
}

bool Draft::is_writable(Ref value) const {
  return info(value).is_tensor && std::none_of(calls_.begin(), calls_.end(), [&](const Call& call) {
           const Ref ref = call.values[value.id].ref();
           const Tensor& target = call.machines->evaluator.tensor(ref);
           return target.is_zero() || call.machines->recorder.is_leaf_or_view_of_leaf(ref) ||
                  native::overlaps_itself(target);
         });
}

std::optional<ValueInfo> Draft::describe(const Args& in_each_call) const {
  ValueInfo info{.exists = true};
  for (int index = 0; index < call_count(); ++index) {
    const Arg& arg = in_each_call[index];
    if (!arg.is<Ref>() && !arg.is_number()) return std::nullopt;
    const eager::Evaluator& evaluator = calls_[index].machines->evaluator;
    const DType dtype = type_of(evaluator, arg).dtype;
    const Sizes sizes = arg.is<Ref>() ? evaluator.tensor(arg.ref()).sizes : Sizes{};
    if (index == 0) {
      info.is_tensor = arg.is<Ref>();
      info.dtype = dtype;
      for (int64_t size : sizes) info.shape.push_back(fixed(size));
    }
    if (arg.is<Ref>() != info.is_tensor || dtype != info.dtype || sizes.size() != info.shape.size())
      return std::nullopt;
    for (size_t dim = 0; dim < sizes.size(); ++dim) info.shape[dim][index] = sizes[dim];
  }
  return info;
}

void Draft::define(Ref value, ValueInfo info, const Args& in_each_call) {
  infos_.resize(program_.function.value_count);
  infos_[value.id] = std::move(info);
  for (int index = 0; index < call_count(); ++index) {
    calls_[index].values.resize(infos_.size());
    calls_[index].values[value.id] = in_each_call[index];
  }
}

Ref Draft::add_parameter(const Args& arguments) {
  Args values;
  for (int index = 0; index < call_count(); ++index)
    values.push_back(resolve({arguments[index]}, calls_[index].setup_values)[0]);
  std::optional<ValueInfo> info = describe(values);
  if (!info) return kNothing;
  info->is_parameter = true;
  for (int index = 0; index < call_count(); ++index) {
    for (const Node& node : calls_[index].setup.body.nodes) {
      if (node.results.empty() && node_name(node) == "mark_unbacked" && node.args[0] == arguments[index])
        info->unbacked = true;
    }
  }
  for (int index = 0; index < call_count(); ++index)
    calls_[index].setup.body.results.push_back(arguments[index]);
  parameters_.push_back(new_value());
  define(parameters_.back(), std::move(*info), values);
  // It was made after the statements so far, but will be made before them. So it is an unread view if one of
  // them has made its base require grad.
  if (has_written_ && requires_grad(parameters_.back())) rebuild();
  return parameters_.back();
}

Args Draft::evaluate(const Node& node, Call& call) {
  call.values.resize(program_.function.value_count);
  if (node.kind == NodeKind::Foreign) return evaluate_foreign(node, call);
  if (node.kind != NodeKind::Region)
    return apply_node(program_, node, resolve(node.args, call.values), call.machines->recorder);
  interpret_node(program_, node, call.values, call.machines->recorder);
  return resolve({node.results.begin(), node.results.end()}, call.values);
}

// Runs the node alone on the foreign target, on copies of its operands. Its results count as new tensors.
Args Draft::evaluate_foreign(const Node& node, Call& call) {
  if (foreign_ == nullptr) throw Unsupported("a foreign call");
  eager::Evaluator& evaluator = call.machines->evaluator;
  Program probe;
  Function setup;
  Node copy = node;
  std::vector<Ref> tracked;
  for_each_ref(copy.args, [&](Arg& arg) {
    const Arg& operand = call.values[arg.ref().id];
    if (operand.is<Ref>() && call.machines->recorder.requires_grad(operand.ref()))
      tracked.push_back(operand.ref());
    setup.body.results.push_back(append_literal(setup, evaluator.value(operand)));
    arg = probe.function.new_value();
  });
  probe.function.arity = probe.function.value_count;
  for (Ref& result : copy.results) result = probe.function.new_value();
  probe.function.body = {{copy}, {copy.results.begin(), copy.results.end()}};
  probe.steps = {CallStep{std::move(setup)}};

  const auto values = foreign_->inspect(probe);
  if (!values) throw InvalidProgram("{} rejects its arguments", node.callee);
  Args results;
  std::vector<Ref> differentiable;
  for (Ref result : copy.results) {
    results.push_back(evaluator.insert(values->at(0).at(result.id)));
    if (results.back().is<Ref>() && is_inexact(evaluator.type(results.back().ref()).dtype))
      differentiable.push_back(results.back().ref());
  }
  if (!tracked.empty() && !differentiable.empty()) {
    call.machines->recorder.record_opaque(tracked, differentiable,
                                          [count = tracked.size()](const Args&) { return Args(count); });
  }
  return results;
}

bool Draft::is_useful(const Args& results, const Call& call) const {
  return std::all_of(results.begin(), results.end(), [&](const Arg& result) {
    if (!result.is<Ref>()) return !result.is_number() || std::abs(result.number()) < kLargestMagnitude;
    const Tensor& tensor = call.machines->evaluator.tensor(result.ref());
    if (tensor.numel() > kLargestResult || tensor.rank() > kHighestRank) return false;
    if (!is_inexact(tensor.dtype)) return true;
    const std::vector<double> values = read_doubles(tensor);
    size_t finite = 0;
    for (double value : values) {
      if (std::isfinite(value) && std::abs(value) > kLargestMagnitude) return false;
      if (std::isfinite(value)) ++finite;
    }
    return allow_non_finite || 2 * finite >= values.size();
  });
}

bool Draft::uses_only_existing(const Node& node) const {
  bool all = true;
  for_each_ref(node.args, [&](const Arg& arg) { all = all && info(arg.ref()).exists; });
  return all;
}

bool Draft::reads_unread_view(const Node& node) const {
  bool any = false;
  for (const Call& call : calls_) {
    for_each_ref(node.args, [&](const Arg& arg) {
      const Arg& operand = call.values[arg.ref().id];
      any = any || (operand.is<Ref>() && call.machines->recorder.is_unread_view(operand.ref()));
    });
  }
  return any;
}

std::optional<std::vector<Ref>> Draft::add(Node node) {
  if (!uses_only_existing(node)) return std::nullopt;
  const bool writes = node.kind == NodeKind::Op ? node.form != Form::Functional || node.op->name == "setitem"
                                                : node.kind != NodeKind::Foreign;
  if (node.kind == NodeKind::Region || node.kind == NodeKind::Foreign) {
    for (Ref& result : node.results) result = new_value();
  }
  // Reading it makes it writable, which must not outlast a statement that is refused.
  const bool renews_view = reads_unread_view(node);
  std::vector<Args> results;  // by call
  bool accepted = true;
  try {
    for (int index = 0; accepted && index < call_count(); ++index) {
      results.push_back(evaluate(node, calls_[index]));
      accepted = results.back().size() == results[0].size() && is_useful(results.back(), calls_[index]);
    }
  } catch (const InvalidProgram&) {
    accepted = false;
  } catch (const Unsupported&) {
    accepted = false;
  }

  std::vector<std::pair<ValueInfo, Args>> described;
  for (size_t slot = 0; accepted && slot < results[0].size(); ++slot) {
    Args in_each_call;
    for (const Args& one : results) in_each_call.push_back(one[slot]);
    const std::optional<ValueInfo> info = describe(in_each_call);
    accepted = info.has_value();
    if (info) described.emplace_back(*info, std::move(in_each_call));
  }
  if (!accepted) {
    if (renews_view || (writes && (!results.empty() || node.kind != NodeKind::Op))) rebuild();
    return std::nullopt;
  }

  const bool unbacked = depends_on_data(node, *this);
  while (node.results.size() < described.size()) node.results.push_back(new_value());
  for (size_t slot = 0; slot < described.size(); ++slot) {
    auto& [info, values] = described[slot];
    info.unbacked = unbacked && (!info.is_tensor || info.rank() > 0);
    define(node.results[slot], std::move(info), values);
  }
  // A tensor that is only written to, or only measured, still has to be read by something.
  const bool only_measures = node.op != nullptr && (node.op->name == "size" || node.op->name == "numel");
  if (!only_measures) for_each_ref(node.args, [&](const Arg& arg) { ++infos_[arg.ref().id].uses; });
  has_written_ = has_written_ || writes;
  if (writes && node.op != nullptr)
    infos_[(node.form == Form::Out ? node.args.back() : node.args.front()).ref().id].uses = 0;
  program_.function.body.nodes.push_back(std::move(node));
  return program_.function.body.nodes.back().results;
}

bool Draft::add_rejected(Node node) {
  if (!uses_only_existing(node) || node.form != Form::Functional || node.op->results < 1) return false;
  for (Call& call : calls_) {
    try {
      evaluate(node, call);
      return false;
    } catch (const InvalidProgram&) {
      continue;
    } catch (const Unsupported&) {
      return false;
    }
  }
  for (int i = 0; i < node.op->results; ++i) node.results.push_back(new_value());
  program_.function.body.nodes.push_back(std::move(node));
  return true;
}

// Runs the set-ups and the statements afresh, which undoes the effects of one that was refused.
void Draft::rebuild() {
  for (Call& call : calls_) {
    call.replay(call.setup);
    const Args arguments = resolve(call.setup.body.results, call.setup_values);
    for (size_t i = 0; i < parameters_.size(); ++i) call.values[parameters_[i].id] = arguments[i];
    for (const Node& node : program_.function.body.nodes) {
      const Args results = evaluate(node, call);
      for (size_t i = 0; i < node.results.size(); ++i) call.values[node.results[i].id] = results.at(i);
    }
  }
}

Program Draft::finish(const Args& outputs, const std::vector<std::vector<Step>>& other_steps) && {
  program_.function.body.results = outputs;
  remove_dead_nodes(program_.function, program_);
  renumber(program_.function, parameters_);
  for (int index = 0; index < call_count(); ++index) {
    Function& setup = calls_[index].setup;
    remove_dead_nodes(setup, program_);
    renumber(setup, {});
    program_.steps.emplace_back(CallStep{std::move(setup)});
    program_.steps.insert(program_.steps.end(), other_steps[index].begin(), other_steps[index].end());
  }
  return std::move(program_);
}

}  // namespace diverge::grammar
