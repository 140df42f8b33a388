#include "fuzz/grammar/builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace diverge::grammar {
namespace {

constexpr int64_t kLargestInput = 1500;  // elements

bool in_domain(double value, Domain domain) {
  switch (domain) {
    case Domain::Positive: return value > 0;
    case Domain::NonZero: return value != 0;
    case Domain::Unit: return std::abs(value) < 1;
    case Domain::Probability: return value >= 0 && value <= 1;
    case Domain::AtLeastOne: return value >= 1;
    case Domain::Small: return std::abs(value) <= 8;
    case Domain::Any: break;
  }
  return true;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](const Extent& a, const Extent& b) { return a == b || a == fixed(1); });
}

}  // namespace

std::vector<Ref> Builder::op_all(std::string_view name, Args args) {
  const Op& row = op_named(name);
  return draft.add({.op = &row, .args = with_defaults(row, std::move(args))}).value_or(std::vector<Ref>{});
}

Ref Builder::op(std::string_view name, Args args) {
  const std::vector<Ref> results = op_all(name, std::move(args));
  return results.empty() ? kNothing : results[0];
}

bool Builder::write(std::string_view name, Args args) {
  const Op& row = op_named(name);
  const Ref target = args.at(0).ref();
  const bool no_grad = style.has(Theme::Grad) &&
                       ((draft.requires_grad(target) && !draft.is_writable(target)) || rng.chance(0.1));
  return draft
      .add({.op = &row,
            .form = row.results == 0 ? Form::Functional : Form::InPlace,
            .args = with_defaults(row, std::move(args)),
            .mode = no_grad ? no_grad_mode() : nullptr})
      .has_value();
}

Extent Builder::extent(Ref value, int64_t dim) const {
  return rank(value) == 0 ? fixed(1) : shape(value)[wrap_dim(dim, rank(value))];
}

bool Builder::satisfies(Ref value, const Want& want) const {
  const ValueInfo& candidate = info(value);
  if (!candidate.is_tensor || !want.dtypes.contains(candidate.dtype)) return false;
  if (want.shape ? *want.shape != candidate.shape
                 : candidate.rank() < want.min_rank || candidate.rank() > want.max_rank)
    return false;
  if (want.writable && !draft.is_writable(value)) return false;
  for (int call = 0; want.domain != Domain::Any && call < draft.call_count(); ++call) {
    const std::vector<double> values = read_doubles(draft.tensor(value, call));
    if (!std::all_of(values.begin(), values.end(),
                     [&](double element) { return in_domain(element, want.domain); }))
      return false;
  }
  return true;
}

Ref Builder::existing(const Want& want, const std::function<bool(Ref)>& also) {
  std::vector<Ref> candidates;
  std::vector<double> weights;
  double recency = 1;
  for (int id = draft.value_count() - 1; id >= 0; --id) {
    if ((also && !also({id})) || !satisfies({id}, want)) continue;
    const ValueInfo& candidate = info({id});
    const double focus =
        (candidate.unbacked ? 2.0 : 1.0) * (style.has(Theme::Grad) && draft.requires_grad({id}) ? 2.0 : 1.0);
    candidates.push_back({id});
    weights.push_back((0.3 + recency) * (candidate.uses == 0 ? 3 : 1) * focus *
                      (candidate.rank() == 0 ? 0.4 : 1));
    recency *= 0.5;
  }
  return candidates.empty() ? kNothing : candidates[rng.weighted(weights)];
}

Ref Builder::tensor(const Want& wanted) {
  Want want = wanted;
  // Outside its domain an op is still valid, and the edges are where implementations differ.
  if (want.domain != Domain::Any && rng.chance(style.special_values + 0.1)) want.domain = Domain::Any;
  if (rng.chance(want.shape ? 0.6 : 0.93)) {
    if (const Ref found = existing(want, nullptr); found != kNothing) return found;
    // Converting what exists keeps the graph connected.
    Want any_type = want;
    any_type.dtypes = kReals;
    const Ref other = style.only_listed_ops || rng.chance(0.6) ? kNothing : existing(any_type, nullptr);
    if (const Ref converted = op("to", {other, any_dtype(want.dtypes)}); converted != kNothing)
      return converted;
  }
  return new_tensor(any_dtype(want.dtypes),
                    want.shape ? *want.shape : any_shape(want.min_rank, want.max_rank), want.domain,
                    want.writable);
}

