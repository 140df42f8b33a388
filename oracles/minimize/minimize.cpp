#include "oracles/minimize/minimize.h"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_set>

#include "engine/core/rng.h"
#include "engine/ir/edit.h"
#include "engine/ir/text_format.h"
#include "oracles/minimize/passes.h"

namespace diverge {
namespace reduce {
namespace {

struct Pass {
  std::string_view name;
  Edits (*propose)(const Program&, const Values&);
  // Into how many groups its edits are split at first. One where nearly all succeed; 0 tries them singly.
  int groups;
  // An edit that failed is worth another try once other statements have gone.
  bool retries = false;
  // Its successes make room for more of its edits, as in a chain of statements with effects.
  bool peels = false;
};

// Whatever makes a candidate cheaper to judge comes first: fewer calls, no backward, static sizes.
constexpr Pass kPasses[] = {
    {"calls", drop_calls, 2},
    {"steps", drop_other_steps, 1},
    {"outputs", drop_outputs, 2},
    {"statements", drop_statements, 2, true, true},
    {"parameters", drop_parameters, 1},
    {"options", reset_options, 1},
    {"functions", inline_functions, 2, true},
    {"values", forward_values, 1, true},
    {"tensors", use_earlier_tensors, 3},
    {"alike", bypass_alike, 3, true},
    {"scalars", inline_scalars_and_branches, 2},
    {"inputs", turn_into_inputs, 0, true},
    {"bypass", bypass_any, 0},
    {"earlier", return_earlier, 0},
    {"arguments", simplify_statements, 2},
    {"items", drop_items, 0},
    {"plain ops", use_plain_ops, 0},
    {"parameters", drop_parameters, 1},
    {"custom ops", simplify_custom_ops, 1},
    {"layouts", simplify_layouts, 1},
    {"ranks", lower_ranks, 1},
    {"sizes", shrink_sizes, 1},
    {"dtypes", simplify_dtypes, 1},
    {"data", simplify_data, 1},
    {"constants", inline_constants, 1},
};

// Compared lexicographically. Only a candidate that costs less is tried, so the search ends.
using Cost = std::array<int64_t, 11>;

// How hard a statement is to read. A short list of values is easier than a recipe for them; a long one is
// not.
int weight_of(const Node& node) {
  if (node_name(node) == "constant" || is_glue(node)) return state_slot(node) >= 0 ? 4 : 1;
  if (node_name(node) == "setitem") return 4;
  if (node_name(node) != "tensor" || !node.args[2].is<Args>()) return node.form == Form::Functional ? 3 : 4;
  return node.args[2].list().size() <= kLongestList ? 2 : 12;
}

Cost cost_of(Program& program, const std::string& text) {
  enum Term : uint8_t {
    Ops,
    Steps,
    Statements,
    SpecialOps,
    Uses,
    Outline,
    Setup,
    Dimensions,
    OddTypes,
    OddValues,
    Length
  };
  Cost cost{};
  cost[Ops] = count_ops(program);
  cost[Steps] = static_cast<int64_t>(program.steps.size());
  cost[Outline] = program.function.arity;
  cost[Length] = static_cast<int64_t>(text.size());
  const std::vector<Function*> calls = setups(program);
  for (Function* function : all_functions(program)) {
    const bool is_setup = std::find(calls.begin(), calls.end(), function) != calls.end();
    for_each_node(function->body, [&](const Node& node) {
      for (const int64_t size : spelled_sizes(node)) cost[Dimensions] += size == 0 ? 4 : 1 + size;
      cost[is_setup ? Setup : Statements] += weight_of(node);
      cost[OddValues] += count_non_finite(node);
      cost[SpecialOps] += is_setup || is_plain_op(node) ? 0 : 1;
      cost[OddTypes] += std::ranges::count_if(
          node.args, [](const Arg& arg) { return arg.is<DType>() && kHalves.contains(arg.dtype()); });
      if (!is_setup) return for_each_ref(node.args, [&](const Arg& /*arg*/) { ++cost[Uses]; });
      const bool has_sizes =
          node.op != nullptr && node.op->family == Family::Input && node.args[0].is<Args>();
      if (has_sizes && node.args[1] != Arg(DType::Float32))
        cost[OddTypes] += node.args[1] == Arg(DType::Int64) ? 1 : 2;
    });
  }
  return cost;
}

std::set<int> unused_statements(const Function& function) {
  const std::vector<int> uses = count_uses(function);
  std::set<int> tags;
  for_each_node(function.body, [&](const Node& node) {
    if (!is_glue(node) && std::none_of(node.results.begin(), node.results.end(),
                                       [&](Ref result) { return uses[result.id] > 0; }))
      tags.insert(node.line);
  });
  return tags;
}

// Annotations of tensors that no argument comes from.
void drop_idle_annotations(Function& setup, const Program& program) {
  Function bare = setup;
  const auto annotates = [](const Node& node) {
    return node.op != nullptr && node.op->family == Family::Input && node.results.empty();
  };
  // A tensor of the state reaches the function without being an argument.
  if (has_host_code(program)) return;
  std::erase_if(bare.body.nodes, annotates);
  remove_dead_nodes(bare, program);
  const std::vector<int> uses = count_uses(bare);
  std::erase_if(setup.body.nodes, [&](const Node& node) {
    return annotates(node) && node.args[0].is<Ref>() && uses[node.args[0].ref().id] == 0;
  });
}

// Assignments to a local variable that nothing reads.
void drop_unread_variables(Function& function) {
  std::vector<int> reads = count_uses(function);
  std::vector<bool> is_local(function.value_count);
  for_each_node(function.body, [&](const Node& node) {
    if (node.callee == "py.let" && !node.results.empty()) is_local[node.results[0].id] = true;
    if (node.callee == "py.assign" && assigned_value(node)) --reads[node.args[0].ref().id];
  });
  const auto sweep = [&](Block& block) {
    std::erase_if(block.nodes, [&](const Node& node) {
      if (node.callee != "py.assign") return false;
      return !assigned_value(node) || (is_local[node.args[0].ref().id] && reads[node.args[0].ref().id] == 0);
    });
  };
  sweep(function.body);
  for_each_node(function.body, [&](Node& node) { std::ranges::for_each(node.blocks, sweep); });
}

// Whether every use can see its value. Edits in a group may undo one another's premises.
bool is_in_scope(const Block& block, std::vector<bool> visible) {
  bool all = true;
  const auto check = [&](const Arg& arg) {
    all = all && arg.ref().id < visible.size() && visible[arg.ref().id];
  };
  for (Ref param : block.params) visible[param.id] = true;
  for (const Node& node : block.nodes) {
    for_each_ref(node.args, check);
    for (const Block& inner : node.blocks) all = all && is_in_scope(inner, visible);
    for (Ref result : node.results) visible[result.id] = true;
  }
  for_each_ref(block.results, check);
  return all;
}

bool is_in_scope(Program& program) {
  return std::ranges::all_of(all_functions(program), [](const Function* function) {
    std::vector<bool> visible(function->value_count);
    std::fill_n(visible.begin(), function->arity, true);
    return is_in_scope(function->body, std::move(visible));
  });
}

class Reducer {
 public:
  Reducer(Program program, const Predicate& predicate, const MinimizeOptions& options)
      : predicate_(predicate), options_(options) {
    for (Function* function : all_functions(program))
      for_each_node(function->body, [&](Node& node) { node.line = 0; });
    tag(program);
    best_.cost = cost_of(program, to_text(program));
    best_.program = std::move(program);
  }

