// The declaration of a custom op, in PyTorch's schema syntax:
//   scale(Tensor x, Tensor(a!) dest, float? gain=None, *, bool flip=False) -> ()
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ir/arg.h"

namespace diverge {

enum class SchemaBase : uint8_t { Tensor, Int, SymInt, Float, Bool, Scalar, Str, ScalarType };

struct SchemaType {
  SchemaBase base = SchemaBase::Tensor;
  bool list = false;
  bool optional = false;
  std::string alias;     // the `a` of Tensor(a); empty for none
  bool written = false;  // Tensor(a!)
  bool operator==(const SchemaType&) const = default;
};

struct SchemaParam {
  std::string name;
  SchemaType type;
  std::optional<Arg> fallback;
  bool keyword_only = false;
  bool operator==(const SchemaParam&) const = default;
};

struct Schema {
  std::string name;  // without a namespace
  std::vector<SchemaParam> params;
  std::vector<SchemaType> returns;
  // `-> None` rather than `-> ()`. The engine takes both to mean no result; some PyTorch releases do not.
  bool returns_none = false;
  bool operator==(const Schema&) const = default;
};

// Throws BadInput, with the column.
Schema parse_schema(std::string_view text);
std::string to_string(const Schema& schema);

// One argument for each parameter, from a call whose last arguments carry the names in `keywords`.
// Throws InvalidProgram if the call does not fit.
Args bind_arguments(const Schema& schema, const Args& args, const std::vector<std::string>& keywords);

}  // namespace diverge
