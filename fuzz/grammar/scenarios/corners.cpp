// Calls at the edges of what an op accepts: other dtypes, sizes of none and one, numbers for tensors, and
// forms that write. Each has inputs of its own, so many fit in one compilation and a wrong one stands alone.
#include <algorithm>
#include <array>
#include <cmath>

#include "fuzz/grammar/productions.h"
#include "oracles/literal.h"

namespace diverge::grammar {
namespace {

// How one call departs from its sample.
struct Twist {
  DType dtype = DType::Float32;
  bool mixes_dtypes = false;
  bool drops_dimensions = false;
  bool changes_attributes = true;
  int64_t old_size = -1;
  Extent new_size{};
};

DType draw_dtype(Builder& g, DTypeSet allowed) {
  // In the order of kDTypes.
  constexpr std::array kWeights = {2.5, 2.0, 1.5, 0.5, 2.0, 3.0, 1.0, 1.0, 7.0, 2.0, 1.5, 0.2};
  std::vector<double> weights;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const double for_gradients = g.style.has(Theme::Grad) && !is_inexact(kDTypes.at(i)) ? 0.1 : 1;
    weights.push_back(allowed.empty() || allowed.contains(kDTypes.at(i)) ? kWeights.at(i) * for_gradients
                                                                         : 0);
  }
  return kDTypes.at(g.rng.weighted(weights));
}

Extent draw_odd_size(Builder& g) {
  return g.rng.pick({fixed(0), fixed(0), fixed(1), fixed(1), g.any_extent(), g.any_extent(), fixed(17)});
}

// Such an op trusts the public function that calls it, so that eager accepts arguments which mean nothing.
bool is_internal(const std::string& callee) {
  const auto begins = [&](const char* prefix) { return callee.starts_with(prefix); };
  return !begins("torch._foreach_") &&
         std::ranges::any_of(std::array{"torch._", "torch.ops.", "torch.native_", "torch.grid_sampler"},
                             begins);
}

Twist draw_twist(Builder& g, const ForeignCall& sample) {
  Twist twist{.dtype = draw_dtype(g, sample.dtypes),
              .mixes_dtypes = g.rng.chance(0.35),
              .drops_dimensions = g.rng.chance(0.08)};
  if (sample.operands.empty() || g.rng.chance(0.55)) return twist;
  if (const Sizes& sizes = g.rng.pick(sample.operands).sizes; !sizes.empty()) {
    twist.old_size = g.rng.pick(sizes);
    twist.new_size = draw_odd_size(g);
  }
  // With nothing to compute, eager often returns before it has checked its other arguments.
  if (twist.old_size >= 0 && twist.new_size == fixed(0))
    twist.mixes_dtypes = twist.changes_attributes = false;
  return twist;
}

// Wide integers often give sizes and counts, where an extreme one only exhausts the machine.
Ref new_data(Builder& g, DType dtype, const Shape& shape, bool writable) {
  const bool may_count = dtype == DType::Int32 || dtype == DType::Int64;
  const Domain domain = g.rng.chance(0.2) ? g.rng.pick({Domain::Positive, Domain::Probability}) : Domain::Any;
  return g.new_tensor(dtype, shape, may_count && domain == Domain::Any ? Domain::Small : domain, writable);
}

// An operand of another dtype than the first holds indices, targets or a mask, and so keeps to its range.
Ref new_operand(Builder& g, const ForeignCall& sample, size_t slot, const Twist& twist, bool writable) {
  const Tensor& model = sample.operands[slot];
  Shape shape;
  for (const int64_t size : twist.drops_dimensions ? Sizes{} : model.sizes)
    shape.push_back(size == twist.old_size ? twist.new_size : fixed(size));
  if (model.dtype == sample.operands[0].dtype || is_inexact(model.dtype)) {
    const bool differs = slot > 0 && twist.mixes_dtypes;
    if (slot > 0 && g.rng.chance(0.08)) shape.clear();
    return new_data(g, differs ? draw_dtype(g, {}) : twist.dtype, shape, writable);
  }
  if (model.dtype == DType::Bool) return g.new_tensor(DType::Bool, shape);
  const DType dtype = g.rng.chance(0.2) ? DType::Int32 : model.dtype;
  const bool keeps_shape = !twist.drops_dimensions && std::ranges::count(model.sizes, twist.old_size) == 0;
  const auto highest = static_cast<int64_t>(std::ranges::max(read_doubles(model)));
  const int64_t lowest = g.rng.chance(0.15) ? -highest : 0;
  return g.new_input([&](Call& call, int index) {
    if (keeps_shape && lowest == 0)
      return dtype == model.dtype ? call.literal(model) : call.emit("to", {call.literal(model), dtype});
    return call.emit("integers",
                     {g.setup_sizes(call, index, shape), dtype, lowest, highest + 1, g.data_seed()});
  });
}

// A rate or a scale keeps its sign, since eager does not check every one.
Arg another_number(const Arg& number, Rng& rng) {
  if (number.is<bool>()) return !number.boolean();
  if (number.is<int64_t>())
    return rng.chance(0.25) ? -number.integer() : number.integer() + rng.pick({-1, 1, 1, 2});
  return std::copysign(rng.pick({0.0, 0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0}), number.number());
}

void twist_attributes(Builder& g, Args& args, const Twist& twist) {
  for (Arg& arg : args) {
    if (arg.is<Args>()) {
      twist_attributes(g, *arg.children(), twist);
    } else if (arg == Arg(twist.old_size) && twist.old_size > 1 && g.rng.chance(0.7)) {
      arg = g.size_for(twist.new_size);
    } else if (!twist.changes_attributes) {
      continue;
    } else if (arg.is<DType>() && g.rng.chance(0.6)) {
      arg = draw_dtype(g, {});
    } else if (arg.is_number() && g.rng.chance(0.25)) {
      arg = another_number(arg, g.rng);
    } else if (arg.is_number()) {
      arg = g.vary(arg, {arg});
    }
  }
}

// torch.f(x, ...) as x.f_(...). Eager says whether there is such a method.
bool can_write_in_place(const Node& node) {
  return node.results.size() == 1 && node.args.size() > node.keywords.size() && node.args[0] == Arg(Ref{0}) &&
         std::ranges::count(node.callee, '.') == 1;
}

void call_from_catalog(Builder& g) {
  const Op& op = *g.rng.pick(g.style.ops);
  Shape shape = g.any_shape();
  if (!shape.empty() && g.rng.chance(0.4)) shape[g.rng.below(std::ssize(shape))] = draw_odd_size(g);
  call_op(g, op, new_data(g, draw_dtype(g, op.dtypes), shape, false));
}

}  // namespace

