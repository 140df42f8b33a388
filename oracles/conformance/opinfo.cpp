#include "oracles/conformance/opinfo.h"

#include "engine/ir/text_format.h"
#include "oracles/torch/runtime.h"

namespace diverge::conformance {
namespace {

using Json = nlohmann::json;

std::string_view kind_name(ParamKind kind) {
  switch (kind) {
    case ParamKind::Tensor: return "tensor";
    case ParamKind::Dims:
    case ParamKind::Ints: return "integers";
    case ParamKind::Int:
    case ParamKind::Dim: return "integer";
    case ParamKind::Scalar:
    case ParamKind::Float: return "scalar";
    case ParamKind::Subscript: return "subscript";
    default: return "other";
  }
}

Json describe(const Op& op) {
  Json params = Json::array();
  for (const Param& param : op.params)
    params.push_back({{"name", param.name}, {"kind", kind_name(param.kind)}, {"nullable", param.nullable}});
  Json dtypes = Json::array();
  for (DType dtype : kDTypes) {
    if (op.dtypes.contains(dtype)) dtypes.push_back(name(dtype));
  }
  return {{"name", op.name},       {"params", params},      {"dtypes", dtypes},
          {"results", op.results}, {"has_out", op.has_out}, {"has_functional", op.has_functional}};
}

}  // namespace

OpInfoCases read_opinfo(Runtime& runtime, const Op& op, int every, int first) {
  const Reply reply = runtime.run(Lane::Eager, "samples.opinfo_programs.programs",
                                  {{"op", describe(op)}, {"every", every}, {"first", first}});
  if (reply.death)
    throw EnvironmentError("PyTorch died while making the OpInfo samples of {}\n{}", op.name, reply.log);
  OpInfoCases found;
  for (const Message& message : reply.messages) {
    const Json& head = message.head;
    if (head.contains("unavailable")) {
      throw EnvironmentError("cannot import OpInfo ({}); `scripts/get-torch` makes a Python that can",
                             head.at("unavailable").get<std::string>());
    }
    const auto origin = head.at("origin").get<std::string>();
    if (head.contains("unspellable")) {
      ++found.unspellable[fmt::format("{}: {}", op.name, head.at("unspellable").get<std::string>())];
      continue;
    }
    try {
      found.cases.push_back({origin, parse_program(head.at("text").get<std::string>(), origin)});
    } catch (const BadInput&) {
      ++found.unspellable[fmt::format("{}: arguments that the format rejects", op.name)];
    }
  }
  return found;
}

}  // namespace diverge::conformance
