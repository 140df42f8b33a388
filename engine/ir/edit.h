// Edits that keep a program well formed. Whether it still runs is for the caller to find out.
#pragma once

#include "engine/ir/program.h"

namespace diverge {

// How often each value, by id, is an argument or a block's result.
std::vector<int> count_uses(const Function& function);

// Whether the node matters even if nothing uses its results.
bool has_effect(const Node& node, const Program& program);

void replace_uses(Block& block, Ref value, const Arg& replacement);

// Makes `params` the parameters, and numbers all values without gaps. Every other value that is used must be
// defined by a node.
void renumber(Function& function, const std::vector<Ref>& params);
std::vector<Ref> parameters(const Function& function);

// The block with new values of `into` for those that its statements define. Uses of other values, its own
// parameters among them, are replaced as `renamed` says, to which the new ones are added.
Block copy_block(Block block, Function& into, std::map<int, Arg>& renamed);

// The value that the statement gives new contents, as `py.assign` and `py.iadd` do. That value is a variable:
// its uses see what it holds at the time.
std::optional<Ref> assigned_value(const Node& node);
// By id.
std::vector<bool> variables_of(const Block& block, size_t value_count);

// Which of the state's results the statement stands for, or -1 if it is no `py.state`.
int state_slot(const Node& node);
// Removes the results of the state that nothing reaches, and what only they need.
void remove_unused_state(Program& program);

// Removes nodes without effect whose results are unused, except those with a result in `spared`.
void remove_dead_nodes(Function& function, const Program& program, const std::vector<Ref>& spared = {});

// The call that a step makes or refers to; for a restart, the one before it.
int call_of_step(const Program& program, int step);

// Removes a step, and with a call also the steps that refer to it.
void remove_step(Program& program, size_t step);

// The program with one call, and the steps that refer to it.
Program with_only_call(Program program, int call);

// The program's function, state, set-ups and custom ops' functions.
std::vector<Function*> all_functions(Program& program);

}  // namespace diverge
