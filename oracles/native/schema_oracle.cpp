#include "oracles/native/schema_oracle.h"

#include <algorithm>
#include <cstring>

#include "engine/core/text.h"
#include "engine/ir/interpreter.h"

namespace diverge::native {
namespace {

// A tensor argument, and its contents before the call.
struct Operand {
  size_t param;
  Tensor tensor;
  Tensor before;

  bool changed() const {
    const Tensor after = snapshot(tensor);
    return after.storage->size > 0 && std::memcmp(after.data(), before.data(), after.storage->size) != 0;
  }
};

void give_alias_set(Schema& schema, SchemaType& type) {
  for (int i = 0; type.alias.empty(); ++i) {
    const std::string name = i < 26 ? std::string(1, static_cast<char>('a' + i)) : fmt::format("a{}", i);
    const auto uses = [&](const SchemaParam& param) { return param.type.alias == name; };
    if (std::none_of(schema.params.begin(), schema.params.end(), uses)) type.alias = name;
  }
}

void check_writes(const Schema& schema, const std::vector<Operand>& operands) {
  Schema corrected = schema;
  std::vector<std::string> names;
  for (const Operand& operand : operands) {
    const auto declares = [&](const Operand& other) {
      return schema.params[other.param].type.written && other.tensor.storage == operand.tensor.storage;
    };
    SchemaParam& param = corrected.params[operand.param];
    if (param.type.written || std::any_of(operands.begin(), operands.end(), declares) || !operand.changed())
      continue;
    give_alias_set(corrected, param.type);
    param.type.written = true;
    names.push_back(param.name);
  }
  if (names.empty()) return;
  throw SchemaViolation(
      "a custom op writes to an argument that its schema does not mark\n{} writes to {}; the schema should "
      "be {}",
      schema.name, join(names), to_string(corrected));
}

void check_aliases(const Schema& schema, const std::vector<Operand>& operands,
                   const std::vector<Tensor>& results) {
  if (schema.returns.empty()) return;
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t slot = std::min(i, schema.returns.size() - 1);
    if (!schema.returns[slot].alias.empty()) continue;
    for (const Operand& operand : operands) {
      if (operand.tensor.storage != results[i].storage) continue;
      Schema corrected = schema;
      SchemaType& source = corrected.params[operand.param].type;
      give_alias_set(corrected, source);
      corrected.returns[slot].alias = source.alias;
      corrected.returns[slot].written = source.written;
      throw SchemaViolation(
          "a custom op returns an alias that its schema does not declare\nresult {} of {} aliases {}; the "
          "schema should be {}",
          i, schema.name, schema.params[operand.param].name, to_string(corrected));
    }
  }
}

void check_shapes(const Schema& schema, const std::vector<Tensor>& promised,
                  const std::vector<Tensor>& results) {
  const auto describe = [](const std::vector<Tensor>& tensors) {
    std::vector<std::string> parts;
    for (const Tensor& tensor : tensors)
      parts.push_back(std::string(name(tensor.dtype)) + to_string(tensor.sizes));
    return "(" + join(parts) + ")";
  };
  if (describe(promised) == describe(results)) return;
  throw SchemaViolation(
      "a custom op's shape function disagrees with its body\n{} returns {}, but its shape function gives {}",
      schema.name, describe(results), describe(promised));
}

}  // namespace

Args SchemaOracle::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  if (op.backward && op.backward->body.results.size() != op.schema.params.size()) {
    throw SchemaViolation(
        "a custom op's backward has the wrong arity\n{} needs {} gradients, but its backward returns {}",
        to_string(op.schema), op.schema.params.size(), op.backward->body.results.size());
  }
  if (op.registration == Registration::AutogradFunction) return evaluator_.apply_custom(program, op, args);

  std::vector<Operand> operands;
  for (size_t i = 0; i < args.size(); ++i) {
    for (const Arg& item : flatten({args[i]})) {
      if (item.is<Ref>())
        operands.push_back({i, evaluator_.tensor(item.ref()), snapshot(evaluator_.tensor(item.ref()))});
    }
  }
  const auto tensors_in = [&](const Args& values) {
    std::vector<Tensor> tensors;
    for (const Arg& value : flatten(values)) {
      if (value.is<Ref>()) tensors.push_back(evaluator_.tensor(value.ref()));
    }
    return tensors;
  };
  Args results = evaluator_.apply_custom(program, op, args);
  check_writes(op.schema, operands);
  check_aliases(op.schema, operands, tensors_in(results));
  if (op.shape)
    check_shapes(op.schema, tensors_in(interpret(program, *op.shape, args, evaluator_)), tensors_in(results));
  return results;
}

}  // namespace diverge::native
