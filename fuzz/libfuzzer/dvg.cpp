// Any bytes are either refused with their place in the file, or are a program that prints canonically.
#include "engine/core/error.h"
#include "engine/ir/text_format.h"
#include "fuzz/libfuzzer/harness.h"

using namespace diverge;
using namespace diverge::libfuzzer;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Program program;
  try {
    program = parse_program(as_text(data, size), "input");
  } catch (const BadInput& error) {
    if (!std::string_view(error.what()).starts_with("input:")) broken("errors give a place", error.what());
    return 0;
  }
  const std::string text = to_text(program);
  if (to_text(parse_program(text)) != text) broken("printing is canonical", text);
  return 0;
}
