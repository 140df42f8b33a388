#include "oracles/torch/python/checks.h"

#include <algorithm>

#include "engine/core/text.h"
#include "oracles/judge/excuses.h"
#include "oracles/likeness.h"
#include "oracles/torch/embedded_files.h"
#include "oracles/torch/python/steps.h"

namespace diverge::python {
namespace {

// Wall time, on a machine that may be busy.
constexpr int kHangSeconds = 60;

bool names_dtype(const Node& node, DTypeSet dtypes) {
  return std::any_of(node.args.begin(), node.args.end(),
                     [&](const Arg& arg) { return arg.is<DType>() && dtypes.contains(arg.dtype()); });
}

bool has_accuracy(const Program& program, Accuracy accuracy) {
  return uses(program, [&](const Node& node) { return node.op != nullptr && node.op->accuracy == accuracy; });
}

// Whether a correct compiler could still miss the default tolerances, and the program can run in float64.
bool wants_baseline(const Program& program, const Verdict& verdict, bool always) {
  const auto rounds = [](const Node& node) {
    return node.op == nullptr || (node.op->accuracy != Accuracy::Exact && node.op->is_tensor_op());
  };
  const auto needs_its_width = [](const Node& node) {
    return names_dtype(node, kComplex) || (node.op != nullptr && node.op->name == "view_dtype");
  };
  const bool halves = uses(program, [](const Node& node) { return names_dtype(node, kHalves); });
  // A mode would take part in what host code does, and cannot widen a module's parameters.
  return !observes_state(program) &&
         (always || ((halves || !verdict.stable_elements.empty()) && uses(program, rounds))) &&
         !uses(program, needs_its_width);
}

// Copies an embedded file into the script, apart from its docstring. Its imports join the script's.
void write_embedded(Source& source, std::string_view path) {
  const auto files = embedded_files();
  const std::string_view text = std::find_if(files.begin(), files.end(), [&](const EmbeddedFile& file) {
                                  return file.path == path;
                                })->text;
  source.paste(text.substr(text.find("\nimport ")));
}

class OneCheck {
 public:
  OneCheck(Source& source, const ScriptOptions& options, const std::string& compiled)
      : source_(source),
        verdict_(*options.verdict),
        all_steps_run_(!options.values.empty()),
        for_report_(options.for_report),
        compiled_(compiled),
        steps_(source, options.values) {}

  std::string write() {
    if (is_silent(verdict_.kind) && verdict_.aspect == Aspect::Aliasing) write_storage_helper();
    if (may_be_absent()) write_type_helper();
    source_.out.block("def run(f):", [&] { write_steps(); });
    if (verdict_.kind == Kind::MissingError) {
      expect_error();
    } else if (verdict_.kind == Kind::SchemaViolation &&
               verdict_.symptom.find("numerical gradients") != std::string::npos) {
      expect_slopes();
    } else if (!is_silent(verdict_.kind)) {
      expect_no_error();
    } else {
      checks_.line("expected = run(fn)");
      checks_.line("actual = run({})", compiled_);
      verdict_.aspect == Aspect::Values && !is_text(verdict_.observation) ? compare_values()
                                                                          : compare_metadata();
    }
    return checks_.text();
  }

 private:
  void write_steps() {
    // A schema violation is charged to the first call, wherever it happens.
    const int count = static_cast<int>(source_.program.steps.size());
    const int last = verdict_.kind == Kind::SchemaViolation ? count - 1 : std::min(verdict_.step, count - 1);
    steps_.write_state();
    // A call that raises still leaves the modes as it does.
    const bool sees_mode = is_mode(verdict_.observation);
    for (int step = 0; step < last + (sees_mode ? 1 : 0); ++step) {
      if (all_steps_run_ || verdict_.kind == Kind::SchemaViolation ||
          (!sees_mode && is_needed_by(step, last))) {
        steps_.write(step, false);
        continue;
      }
      source_.imports.insert("import contextlib");
      source_.out.block("with contextlib.suppress(Exception):", [&] { steps_.write(step, false); });
    }
    if (last < 0) return source_.out.line("pass");
    if (!sees_mode) steps_.write(last, is_silent(verdict_.kind));
    if (is_silent(verdict_.kind)) source_.out.line("return {}", observed());
  }

