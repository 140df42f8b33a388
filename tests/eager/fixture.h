// Runs statements of the text format on the evaluator, and looks at what they give.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/eager/evaluator.h"
#include "engine/ir/interpreter.h"
#include "engine/ir/text_format.h"

namespace diverge {

// Statements are separated by ';', and the last one is a `return`.
inline std::vector<Value> evaluate_all(std::string statements) {
  std::replace(statements.begin(), statements.end(), ';', '\n');
  std::string returned = statements.substr(statements.rfind("return"));
  std::string params = "x";
  for (int i = 0; i < std::count(returned.begin(), returned.end(), ','); ++i)
    params += fmt::format(", x{}", i);
  const Program program =
      parse_program(fmt::format("dvg 1\nfn({}) {{\nreturn\n}}\ncall {{\n{}\n}}\n", params, statements));
  eager::Evaluator evaluator;
  std::vector<Value> values;
  for (const Arg& result : interpret(program, program.calls().front()->setup, {}, evaluator)) {
    values.push_back(evaluator.value(result));
  }
  return values;
}

inline Tensor evaluate(const std::string& statements) {
  return std::get<Tensor>(evaluate_all(statements).at(0));
}
inline std::vector<double> elements(const std::string& statements) {
  return read_doubles(evaluate(statements));
}

}  // namespace diverge
