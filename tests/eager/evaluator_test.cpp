// What the evaluator derives from the kernels: writes, views, pairs and zero tensors.
#include "engine/core/rng.h"
#include "tests/eager/fixture.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

auto raises(const std::string& words) { return ThrowsMessage<InvalidProgram>(HasSubstr(words)); }

TEST(Evaluator, HasAKernelForEveryOpThatMachinesSee) {
  for (const Op& op : catalog()) {
    const bool expanded =
        op.name == "getitem" || op.name == "setitem" || op.name == "is_none" || op.name == "constant";
    EXPECT_EQ(eager::has_kernel(op), !expanded) << op.name;
  }
}

TEST(Evaluator, WritesThroughViews) {
  EXPECT_THAT(elements("a = zeros([2, 3]); b = select(a, 1, 1); add_(b, 2); return a"),
              ElementsAre(0, 2, 0, 0, 2, 0));
  EXPECT_THAT(elements("a = ones([2], int32); b = zeros([2]); neg_(a); mul(a, 3, out=b); return b"),
              ElementsAre(-3, -3));
}

TEST(Evaluator, RejectsTheWritesThatPyTorchRejects) {
  EXPECT_THAT([] { evaluate("a = ones([2], int32); add_(a, 0.5); return a"); }, raises("cannot be written"));
  EXPECT_THAT([] { evaluate("a = ones([1]); b = ones([2]); add_(a, b); return a"); }, raises("sizes"));
  EXPECT_THAT([] { evaluate("a = ones([1]); b = expand(a, [2]); add_(b, 1); return a"); },
              raises("single memory"));
  EXPECT_THAT(
      [] { evaluate("a = ones([3]); b = slice(a, 0, 1); c = slice(a, 0, 0, 2); add_(b, c); return a"); },
      raises("single memory"));
  EXPECT_THAT([] { evaluate("a = zero_tensor([2], float32); add_(a, 1); return a"); }, raises("immutable"));
}

TEST(Evaluator, AFailedWriteChangesNothing) {
  eager::Evaluator evaluator;
  const Arg target = emit(evaluator, "full", {Args{2}, 6});
  const Arg divisors = emit(evaluator, "tensor", {Args{2}, DType::Int64, Args{2, 0}});
  EXPECT_THROW(evaluator.apply(op_named("floor_divide"), Form::InPlace, {target, divisors}), InvalidProgram);
  EXPECT_THAT(read_integers(evaluator.tensor(target.ref())), ElementsAre(6, 6));
}

TEST(Evaluator, AViewKnowsItsBaseAndACopyHasNone) {
  const Tensor view = evaluate("a = zeros([2, 3]); b = t(a); c = select(b, 0, 1); return c");
  ASSERT_TRUE(view.base);
  EXPECT_THAT(view.base->sizes, ElementsAre(2, 3));
  EXPECT_EQ(view.base->storage, view.storage);
  EXPECT_FALSE(evaluate("a = zeros([2, 3]); b = t(a); c = reshape(b, [6]); return c").base);
}

TEST(Evaluator, AnOpThatReturnsItsOperandReturnsItsRef) {
  eager::Evaluator evaluator;
  const Arg tensor = emit(evaluator, "ones", {Args{2}});
  EXPECT_EQ(emit(evaluator, "contiguous", {tensor}), tensor);
  EXPECT_EQ(emit(evaluator, "to", {tensor, DType::Float32}), tensor);
  EXPECT_NE(emit(evaluator, "to", {tensor, DType::Float32, true}), tensor);
}

TEST(Evaluator, ResultsFollowTheLayoutOfTheirOperands) {
  const std::string transposed = "a = zeros([2, 3]); b = t(a); ";
  EXPECT_THAT(evaluate(transposed + "c = sin(b); return c").strides, ElementsAre(1, 3));
  EXPECT_THAT(evaluate(transposed + "c = zeros([3, 2]); d = add(c, b); return d").strides, ElementsAre(2, 1));
  EXPECT_THAT(evaluate(transposed + "c = clone(b); return c").strides, ElementsAre(1, 3));
  EXPECT_THAT(evaluate(transposed + "c = cumsum(b, 0); return c").strides, ElementsAre(2, 1));
}

TEST(Evaluator, AppliesOpsToBothComponentsOfAPair) {
  const Tensor pair = evaluate(
      "a = ones([2]); b = full([2], 5.0); p = pair(a, b); v = select(p, 0, 1); mul_(v, 2); return p");
  EXPECT_THAT(read_doubles(pair), ElementsAre(1, 2));
  EXPECT_THAT(read_doubles(*pair.twin), ElementsAre(5, 10));
}

TEST(Evaluator, ZeroTensorsTakeShortCuts) {
  const std::string operands = "z = zero_tensor([2], float32); x = full([2], inf); ";
  EXPECT_TRUE(evaluate(operands + "y = mul(x, z); return y").is_zero());
  EXPECT_TRUE(evaluate(operands + "y = unsqueeze(z, 0); return y").is_zero());
  EXPECT_FALSE(evaluate(operands + "y = clone(z); return y").is_zero());
  EXPECT_THAT(elements(operands + "y = cos(z); return y"), ElementsAre(1, 1));
}

