// New inputs: their data, their layout in each call, and the storage that they share.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "fuzz/grammar/builder.h"

namespace diverge::grammar {
namespace {

constexpr int64_t kLargestTensor = 12'000;  // elements

enum class Data : uint8_t { Smooth, Exact, Special };
enum class Layout : uint8_t { Contiguous, Permuted, ChannelsLast, Sliced, Stepped, Row, Expanded, Cloned };

// Makes a contiguous tensor of the given sizes.
using Source = std::function<Arg(const Args& sizes)>;

Args special_values(DType dtype, Rng& rng) {
  switch (dtype) {
    case DType::UInt8: return {0, 1, 127, 128, 200, 255};
    case DType::Int8: return {-128, -127, -1, 0, 100, 127};
    case DType::Int16: return {-32768, -1, 0, 255, 256, 32767};
    case DType::Int32: return {-16777217, -1, 0, 1, 65537, 16777217};
    case DType::Int64: return {int64_t{-4294967297}, -1, 0, 1, 16777217, int64_t{4294967299}};
    default: break;
  }
  Args values = {0.0, 1.0, -1.0, 0.5, -2.5, 3.0};
  for (double special : {double{NAN}, double{INFINITY}, -double{INFINITY}, -0.0, 1000.0, -1000.0, 1e-6}) {
    if (rng.chance(0.45)) values.emplace_back(special);
  }
  return values;
}

// The closed range that data is drawn from.
std::pair<double, double> range_of(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::Positive:
    case Domain::NonZero:
    case Domain::AtLeastOne: return {1, 6};
    case Domain::Unit: return {is_inexact(dtype) ? -0.9 : 0, 0.9};
    case Domain::Probability: return is_inexact(dtype) ? std::pair{0.05, 0.95} : std::pair{0.0, 5.0};
    case Domain::Small: return {is_inexact(dtype) ? -3 : 0, 3};
    case Domain::Any: break;
  }
  return dtype == DType::UInt8 ? std::pair{0, 12} : std::pair{-6, 6};
}

Arg make_data(Builder& g, Call& call, const Args& sizes, DType dtype, Domain domain, Data data) {
  if (dtype == DType::Bool)
    return call.emit("integers", {sizes, dtype, domain == Domain::NonZero ? 1 : 0, 2, g.data_seed()});
  if (is_complex(dtype)) {
    const auto part = [&] {
      return make_data(g, call, sizes, real_type(dtype), domain, data == Data::Special ? Data::Exact : data);
    };
    return call.emit("complex", {part(), part()});
  }
  if (data == Data::Special && domain == Domain::Any)
    return call.emit("choice", {sizes, dtype, special_values(dtype, g.rng), g.data_seed()});
  if (domain == Domain::NonZero && dtype != DType::UInt8 && data != Data::Smooth)
    return call.emit("choice", {sizes, dtype, Args{-7, -3, -2, -1, 1, 2, 3, 5}, g.data_seed()});
  const auto [low, high] = range_of(domain, dtype);
  if (is_float(dtype) && (data == Data::Smooth || high < 1)) {
    const double scale = domain == Domain::Any ? 0.5 : 1;
    return call.emit("uniform", {sizes, dtype, low * scale, high * scale, g.data_seed()});
  }
  const Arg whole = call.emit(
      "integers", {sizes, dtype, static_cast<int64_t>(low), static_cast<int64_t>(high) + 1, g.data_seed()});
  return is_float(dtype) && domain == Domain::Any && g.rng.chance(0.3) ? call.emit("mul", {whole, 0.5})
                                                                       : whole;
}

Layout draw_layout(Builder& g, const Shape& shape, bool writable) {
  if (!g.rng.chance(g.style.odd_layout)) return Layout::Contiguous;
  if (shape.empty()) return Layout::Row;
  if (shape.size() == 4 && g.rng.chance(0.5)) return Layout::ChannelsLast;
  if (shape.size() >= 2 && g.rng.chance(0.45)) return Layout::Permuted;
  return g.rng.pick({Layout::Sliced, Layout::Sliced, Layout::Stepped, Layout::Row,
                     writable ? Layout::Sliced : Layout::Expanded});
}

Args subscript_at(int dim, Arg item) {
  Args subscript(dim, Arg(Slice{Args(3)}));
  subscript.push_back(std::move(item));
  return subscript;
}

// `choices` decides the details, so that a layout stays the same from call to call.
Arg lay_out(Call& call, Args sizes, Layout layout, Rng choices, const Source& source) {
  const int dim = sizes.empty() ? 0 : static_cast<int>(choices.below(static_cast<int64_t>(sizes.size())));
  switch (layout) {
    case Layout::Contiguous: break;
    case Layout::Cloned: return call.emit("clone", {source(sizes)});
    case Layout::ChannelsLast: return call.emit("contiguous", {source(sizes), "channels_last"});
    case Layout::Permuted: {
      Sizes order(sizes.size());
      std::iota(order.begin(), order.end(), 0);
      while (std::is_sorted(order.begin(), order.end())) choices.shuffle(order);
      Args in_memory(sizes.size());
      for (size_t i = 0; i < order.size(); ++i) in_memory[order[i]] = sizes[i];
      return order.size() == 2 ? call.emit("t", {source(in_memory)})
                               : call.emit("permute", {source(in_memory), order});
    }
    case Layout::Sliced: {
      const int64_t before = choices.below(3);
      const int64_t after = choices.between(before == 0 ? 1 : 0, 2);
      sizes[dim] = call.emit("sym_add", {sizes[dim], before + after});
      return call.emit(
          "getitem",
          {source(sizes),
           subscript_at(dim, Slice{{before == 0 ? Arg() : before, after == 0 ? Arg() : -after, None{}}})});
    }
    case Layout::Stepped:
      sizes[dim] = call.emit("sym_mul", {sizes[dim], 2});
      return call.emit(
          "getitem", {source(sizes), subscript_at(dim, Slice{{choices.chance(0.5) ? Arg() : 1, None{}, 2}})});
    case Layout::Row: {
      const int position = choices.chance(0.7) ? 0 : static_cast<int>(sizes.size());
      sizes.insert(sizes.begin() + position, 3);
      return call.emit("getitem", {source(sizes), subscript_at(position, choices.below(3))});
    }
    case Layout::Expanded: {
      Args narrow = sizes;
      narrow[dim] = 1;
      return call.emit("expand", {source(narrow), sizes});
    }
  }
  return source(sizes);
}

}  // namespace