  // A step that cannot have failed, or else the last one would not have been judged.
  bool is_needed_by(int step, int last) const {
    const Step& current = source_.program.steps[step];
    return std::holds_alternative<RestartStep>(current) ||
           (std::holds_alternative<CallStep>(current) && steps_.call_of(step) == steps_.call_of(last));
  }

  std::string observed() const {
    if (may_be_absent()) return fmt::format("type_of(lambda: {})", steps_.observed(verdict_.observation));
    if (is_text(verdict_.observation)) return steps_.observed(verdict_.observation);
    if (verdict_.aspect == Aspect::Structure) {
      return fmt::format("[type(t) for t in {}], [getattr(t, \"_base\", None) is None for t in {}]",
                         steps_.outputs(), steps_.inputs());
    }
    const std::string value = steps_.observed(verdict_.observation);
    switch (verdict_.aspect) {
      case Aspect::Shape: return value + ".shape";
      case Aspect::Strides:
        return fmt::format("[s for s, n in zip({0}.stride(), {0}.shape) if n > 1]", value);
      case Aspect::RequiresGrad: return value + ".requires_grad";
      case Aspect::DType:
        return steps_.observed_dtype(verdict_.observation)
                   ? value + ".dtype"
                   : fmt::format("getattr({0}, \"dtype\", type({0}))", value);
      case Aspect::Aliasing:
        return fmt::format("[memory(t) == memory({}) for t in {}]", value, steps_.outputs_and_inputs());
      case Aspect::Values:
      case Aspect::Structure:
      case Aspect::None: break;
    }
    return value;
  }

  bool may_be_absent() const {
    return is_silent(verdict_.kind) && verdict_.aspect == Aspect::Structure &&
           observes_state(source_.program) && !is_mode(verdict_.observation);
  }

  void write_type_helper() {
    CodeWriter& out = source_.out;
    out.block("def type_of(read):", [&] {
      out.block("try:", [&] { out.line("return type(read())"); });
      out.block("except (AttributeError, LookupError, TypeError):", [&] { out.line(R"(return "absent")"); });
    });
    out.line();
  }

  void write_storage_helper() {
    source_.out.block("def memory(t):", [&] {
      if (uses(source_.program, "pair")) source_.out.line("t = getattr(t, \"a\", t)");
      source_.out.line("return t.untyped_storage().data_ptr() if torch.is_tensor(t) and t.numel() else None");
    });
    source_.out.line();
  }

  void expect_no_error() {
    if (is_fatal(verdict_.kind)) source_.imports.insert("import faulthandler");
    if (verdict_.kind == Kind::Crash) checks_.line("faulthandler.enable()");
    if (verdict_.kind == Kind::Hang)
      checks_.line("faulthandler.dump_traceback_later({}, exit=True)", kHangSeconds);
    checks_.line("run(fn)");
    checks_.line("run({})", compiled_);
    if (verdict_.kind == Kind::Hang) checks_.line("faulthandler.cancel_dump_traceback_later()");
  }

  void expect_slopes() {
    source_.out.line();
    write_embedded(source_, "slopes.py");
    checks_.block("with OwnCalls() as seen:", [&] { checks_.line("run(fn)"); });
    checks_.block("for op, args, kwargs in seen.calls:", [&] {
      checks_.line(R"(assert wrong_gradient(op, args, kwargs) is None, f"{op} has a wrong backward")");
    });
  }

  void expect_error() {
    CodeWriter& out = source_.out;
    out.line();
    out.block("def error_of(f):", [&] {
      out.block("try:", [&] { out.line("run(f)"); });
      out.block("except Exception as error:", [&] { out.line("return error"); });
    });
    checks_.line("expected = error_of(fn)");
    checks_.line("actual = error_of({})", compiled_);
    checks_.line("assert expected is None or actual is not None, f\"only eager raises: {expected}\"");
  }