bool call_twisted(Builder& g, const ForeignCall& sample) {
  Node node = sample.function.body.nodes.at(0);
  if (is_internal(node.callee)) return false;
  // Backward would start from what was written too, and the draft cannot tell whether that is finite.
  if (g.style.has(Theme::Grad) && std::ranges::count(sample.written, true) > 0) return false;
  const Twist twist = draw_twist(g, sample);
  std::vector<bool> written = sample.written;
  if (can_write_in_place(node) && !g.style.has(Theme::Grad) && g.rng.chance(0.15)) {
    node.callee = "Tensor" + node.callee.substr(node.callee.find('.')) + "_";
    node.results.clear();
    written[0] = true;
  }
  Environment operands;
  for (size_t slot = 0; slot < sample.operands.size(); ++slot) {
    const bool is_number = slot > 0 && !written[slot] && g.rng.chance(0.06);
    operands.push_back(is_number ? g.literal_for(draw_dtype(g, kNumbers))
                                 : Arg(new_operand(g, sample, slot, twist, written[slot])));
  }
  node.args = resolve(node.args, operands);
  twist_attributes(g, node.args, twist);
  const auto results = g.draft.add(std::move(node));
  // The draft does not know what a foreign call has written.
  for (const Arg& operand : operands) {
    if (operand.is<Ref>()) g.draft.forget(operand.ref());
  }
  if (results && !results->empty() && g.rng.chance(0.15)) consume(g, g.rng.pick(*results));
  return results.has_value();
}

void corner_call(Builder& g) {
  constexpr int kAttempts = 3;
  if (g.options.foreign.empty() || g.rng.chance(0.2)) return call_from_catalog(g);
  const ForeignCall& sample = g.rng.pick(g.options.foreign);
  for (int attempt = 0; attempt < kAttempts && !call_twisted(g, sample);) ++attempt;
}

}  // namespace diverge::grammar
