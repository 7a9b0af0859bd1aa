#include <algorithm>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/printer.h"
#include "tests/passes/onednn/contraction_test.h"

namespace braze {
namespace {

class ConvolutionsTest : public ContractionTest {};

constexpr std::string_view kChannelsLast = "dim_labels=b01f_01io->b01f";

std::string Convolution(std::string_view input, std::string_view kernel, std::string_view result,
                        std::string_view window, std::string_view rest = kChannelsLast) {
  return absl::Substitute(R"(
    x = $0 parameter(0)
    w = $1 parameter(1)
    y = $2 convolution(x, w), window={$3}, $4)",
                          input, kernel, result, window, rest);
}

TEST_F(ConvolutionsTest, ZeroPointsLeaveAnEightBitConvolution) {
  random_.integer_limit = 255;
  Check(R"(
    x = u8[2,9,7,16] parameter(0)
    w = s8[3,3,8,32] parameter(1)
    a = s32[] parameter(2)
    z = s32[32] parameter(3)
    wide_x = s32[2,9,7,16] convert(x)
    wide_w = s32[3,3,8,32] convert(w)
    zeros = s32[3,3,8,32] broadcast(z), dimensions={3}
    lhs = s32[2,9,7,16] subtract(wide_x, a)
    rhs = s32[3,3,8,32] subtract(wide_w, zeros)
    ROOT y = s32[2,5,7,32] convolution(lhs, rhs), window={size=3x3 stride=2x1 pad=1_1x1_1},
        dim_labels=b01f_01io->b01f, feature_group_count=2)",
        "CHECK: onednn-convolution");
}

TEST_F(ConvolutionsTest, BiasResidualAndActivationFuse) {
  Check(
      Convolution("f32[2,23,19,5]", "f32[3,3,5,128]", "f32[2,23,19,128]", "size=3x3 pad=1_1x1_1") +
          R"(
    c = f32[128] parameter(2)
    small = f32[2,128] parameter(3)
    bias = f32[2,23,19,128] broadcast(c), dimensions={3}
    residual = f32[2,23,19,128] broadcast(small), dimensions={0,3}
    biased = f32[2,23,19,128] add(y, bias)
    sum = f32[2,23,19,128] add(residual, biased)
    zero = f32[] constant(0)
    ROOT out = f32[2,23,19,128] maximum(sum, zero))",
      "CHECK: ROOT{{.*}}onednn-convolution(x, w, c, small){{.*}}post_ops={bias}");
}

TEST_F(ConvolutionsTest, BlocksOfFeaturesReachTheResult) {
  Check(Convolution("f32[1,5,5,48]", "f32[3,3,48,192]", "f32[1,3,3,192]",
                    "size=3x3 stride=2x2 pad=1_1x1_1"),
        "CHECK: onednn-convolution(x, w)");
}

// ExpectRuns also checks that NaN and infinities reach the pixels around them and no others.
TEST_F(ConvolutionsTest, WinogradWithRaggedPatches) {
  Check(Convolution("f32[2,15,19,37]", "f32[3,3,37,70]", "f32[2,15,18,70]", "size=3x3 pad=1_1x0_1"),
        "CHECK: winograd_tile=4");
  Check(Convolution("f32[1,14,14,48]", "f32[3,3,200,48]", "f32[1,15,14,200]",
                    "size=3x3 pad=2_1x1_1 rhs_reversal=1x1", "dim_labels=b01f_01oi->b01f") +
            R"(
    c = f32[200] parameter(2)
    bias = f32[1,15,14,200] broadcast(c), dimensions={3}
    sum = f32[1,15,14,200] add(y, bias)
    ROOT out = f32[1,15,14,200] abs(sum))",
        "CHECK: winograd_tile=4, post_ops={bias}");
}

// Noise in place of a zero would open a ReLU, and beside a huge pixel it would be all there is.
TEST_F(ConvolutionsTest, WinogradKeepsRoundingErrorOutOfFaintWindows) {
  constexpr std::string_view kSparse = R"(
    x = f32[1,28,27,48] parameter(0)
    w = f32[3,3,48,48] parameter(1)
    place = s32[756] iota(), iota_dimension=0
    period = s32[] constant(23)
    phase = s32[756] remainder(place, period)
    one = s32[] constant(1)
    is_lit = pred[756] compare(phase, one), direction=EQ
    huge = f32[] constant(1e12)
    faint = f32[] constant($0)
    gain = f32[756] select(is_lit, huge, faint)
    image = f32[1,28,27] reshape(gain)
    gains = f32[1,28,27,48] broadcast(image), dimensions={0,1,2}
    scaled = f32[1,28,27,48] multiply(x, gains)
    y = f32[1,28,27,48] convolution(scaled, w), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f
    low = f32[] constant(-1000)
    high = f32[] constant(1000)
    ROOT out = f32[1,28,27,48] clamp(low, y, high))";
  for (const int faint : {0, 1}) Check(absl::Substitute(kSparse, faint), "CHECK: winograd_tile=4");
}