  void compare_metadata() {
    checks_.line("assert actual == expected, f\"compiled: {actual}, eager: {expected}\"");
  }

  void compare_values() {
    const std::optional<DType> dtype = steps_.observed_dtype(verdict_.observation);
    if ((!dtype || is_float(*dtype)) && wants_baseline(source_.program, verdict_, for_report_))
      excuse_rounding(dtype.has_value());
    if (verdict_.stable_elements.empty()) {
      return checks_.line("torch.testing.assert_close(actual, expected, equal_nan=True)");
    }
    checks_.line("stable = {}  # the other elements depend on rounding", literal(verdict_.stable_elements));
    checks_.line(
        "torch.testing.assert_close(actual.flatten()[stable], expected.flatten()[stable], equal_nan=True)");
  }

  void excuse_rounding(bool is_known_float) {
    CodeWriter& out = source_.out;
    out.line();
    out.block("class Float64(torch.overrides.TorchFunctionMode):", [&] {
      out.block("def __torch_function__(self, func, types, args=(), kwargs=None):", [&] {
        out.line("result = func(*args, **(kwargs or {}))");
        out.line(
            "return result.double() if torch.is_tensor(result) and result.is_floating_point() else result");
      });
    });
    const std::string_view guard =
        is_known_float ? "" : "torch.is_tensor(actual) and actual.is_floating_point() and ";
    checks_.block(
        fmt::format("if {}not torch.allclose(actual, expected, rtol=0, atol=0, equal_nan=True):", guard),
        [&] {
          checks_.block("with Float64():", [&] {
            checks_.line("exact = run(fn)  # up to twice eager's distance from this is no bug");
          });
          checks_.line(
              "actual = torch.where((actual - exact).abs() <= 2 * (expected - exact).abs(), expected, "
              "actual)");
        });
  }

  Source& source_;
  const Verdict& verdict_;
  bool all_steps_run_;  // known not to raise in eager mode
  bool for_report_;
  const std::string& compiled_;
  StepWriter steps_;
  CodeWriter checks_{4};
};

// Each is the parts that an error's classes and text have, in that order. Whatever else the judge knows of an
// error, a script does not, so it excuses every one that is about an unbacked size.
void write_excuses(CodeWriter& out) {
  const auto write_rows = [&] {
    out.line(R"((True, ["data-dependent"]),)");
    for (const Excuse& excuse : excuses()) {
      if (excuse.ruling == Ruling::Machine) continue;
      for (const std::string& alternative : split(excuse.pattern, '|')) {
        std::vector<std::string> parts = split(alternative, '*');
        for (std::string& part : parts) part = string_literal(part);
        out.line("({}, [{}]),",
                 literal(excuse.ruling != Ruling::Counts && excuse.ruling != Ruling::NotImplemented),
                 join(parts));
      }
    }
  };
  out.line();
  out.block("EXCUSED = [", write_rows, "]");
}

}  // namespace

std::string write_one_check(Source& source, const ScriptOptions& options, const std::string& compiled) {
  return OneCheck(source, options, compiled).write();
}

std::string write_all_checks(Source& source, const ScriptOptions& options, const std::string& compiled) {
  const Program& program = source.program;
  StepWriter(source, options.values).write_run();
  source.out.line();
  if (observes_state(program)) write_embedded(source, "holdings.py");
  write_embedded(source, "compare_all.py");
  write_excuses(source.out);
  const bool arbitrary =
      has_accuracy(program, Accuracy::Random) || has_accuracy(program, Accuracy::Uninitialized) ||
      (uses(program, draws_random_numbers) && !program.options.settings.contains("inductor.fallback_random"));
  return fmt::format("compare(run, fn, {}, EXCUSED{})\n", compiled, arbitrary ? ", check_values=False" : "");
}

}  // namespace diverge::python
