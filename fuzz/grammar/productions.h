// The grammar. A production adds a few statements to a program; productions.cpp lists them with their
// weights.
#pragma once

#include "fuzz/grammar/builder.h"

namespace diverge::grammar {

// Applies productions of the builder's themes until it has added about this many statements.
void grow(Builder& g, int statements);

// Chooses the outputs, the steps after each call, and the options.
Program finish(Builder& g);

// One call of a catalog op, with arguments that follow from its row. `subject`, if given, is its first
// operand. Gives the first result, or the tensor that was written.
Ref call_op(Builder& g, const Op& op, Ref subject = kNothing);
Ref call_op(Builder& g, std::string_view op, Ref subject = kNothing);
// The same in the in-place form.
Ref call_in_place(Builder& g, std::string_view op, Ref subject);
// The same with `argument` for the parameter at `slot`.
Ref call_with_argument(Builder& g, const Op& op, Ref subject, size_t slot, const Arg& argument);
// A call that eager rejects, as the last statement. Gives its results.
Args call_rejected(Builder& g);
// Arguments for a non-operand parameter of a row.
Arg draw_attribute(Builder& g, const Param& param, Ref subject);

// Arguments for the ops whose parameters depend on one another. Nothing if the row alone says enough.
std::optional<Args> structured_view(Builder& g, const Op& op, Ref x);
std::optional<Args> structured_indexing(Builder& g, const Op& op, Ref x);
std::optional<Args> structured_other(Builder& g, const Op& op, Ref x);
// A subscript for `x`; with `advanced`, one that has index tensors or a mask.
Args draw_subscript(Builder& g, Ref x, bool advanced, bool for_write);

// A view of `x` through a chain of one or two view ops.
Ref draw_view(Builder& g, Ref x);
// Often one of the program's dtypes, but not complex.
DType any_real_type(Builder& g);
// Any op of the program's bag, or one of a few common ones, applied to `x`.
Ref consume(Builder& g, Ref x);
// Some in-place write to `x`.
bool write_to(Builder& g, Ref x);

// scenarios/mutation.cpp
void write_through_view(Builder& g);
void copy_then_change_source(Builder& g);
void update_from_own_permutation(Builder& g);
void assign_subscript(Builder& g);
void return_nearly_an_input(Builder& g);
void scatter_back(Builder& g);
void change_state_after_use(Builder& g);
void swap_through_temporary(Builder& g);
void write_to_shared_input(Builder& g);

// scenarios/sizes.cpp
void size_arithmetic(Builder& g);
void branch_on_sizes(Builder& g);
void float_argument(Builder& g);
void ask_about_memory(Builder& g);
void unbacked_size(Builder& g);
void unbacked_scalar(Builder& g);
void zero_gradient(Builder& g);

// scenarios/numerics.cpp
void fold_constants(Builder& g);
void index_arithmetic(Builder& g);
void convert_dtypes(Builder& g);
void narrow_chain(Builder& g);
void algebraic_identity(Builder& g);
void reduce_permuted(Builder& g);

// scenarios/patterns.cpp
void fused_pattern(Builder& g);

// scenarios/corners.cpp
void corner_call(Builder& g);
// The same for a given sample. False if eager rejects what came out.
bool call_twisted(Builder& g, const ForeignCall& sample);

// scenarios/callees.cpp
void custom_op(Builder& g);
void foreign_call(Builder& g);
// The sample's own values are known to be valid. Others often are, and the target has the last word.
void call_foreign(Builder& g, const ForeignCall& sample, bool own_values);
// The user's own ops, which get more than their share of calls. The generator puts them first.
bool is_preloaded(const ForeignCall& call);
int64_t preloaded_count(const GrammarOptions& options);

}  // namespace diverge::grammar
