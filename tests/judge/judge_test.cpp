#include "oracles/judge/judge.h"

#include <gmock/gmock.h>

#include <cmath>
#include "engine/core/error.h"
#include "oracles/judge/excuses.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Observation seen(const std::vector<double>& values, DType dtype = DType::Float32,
                 const std::string& name = "out0", int storage = 0) {
  const Tensor tensor = allocate(dtype, {static_cast<int64_t>(values.size())});
  write_doubles(tensor, values);
  const Role role = name.starts_with("in")     ? Role::Input
                    : name.starts_with("grad") ? Role::Gradient
                                               : Role::Output;
  return {.name = name, .role = role, .value = tensor, .strides = {1}, .storage = storage};
}

StepTrace step(std::vector<Observation> observations) { return {.observations = std::move(observations)}; }
StepTrace failed(FailureKind kind, const std::string& message = "boom") {
  return {.failure = Failure{kind, "Error", message}};
}

struct GivenReference : Reference {
  std::optional<Trace> truth;
  std::vector<Sample> samples;
  std::optional<Trace> baseline() override { return truth; }
  std::optional<Sample> sample(int index) override {
    return index < samples.size() ? std::optional(samples[index]) : std::nullopt;
  }
};

class JudgeTest : public testing::Test {
 protected:
  Verdict compare(const Observation& eager, const Observation& compiled) {
    return judge({step({eager})}, {step({compiled})}, reference);
  }
  GivenReference reference;
};

TEST_F(JudgeTest, DefaultTolerancesAndNaNsAgree) {
  const Verdict verdict = compare(seen({1, NAN, INFINITY}), seen({1.000001, NAN, INFINITY}));
  EXPECT_EQ(verdict.outcome, Outcome::Agree);
  EXPECT_TRUE(verdict.compared);
}

TEST_F(JudgeTest, AnErrorThatEagerOnlyPutsOffIsNoFinding) {
  const StepTrace early =
      failed(FailureKind::Raised,
             "Output 0 is a view and its base or another view of its base has been modified inplace.");
  EXPECT_EQ(judge({step({seen({1})})}, {early}, reference).outcome, Outcome::Inconclusive);
}

TEST_F(JudgeTest, AStepAfterADeclinedCallIsNoMissingError) {
  const Trace eager = {step({seen({1})}), failed(FailureKind::Raised)};
  EXPECT_EQ(judge(eager, {failed(FailureKind::Limitation), {}}, reference).outcome, Outcome::Inconclusive);
}

TEST_F(JudgeTest, TheStateThatADeclinedCallDidNotWriteIsNotMissed) {
  const auto state = [](double value) {
    Observation held = seen({value}, DType::Int64, "state0");
    held.role = Role::State;
    return step({held});
  };
  EXPECT_EQ(judge({state(1), state(2)}, {failed(FailureKind::Limitation), state(1)}, reference).outcome,
            Outcome::Inconclusive);
}

TEST_F(JudgeTest, TheKindFollowsWhatDiffers) {
  EXPECT_EQ(compare(seen({1}), seen({NAN})).kind, Kind::WrongValue);
  EXPECT_EQ(compare(seen({1}, DType::Int64, "in0"), seen({2}, DType::Int64, "in0")).kind,
            Kind::WrongMutation);
  EXPECT_EQ(compare(seen({1}, DType::Float32, "grad0"), seen({2}, DType::Float32, "grad0")).kind,
            Kind::WrongGrad);
  EXPECT_EQ(compare(seen({300}, DType::Int64), seen({44}, DType::Int8)).kind, Kind::WrongValue);
  EXPECT_EQ(compare(seen({44}, DType::Int64), seen({44}, DType::Int8)).kind, Kind::WrongMetadata);
  EXPECT_EQ(compare(seen({1}), seen({1, 1})).aspect, Aspect::Shape);
  EXPECT_EQ(compare(seen({1}), seen({1}, DType::Float64)).aspect, Aspect::DType);
}

TEST_F(JudgeTest, AResultNearerToTheTruthIsRight) {
  reference.truth = Trace{step({seen({1.25}, DType::Float64)})};
  EXPECT_EQ(compare(seen({1}), seen({1.25})).outcome, Outcome::Agree);
  EXPECT_EQ(compare(seen({1}), seen({2})).outcome, Outcome::Diverge);
}

TEST_F(JudgeTest, OnlyUnstableElementsAreMasked) {
  reference.samples = {{{step({seen({0, 5}, DType::Int64)})}, {"ties"}}};
  const Verdict tie = compare(seen({1, 5}, DType::Int64), seen({2, 5}, DType::Int64));
  EXPECT_EQ(tie.outcome, Outcome::Agree);
  EXPECT_THAT(tie.reason, HasSubstr("ties"));
  const Verdict bug = compare(seen({1, 5}, DType::Int64), seen({2, 6}, DType::Int64));
  EXPECT_EQ(bug.outcome, Outcome::Diverge);
  EXPECT_THAT(bug.stable_elements, ElementsAre(1));
}

TEST_F(JudgeTest, AnOutputMustNotBecomeAnAliasOfAnInput) {
  const Observation input = seen({1}, DType::Float32, "in0", 1);
  const Verdict verdict =
      judge({step({seen({1}), input})}, {step({seen({1}, DType::Float32, "out0", 1), input})}, reference);
  EXPECT_EQ(verdict.kind, Kind::WrongMetadata);
  EXPECT_EQ(verdict.aspect, Aspect::Aliasing);
}

