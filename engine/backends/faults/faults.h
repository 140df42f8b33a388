// Planted faults in the kernel printer. The vm prints nothing, so they need another backend.
#pragma once

#include "engine/backends/source/printer.h"

namespace diverge::backends {

struct PrinterFault {
  std::string_view name;
  std::string_view description;
  Speller speller;
};

std::span<const PrinterFault> printer_faults();

// Null if there is no such fault.
const PrinterFault* find_printer_fault(std::string_view name);

}  // namespace diverge::backends
