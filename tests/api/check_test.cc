#include "api/inspect/check.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "compiler/import/hlo/parser.h"
#include "compiler/ir/transform.h"
#include "gtest/gtest.h"
#include "runtime/status.h"
#include "tests/support/tensors.h"

namespace braze {
namespace {

using Reference = CheckOptions::Reference;

constexpr std::string_view kLayer = R"(
  HloModule layer
  ENTRY main {
    x = f32[32,64] parameter(0)
    w = f32[64,64] parameter(1)
    product = f32[32,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT y = f32[32,64] tanh(product)
  })";

// Gives each tanh, wherever it has got to, a result that is off by the factor 1 + 1e-3.
absl::StatusOr<Module> PlantFault(const Module& module, const CompileOptions&) {
  Module result = module;
  const auto is_tanh = [](const Node& node) { return node.op == Op::kTanh; };
  const auto spoil = [](Builder& b, const Node& node, ValueSpan operands) {
    return Values{
        b.Map(Op::kMultiply, {b.Clone(node, operands)[0], b.Splat(ElementType::kF32, 1.001)})};
  };
  BRAZE_ASSIGN_OR_RETURN(result.entry, TransformWhere(module.entry, is_tanh, spoil));
  return result;
}

Verdict Judge(std::string_view text, const CheckOptions& options) {
  const Module module = ParseHlo(text, "test.hlo").value();
  return Check(module, RandomArguments(*module.entry, 1), options).value();
}

size_t PositionOf(std::string_view name) {
  return std::ranges::find(Pipeline(), name, &Pass::name) - Pipeline().begin();
}

std::vector<Pass> WithFaultAt(size_t position, bool optional) {
  std::vector<Pass> passes(Pipeline().begin(), Pipeline().end());
  passes.insert(passes.begin() + static_cast<int64_t>(position), {"planted", PlantFault, optional});
  return passes;
}

TEST(CheckTest, NamesThePassWithAPlantedFault) {
  for (const Reference reference : {Reference::kEvaluator, Reference::kCompiled}) {
    EXPECT_TRUE(Judge(kLayer, {.reference = reference}).agrees());
    for (const char* next : {"simplify", "onednn-dots", "fuse-loops"}) {
      const std::vector<Pass> passes = WithFaultAt(PositionOf(next), true);
      const Verdict verdict = Judge(kLayer, {.reference = reference, .pipeline = passes});
      EXPECT_FALSE(verdict.agrees()) << next;
      EXPECT_EQ(verdict.culprit, PositionOf(next));
    }
  }
}

TEST(CheckTest, NamesTheFirstOfTwo) {
  std::vector<Pass> passes = WithFaultAt(PositionOf("onednn-dots"), true);
  passes.insert(passes.begin() + 1, {"earlier", PlantFault, true});
  EXPECT_EQ(Judge(kLayer, {.reference = Reference::kCompiled, .pipeline = passes}).culprit, 1);
}

TEST(CheckTest, TheEvaluatorAlsoJudgesPassesThatCannotBeLeftOut) {
  const std::vector<Pass> passes = WithFaultAt(3, false);
  const Verdict verdict = Judge(kLayer, {.pipeline = passes});
  EXPECT_EQ(verdict.reference, Reference::kEvaluator);
  EXPECT_EQ(verdict.culprit, 3);
}

TEST(CheckTest, DisablingTheCulpritCuresIt) {
  std::vector<Pass> passes(Pipeline().begin(), Pipeline().end());
  passes[PositionOf("place-pieces")].run = PlantFault;
  EXPECT_EQ(Judge(kLayer, {.pipeline = passes}).culprit, PositionOf("place-pieces"));
  EXPECT_TRUE(Judge(kLayer, {.compile = {.disabled_passes = {"place-pieces"}}, .pipeline = passes})
                  .agrees());
}

TEST(CheckTest, BlamesNoPassForAFaultAfterThem) {
  const Module module = ParseHlo(kLayer, "test.hlo").value();
  const Tensor wrong = RandomTensor(module.entry->results()[0].shape(), 2);
  const Verdict verdict =
      Check(module, RandomArguments(*module.entry, 1), {}, std::vector{wrong}).value();
  EXPECT_FALSE(verdict.agrees());
  EXPECT_EQ(verdict.culprit, std::nullopt);
}

TEST(CheckTest, AllowsWhatTheProgramMakesOfRoundingErrors) {
  const std::string touchy = absl::StrReplaceAll(kLayer, {{"ROOT y = f32[32,64] tanh(product)", R"(
        gain = f32[] constant(5000)
        angle = f32[32,64] multiply(product, gain)
        ROOT y = f32[32,64] sine(angle))"}});
  const Verdict verdict = Judge(touchy, {});
  EXPECT_GT(verdict.results[0].found.largest, 1e-4);
  EXPECT_TRUE(verdict.agrees());
  EXPECT_FALSE(Judge(touchy, {.tolerance = 1e-4}).agrees());
}

TEST(CheckTest, AllowsATransformToMissZero) {
  const Verdict verdict = Judge(R"(
    HloModule transform
    ENTRY main {
      x = f32[16,2] parameter(0)
      spectrum = c64[16,2] fft(x), fft_type=RFFT, fft_length={2}
      ROOT y = f32[16,2] imag(spectrum)
    })",
                                {});
  EXPECT_GT(verdict.results[0].found.largest, 0.1);
  EXPECT_TRUE(verdict.agrees());
}

TEST(CheckTest, AHugeElementHidesNoError) {
  const Shape shape{ElementType::kF32, {4}};
  const Difference difference =
      Measure(MakeTensor(shape, {-1e30, 1, 1.5, 1}), MakeTensor(shape, {-1e30, 1, 1, 1}));
  EXPECT_EQ(difference.largest, 0.25);
  EXPECT_EQ(difference.worst, 2);
}

}  // namespace
}  // namespace braze
