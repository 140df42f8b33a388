// Default generation: a call of any catalog op, from what its row says.
#include <algorithm>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

bool is_operand(const Param& param) {
  return param.kind == ParamKind::Tensor || param.kind == ParamKind::Operand;
}

int letters_in(std::string_view pattern) {
  return static_cast<int>(pattern.size()) - (pattern.starts_with('*') ? 1 : 0);
}

// The extents that the letters of a row's shape patterns stand for in one call.
class Letters {
 public:
  void bind(std::string_view pattern, const Shape& shape) {
    const int count = letters_in(pattern);
    if (pattern.empty() || shape.size() < count) return;
    batch_.assign(shape.begin(), shape.end() - count);
    for (int i = 0; i < count; ++i)
      extents_.emplace(pattern[pattern.size() - count + i], shape[shape.size() - count + i]);
  }

  Shape shape(Builder& g, std::string_view pattern) {
    Shape result;
    for (char letter : pattern) {
      if (letter == '*') {
        if (g.rng.chance(0.7)) result = batch_;
        continue;
      }
      // i and j are the sizes of a kernel.
      const Extent fresh = letter == 'i' || letter == 'j' ? fixed(g.rng.between(1, 3)) : g.any_extent();
      result.push_back(extents_.emplace(letter, fresh).first->second);
    }
    return result;
  }

 private:
  std::map<char, Extent> extents_;
  Shape batch_;
};

// The parameter that the op is mainly about: the first operand that takes part in promotion.
int subject_slot(const Op& op) {
  const auto promotes = [](const Param& param) { return is_operand(param) && param.dtypes.empty(); };
  const auto found = std::find_if(op.params.begin(), op.params.end(), promotes);
  return found == op.params.end() ? -1 : static_cast<int>(found - op.params.begin());
}

Want subject_want(const Op& op, bool writable) {
  Want want{.dtypes = op.dtypes, .writable = writable};
  if (writable && op.rule == DTypeRule::ToFloat) want.dtypes = want.dtypes & (kFloats | kComplex);
  const int slot = subject_slot(op);
  if (slot < 0) return want;
  const Param& param = op.params[slot];
  want.domain = param.domain;
  want.min_rank =
      op.family >= Family::Scan && op.family != Family::Creation && op.family != Family::Activation ? 1 : 0;
  if (op.find_param("dim1") >= 0) want.min_rank = 2;
  if (!param.shape.empty()) {
    want.min_rank = letters_in(param.shape);
    want.max_rank = param.shape.starts_with('*') ? 4 : want.min_rank;
  }
  return want;
}

Arg draw_operand(Builder& g, const Op& op, const Param& param, Ref subject, Letters& letters) {
  const DType type = g.dtype(subject);
  if (param.kind == ParamKind::Operand && g.rng.chance(param.shape == "0" ? 0.85 : 0.4)) {
    return param.examples.empty() ? g.scalar_for(type) : g.vary(g.rng.pick(param.examples), param.examples);
  }
  if (param.dtypes == kBool && g.rng.chance(0.7)) return g.mask_for(subject);
  const bool mixed = op.rule != DTypeRule::Same && g.rng.chance(g.style.has(Theme::Numerics) ? 0.4 : 0.12);
  Want want{.dtypes = mixed ? op.dtypes : DTypeSet{type}, .domain = param.domain};
  if (!param.dtypes.empty())
    want.dtypes = param.dtypes.contains(type) && g.rng.chance(0.5) ? DTypeSet{type} : param.dtypes - kFloats;
  if (param.shape.empty()) return g.broadcastable_to(subject, want);
  want.shape = param.shape == "="   ? g.shape(subject)
               : param.shape == "0" ? Shape{}
                                    : letters.shape(g, param.shape);
  return g.tensor(want);
}

Args draw_arguments(Builder& g, const Op& op, Ref subject) {
  for (auto structured : {structured_view, structured_indexing, structured_other}) {
    if (std::optional<Args> args = structured(g, op, subject)) {
      while (args->size() < op.params.size())
        args->push_back(draw_attribute(g, op.params[args->size()], subject));
      return *args;
    }
  }
  const int slot = subject_slot(op);
  Letters letters;
  if (slot >= 0) letters.bind(op.params[slot].shape, g.shape(subject));
  Args args;
  for (const Param& param : op.params) {
    if (args.size() == slot) {
      args.emplace_back(subject);
    } else if (!is_operand(param)) {
      args.push_back(draw_attribute(g, param, subject));
    } else {
      args.push_back(param.fallback && g.rng.chance(0.35) ? Arg()
                                                          : draw_operand(g, op, param, subject, letters));
    }
  }
  return args;
}

// Adds the out= form, with a destination like the result of the functional one.
Ref call_with_out(Builder& g, const Op& op, Args args) {
  const Ref model = g.op(op.name, args);  // left unused, so it is swept away at the end
  if (model == kNothing) return kNothing;
  const Ref destination = g.tensor({.dtypes = {g.dtype(model)}, .shape = g.shape(model), .writable = true});
  args.emplace_back(destination);
  if (destination == model || !g.draft.add({.op = &op, .form = Form::Out, .args = std::move(args)}))
    return model;
  g.draft.forget(model);
  return destination;
}

