// Any bytes are either refused, or are a schema that survives being printed and read again.
#include "engine/ir/schema.h"

#include "engine/core/error.h"
#include "fuzz/libfuzzer/harness.h"

using namespace diverge;
using namespace diverge::libfuzzer;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Schema schema;
  try {
    schema = parse_schema(as_text(data, size));
  } catch (const BadInput&) {
    return 0;
  }
  const std::string text = to_string(schema);
  if (parse_schema(text) != schema) broken("a printed schema reads back the same", text);
  return 0;
}
