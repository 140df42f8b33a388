// Small pieces that several families of rules are written with.
#pragma once

#include <limits>

#include "engine/compile/rules/families.h"

namespace diverge::compile {

using Dims = std::vector<int>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// ---- Operands and results ----

// An argument as a tensor of the dtype that the op computes in.
Term operand(const Call& c, int position);
// The same, with a half type then widened, so that a rule of several steps rounds to it only once.
Term wide(const Call& c, int position);
Term widen(const Term& tensor);
// An attribute in the precision that the op computes in, without passing through a half type.
Term attribute(const Call& c, int position);
Term rounded(const Call& c, const Term& value);

// Adds a pointwise rule. What `build` returns is converted to the op's result type.
void add_pointwise(RuleTable& table, std::string_view op, std::function<Term(const Call&)> build);

// ---- Checks; the messages are prefixed with the op ----

void require(const Call& c, bool condition, std::string_view message);
void require(const Call& c, const Cond& condition, std::string_view message);
void require(const Call& c, const Term& condition, std::string_view message);
void require_sizes(const Call& c, const Exprs& actual, const Exprs& expected, std::string_view what);

// ---- Sizes and positions ----

// A Dim argument, wrapped by the rank of the first argument.
int dim_of(const Call& c, int position);
// The dimensions from `first` up to but not including `last`.
Dims dim_range(int first, int last);
// 1 for a 0-d tensor.
Expr size_of(const Term& tensor, int dim);
Expr numel(const Term& tensor);
Term flat(const Term& tensor);
// A 0-d tensor as one of size [1]; any other as it is.
Term at_least_1d(const Term& tensor);
// A vector, laid along dimension `dim` of `sizes` and repeated along the others.
Term along(const Term& vector, int dim, const Exprs& sizes);
// For each dimension, every element's own index; but `index`, which has the sizes, at `dim`.
Terms positions_with(const Term& index, int dim);

// ---- Arithmetic ----

Term select(const Term& condition, const Arg& if_true, const Arg& if_false);
Term is_nan(const Term& x);
Term mean_over(const Term& x, const Dims& dims);  // keeps the dimensions
// Grows or shrinks the last dimensions by `amounts`: before and after the last, then the one before it.
Term pad_with(const Term& tensor, const Exprs& amounts, const Term& value);

}  // namespace diverge::compile