TEST_F(ConvolutionsTest, SmallImagesWithManyFeaturesStayDirect) {
  ExpectStructure(
      Convolution("f32[1,7,7,512]", "f32[3,3,512,512]", "f32[1,7,7,512]", "size=3x3 pad=1_1x1_1"),
      "CHECK-NOT: winograd");
}

TEST_F(ConvolutionsTest, PointwiseIsAMatMul) {
  Check(Convolution("f32[2,9,9,17]", "f32[1,1,17,33]", "f32[2,9,9,33]", "size=1x1"),
        "CHECK: onednn-matmul(x, w), lhs_dims={162,17}");
  Check(Convolution("f32[1,12,7,8]", "f32[1,1,8,8]", "f32[1,11,4,8]",
                    "size=1x1 stride=1x2 pad=-3_2x0_0"),
        "CHECK: onednn-matmul");
}

TEST_F(ConvolutionsTest, Depthwise) {
  Check(Convolution("f32[1,57,40,24]", "f32[3,3,1,24]", "f32[1,29,20,24]",
                    "size=3x3 stride=2x2 pad=1_1x0_1",
                    absl::StrCat(kChannelsLast, ", feature_group_count=24")),
        "CHECK: onednn-convolution(x, w){{.*}}groups=24");
}

TEST_F(ConvolutionsTest, GradientOfTheInputNeedsNoCopies) {
  Check(R"(
    dy = f32[2,20,20,24] parameter(0)
    w = f32[3,3,16,24] parameter(1)
    flipped = f32[3,3,16,24] reverse(w), dimensions={0,1}
    ROOT dx = f32[2,40,40,16] convolution(dy, flipped), window={size=3x3 pad=2_1x2_1 lhs_dilate=2x2},
        dim_labels=b01f_01oi->b01f)",
        "CHECK: onednn-convolution(dy, w){{.*}}pass=backward_data");
}

TEST_F(ConvolutionsTest, TransposedConvolution) {
  Check(Convolution("f32[1,31,9,16]", "f32[4,4,16,128]", "f32[1,62,18,128]",
                    "size=4x4 pad=2_2x2_2 lhs_dilate=2x2"),
        "CHECK: onednn-convolution(x, w){{.*}}pass=backward_data");
  Check(Convolution("f32[1,40,30,16]", "f32[1,1,16,32]", "f32[1,80,60,32]",
                    "size=1x1 pad=0_1x0_1 lhs_dilate=2x2"),
        "CHECK: onednn-convolution(x, w){{.*}}pass=backward_data");
}

TEST_F(ConvolutionsTest, GradientOfTheWeights) {
  Check(Convolution("f32[5,16,16,7]", "f32[5,8,8,48]", "f32[3,3,7,48]",
                    "size=8x8 pad=0_1x0_1 rhs_dilate=2x2", "dim_labels=f01b_i01o->01bf"),
        "CHECK: onednn-convolution(x, w){{.*}}pass=backward_weights");
  Check(Convolution("f32[5,8,8,16]", "f32[5,8,8,16]", "f32[3,3,1,16]", "size=8x8 pad=1_1x1_1",
                    "dim_labels=f01b_i01o->01bf, batch_group_count=16"),
        "CHECK: onednn-convolution(x, w){{.*}}pass=backward_weights{{.*}}groups=16");
  Check(Convolution("f32[5,8,8,16]", "f32[5,8,8,24]", "f32[1,1,16,24]", "size=8x8",
                    "dim_labels=f01b_i01o->01bf"),
        "CHECK: onednn-matmul(x, w)");
}

TEST_F(ConvolutionsTest, ChannelsFirstModelsTransposeOnlyAtTheirEnds) {
  Check(R"(
    max {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT c = f32[] maximum(a, b)
    }
    ENTRY main {
      x = f32[2,8,12,12] parameter(0)
      w = f32[8,8,3,3] parameter(1)
      c = f32[8] parameter(2)
      one = f32[2,8,12,12] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01
      bias = f32[2,8,12,12] broadcast(c), dimensions={1}
      biased = f32[2,8,12,12] add(one, bias)
      least = f32[] constant(-inf)
      pooled = f32[2,8,6,6] reduce-window(biased, least), window={size=1x1x2x2 stride=1x1x2x2}, to_apply=max
      two = f32[2,8,6,6] convolution(pooled, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01
      sum = f32[2,8,6,6] add(two, pooled)
      both = f32[2,16,6,6] concatenate(sum, pooled), dimensions={1}
      ROOT y = f32[2,16,6] reduce(both, least), dimensions={2}, to_apply=max
    })",
        "CHECK-COUNT-2: transpose(\nCHECK: post_ops={bias}");
}

