// Uses of an op whose result PyTorch leaves undefined. The generator avoids them, and the reference run
// makes their results arbitrary.
#pragma once

#include <string_view>

#include "engine/eager/evaluator.h"

namespace diverge::native {

// What is undefined about running the op on these values of `evaluator`; empty if nothing is. Changes no
// value. Throws, or says nothing, where the op itself would throw.
std::string_view find_hazard(eager::Evaluator& evaluator, const Op& op, Form form, const Args& args);

// The arguments that the custom op declares it writes, and that have two elements at one address.
std::vector<Ref> self_overlapping_writes(const eager::Evaluator& evaluator, const CustomOp& op,
                                         const Args& args);

// Whether two elements of the tensor are at one address.
bool overlaps_itself(const Tensor& tensor);

}  // namespace diverge::native
