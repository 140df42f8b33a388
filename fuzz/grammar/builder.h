// What productions are written with: a draft, the program's style, and ways to come by operands.
#pragma once

#include "fuzz/grammar/style.h"

namespace diverge::grammar {

// What an operand has to be like.
struct Want {
  DTypeSet dtypes = kAllTypes;
  std::optional<Shape> shape;
  int min_rank = 0;
  int max_rank = 5;
  Domain domain = Domain::Any;
  bool writable = false;
};

class Builder {
 public:
  Builder(const GrammarOptions& options, Style style, Rng& rng)
      : options(options), style(std::move(style)), rng(rng), draft(this->style.calls, options.evaluator) {
    draft.allow_non_finite = this->style.special_values > 0;
  }

  // Statements. Arguments that are left out take their defaults.
  Ref op(std::string_view name, Args args);
  std::vector<Ref> op_all(std::string_view name, Args args);
  // The in-place form, or an op without results; under no_grad if the target needs that.
  bool write(std::string_view name, Args args);

  const ValueInfo& info(Ref value) const { return draft.info(value); }
  DType dtype(Ref value) const { return info(value).dtype; }
  const Shape& shape(Ref value) const { return info(value).shape; }
  int rank(Ref value) const { return info(value).rank(); }
  // A 0-d tensor has the extent 1. `dim` may be negative.
  Extent extent(Ref value, int64_t dim) const;

  // Tensors: mostly one that exists, favouring the recent and the unused; otherwise a new input.
  Ref tensor(const Want& want = {});
  Ref like(Ref other) { return tensor({.dtypes = {dtype(other)}, .shape = shape(other)}); }
  Ref broadcastable_to(Ref other, Want want);
  Ref mask_for(Ref other);
  // Integers in [0, bound), with no value twice along `distinct_dim` if that is given.
  Ref indices(const Shape& shape, const Extent& bound, std::optional<int> distinct_dim = {},
              bool negative = false);

  // Scalars and attributes.
  Arg scalar_for(DType dtype);
  Arg literal_for(DType dtype);
  // `value`, or now and then an argument of the function that takes values like it.
  Arg vary(const Arg& value, const Args& alternatives);
  // A Python int that is not a literal: an argument, a size, or arithmetic on those.
  Ref symbolic_int();
  int64_t dim(Ref of);
  // An expression for a size: a literal where that is right for every call, else a question to a tensor.
  Arg size_of(Ref tensor, int64_t dim);
  Args sizes_of(Ref tensor);
  Arg size_for(const Extent& extent);
  Args sizes_for(const Shape& shape);

  Extent any_extent() { return rng.pick(style.extents); }
  Shape any_shape(int min_rank = 0, int max_rank = 5);
  DType any_dtype(DTypeSet allowed);

  // New inputs (inputs.cpp).
  Ref new_tensor(DType dtype, const Shape& shape, Domain domain = Domain::Any, bool writable = false);
  // `make` gives the argument of each call, as a value of that call's set-up.
  Ref new_input(const std::function<Arg(Call&, int)>& make);
  Args setup_sizes(Call& call, int index, const Shape& shape);
  int64_t data_seed() { return rng.below(1000); }

  const GrammarOptions& options;
  Style style;
  Rng& rng;
  Draft draft;
  Args outputs;  // what productions want returned, even if something else uses it too

 private:
  // A base that has room for further inputs of one dtype and shape.
  struct SharedBase {
    DType dtype;
    Shape shape;
    int dim;
    bool rows;   // windows are rows of an extra dimension, rather than shifted along `dim`
    Args bases;  // by call
    Args first;  // the first input on it, by call
  };

  bool satisfies(Ref value, const Want& want) const;
  Ref existing(const Want& want, const std::function<bool(Ref)>& also);
  Ref new_shared_tensor(DType dtype, const Shape& shape);

  std::vector<SharedBase> shared_;
};

}  // namespace diverge::grammar