TEST_F(ConvolutionsTest, IntegerSumsAreCutWhileTheyAreExact) {
  random_.integer_limit = 255;
  Check(Convolution("u8[1,6,6,100]", "s8[3,3,100,20]", "s32[1,6,6,20]", "size=3x3 pad=1_1x1_1"),
        "CHECK-COUNT-3: onednn-convolution");
}

TEST_F(ConvolutionsTest, OneFeatureIsASumOfShifts) {
  options_.force_onednn = false;
  Check(Convolution("f32[1,30,40,1]", "f32[3,3,1,1]", "f32[1,30,40,1]", "size=3x3 pad=1_1x1_1"),
        "CHECK-NOT: convolution\nCHECK-COUNT-9: multiply(");
}

TEST_F(ConvolutionsTest, LongFilterIsADotOfWindows) {
  options_.force_onednn = false;
  Check(Convolution("f32[2,1,700]", "f32[1,1,131]", "f32[2,1,700]", "size=131 pad=65_65",
                    "dim_labels=bf0_oi0->bf0"),
        "CHECK: gather\nCHECK: dot(");
}

TEST_F(ConvolutionsTest, NoFeaturesGiveZeros) {
  Check(Convolution("f32[1,5,5,0]", "f32[3,3,0,4]", "f32[1,3,3,4]", "size=3x3"),
        "CHECK-NOT: convolution");
}

// Anything that the op allows, in any layout.
std::string RandomConvolution(std::mt19937& random, ElementType type, ElementType result) {
  const auto pick = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const int64_t rank = pick({0, 1, 1, 2, 2, 2, 2, 3, 4});
  ConvolutionAttrs attrs;
  const int64_t groups = pick({1, 1, 1, 2, 8});
  (random() % 4 == 0 ? attrs.batch_groups : attrs.feature_groups) = groups;
  const int64_t depth = groups == 1 ? pick({1, 3, 20}) : pick({1, 1, 4});
  Dims input = {attrs.batch_groups * pick({1, 1, 3}), attrs.feature_groups * depth};
  Dims kernel = {groups * (groups == 1 ? pick({1, 5, 32}) : pick({1, 1, 4})), depth};
  const bool transposed = random() % 3 == 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    input.push_back(axis == 0 && rank < 3 ? pick({2, 9, 41}) : pick({1, 3, 4}));
    kernel.push_back(rank < 3 ? pick({1, 2, 3, 3, 5}) : pick({1, 2}));
    attrs.window.push_back({.size = kernel.back(),
                            .stride = transposed ? pick({1, 1, 1, 1, 1, 2}) : pick({1, 1, 2, 3}),
                            .pad_low = pick({-1, 0, 0, 1, 1, 1, 2, 3}),
                            .pad_high = pick({-1, 0, 0, 1, 1, 1, 2, 3}),
                            .base_dilation = transposed ? pick({1, 2, 3}) : 1,
                            .window_dilation = pick({1, 1, 1, 2}),
                            .reversed = random() % 4 == 0});
  }
  for (Dims* axes : {&attrs.input_axes, &attrs.kernel_axes, &attrs.output_axes}) {
    *axes = AllAxes(rank + 2);
    std::ranges::shuffle(*axes, random);
  }
  Builder b;
  const Value x = b.Parameter({type, Pick(input, InversePermutation(attrs.input_axes))});
  const Value w = b.Parameter({type, Pick(kernel, InversePermutation(attrs.kernel_axes))});
  Value y = b.Convolution(x, w, attrs, result);
  if (y.shape().empty()) return RandomConvolution(random, type, result);
  if (random() % 2 == 0) y = b.Map(Op::kNegate, {y});
  return ToString(Module{*std::move(b).Build({y})});
}

TEST_F(ConvolutionsTest, RandomF32) {
  std::mt19937 random(1);
  for (int i = 0; i < 120; ++i) {
    Check(RandomConvolution(random, ElementType::kF32, ElementType::kF32),
          "CHECK-NOT: {{ }}convolution(");
  }
}

TEST_F(ConvolutionsTest, RandomOtherTypes) {
  using enum ElementType;
  std::mt19937 random(2);
  for (const auto& [type, result] :
       {std::pair{kBF16, kBF16}, {kF16, kF32}, {kF64, kF64}, {kS8, kS32}, {kS32, kS32}}) {
    for (int i = 0; i < 16; ++i) {
      Check(RandomConvolution(random, type, result), "CHECK-NOT: {{ }}convolution(");
    }
  }
}

}  // namespace
}  // namespace braze