// Overwrites undefined elements, and reduces random ones to what is certain about them.
Ref make_defined(Builder& g, const Op& op, Ref result) {
  if (op.accuracy != Accuracy::Uninitialized && op.accuracy != Accuracy::Random) return result;
  Ref defined = kNothing;
  if (op.accuracy == Accuracy::Random) {
    defined = g.op("ge", {result, 0});
  } else if (g.rng.chance(0.5) ? g.write("fill", {result, g.literal_for(g.dtype(result))})
                               : g.write("copy", {result, g.new_tensor(g.dtype(result), g.shape(result))})) {
    return result;
  }
  g.draft.forget(result);
  return defined;
}

Ref call_in_form(Builder& g, const Op& op, Form form, Ref subject) {
  if (subject == kNothing) return kNothing;
  Args args = draw_arguments(g, op, subject);
  if (form == Form::InPlace) return g.write(op.name, std::move(args)) ? subject : kNothing;
  if (form == Form::Out) return call_with_out(g, op, std::move(args));
  const std::vector<Ref> results = g.op_all(op.name, std::move(args));
  return results.empty() ? kNothing : make_defined(g, op, g.rng.pick(results));
}

}  // namespace

Arg draw_attribute(Builder& g, const Param& param, Ref subject) {
  if (param.fallback && g.rng.chance(param.kind == ParamKind::DType                                  ? 0.75
                                     : param.kind == ParamKind::Dim || param.kind == ParamKind::Dims ? 0.3
                                                                                                     : 0.5))
    return *param.fallback;
  if (!param.examples.empty()) {
    const Arg example = g.rng.pick(param.examples);
    return param.kind == ParamKind::Ints || param.kind == ParamKind::Choice ? example
                                                                            : g.vary(example, param.examples);
  }
  switch (param.kind) {
    case ParamKind::Flag:
      return g.rng.chance(0.2) && param.fallback ? *param.fallback : Arg(param.fallback != Arg(true));
    case ParamKind::Dim: return g.dim(subject);
    case ParamKind::Dims: {
      Args dims;
      for (int dim = 0; dim < g.rank(subject); ++dim) {
        if (g.rng.chance(0.45)) dims.emplace_back(g.rng.chance(0.25) ? dim - g.rank(subject) : dim);
      }
      if (g.rng.chance(0.2)) g.rng.shuffle(dims);
      return dims.empty() ? Args{g.dim(subject)} : dims;
    }
    case ParamKind::DType:
      return g.rng.chance(0.5) ? g.any_dtype(kAllTypes) : kDTypes[g.rng.below(kDTypes.size() - 2)];
    case ParamKind::Scalar: return g.scalar_for(g.dtype(subject));
    case ParamKind::Float: return g.vary(g.rng.pick({0.0, 0.5, 1.0, 2.0}), {});
    case ParamKind::Ints: return g.sizes_for(g.any_shape());
    default: return param.fallback.value_or(g.rng.between(0, 3));
  }
}

Ref call_op(Builder& g, const Op& op, Ref subject) {
  Form form = op.has_functional ? Form::Functional : Form::InPlace;
  if (op.has_in_place && g.rng.chance(g.style.in_place)) form = Form::InPlace;
  if (op.has_out && g.rng.chance(g.style.in_place / 8)) form = Form::Out;
  if (subject == kNothing) subject = g.tensor(subject_want(op, form == Form::InPlace));
  const Ref result = call_in_form(g, op, form, subject);
  return result != kNothing || form == Form::Functional || !op.has_functional
             ? result
             : call_in_form(g, op, Form::Functional, subject);
}

Ref call_op(Builder& g, std::string_view op, Ref subject) { return call_op(g, op_named(op), subject); }

Ref call_in_place(Builder& g, std::string_view op, Ref subject) {
  return call_in_form(g, op_named(op), Form::InPlace, subject);
}

Ref call_with_argument(Builder& g, const Op& op, Ref subject, size_t slot, const Arg& argument) {
  const Want want = subject_want(op, false);
  if (!want.dtypes.contains(g.dtype(subject)) || g.rank(subject) < want.min_rank ||
      g.rank(subject) > want.max_rank)
    return kNothing;
  Args args = draw_arguments(g, op, subject);
  args.at(slot) = argument;
  if (op.has_functional) return make_defined(g, op, g.op(op.name, std::move(args)));
  return g.write(op.name, std::move(args)) ? subject : kNothing;
}

Args call_rejected(Builder& g) {
  for (int attempt = 0; attempt < 8 && !g.style.ops.empty(); ++attempt) {
    const Op& op = *g.rng.pick(g.style.ops);
    const DTypeSet refused = kReals - op.dtypes;
    const bool by_dtype = !refused.empty() && g.rng.chance(0.5);
    Want want = subject_want(op, false);
    if (by_dtype) want.dtypes = refused;
    const Ref subject = g.tensor(want);
    if (subject == kNothing || !op.has_functional) continue;
    Args args = draw_arguments(g, op, subject);
    if (!by_dtype) {
      // One argument goes out of range, or gets another shape.
      Arg& victim = args[g.rng.below(static_cast<int64_t>(args.size()))];
      if (victim.is<int64_t>()) victim = g.rng.pick({-7, 7, 100});
      if (victim.is<Ref>() && g.info(victim.ref()).is_tensor)
        victim = g.new_tensor(g.dtype(victim.ref()), {fixed(11), fixed(2)});
    }
    if (!g.draft.add_rejected({.op = &op, .args = std::move(args)})) continue;
    const std::vector<Ref>& results = g.draft.program().function.body.nodes.back().results;
    return {results.begin(), results.end()};
  }
  return {};
}

}  // namespace diverge::grammar
