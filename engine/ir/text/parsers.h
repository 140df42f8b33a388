// The parts of the .dvg parser. Each consumes its construct from the lexer.
#pragma once

#include "engine/ir/program.h"
#include "engine/ir/text/lexer.h"

namespace diverge::text {

// Far above real use. They bound the memory and the recursion that a file can ask for.
inline constexpr size_t kMaxFileBytes = size_t{16} << 20;
inline constexpr int kMaxStatements = 200'000;  // in one function
inline constexpr int kMaxNesting = 32;

// By SchemaBase.
inline constexpr std::array<std::string_view, 8> kSchemaBaseNames = {
    "Tensor", "int", "SymInt", "float", "bool", "Scalar", "str", "ScalarType"};
// By Registration, Dynamic and Cotangent.
inline constexpr std::array<std::string_view, 3> kRegistrationNames = {"custom_op", "library",
                                                                       "autograd_function"};
inline constexpr std::array<std::string_view, 3> kDynamicNames = {"off", "auto", "on"};
inline constexpr std::array<std::string_view, 4> kCotangentNames = {"ones", "random", "transposed",
                                                                    "expanded"};
inline constexpr std::string_view kCustomPrefix = "custom.";

// Reads to the end of the lexer's text.
Schema parse_schema(Lexer& lexer);

// The set-up of a call has no parameter list, and may use the ops that make inputs.
enum class FunctionRole : uint8_t { Code, Setup };

// `(PARAMETERS) { STATEMENTS }`. Custom calls are checked against the ops that `program` has so far.
Function parse_function(Lexer& lexer, const Program& program, FunctionRole role);

void skip_newlines(Lexer& lexer);
void expect_line_end(Lexer& lexer);

}  // namespace diverge::text
