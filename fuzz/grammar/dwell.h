// Short programs that dwell on a few ops, for aiming at the part of a compiler that handles them. Reaching it
// is not enough, since a fault needs the right operand.
#pragma once

#include "fuzz/grammar/builder.h"

namespace diverge::grammar {

// A new program that calls some of `ops`, which are names as `node_name` gives them.
Program generate_around(const GrammarOptions& options, const std::vector<std::string>& ops, Rng& rng);

// The sample's own values, the same requiring grad, or others of either sign.
enum class Operands : uint8_t { Own, WithGrad, Drawn };

// A program of that call alone.
Program plain_call(const GrammarOptions& options, const ForeignCall& call, Operands operands, Rng& rng);

// The same computation with other attributes, dtypes, sizes, layouts, values or observations. Statements that
// call one of `ops` change most.
std::optional<Program> vary(const GrammarOptions& options, Program program,
                            const std::vector<std::string>& ops, Rng& rng);

}  // namespace diverge::grammar