  Program run() {
    try {
      // A program may raise in one call by design, and show its bug in another.
      needs_valid_ = predicate_.needs_valid && predicate_.inspect(best_.program);
      find_values(best_);
      try_groups("guess", {{first_guess(true)}});
      if (accepted_ == 0) try_groups("guess", {{first_guess(false)}});
      // An edit that failed may succeed after others, but trying again is worth it only while that is cheap.
      for (int before = -1; before != accepted_ && !finished();) {
        before = accepted_;
        if (spent_ < options_.budget / 8) failed_.clear();
        for (const Pass& pass : kPasses) {
          for (bool retries = pass.retries; run_pass(pass, retries) && pass.peels;) retries = false;
        }
      }
    } catch (const Interrupted&) {
      return std::move(best_.program);
    }
    return std::move(best_.program);
  }

 private:
  struct Candidate {
    Program program;
    Cost cost{};
    Values values;
    Edits edits;
  };

  bool finished() const { return stopped_ || spent_ >= options_.budget; }

  void tag(Program& program) {
    for (Function* function : all_functions(program)) {
      for_each_node(function->body,
                    [&](Node& node) { node.line = node.line == 0 ? ++last_tag_ : node.line; });
    }
  }

  // Only the outputs, and only the call or the steps up to it, where the bug was seen.
  Edit first_guess(bool alone) const {
    return {"", [alone, step = predicate_.step, outputs = predicate_.outputs](Program& program) {
              if (step < 0 || step >= program.steps.size()) return;
              const int call = call_of_step(program, step);
              program.steps.resize(step + 1);
              if (alone) program = with_only_call(std::move(program), call);
              if (!outputs.empty() && outputs[0] < program.function.body.results.size())
                keep_outputs(program, [&](int index) { return std::ranges::count(outputs, index) > 0; });
            }};
  }

