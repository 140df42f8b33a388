// A target whose bugs a test chooses: the engine, with some verdicts overruled.
#pragma once

#include <gmock/gmock.h>

#include "engine/ir/text_format.h"
#include "oracles/native/native_target.h"

namespace diverge {

// `body` reads x and y, which are float32 vectors, and must return something.
inline Program program_with(const std::string& body) {
  return parse_program("dvg 1\nfn(x, y) {\n" + body + R"(
}
call {
  a = uniform([4], float32, 0.5, 2.0, 1)
  b = uniform([4], float32, 0.5, 2.0, 2)
  return a, b
}
)");
}

inline bool uses(const Program& program, std::string_view op) {
  bool found = false;
  for_each_node(program.function.body, [&](const Node& node) { found |= node.op && node.op->name == op; });
  return found;
}

inline Verdict divergence(Kind kind, const std::string& symptom = "values") {
  return {.outcome = Outcome::Diverge, .compared = true, .kind = kind, .title = symptom, .symptom = symptom};
}

inline Verdict agreement() { return {.compared = true}; }

class BuggyTarget : public Target {
 public:
  // Gets the program, and whether it runs alone.
  using Judge = std::function<Verdict(const Program&, bool)>;

  explicit BuggyTarget(Judge judge, std::string name = "torch")
      : judge_(std::move(judge)), name_(std::move(name)) {}

  Build build() override { return {name_, "1.0", id, "cpu", preload}; }
  const Profile& profile() const override {
    static const Profile kDear = {.silent = {200, 2}, .loud = {120, 1}, .minor = {50, 1}, .tolerable_ops = 6};
    return name_ == "native" ? engine_->profile() : kDear;
  }
  SelfTest self_test(Route, const std::string&) override {
    const Program canary = program_with("a = add(x, y)\n return a");
    const Verdict verdict = judge_(canary, true);
    return {.broken = verdict.diverges() ? std::optional(std::pair(canary, verdict)) : std::nullopt};
  }
  bool symptom_identifies(const Verdict& verdict) const override { return !is_silent(verdict.kind); }
  std::vector<std::string> backends() override { return engine_->backends(); }
  std::vector<Run> search(std::span<const Program> programs) override {
    std::vector<Run> runs;
    for (const Program& program : programs)
      runs.push_back({run(program, false), {static_cast<uint64_t>(count_ops(program))}});
    return runs;
  }
  Verdict confirm(const Program& program) override { return run(program, true); }
  std::optional<std::vector<CallValues>> inspect(const Program& program) override {
    return engine_->inspect(program);
  }
  Trace run_eagerly(const Program& program) override { return engine_->run_eagerly(program); }
  Blame blame(const Program&, const Verdict&) override { return {.stage = "inductor"}; }
  std::string explain(const Program&, const std::string&) override { return ""; }

  int runs = 0;
  std::string id = "1.0";
  std::vector<std::string> preload;

 private:
  Verdict run(const Program& program, bool alone) {
    ++runs;
    return inspect(program) ? judge_(program, alone) : Verdict{.outcome = Outcome::Invalid};
  }

  Judge judge_;
  std::string name_;
  std::unique_ptr<Target> engine_ = make_native_target({});
};

}  // namespace diverge