Ref Builder::new_input(const std::function<Arg(Call&, int)>& make) {
  Args arguments;
  try {
    for (int index = 0; index < draft.call_count(); ++index)
      arguments.push_back(make(draft.call(index), index));
  } catch (const InvalidProgram&) {
    return kNothing;
  } catch (const Unsupported&) {
    return kNothing;
  }
  return draft.add_parameter(arguments);
}

Args Builder::setup_sizes(Call& call, int index, const Shape& sizes) {
  Args args;
  for (const Extent& size : sizes) args.push_back(call.dimension(size, index));
  return args;
}

Ref Builder::new_tensor(DType type, const Shape& sizes, Domain domain, bool writable) {
  if (largest(product(sizes)) > kLargestTensor) return kNothing;
  if (!sizes.empty() && domain == Domain::Any && rng.chance(style.shared_storage))
    return new_shared_tensor(type, sizes);

  const Data data = rng.chance(style.special_values) ? Data::Special
                    : rng.chance(style.exact_values) ? Data::Exact
                                                     : Data::Smooth;
  const bool zeros = style.has(Theme::ZeroTensors) && !writable && is_inexact(type) &&
                     domain == Domain::Any && rng.chance(0.3);
  const bool wrapped = style.subclass && is_float(type) && rng.chance(0.7);
  const bool wants_grad = is_inexact(type) && !zeros &&
                          (style.has(Theme::Grad) || (wrapped && rng.chance(0.5))) &&
                          rng.chance(writable ? 0.25 : 0.75);
  Layout layout = wrapped && rng.chance(0.6) ? Layout::Row : draw_layout(*this, sizes, writable);
  if (wants_grad && (writable || (layout == Layout::Contiguous && rng.chance(0.1)))) layout = Layout::Cloned;
  uint64_t details = rng.next();
  const int marked = !sizes.empty() && !wrapped && rng.chance(style.marks)
                         ? static_cast<int>(rng.below(static_cast<int64_t>(sizes.size())))
                         : -1;
  const std::string_view mark =
      rng.pick({"maybe_mark_dynamic", "maybe_mark_dynamic", "maybe_mark_dynamic", "maybe_mark_dynamic",
                "mark_static", "mark_static", "mark_dynamic", "mark_unbacked"});

  return new_input([&](Call& call, int index) {
    if (index > 0 && layout != Layout::Cloned && rng.chance(style.relayout)) {
      layout = draw_layout(*this, sizes, writable);
      details = rng.next();
    }
    const Source source = [&](const Args& actual) {
      if (zeros && (index == 0 || rng.chance(0.7))) return call.emit("zero_tensor", {actual, type});
      Arg tensor = make_data(*this, call, actual, type, domain, data);
      if (wrapped) tensor = call.emit("pair", {tensor, make_data(*this, call, actual, type, domain, data)});
      if (wants_grad && !rng.chance(style.relayout / 2)) call.emit("requires_grad", {tensor});
      return tensor;
    };
    Arg tensor = lay_out(call, setup_sizes(call, index, sizes), layout, Rng(details), source);
    if (marked >= 0 && sizes[marked][index] > 1) call.emit(mark, {tensor, marked});
    return tensor;
  });
}

// The inputs on one base are identical, overlapping or disjoint, and which of these may change between calls.
Ref Builder::new_shared_tensor(DType type, const Shape& sizes) {
  const auto fits = [&](const SharedBase& shared) { return shared.dtype == type && shared.shape == sizes; };
  const bool first = std::none_of(shared_.begin(), shared_.end(), fits);
  if (first)
    shared_.push_back(
        {type, sizes, static_cast<int>(rng.below(static_cast<int64_t>(sizes.size()))), rng.chance(0.35)});
  const auto shared = std::find_if(shared_.begin(), shared_.end(), fits);
  const int shared_from = first || rng.chance(0.6) ? 0 : static_cast<int>(rng.below(draft.call_count()));
  int64_t position = first ? 0 : rng.between(-1, 2);

  const Ref input = new_input([&](Call& call, int index) {
    Args size = setup_sizes(call, index, sizes);
    if (index < shared_from) return make_data(*this, call, size, type, Domain::Any, Data::Exact);
    if (first) {
      if (shared->rows) size.insert(size.begin(), 3);
      if (!shared->rows) size[shared->dim] = call.emit("sym_add", {size[shared->dim], 2});
      shared->bases.push_back(make_data(*this, call, size, type, Domain::Any, Data::Exact));
    } else if (rng.chance(0.3)) {
      position = rng.between(-1, 2);
    }
    if (position < 0) return shared->first[index];
    const Slice window{{position == 0 ? Arg() : position, position == 2 ? Arg() : position - 2, None{}}};
    const Arg view = call.emit(
        "getitem", {shared->bases[index], shared->rows ? Args{position} : subscript_at(shared->dim, window)});
    if (first) shared->first.push_back(view);
    return view;
  });
  if (input == kNothing && first) shared_.pop_back();
  return input;
}

}  // namespace diverge::grammar
