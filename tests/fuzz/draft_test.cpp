#include "fuzz/grammar/draft.h"

#include <gtest/gtest.h>

namespace diverge::grammar {
namespace {

// PyTorch refuses a write to a view that has not been read since its base came to require grad.
class UnreadViewTest : public testing::Test {
 protected:
  void SetUp() override {
    base = call.emit("tensor", {Args{2}, DType::Float32, Args{1.0, 2.0}});
    const Arg leaf = call.emit("tensor", {Args{2}, DType::Float32, Args{3.0, 4.0}});
    call.emit("requires_grad", {leaf});
    x = draft.add_parameter({base});
    w = draft.add_parameter({leaf});
  }

  std::optional<std::vector<Ref>> add(std::string_view name, Args args, Form form = Form::Functional) {
    const Op& op = op_named(name);
    return draft.add({.op = &op, .form = form, .args = with_defaults(op, std::move(args))});
  }

  Draft draft{1, nullptr};
  Call& call = draft.call(0);
  Arg base;
  Ref x, w;
};

TEST_F(UnreadViewTest, ARefusedReadDoesNotMakeItWritable) {
  const Ref view = add("view", {x, Args{2, 1}}).value().at(0);
  ASSERT_TRUE(add("add", {x, w}, Form::InPlace));
  ASSERT_FALSE(add("mul", {view, 1e30}));
  EXPECT_FALSE(add("mul", {view, 2.0}, Form::InPlace));
  ASSERT_TRUE(add("mul", {view, 2.0}));
  EXPECT_TRUE(add("mul", {view, 2.0}, Form::InPlace));
}

TEST_F(UnreadViewTest, AParameterThatIsAddedAfterTheWriteIsOne) {
  ASSERT_TRUE(add("add", {x, w}, Form::InPlace));
  const Ref view = draft.add_parameter({call.emit("view", {base, Args{2, 1}})});
  EXPECT_FALSE(add("mul", {view, 2.0}, Form::InPlace));
}

}  // namespace
}  // namespace diverge::grammar