Ref Builder::broadcastable_to(Ref other, Want want) {
  const ValueInfo& target = info(other);
  // A compiler cannot know that an unbacked size happens to equal some other size.
  const bool keep_apart = target.unbacked && rng.chance(0.85);
  if (rng.chance(0.65) || keep_apart) {
    const bool allow_itself = rng.chance(0.25);
    const Ref found = existing(want, [&](Ref candidate) {
      if (candidate == other) return allow_itself;
      return broadcasts_to(shape(candidate), target.shape) &&
             (!keep_apart || info(candidate).unbacked || rank(candidate) == 0);
    });
    if (found != kNothing) return found;
  }
  Shape sizes = keep_apart ? Shape(rng.below(target.rank() + 1), fixed(1)) : target.shape;
  if (rng.chance(0.35)) {
    sizes.erase(sizes.begin(), sizes.begin() + rng.below(static_cast<int64_t>(sizes.size()) + 1));
    for (Extent& size : sizes) size = rng.chance(0.3) ? fixed(1) : size;
  }
  return new_tensor(any_dtype(want.dtypes), sizes, want.domain);
}

Ref Builder::mask_for(Ref other) {
  if (!style.only_listed_ops && rng.chance(0.6)) {
    const Ref subject = rng.chance(0.7) ? other : tensor({.dtypes = kReals, .shape = shape(other)});
    const Ref mask =
        op(rng.pick({"gt", "gt", "lt", "ge", "eq", "ne"}), {subject, literal_for(dtype(subject))});
    if (mask != kNothing) return mask;
  }
  return tensor({.dtypes = kBool, .shape = shape(other)});
}

Ref Builder::indices(const Shape& sizes, const Extent& bound, std::optional<int> distinct_dim,
                     bool negative) {
  if (!style.only_listed_ops && rng.chance(0.25)) {
    // Computed in the graph, where a compiler reasons about their range.
    Ref computed = kNothing;
    if (sizes.size() == 1 && rng.chance(0.5)) {
      computed = op("arange", {0, size_for(sizes[0])});
      if (rng.chance(0.5))
        computed = rng.chance(0.5) ? op("flip", {computed, Args{0}})
                                   : op(rng.pick({"add", "sub", "mul"}), {computed, rng.between(1, 3)});
    } else if (!distinct_dim) {
      computed = tensor({.dtypes = {DType::Int64}, .shape = sizes});
    }
    computed = rng.chance(0.7) || distinct_dim ? op("remainder", {computed, size_for(bound)})
                                               : op("clamp", {computed, 0, smallest(bound) - 1});
    if (computed != kNothing) return computed;
  }
  return new_input([&](Call& call, int index) {
    Args size = setup_sizes(call, index, sizes);
    const Arg limit = call.dimension(bound, index);
    if (!distinct_dim || sizes.empty())
      return call.emit("integers", {size, DType::Int64, negative ? call.emit("sym_neg", {limit}) : Arg(0),
                                    limit, data_seed()});
    const Arg count = std::exchange(size[*distinct_dim], limit);
    const Arg order = call.emit(
        "argsort",
        {call.emit("uniform", {size, DType::Float32, 0.0, 1.0, data_seed()}), *distinct_dim, false, true});
    return count == limit ? order
                          : call.emit("clone", {call.emit("narrow", {order, *distinct_dim, 0, count})});
  });
}

Arg Builder::literal_for(DType type) {
  if (type == DType::Bool && rng.chance(0.7)) return rng.chance(0.5);
  if (rng.chance(style.special_values / 3)) {
    if (is_inexact(type)) return rng.pick<double>({INFINITY, -INFINITY, NAN, -0.0, 1e-8, 1e6});
    return rng.pick({127, 128, -128, 255, 256, 100, 200, 32767, 65536});
  }
  if (rng.chance(is_inexact(type) ? 0.45 : 0.9))
    return rng.pick({0, 0, 1, 1, 1, -1, -1, 2, 2, 2, 3, 3, -2, -3, 4, 5, 7, 10});
  return rng.pick({0.0, 1.0, 1.0, -1.0, 0.5, 0.5, 2.0, -0.5, 1.5, 2.5, 3.0, 0.25, 0.1, -0.7, 6.0, 7.0});
}

