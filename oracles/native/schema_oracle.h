// Holds each custom op to its declaration while it runs eagerly. A compiler may trust a schema, so an op
// that breaks its own is at fault for whatever follows.
#pragma once

#include "engine/core/error.h"
#include "engine/eager/evaluator.h"

namespace diverge::native {

// The message says what is wrong, and gives the corrected schema where the schema is what is wrong.
struct SchemaViolation : Error {
  using Error::Error;
};

class SchemaOracle final : public MachineLayer {
 public:
  explicit SchemaOracle(eager::Evaluator& evaluator) : MachineLayer(evaluator), evaluator_(evaluator) {}

  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;

 private:
  eager::Evaluator& evaluator_;
};

}  // namespace diverge::native
