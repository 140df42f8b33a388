#include "engine/backends/faults/faults.h"

namespace diverge::backends {
namespace {

using compile::ScalarOp;

std::string spell_round_away(ScalarOp op, DType dtype, const std::vector<std::string>& operands) {
  if (op != ScalarOp::Round) return spell(op, dtype, operands);
  return fmt::format("MATH(round)(f64({}))", operands[0]);
}

std::string spell_bare_extrema(ScalarOp op, DType dtype, const std::vector<std::string>& operands) {
  if (op != ScalarOp::Min && op != ScalarOp::Max) return spell(op, dtype, operands);
  return fmt::format("{0} {2} {1} ? {0} : {1}", operands[0], operands[1], op == ScalarOp::Min ? '<' : '>');
}

constexpr std::array kFaults = {
    PrinterFault{"printer-rounds-ties-away", "round is printed as C's, which takes ties away from zero",
                 spell_round_away},
    PrinterFault{"printer-extrema-drop-nan",
                 "minimum and maximum are printed as one comparison, which can drop a NaN",
                 spell_bare_extrema},
};

}  // namespace

std::span<const PrinterFault> printer_faults() { return kFaults; }

const PrinterFault* find_printer_fault(std::string_view name) {
  for (const PrinterFault& fault : kFaults) {
    if (fault.name == name) return &fault;
  }
  return nullptr;
}

}  // namespace diverge::backends