Arg Builder::vary(const Arg& value, const Args& alternatives) {
  if (!value.is_number() || !rng.chance(style.scalar_arguments)) return value;
  const auto same_type = [&](const Arg& other) {
    return other.is<double>() == value.is<double>() && other.is<bool>() == value.is<bool>() &&
           other.is_number();
  };
  const Ref input = new_input([&](Call& /*call*/, int index) {
    const Arg other = index == 0 || alternatives.empty() ? value : rng.pick(alternatives);
    if (other != value && same_type(other)) return other;
    if (value.is<bool>()) return Arg(index % 2 == 0 ? value.boolean() : !value.boolean());
    return value.is<double>() ? Arg(value.number() + 0.25 * index) : Arg(value.integer() + index);
  });
  if (!value.is<double>() || rng.chance(0.7)) return input;
  return op(rng.pick({"sym_add", "sym_mul"}), {input, rng.pick({0.5, 2.0})});
}

Arg Builder::scalar_for(DType type) {
  std::vector<Ref> scalars;
  for (int id = 0; id < draft.value_count(); ++id) {
    const ValueInfo& candidate = info({id});
    if (candidate.exists && !candidate.is_tensor && can_cast(candidate.dtype, type)) scalars.push_back({id});
  }
  if (!scalars.empty() && rng.chance(0.3)) return rng.chance(0.5) ? scalars.back() : rng.pick(scalars);
  return vary(literal_for(type), {literal_for(type), literal_for(type), literal_for(type)});
}

Ref Builder::symbolic_int() {
  if (rng.chance(0.5)) {
    for (int id = draft.value_count() - 1; id >= 0; --id) {
      if (info({id}).exists && !info({id}).is_tensor && dtype({id}) == DType::Int64 && rng.chance(0.6))
        return {id};
    }
  }
  if (rng.chance(0.3)) {
    const int64_t low = rng.pick({-9, 0, 2});
    return new_input([&](Call& /*call*/, int /*index*/) { return Arg(rng.between(low, 12)); });
  }
  const Ref subject = tensor({.min_rank = 1});
  if (info(subject).is_parameter && rng.chance(0.12))
    return rng.chance(0.7) ? op("stride", {subject, dim(subject)}) : op("storage_offset", {subject});
  return rng.chance(0.15) ? op("numel", {subject}) : op("size", {subject, dim(subject)});
}

int64_t Builder::dim(Ref of) {
  const int count = std::max(rank(of), 1);
  return rng.below(count) - (rng.chance(0.3) ? count : 0);
}

Arg Builder::size_of(Ref subject, int64_t which) {
  const Extent size = extent(subject, which);
  if (rank(subject) == 0 || (is_fixed(size) && !info(subject).unbacked && rng.chance(0.6))) return size[0];
  return op("size", {subject, which});
}

Args Builder::sizes_of(Ref subject) {
  Args sizes;
  for (int which = 0; which < rank(subject); ++which) sizes.push_back(size_of(subject, which));
  return sizes;
}

Arg Builder::size_for(const Extent& size) {
  if (is_fixed(size) && rng.chance(0.7)) return size[0];
  for (int id = 0; id < draft.value_count(); ++id) {
    const auto found = std::find(shape({id}).begin(), shape({id}).end(), size);
    if (found != shape({id}).end())
      return op("size", {Ref{id}, static_cast<int64_t>(found - shape({id}).begin())});
  }
  if (is_fixed(size)) return size[0];
  return new_input([&](Call& call, int index) { return call.dimension(size, index); });
}

Args Builder::sizes_for(const Shape& sizes) {
  Args args;
  for (const Extent& size : sizes) args.push_back(size_for(size));
  return args;
}

Shape Builder::any_shape(int min_rank, int max_rank) {
  Shape sizes(std::clamp(rng.pick(style.ranks), min_rank, max_rank), fixed(1));
  for (Extent& size : sizes) {
    size = rng.chance(0.06) ? fixed(1) : any_extent();
    if (largest(product(sizes)) > kLargestInput * (style.has(Theme::Large) ? 8 : 1)) size = fixed(2);
  }
  rng.shuffle(sizes);
  return sizes;
}

DType Builder::any_dtype(DTypeSet allowed) {
  std::vector<DType> candidates;
  std::copy_if(style.dtypes.begin(), style.dtypes.end(), std::back_inserter(candidates),
               [&](DType type) { return allowed.contains(type); });
  if (candidates.empty() && allowed.contains(DType::Float32) && rng.chance(0.7)) return DType::Float32;
  if (candidates.empty())
    std::copy_if(kDTypes.begin(), kDTypes.end(), std::back_inserter(candidates),
                 [&](DType type) { return allowed.contains(type); });
  return candidates.empty() ? DType::Float32 : rng.pick(candidates);
}

}  // namespace diverge::grammar