  // False if eager rejects the candidate and the bug needs a valid one.
  bool find_values(Candidate& candidate) const {
    std::optional<Values> values = predicate_.inspect(candidate.program);
    if (!values && needs_valid_) return false;
    if (!values && !candidate.program.function.body.nodes.empty()) {
      // It is usually the last statement that is rejected, and the values before it are of use.
      Program prefix = candidate.program;
      prefix.function.body.nodes.pop_back();
      prefix.function.body.results.clear();
      std::erase_if(prefix.steps, [](const Step& step) { return !std::holds_alternative<CallStep>(step); });
      values = predicate_.inspect(prefix);
    }
    candidate.values = std::move(values).value_or(Values{});
    return true;
  }

  // Removes what the edits have left without a use. What was unused before may be part of the bug.
  void sweep(Program& program) {
    const std::set<int> unused_before = unused_statements(best_.program.function);
    std::vector<Ref> spared;
    for_each_node(program.function.body, [&](const Node& node) {
      if (unused_before.contains(node.line))
        spared.insert(spared.end(), node.results.begin(), node.results.end());
    });
    for (Function* setup : setups(program)) drop_idle_annotations(*setup, program);
    std::set<std::string> called;
    for (Function* function : all_functions(program)) {
      drop_unread_variables(*function);
      remove_dead_nodes(*function, program, function == &program.function ? spared : std::vector<Ref>{});
      renumber(*function, parameters(*function));
      for_each_node(function->body, [&](const Node& node) { called.insert(node.callee); });
    }
    remove_unused_state(program);
    std::erase_if(program.custom_ops, [&](const CustomOp& op) { return !called.contains(op.schema.name); });
    tag(program);
  }

  // Nothing if the result is no simpler, has been tried, or is rejected by eager.
  std::optional<Candidate> build(const Edits& edits) {
    Candidate candidate{.program = best_.program, .edits = edits};
    for (const Edit& edit : edits) edit.apply(candidate.program);
    if (has_host_code(best_.program) && !is_in_scope(candidate.program)) return std::nullopt;
    sweep(candidate.program);
    const std::string text = to_text(candidate.program);
    candidate.cost = cost_of(candidate.program, text);
    if (candidate.cost >= best_.cost || !tried_.insert(hash_text(text)).second) return std::nullopt;
    try {
      // Host code puts values of any kind where an op's row expects a tensor or a number.
      if (has_host_code(best_.program)) parse_program(text);
      return find_values(candidate) ? std::optional(std::move(candidate)) : std::nullopt;
    } catch (const BadInput&) {
      return std::nullopt;
    }
  }