TEST(Evaluator, RunsTheKernelOfAnOpRegisteredFromCpp) {
  CustomOp op{.schema = parse_schema("count(Tensor[] items) -> int")};
  op.kernel = [](const std::vector<Value>& items) {
    return std::vector<Value>{static_cast<int64_t>(items.size())};
  };
  eager::Evaluator evaluator;
  const Arg tensor = emit(evaluator, "ones", {Args{2}});
  EXPECT_EQ(evaluator.apply_custom({}, op, {Arg(Args{tensor, tensor, tensor})}), Args{3});
}

// Makes arguments that mostly have the kind that a parameter asks for, and values from the edges.
class HostileArguments {
 public:
  HostileArguments(eager::Evaluator& evaluator, uint64_t seed) : evaluator_(evaluator), rng_(seed) {}

  Arg make(const Param& param) {
    if (param.nullable && rng_.chance(0.3)) return None{};
    if (param.fallback && rng_.chance(0.3)) return *param.fallback;
    if (!param.examples.empty() && rng_.chance(0.7)) return rng_.pick(param.examples);
    switch (rng_.chance(0.02) ? static_cast<ParamKind>(rng_.below(14)) : param.kind) {
      case ParamKind::Operand: return rng_.chance(0.5) ? scalar() : tensor(param);
      case ParamKind::Tensors: return list([&] { return tensor(param); });
      case ParamKind::Subscript:
        return list(
            [&] { return rng_.chance(0.3) ? Arg() : tensor({.dtypes = {DType::Bool, DType::Int64}}); });
      case ParamKind::Scalar:
      case ParamKind::Float: return scalar();
      case ParamKind::Scalars: return list([&] { return scalar(); });
      case ParamKind::Int:
      case ParamKind::Dim: return integer();
      case ParamKind::Dims:
      case ParamKind::Ints: return list([&] { return integer(); });
      case ParamKind::Flag: return rng_.chance(0.5);
      case ParamKind::DType: return rng_.pick(kDTypes);
      default: return tensor(param);
    }
  }

 private:
  template <class Make>
  Arg list(Make make_item) {
    Args items(rng_.below(5));
    for (Arg& item : items) item = make_item();
    return items;
  }

  Arg integer() {
    return rng_.chance(0.9) ? rng_.between(-2, 4) : rng_.pick({INT64_MIN, INT64_MAX, int64_t{1} << 40});
  }
  Arg scalar() {
    return rng_.chance(0.5) ? integer() : rng_.pick({0.0, 0.5, -1.5, 1e30, HUGE_VAL, double{NAN}});
  }

  Arg tensor(const Param& param) {
    DType dtype = dtype_;
    while (!param.dtypes.empty() && !param.dtypes.contains(dtype)) dtype = rng_.pick(kDTypes);
    Sizes sizes(rng_.chance(0.6) ? rank_ : rng_.below(5));
    for (int64_t& size : sizes) size = rng_.pick({0, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3});
    if (rng_.chance(0.05)) return evaluator_.insert(zero_tensor(dtype, sizes));
    const Tensor data = allocate(dtype, sizes);
    std::vector<double> values(2 * data.numel());
    for (double& value : values)
      value = rng_.chance(0.9) ? static_cast<double>(rng_.below(2)) : scalar().number();
    write_doubles(data, values);
    return evaluator_.insert(data);
  }

  eager::Evaluator& evaluator_;
  Rng rng_;
  DType dtype_ = rng_.chance(0.5) ? DType::Float32 : rng_.pick(kDTypes);
  int64_t rank_ = rng_.below(5);
};

TEST(Evaluator, AnswersAnyArgumentsWithAValidResultOrARejection) {
  for (const Op& op : catalog()) {
    for (uint64_t seed = 0; seed < 400 && eager::has_kernel(op); ++seed) {
      eager::Evaluator evaluator;
      HostileArguments hostile(evaluator, mix(op.index, seed));
      Args args;
      for (const Param& param : op.params) args.push_back(hostile.make(param));
      try {
        const Args results =
            evaluator.apply(op, op.has_in_place && seed % 4 == 0 ? Form::InPlace : Form::Functional, args);
        for_each_ref(results, [&](const Arg& result) {
          const Tensor& tensor = evaluator.tensor(result.ref());
          for (int64_t offset : element_offsets(tensor)) {
            ASSERT_TRUE(offset >= 0 && offset * element_size(tensor.dtype) < tensor.storage->size)
                << op.name << ", seed " << seed;
          }
        });
      } catch (const InvalidProgram&) {
      } catch (const Unsupported&) {
      } catch (const std::exception& error) {
        ADD_FAILURE() << op.name << to_string(args) << ", seed " << seed << ": " << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace diverge
