// Reduction passes. A pass only proposes edits; the reducer in minimize.cpp decides which to keep.
//
// Edits are applied alone and in groups, to programs that other edits have changed since. They therefore find
// their node by its tag (Node::line, which the reducer makes unique), and do nothing if it is gone.
#pragma once

#include <functional>

#include "oracles/target.h"

namespace diverge::reduce {

struct Edit {
  std::string key;  // the same whenever the pass proposes this edit again
  std::function<void(Program&)> apply;
};

using Edits = std::vector<Edit>;
// The function's eager values in each call; empty if they are not known.
using Values = std::vector<CallValues>;

// structure.cpp
Edits drop_calls(const Program& program, const Values& values);
Edits drop_other_steps(const Program& program, const Values& values);
Edits drop_outputs(const Program& program, const Values& values);
Edits drop_parameters(const Program& program, const Values& values);
Edits reset_options(const Program& program, const Values& values);
Edits simplify_custom_ops(const Program& program, const Values& values);

// statements.cpp
Edits drop_statements(const Program& program, const Values& values);
Edits bypass_alike(const Program& program, const Values& values);
Edits bypass_any(const Program& program, const Values& values);
Edits return_earlier(const Program& program, const Values& values);
Edits turn_into_inputs(const Program& program, const Values& values);
Edits inline_scalars_and_branches(const Program& program, const Values& values);
Edits simplify_statements(const Program& program, const Values& values);

// host_code.cpp
Edits inline_functions(const Program& program, const Values& values);
Edits forward_values(const Program& program, const Values& values);
Edits use_earlier_tensors(const Program& program, const Values& values);
Edits drop_items(const Program& program, const Values& values);

// plain_ops.cpp
Edits use_plain_ops(const Program& program, const Values& values);
bool is_plain_op(const Node& node);

// inputs.cpp
Edits simplify_layouts(const Program& program, const Values& values);
Edits lower_ranks(const Program& program, const Values& values);
Edits shrink_sizes(const Program& program, const Values& values);
Edits simplify_dtypes(const Program& program, const Values& values);
Edits simplify_data(const Program& program, const Values& values);
Edits inline_constants(const Program& program, const Values& values);
// The sizes that the node lists, with 1 for one that is no literal.
Sizes spelled_sizes(const Node& node);
// Among the values that the node lists.
int64_t count_non_finite(const Node& node);

// The most values that an input is spelled out with, if there is a choice.
inline constexpr int kLongestList = 16;

// Helpers for the passes (tags.cpp).

// Calls `change` with the tagged node, and the function and block that hold it, if it still exists.
Edit edit_node(std::string_view variant, int tag,
               std::function<void(Program&, Function&, Block&, Node&)> change);
// Of the function, the state, the custom ops, and with host code the set-ups. The last statement is first.
void for_each_statement(const Program& program,
                        const std::function<void(const Function&, const Node&)>& visit);
// A value from the first call that reached it.
const Value& known(const Values& values, Ref ref);
// Tensors of one dtype and shape.
bool alike(const Value& a, const Value& b);
// Puts the statements of `inner` in the node's place, and its results in those of the node's.
void splice(Function& function, Block& block, Node& node, const Block& inner);
void erase_node(Block& block, const Node& node);
// Removes the outputs for which `keep` is false, and the write steps that refer to them.
void keep_outputs(Program& program, const std::function<bool(int)>& keep);
// Adjusts the write steps after an input or an output has been removed.
void forget_written(Program& program, Side side, int index);
std::vector<Function*> setups(Program& program);

}  // namespace diverge::reduce