  // A group that fails is halved. Of those that succeed side by side, the best is kept and the rest tried on
  // top.
  void try_groups(std::string_view pass, std::deque<Edits> groups) {
    const auto fail = [&](const Edits& edits, bool judged) {
      if (edits.size() == 1 && judged) failed_[std::string(pass) + edits[0].key] = count_ops(best_.program);
      if (edits.size() == 1) return;
      const auto middle = edits.begin() + static_cast<int>(edits.size() / 2);
      groups.emplace_front(middle, edits.end());
      groups.emplace_front(edits.begin(), middle);
    };
    while (!groups.empty() && !finished()) {
      std::vector<Candidate> batch;
      std::vector<Program> programs;
      while (!groups.empty() && batch.size() < std::min(predicate_.batch_size, options_.budget - spent_)) {
        const Edits edits = std::move(groups.front());
        groups.pop_front();
        std::optional<Candidate> candidate = build(edits);
        if (!candidate) {
          fail(edits, false);
          continue;
        }
        programs.push_back(candidate->program);
        batch.push_back(std::move(*candidate));
      }
      if (batch.empty()) return;
      spent_ += static_cast<int>(batch.size());
      const std::vector<bool> holds = predicate_.holds(programs);
      Edits also_good;
      std::optional<Candidate> winner;
      for (size_t i = batch.size(); i-- > 0;) {
        if (!holds[i]) {
          fail(batch[i].edits, true);
          continue;
        }
        also_good.insert(also_good.begin(), batch[i].edits.begin(), batch[i].edits.end());
        if (!winner || batch[i].cost < winner->cost) winner = std::move(batch[i]);
      }
      if (!winner) continue;
      std::erase_if(also_good, [&](const Edit& edit) {
        return std::any_of(winner->edits.begin(), winner->edits.end(),
                           [&](const Edit& done) { return done.key == edit.key; });
      });
      if (!also_good.empty()) groups.push_front(std::move(also_good));
      best_ = std::move(*winner);
      ++accepted_;
      stopped_ = options_.on_progress && !options_.on_progress(best_.program);
    }
  }

  // Whether the program has shrunk.
  bool run_pass(const Pass& pass, bool retries) {
    if (finished()) return false;
    const int before = accepted_;
    Edits edits = pass.propose(best_.program, best_.values);
    const int ops = count_ops(best_.program);
    std::erase_if(edits, [&](const Edit& edit) {
      const auto failure = failed_.find(std::string(pass.name) + edit.key);
      return failure != failed_.end() && !(retries && ops > 2 && ops < failure->second);
    });
    const size_t count = pass.groups == 0 ? edits.size() : std::min<size_t>(pass.groups, edits.size());
    std::deque<Edits> groups(count);
    for (size_t i = 0; i < edits.size(); ++i) groups[i * count / edits.size()].push_back(std::move(edits[i]));
    try_groups(pass.name, std::move(groups));
    return accepted_ != before;
  }

  const Predicate& predicate_;
  const MinimizeOptions& options_;
  Candidate best_;
  std::unordered_set<uint64_t> tried_;
  std::map<std::string, int> failed_;  // the number of ops that the program had then
  int last_tag_ = 0;
  int spent_ = 0;
  int accepted_ = 0;
  bool stopped_ = false;
  bool needs_valid_ = true;
};

}  // namespace
}  // namespace reduce

Program minimize(Program program, const Predicate& predicate, const MinimizeOptions& options) {
  return reduce::Reducer(std::move(program), predicate, options).run();
}

}  // namespace diverge
