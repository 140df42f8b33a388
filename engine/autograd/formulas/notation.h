// Small pieces that several families of formulas are written with. None needs the value of a size.
#pragma once

#include <vector>

#include "engine/autograd/formula.h"

namespace diverge::autograd {

using Dims = std::vector<int64_t>;

// Whether a condition on sizes is known to hold; false if it depends on data.
inline bool surely(const Term& condition) { return condition.decide_or_false(); }

Term conjugate(const Term& value);
// A half-precision tensor as float32, for the formulas that PyTorch evaluates in one kernel.
Term widen(const Term& value);
// `value * factor`, without a multiplication by the literal 1.
Term scaled(const Term& value, const Arg& factor);
// `value` where the condition holds and 0 elsewhere, even if it is not finite there. And the other way round.
Term keep(const Term& condition, const Term& value);
Term drop(const Term& condition, const Term& value);
// A Python scalar as a 0-d tensor of `like`'s dtype; a tensor stays as it is.
Term as_tensor(const Term& value, const Term& like);

Term zeros(const Term& like, const Args& sizes);
// 0 to count - 1.
Term count_up(const Term& count);
Term product_of(Machine& machine, const Args& sizes);
// As one dimension.
Term flat(const Term& tensor);

// The dimensions that a reduction's `dim` argument names, ascending. None and [] name all.
Dims reduced_dims(const Arg& dim, int rank);
// Keeps the dimensions. Unlike the ops, these take no dimensions to mean none.
Term sum_over(const Term& tensor, const Dims& dims);
Term mean_over(const Term& tensor, const Dims& dims);

// Sums over the dimensions that broadcasting from `sizes` added or stretched. Throws InvalidProgram if
// `sizes` do not broadcast to the gradient's.
Term sum_to(Term gradient, const Args& sizes);

// Formulas that many ops share.
Term pass_through(const Backward& b);
Term zero_gradient(const Backward& b);
Term not_implemented(const Backward& b);

// The gradient, for a formula that PyTorch wrote without a thought for a real operand of a complex result.
// Throws InvalidProgram in that case.
Term grad_of_same_kind(const Backward& b);

}  // namespace diverge::autograd
