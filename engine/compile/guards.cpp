#include "engine/compile/guards.h"

#include <algorithm>

#include "engine/core/code_writer.h"

namespace diverge::compile {
namespace {

bool matches(const Geometry& geometry, const Tensor& tensor, const symbolic::Bindings& bindings) {
  for (int dim = 0; dim < geometry.rank(); ++dim) {
    if (evaluate(geometry.sizes[dim], bindings) != tensor.sizes[dim]) return false;
    if (evaluate(geometry.strides[dim], bindings) != tensor.strides[dim]) return false;
  }
  return evaluate(geometry.offset, bindings) == tensor.offset;
}

std::string name_of(const Slot& slot) {
  return fmt::format("x{}{}{}", slot.argument, slot.of_base ? "._base" : "", slot.of_twin ? ".b" : "");
}

std::string describe(const Slot& slot, const Signature& signature) {
  std::string text(name(slot.dtype));
  if (slot.requires_grad) text += slot.is_leaf ? ", a leaf that requires grad" : ", requires grad";
  if (slot.is_zero) text += ", a zero tensor";
  if (slot.same_as >= 0) return text + ", is " + name_of(signature.slots[slot.same_as]);
  const Slot& first = signature.slots[slot.storage];
  return &first == &slot ? text : text + ", on the storage of " + name_of(first);
}

}  // namespace

GuardOutcome test_guards(const Guards& guards, const ShapeEnv& env, const CallInputs& inputs,
                         symbolic::Bindings& bindings) {
  if (guards.signature != inputs.signature()) return GuardOutcome::Signature;
  for (const LiteralGuard& guard : guards.literals) {
    if (literal_of(inputs.arguments()[guard.argument].value) != guard.value) return GuardOutcome::Literal;
  }
  bindings = {};
  for (const symbolic::SymbolInfo& info : env.symbols()) {
    if (info.source) bindings.bind(info.symbol, inputs.read(*info.source));
  }
  if (!env.guards_hold(bindings)) return GuardOutcome::Condition;
  for (const auto& [slot, geometry] : guards.geometries) {
    for (int dim = 0; dim < geometry.rank(); ++dim) {
      const std::optional<symbolic::Symbol> symbol = geometry.sizes[dim].as_symbol();
      if (symbol && !bindings.find(*symbol)) bindings.bind(*symbol, inputs.tensor(slot).sizes[dim]);
    }
    if (!matches(geometry, inputs.tensor(slot), bindings)) return GuardOutcome::Geometry;
  }
  return GuardOutcome::Pass;
}

void decline_if_presumed(const ShapeEnv& env, const symbolic::Bindings& bindings) {
  const auto is_bound = [&](symbolic::Symbol symbol) { return bindings.find(symbol).has_value(); };
  for (const symbolic::Assertion& assertion : env.assertions()) {
    if (!assertion.presumed) continue;
    const std::vector<symbolic::Symbol> symbols = symbols_of(assertion.condition.as_int());
    if (!std::all_of(symbols.begin(), symbols.end(), is_bound) || !evaluate(assertion.condition, bindings)) {
      throw Declined(assertion.message);
    }
  }
}

std::string to_string(const Guards& guards, const ShapeEnv& env) {
  CodeWriter out;
  for (const Slot& slot : guards.signature.slots)
    out.line("{}: {}", name_of(slot), describe(slot, guards.signature));
  for (const LiteralGuard& guard : guards.literals)
    out.line("x{} == {}", guard.argument, to_string(guard.value));
  for (const symbolic::SymbolInfo& info : env.symbols()) {
    if (info.source) out.line("{} = {}", to_string(info.symbol), to_string(*info.source));
  }
  for (const Cond& condition : env.guards()) out.line(to_string(condition));
  for (const auto& [slot, geometry] : guards.geometries) {
    out.line("{} has sizes {}, strides {} and offset {}", name_of(guards.signature.slots[slot]),
             to_string(geometry.sizes), to_string(geometry.strides), to_string(geometry.offset));
  }
  return out.text();
}

Arg literal_of(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return {};
}

}  // namespace diverge::compile
