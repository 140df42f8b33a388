#include "fuzz/grammar/style.h"

#include <algorithm>

namespace diverge::grammar {
namespace {

void draw_themes(Style& style, const GrammarOptions& options, const std::vector<std::string>& focuses,
                 Rng& rng) {
  constexpr std::array kShare = {0.40, 0.32, 0.13, 0.03, 0.08, 0.40, 0.37};
  for (size_t theme = 0; theme < kShare.size(); ++theme) {
    // Under a focus the other themes stay, more rarely: most bugs need two things to meet.
    style.themes[theme] = rng.chance(kShare[theme] * (focuses.empty() ? 1 : 0.5));
  }
  // The engine has no code for large tensors in particular.
  if (options.for_torch && rng.chance(0.08)) style.themes.set(static_cast<int>(Theme::Large));
  if (focuses.empty()) return;
  const std::vector<std::string>& names = focus_names();
  const size_t theme = std::find(names.begin(), names.end(), rng.pick(focuses)) - names.begin();
  // The other focuses are host code, which is added afterwards.
  if (theme < style.themes.size()) style.themes.set(theme);
}

std::vector<DType> draw_dtypes(const Style& style, Rng& rng) {
  // In the order of kDTypes.
  static const std::vector<double> kPlain = {2, 1.5, 1.5, 0.5, 3, 6, 1.5, 1.5, 26, 4, 0.7, 0.2};
  static const std::vector<double> kNumerics = {4, 5, 5, 2, 4, 5, 2.5, 2.5, 12, 3, 0.7, 0.2};
  std::vector<DType> dtypes;
  if (style.has(Theme::Grad))
    dtypes.assign(2, rng.chance(0.8) ? DType::Float32
                                     : rng.pick({DType::Float64, DType::Float64, DType::BFloat16,
                                                 DType::Float16, DType::Complex64}));
  const int count =
      static_cast<int>(rng.between(style.has(Theme::Grad) ? 0 : 1, style.has(Theme::Numerics) ? 3 : 2));
  for (int i = 0; i < count; ++i)
    dtypes.push_back(kDTypes[rng.weighted(style.has(Theme::Numerics) ? kNumerics : kPlain)]);
  return dtypes;
}

int64_t draw_size(const GrammarOptions& options, Rng& rng) {
  if (rng.chance(0.07)) return rng.chance(0.25) ? 0 : 1;
  if (rng.chance(0.87)) return rng.pick({2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9});
  // Around vector widths, unrolling limits and, on a GPU, block sizes.
  if (options.device == "cuda" && rng.chance(0.5)) return rng.pick({128, 256, 1024}) + rng.between(-1, 1);
  return rng.pick({12, 16, 16, 16, 32, 32, 64}) + rng.between(-1, 1);
}

Extent draw_extent(const Style& style, const GrammarOptions& options, Rng& rng) {
  Extent extent = fixed(draw_size(options, rng));
  if (!rng.chance(style.has(Theme::Guards) ? 0.7 : 0.35)) return extent;
  for (int call = 1; call < style.calls; ++call)
    extent[call] = rng.chance(0.15) ? extent[rng.below(call)] : draw_size(options, rng);
  return extent;
}

// One long dimension, at or just past a size from which compilers split, tile or sum in stages.
void enlarge(Style& style, Rng& rng) {
  const Extent length = fixed(rng.pick({256, 1024, 2048, 4096, 4096, 8192}) + rng.pick({0, 1, 3, 7, 16, 21}));
  style.extents = {length, length, fixed(rng.between(1, 3))};
  style.ranks = {1, 2};
}

// Many calls that have nothing to do with one another, in one compilation.
void make_wide(Style& style, Rng& rng) {
  style.themes.reset()
      .set(static_cast<int>(Theme::Corners))
      .set(static_cast<int>(Theme::Grad), rng.chance(0.3));
  style.statements = static_cast<int>(rng.between(8, 14));
  style.calls = 1;
  for (Extent& extent : style.extents) extent = fixed(extent[0]);
  style.subclass = style.rejected = false;
  style.relayout = style.shared_storage = style.marks = 0;
  style.odd_layout = 0.3;
  style.special_values = rng.pick({0.0, 0.25});
  style.scalar_arguments = 0.1;
}

std::vector<const Op*> draw_ops(const Style& style, const GrammarOptions& options, Rng& rng) {
  // By Family. Views and indexing weigh more than their share of the catalog: compilers rewrite them most.
  std::vector<double> families = {7, 13, 5, 5, 10, 3, 2, 14, 9, 11, 0, 4, 3, 2.5, 3.5};
  if (style.has(Theme::Unbacked)) families[static_cast<int>(Family::DataDependent)] = 3;
  for (double& weight : families) weight *= rng.pick({0.0, 0.5, 1.0, 1.0, 3.0}) + 0.01;

  static const auto kByFamily = [] {
    std::vector<std::vector<const Op*>> lists(static_cast<int>(Family::Input));
    for (const Op& op : catalog()) {
      if (op.is_tensor_op()) lists[static_cast<int>(op.family)].push_back(&op);
    }
    return lists;
  }();
  std::vector<const Op*> listed;
  std::vector<double> weights;
  for (const auto& [name, weight] : options.ops) {
    if (const Op* op = find_op(name); op != nullptr && weight > 0) {
      listed.push_back(op);
      weights.push_back(weight);
    }
  }
  std::vector<const Op*> bag;
  for (int count = rng.pick({4, 8, 16, 32}); count > 0; --count) {
    if (options.ops.empty()) bag.push_back(rng.pick(kByFamily[rng.weighted(families)]));
    if (!listed.empty()) bag.push_back(listed[rng.weighted(weights)]);
  }
  return bag;
}

}  // namespace

Style draw_style(const GrammarOptions& options, const std::vector<std::string>& focuses, Rng& rng) {
  Style style;
  draw_themes(style, options, focuses, rng);
  const bool guards = style.has(Theme::Guards);
  const bool mutation = style.has(Theme::Mutation);
  style.statements = static_cast<int>(rng.chance(0.06) ? rng.between(16, 36) : rng.between(3, 13));
  style.calls = guards ? rng.pick({2, 3, 3, 3, 4}) : rng.pick({1, 1, 1, 2, 2, 2, 3});
  style.dtypes = draw_dtypes(style, rng);
  for (int count = rng.pick({1, 2, 2, 3, 3, 4}); count > 0; --count)
    style.extents.push_back(draw_extent(style, options, rng));
  for (int count = 2; count > 0; --count)
    style.ranks.push_back(static_cast<int>(rng.weighted({0.4, 4, 8, 4, 2, 0.3})));
  // With a target to evaluate it, a small program is made larger once it is finished.
  if (style.has(Theme::Large) && !options.host) enlarge(style, rng);
  style.ops = draw_ops(style, options, rng);
  style.only_listed_ops = !options.ops.empty();
  style.subclass = guards && !style.only_listed_ops && rng.chance(options.focus.empty() ? 0.03 : 0.3);
  style.rejected = rng.chance(0.015);

  style.in_place = mutation ? rng.pick({0.25, 0.5}) : rng.pick({0.0, 0.0, 0.1});
  style.odd_layout = rng.pick({0.0, 0.2, 0.6});
  style.relayout = guards ? rng.pick({0.0, 0.2, 0.5}) : 0;
  style.shared_storage = mutation || guards ? rng.pick({0.0, 0.0, 0.5}) : 0;
  style.special_values =
      style.has(Theme::Numerics) ? rng.pick({0.0, 0.3, 0.7}) : rng.pick({0.0, 0.0, 0.0, 0.2});
  style.exact_values = rng.pick({0.3, 0.9, 1.0});
  style.scalar_arguments = guards ? rng.pick({0.15, 0.5}) : 0.03;
  style.marks = guards ? rng.pick({0.0, 0.0, 0.3}) : 0;
  if (style.has(Theme::Corners)) make_wide(style, rng);
  return style;
}

}  // namespace diverge::grammar
