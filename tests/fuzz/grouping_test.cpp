#include "fuzz/triage/investigate.h"
#include "fuzz/triage/isolate.h"
#include "fuzz/triage/signature.h"
#include "tests/fuzz/triage_fixture.h"

namespace diverge {
namespace {

using testing::SizeIs;
using Grouping = TriageTest;

std::vector<CallValues> values_of(const Program& program) {
  return make_native_target({})->inspect(program).value();
}

Traits traits(const Program& program) { return traits_of(program, values_of(program)); }
Traits traits(const std::string& body) { return traits(program_with(body)); }

Program on_input(const std::string& op, const std::string& input) {
  return parse_program("dvg 1\nfn(x) {\n a = " + op + "\n return a\n}\ncall {\n x = " + input +
                       "\n return x\n}\n");
}

TEST(Traits, SpellingsOfOneThingReadAlike) {
  EXPECT_EQ(traits("a = add(x, y)\n v = unsqueeze(a, 0)\n b = cumsum(v, 0)\n return b"),
            traits("a = mul(x, 2)\n v = view(a, [2, 2])\n b = cumsum(v, 1)\n return b"));
  EXPECT_EQ(traits("v = narrow(x, 0, 1, 2)\n add_(v, 1)\n return x"),
            traits("v = getitem(x, [1:])\n mul_(v, 2)\n return x"));
}

TEST(Traits, TellOpsArgumentsAndDtypesApart) {
  const std::set<Traits> all = {traits("a = add(x, y)\n return a"),
                                traits("a = mul(x, y)\n return a"),
                                traits("a = mul(x, y)\n b = mul(x, y)\n return a, b"),
                                traits("a = add(x, y, alpha=2)\n return a"),
                                traits("a = div(x, y)\n return a"),
                                traits("a = div(x, y, rounding_mode=\"floor\")\n return a"),
                                traits("a = div(x, y, rounding_mode=\"trunc\")\n return a"),
                                traits(on_input("div(x, 3)", "ones([2], int64)")),
                                traits(on_input("div(x, 3)", "ones([2], int8)")),
                                traits(on_input("div(x, 3)", "ones([0])")),
                                traits(on_input("div(x, 3)", "full([2], inf)")),
                                traits(on_input("div(x, 3)", "zero_tensor([2], float32)"))};
  EXPECT_THAT(all, SizeIs(12));
}

TEST(Signature, IgnoresWhichSilentKindABugShowsAs) {
  const auto signature = [](Kind kind, const Blame& blame) {
    return traits_signature({.target = "torch"}, divergence(kind), blame, traits("a = sin(x)\n return a"));
  };
  const std::string first = signature(Kind::WrongValue, {"inductor"});
  EXPECT_EQ(first, signature(Kind::WrongMutation, {"inductor"}));
  EXPECT_NE(first, signature(Kind::WrongValue, {"dynamo"}));
  EXPECT_NE(first, signature(Kind::WrongValue, {"inductor", "fusion"}));
  EXPECT_NE(first, signature(Kind::Crash, {"inductor"}));
}

TEST(Signature, PastDynamoOnlyTheGraphCounts) {
  const auto in = [](const std::string& stage, const std::string& body) {
    const Program program =
        parse_program("dvg 2\nfn(x) {\n" + body + "\n}\ncall {\n x = ones([2])\n return x\n}\n");
    return traits_for({stage}, program, {});
  };
  const std::string plain = "a = cumsum(x, 0)\n return a";
  const std::string wrapped = "a = cumsum(x, 0)\n b = name.list([a])\n c = method.pop(b)\n return c";
  EXPECT_EQ(in("inductor", wrapped), in("inductor", plain));
  EXPECT_NE(in("dynamo", wrapped), in("dynamo", plain));
  EXPECT_NE(in("inductor", "a = cumsum(x, 0)\n b = method.sin(a)\n return b"), in("inductor", plain));
}

// Its quick backend has a bug in `cos`, which the default one lacks, and may share that one's bug in
// `cumsum`.
class WithQuickBackend : public BuggyTarget {
 public:
  WithQuickBackend(bool shares_bug, int& dear_runs)
      : BuggyTarget([shares_bug, &dear_runs](const Program& program, bool) {
          const std::string& backend = program.options.backend;
          dear_runs += backend.empty() ? 1 : 0;
          const bool is_own = backend == "quick" && !shares_bug;
          return backend != "early" && uses(program, is_own ? "cos" : "cumsum") ? divergence(Kind::WrongValue)
                                                                                : agreement();
        }) {}

