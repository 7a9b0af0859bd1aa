#include "api/derived_constants.h"

#include <memory>
#include <utility>
#include <vector>

#include "compiler/evaluator/evaluator.h"
#include "compiler/ir/builder.h"
#include "gtest/gtest.h"
#include "tests/support/tensors.h"

namespace braze {
namespace {

constexpr ElementType kF32 = ElementType::kF32;

// x times the absolute values of `weights`, which may be narrower than x.
Module Product(int64_t rows, const Tensor& weights) {
  Builder b;
  const Value x = b.Parameter({kF32, {rows, 128}});
  const Value y = b.MatMul(x, b.Map(Op::kAbs, {b.Convert(b.Constant(weights), kF32)}));
  return {*std::move(b).Build({y})};
}

std::weak_ptr<Storage> WeightsOf(const Module& module) {
  return module.entry->results()[0].operand(1).node->attrs<ConstantAttrs>().literal.storage();
}

TEST(DerivedConstantsTest, ShapesShareOneResultThatDiesWithThem) {
  const Tensor weights = RandomTensor({kF32, {128, 256}}, 1);
  DerivedConstants derived;
  Module first = *derived.Fold(Product(2, weights), {});
  Module second = *derived.Fold(Product(3, weights), {});
  const Module other = *derived.Fold(Product(3, RandomTensor(weights.shape(), 2)), {});
  const std::weak_ptr<Storage> shared = WeightsOf(first);
  EXPECT_EQ(shared.lock(), WeightsOf(second).lock());
  EXPECT_NE(shared.lock(), WeightsOf(other).lock());

  const std::vector<Tensor> arguments = RandomArguments(*first.entry, 3);
  EXPECT_EQ(CompareTensors(*Evaluate(*first.entry, arguments),
                           *Evaluate(*Product(2, weights).entry, arguments)),
            absl::OkStatus());
  first = second = {};
  EXPECT_TRUE(shared.expired());
}

TEST(DerivedConstantsTest, WeightsDoNotGrow) {
  const Module module = Product(2, RandomTensor({ElementType::kS8, {128, 256}}, 1));
  EXPECT_EQ(DerivedConstants().Fold(module, {})->entry, module.entry);
}

TEST(DerivedConstantsTest, RoundsTheWeightsOfOneRowOnceIfThePrecisionAllows) {
  const Tensor weights = RandomTensor({kF32, {256, 128}}, 1);
  const auto product = [&](int64_t rows, ElementType through) -> Module {
    Builder b;
    const Value x = b.Parameter({kF32, {rows, 128}});
    const Value rounded = b.Convert(b.Convert(b.Constant(weights), through), kF32);
    const Value y = b.MatMul(x, b.Transpose(rounded, {1, 0}));
    return {*std::move(b).Build({y})};
  };
  const auto stored = [](const Module& module) {
    Value value = module.entry->results()[0].operand(1);
    while (value.op() != Op::kConstant) value = value.operand(0);
    return value.node->attrs<ConstantAttrs>().literal;
  };
  CompileOptions bf16;
  bf16.precision = Precision::kBf16;
  DerivedConstants derived;
  const Module folded = *derived.Fold(product(1, kF32), bf16);
  EXPECT_EQ(stored(folded).type(), ElementType::kBF16);
  EXPECT_EQ(stored(*derived.Fold(product(1, kF32), bf16)).data(), stored(folded).data());
  EXPECT_EQ(stored(*derived.Fold(product(2, kF32), bf16)).data(), weights.data());
  EXPECT_EQ(stored(*derived.Fold(product(1, kF32), {})).data(), weights.data());

  const std::vector<Tensor> arguments = RandomArguments(*folded.entry, 2);
  EXPECT_EQ(CompareTensors(*Evaluate(*folded.entry, arguments),
                           *Evaluate(*product(1, ElementType::kBF16).entry, arguments)),
            absl::OkStatus());
}

}  // namespace
}  // namespace braze