TEST_F(JudgeTest, OutputsMayLieSideBySideInOneStorage) {
  const Trace eager = {step({seen({1, 2}), seen({3, 4}, DType::Float32, "out1", 1)})};
  Trace compiled = {step({seen({1, 2}), seen({3, 4}, DType::Float32, "out1", 0)})};
  compiled[0].observations[1].offset = 2;
  EXPECT_EQ(judge(eager, compiled, reference).outcome, Outcome::Agree);
  compiled[0].observations[1].offset = 1;
  EXPECT_EQ(judge(eager, compiled, reference).aspect, Aspect::Aliasing);
}

TEST_F(JudgeTest, EachStepIsJudgedByItself) {
  const StepTrace fine = step({seen({1})});
  const StepTrace raises = failed(FailureKind::Raised);
  EXPECT_EQ(judge({fine, raises}, {raises, raises}, reference).kind, Kind::CompileError);
  EXPECT_EQ(judge({raises}, {fine}, reference).kind, Kind::MissingError);
  EXPECT_EQ(judge({raises}, {raises}, reference).outcome, Outcome::Invalid);
  EXPECT_EQ(judge({fine}, {failed(FailureKind::Limitation)}, reference).outcome, Outcome::Inconclusive);
  EXPECT_EQ(judge({failed(FailureKind::Crash)}, {failed(FailureKind::Crash)}, reference).outcome,
            Outcome::Inconclusive);
  const Verdict both = judge({fine, fine}, {raises, step({seen({2})})}, reference);
  EXPECT_EQ(both.kind, Kind::WrongValue);
  EXPECT_EQ(both.step, 1);
}

TEST_F(JudgeTest, EveryElementOfALargeValueIsCompared) {
  // More differ by rounding than are looked into at once, and the wrong one comes last.
  std::vector<double> values(1'200'000, 1);
  const Observation eager = seen(values);
  std::fill(values.begin(), values.end(), 1.25);
  reference.truth = Trace{step({seen(values, DType::Float64)})};
  EXPECT_EQ(compare(eager, seen(values)).outcome, Outcome::Agree);
  values.back() = 7;
  EXPECT_THAT(compare(eager, seen(values)).title, HasSubstr("1 of 1200000 values differ, first 7"));
}

TEST_F(JudgeTest, ModesAreComparedAlsoWhenBothSidesRaise) {
  const auto raising = [](const std::string& mode) {
    StepTrace raised = failed(FailureKind::Raised);
    raised.observations = {{.name = "autocast", .role = Role::Mode, .text = mode}};
    return Trace{raised};
  };
  EXPECT_EQ(judge(raising("off"), raising("off"), reference).outcome, Outcome::Invalid);
  const Verdict verdict = judge(raising("off"), raising("on"), reference);
  EXPECT_EQ(verdict.kind, Kind::WrongMetadata);
  EXPECT_EQ(verdict.title, "autocast: on where eager gives off");
}

TEST_F(JudgeTest, EachExcuseIsTheFirstToMatchItsExampleAndHasItsEffect) {
  for (const Excuse& excuse : excuses()) {
    const StepTrace raised = failed(FailureKind::Raised, std::string(excuse.example));
    ASSERT_EQ(excuse_for(*raised.failure), &excuse) << excuse.example;
    const auto verdict = [&] { return judge({step({seen({1})})}, {raised}, reference); };
    switch (excuse.ruling) {
      case Ruling::Machine: EXPECT_THROW(verdict(), EnvironmentError) << excuse.example; break;
      case Ruling::Declined:
      case Ruling::Optional: EXPECT_THAT(verdict().reason, HasSubstr(excuse.reason)); break;
      case Ruling::DataDependent: EXPECT_EQ(verdict().kind, Kind::DataDependent) << excuse.example; break;
      case Ruling::NotImplemented: EXPECT_EQ(verdict().kind, Kind::NotImplemented) << excuse.example; break;
      case Ruling::Counts: EXPECT_EQ(verdict().kind, Kind::CompileError) << excuse.example; break;
    }
  }
  EXPECT_EQ(excuse_for({.message = "'Symbol' object has no attribute 'dtype'"}), nullptr);
  EXPECT_EQ(excuse_for({.message = "class NotImplementedError\nargument of type: <class 'Node'>"}), nullptr);
  EXPECT_NE(excuse_for({.message = "NotImplementedError: floats are supported in this kernel"}), nullptr);
}

TEST(NormalizeMessage, KeepsTheCauseAndDropsTheOccurrence) {
  EXPECT_EQ(normalize_message("Could not guard on expression Eq(u0, 1) (unhinted: Eq(u0, 1)).\nmore"),
            normalize_message("Could not guard on expression 3*u12 + s0 < -2 (unhinted: u12 < 0)."));
  EXPECT_EQ(normalize_message("\n  buf12 has dtype torch.float16 at 0x7f00"), "# has dtype # at #");
  EXPECT_EQ(normalize_message("derivative for aten::floor_divide is not implemented"),
            normalize_message("derivative for aten::heaviside is not implemented"));
  EXPECT_NE(normalize_message("'Symbol' object has no attribute 'get_size'"),
            normalize_message("'Symbol' object has no attribute 'dtype'"));
}

}  // namespace
}  // namespace diverge