  const Profile& profile() const override {
    static const Profile kProfile = {.early_backend = "early", .quick_backend = "quick"};
    return kProfile;
  }
  std::vector<std::string> backends() override { return {"dear", "early", "quick"}; }
};

TEST(Shrink, UsesAQuickerBackendButKeepsTheProgramsOwnBug) {
  for (const bool shares_bug : {true, false}) {
    int dear_runs = 0;
    WithQuickBackend target(shares_bug, dear_runs);
    const Reduction result = shrink(target, around("cumsum(d, 0)"), divergence(Kind::WrongValue), {}, 1);
    EXPECT_TRUE(uses(result.program, "cumsum"));
    EXPECT_EQ(count_ops(result.program), 1);
    EXPECT_EQ(result.program.options.backend, "");
    EXPECT_EQ(dear_runs == 1, shares_bug) << dear_runs;
  }
}

TEST(Isolate, TakingAnOpOutKeepsWhatComesBeforeAndAfter) {
  const Program program = program_with("a = sin(x)\n b = cumsum(a, 0)\n c = mul(b, y)\n return c");
  const std::vector<CallValues> values = values_of(program);
  const Program rest =
      parse_program(to_text(take_out(program, values, [](const std::string& op) { return op == "cumsum"; })));
  EXPECT_FALSE(uses(rest, "cumsum"));
  const CallValues after = values_of(rest).front();
  const auto output = [&](int i) {
    return read_doubles(std::get<Tensor>(after.at(rest.function.body.results.at(i).ref().id)));
  };
  EXPECT_EQ(output(0), read_doubles(std::get<Tensor>(values[0][4])));
  EXPECT_EQ(output(1), read_doubles(std::get<Tensor>(values[0][2])));
}

TEST(Isolate, StripsAProgramOfWhatAKnownBugDoesNotNeed) {
  Program program = around("cumsum(d, 0)");
  program.options.dynamic = Dynamic::On;
  program.steps.push_back(program.steps[0]);
  BuggyTarget target(wrong_at({}));
  const Traits wanted = traits("a = cumsum(x, 0)\n return a");
  const auto part = strip_to(wanted, target, program, values_of(program), divergence(Kind::WrongValue));
  ASSERT_TRUE(part);
  EXPECT_EQ(traits(*part), wanted);
  EXPECT_EQ(target.runs, 0);
  EXPECT_FALSE(
      strip_to(traits(on_input("cumsum(x, 0)", "ones([0])")), target, program, values_of(program), {}));
}

TEST_F(Grouping, AKnownSilentBugCostsTwoMoreRuns) {
  BuggyTarget target(wrong_at({"cumsum"}));
  submit(target, around("cumsum(d, 0)"));
  target.runs = 0;
  EXPECT_EQ(submit(target, around("cumsum(b, -1)")).at(0).hits, 2);
  EXPECT_EQ(target.runs, 3);
}

TEST_F(Grouping, AKnownErrorCostsNone) {
  BuggyTarget target(wrong_at({"cumsum", "cumprod"}, Kind::CompileError, "no lowering"));
  submit(target, around("cumsum(d, 0)"));
  target.runs = 0;
  EXPECT_EQ(submit(target, around("cumprod(d, 0)")).at(0).hits, 2);
  EXPECT_EQ(target.runs, 1);
}

TEST_F(Grouping, AKnownBugDoesNotHideANewOneInTheSameProgram) {
  BuggyTarget target(wrong_at({"cumsum", "cumprod"}));
  submit(target, around("cumsum(d, 0)"));
  const Finding second =
      submit(target, program_with("a = cumprod(x, 0)\n b = cumsum(a, 0)\n return b")).at(0);
  EXPECT_TRUE(uses(parse_program(second.best.program), "cumprod"));
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(Grouping, KnownWrongAliasingDoesNotSwallowAWrongValueThatNeedsTheSameOp) {
  BuggyTarget target([](const Program& program, bool) {
    if (!uses(program, "mul")) return agreement();
    if (uses(program, "cumsum")) return divergence(Kind::WrongValue);
    Verdict verdict = divergence(Kind::WrongMetadata, "aliasing");
    verdict.aspect = Aspect::Aliasing;
    return verdict;
  });
  submit(target, program_with("a = mul(x, 1)\n return a"));
  submit(target, around("cumsum(d, 0)"));
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(Grouping, ANewBugThatNeedsTheResultOfAKnownBugsOpIsNew) {
  // The known bug shows only along the last dimension, and the new one needs a cumsum of any sort.
  BuggyTarget target([](const Program& program, bool) {
    bool fails = uses(program, "cumsum") && uses(program, "tan");
    for_each_node(program.function.body,
                  [&](const Node& node) { fails |= node_name(node) == "cumsum" && node.args[1] == Arg(-1); });
    return fails ? divergence(Kind::WrongValue) : agreement();
  });
  submit(target, around("cumsum(d, -1)"));
  const Finding second = submit(target, program_with("a = cumsum(x, 0)\n b = tan(a)\n return b")).at(0);
  EXPECT_EQ(second.best.ops, 2);
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(Grouping, AnotherTriggerInTheSameOpIsNew) {
  BuggyTarget target([](const Program& program, bool) {
    const std::set<std::string> conditions = traits(program).conditions;
    const bool fails =
        uses(program, "cumsum") && (conditions.contains("half precision") || conditions.contains("dynamic"));
    return fails ? divergence(Kind::WrongValue) : agreement();
  });
  submit(target, on_input("cumsum(x, 0)", "uniform([4], float16, 0.0, 1.0, 1)"));
  Program dynamic = around("cumsum(d, 0)");
  dynamic.options.dynamic = Dynamic::On;
  submit(target, dynamic);
  EXPECT_THAT(corpus.findings(), SizeIs(2));
}

TEST_F(Grouping, AFindingThatNoLongerFailsExplainsNothing) {
  BuggyTarget old_build(wrong_at({"cumsum"}, Kind::CompileError, "no lowering"));
  const std::string known = submit(old_build, around("cumsum(d, 0)")).at(0).id;
  corpus.triage(known, {.state = State::Known});
  BuggyTarget new_build(wrong_at({"cumprod"}, Kind::CompileError, "no lowering"));
  new_build.id = "2.0";
  const Finding found = submit(new_build, around("cumprod(d, 0)")).at(0);
  EXPECT_NE(found.id, known);
  EXPECT_EQ(found.state, State::New);
  EXPECT_EQ(submit(new_build, around("cumprod(b, 0)")).at(0).id, found.id);
}

TEST_F(Grouping, AFindingStoredUnderOlderRulesStaysKnown) {
  BuggyTarget target(wrong_at({"cumsum"}));
  Occurrence stored = occurrence_of(program_with("a = cumsum(x, 0)\n return a"), divergence(Kind::WrongValue),
                                    target.build());
  stored.minimized = true;
  stored.blame.stage = "inductor";
  const std::string run = corpus.begin_run({.build = target.build()}).id;
  const std::string id = corpus.add_occurrence(run, "torch silent in inductor: cumsum", stored);
  EXPECT_EQ(submit(target, around("cumsum(d, 0)")).at(0).id, id);
  corpus.triage(id, {.state = State::Fixed});
  EXPECT_EQ(submit(target, around("cumsum(d, 0)")).at(0).state, State::Regressed);
  EXPECT_THAT(corpus.findings(), SizeIs(1));
}

TEST_F(Grouping, TheSameOpOnAnotherPathHasAnotherBug) {
  class TwoPaths final : public BuggyTarget {
    using BuggyTarget::BuggyTarget;
    Blame blame(const Program& program, const Verdict&) override {
      return {.stage = program.options.backend};
    }
  };
  // The second bug needs another dimension, which is no trait.
  TwoPaths target([](const Program& program, bool) {
    const std::string text = to_text(program);
    const bool hit = uses(program, "cumsum") &&
                     program.options.backend == (text.find(", -1)") == std::string::npos ? "vm" : "cpp");
    return hit ? divergence(Kind::WrongValue) : agreement();
  });
  Program first = around("cumsum(d, 0)"), second = around("cumsum(d, -1)");
  first.options.backend = "vm";
  second.options.backend = "cpp";
  const std::string id = submit(target, first).at(0).id;
  EXPECT_NE(submit(target, second).at(0).id, id);
}

}  // namespace
}  // namespace diverge
