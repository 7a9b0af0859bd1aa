#include <algorithm>
#include <random>
#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "api/compile.h"
#include "compiler/import/hlo/parser.h"
#include "runtime/onednn/library.h"
#include "tests/passes/onednn/contraction_test.h"

namespace braze {
namespace {

class DotsTest : public ContractionTest {};

std::string Product2d(std::string_view lhs, std::string_view rhs, std::string_view result, int rows,
                      int depth, int columns) {
  return absl::Substitute(R"(
    a = $0[$3,$4] parameter(0)
    b = $1[$4,$5] parameter(1)
    ROOT y = $2[$3,$5] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
                          lhs, rhs, result, rows, depth, columns);
}

TEST_F(DotsTest, RaggedTilesInBothDirections) {
  Check(Product2d("f32", "f32", "f32", 531, 37, 203), "CHECK: onednn-matmul(a, b)");
}

TEST_F(DotsTest, SeveralGroupsOfPanels) {
  ExpectRuns(Product2d("f32", "f32", "f32", 9, 1500, 330));
}

TEST_F(DotsTest, RowsThatFetchTheNextPanelGetThePostOpsToo) {
  for (const int rows : {3, 45}) {
    Check(absl::Substitute(R"(
      a = f32[$0,1000] parameter(0)
      b = f32[1000,135] parameter(1)
      bias = f32[135] parameter(2)
      scale = f32[] parameter(3)
      by_row = f32[$0] parameter(4)
      x = f32[$0,135] parameter(5)
      product = f32[$0,135] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      biases = f32[$0,135] broadcast(bias), dimensions={1}
      biased = f32[$0,135] add(product, biases)
      scaled = f32[$0,135] multiply(biased, scale)
      rows = f32[$0,135] broadcast(by_row), dimensions={0}
      shifted = f32[$0,135] add(scaled, rows)
      residual = f32[$0,135] tanh(x)
      ROOT y = f32[$0,135] add(shifted, residual))",
                           rows),
          "CHECK: post_ops={bias,scale,binary_add,sum}");
  }
}

TEST_F(DotsTest, ScaledWeightsOfAnyWidthAreWidenedByPanels) {
  Check(R"(
    a = f32[13,70] parameter(0)
    q = s8[70,150] parameter(1)
    s = f32[150] parameter(2)
    wide = f32[70,150] convert(q)
    scales = f32[70,150] broadcast(s), dimensions={1}
    w = f32[70,150] multiply(wide, scales)
    ROOT y = f32[13,150] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
        "CHECK: prologue=");
}

TEST_F(DotsTest, FewRowsByTransposedScaledWeights) {
  ExpectRuns(R"(
    a = f32[5,330] parameter(0)
    q = s8[150,330] parameter(1)
    s = f32[150] parameter(2)
    wide = f32[150,330] convert(q)
    scales = f32[150,330] broadcast(s), dimensions={0}
    w = f32[150,330] multiply(wide, scales)
    ROOT y = f32[5,150] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={1})");
}

TEST_F(DotsTest, WeightsMadeBeforeALoopAreThoseOfEachRun) {
  ExpectRuns(R"(
    condition {
      i = s32[] parameter(0)  x = f32[5,64] parameter(1)  w = f32[64,64] parameter(2)
      three = s32[] constant(3)
      ROOT more = pred[] compare(i, three), direction=LT
    }
    body {
      i = s32[] parameter(0)  x = f32[5,64] parameter(1)  w = f32[64,64] parameter(2)
      one = s32[] constant(1)
      next = s32[] add(i, one)
      y = f32[5,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      ROOT r = (s32[], f32[5,64]) tuple(next, y)
    }
    ENTRY main {
      x = f32[5,64] parameter(0)
      raw = f32[64,64] parameter(1)
      w = f32[64,64] sine(raw)
      zero = s32[] constant(0)
      ROOT loop = (s32[], f32[5,64]) while(zero, x, w), condition=condition, body=body
    })");
}

TEST_F(DotsTest, GeneratedLoopsKeepTinyAndMatrixVectorProducts) {
  options_.force_onednn = false;
  for (const std::string& hlo :
       {Product2d("f32", "f32", "f32", 6, 6, 6), Product2d("f32", "f32", "f32", 1, 256, 256),
        Product2d("f32", "f32", "f32", 256, 256, 1), Product2d("f64", "f64", "f64", 64, 64, 64),
        Product2d("s32", "s32", "s32", 64, 64, 64)}) {
    ExpectStructure(hlo, "CHECK: dot(a, b)");
  }
  ExpectStructure(Product2d("f32", "f32", "f32", 4, 192, 512), "CHECK: onednn-matmul(a, b)");
}

TEST_F(DotsTest, ExtentsOfOne) {
  for (int ones = 1; ones < 8; ++ones) {
    Check(Product2d("f32", "f32", "f32", ones & 1 ? 1 : 67, ones & 2 ? 1 : 67, ones & 4 ? 1 : 67),
          "CHECK: onednn-matmul");
  }
}

TEST_F(DotsTest, OperandViewsBecomeStrides) {
  Check(R"(
    a = f32[50,70] parameter(0)
    b = f32[4,20,90] parameter(1)
    at = f32[70,50] transpose(a), dimensions={1,0}
    lhs = f32[67,45] slice(at), slice={[3:70], [5:50]}
    flat = f32[80,90] reshape(b)
    rhs = f32[39,45] slice(flat), slice={[1:78:2], [0:45]}
    ROOT y = f32[67,39] dot(lhs, rhs), lhs_contracting_dims={1}, rhs_contracting_dims={1})",
        "CHECK: onednn-matmul(a, b){{.*}}lhs_strides={1,70}{{.*}}rhs_strides={1,180}");
}

TEST_F(DotsTest, TransposedResultSwapsTheOperands) {
  Check(R"(
    a = f32[67,67] parameter(0)
    b = f32[67,67] parameter(1)
    c = f32[67] parameter(2)
    p = f32[67,67] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    t = f32[67,67] transpose(p), dimensions={1,0}
    bias = f32[67,67] broadcast(c), dimensions={1}
    ROOT y = f32[67,67] add(t, bias))",
        "CHECK-NOT: transpose\nCHECK: onednn-matmul(b, a, c){{.*}}post_ops={bias}");
}

TEST_F(DotsTest, HeadsStayInterleavedInOperandsAndResult) {
  Check(R"(
    p = f32[2,3,40,33] parameter(0)
    v = f32[2,33,3,36] parameter(1)
    o = f32[2,3,40,36] dot(p, v), lhs_batch_dims={0,1}, rhs_batch_dims={0,2},
        lhs_contracting_dims={3}, rhs_contracting_dims={1}
    t = f32[2,40,3,36] transpose(o), dimensions={0,2,1,3}
    ROOT y = f32[2,40,3,36] tanh(t))",
        "CHECK-NOT: transpose\nCHECK: onednn-matmul(p, v){{.*}}product_strides={4320,36,108,1}");
}

TEST_F(DotsTest, BatchAxesMergeBelowTheRankLimit) {
  Check(R"(
    a = f32[2,1,2,1,2,1,2,1,2,1,2,3,3] parameter(0)
    b = f32[2,1,2,1,2,1,2,1,2,1,2,3,3] parameter(1)
    ROOT y = f32[2,1,2,1,2,1,2,1,2,1,2,3,3] dot(a, b), lhs_batch_dims={0,1,2,3,4,5,6,7,8,9,10},
        rhs_batch_dims={0,1,2,3,4,5,6,7,8,9,10}, lhs_contracting_dims={12}, rhs_contracting_dims={11})",
        "CHECK: lhs_dims={64,3,3}");
}

TEST_F(DotsTest, WeightsSlicedFromAStackClampTheirIndex) {
  random_.integer_limit = 6;
  Check(R"(
    x = f32[8,48] parameter(0)
    stack = f32[5,48,80] parameter(1)
    i = s32[] parameter(2)
    zero = s32[] constant(0)
    layer = f32[1,48,80] dynamic-slice(stack, i, zero, zero), dynamic_slice_sizes={1,48,80}
    w = f32[48,80] reshape(layer)
    ROOT y = f32[8,80] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
        "CHECK: onednn-matmul(x, stack, i)");
}

TEST_F(DotsTest, LongSumsAreSharedOut) {
  Check(Product2d("f32", "f32", "f32", 5, 9001, 7),
        "CHECK: lhs_dims={8,5,1024}\nCHECK: lhs_dims={5,809}");
}

TEST_F(DotsTest, NarrowWeightsAreWidenedByPacking) {
  for (const std::string_view type : {"s8", "u8", "s4", "u4", "bf16", "f16"}) {
    for (const int contracting : {0, 1}) {
      Check(absl::Substitute(R"(
        x = f32[9,83] parameter(0)
        w = $0[83,83] parameter(1)
        wide = f32[83,83] convert(w)
        ROOT y = f32[9,83] dot(x, wide), lhs_contracting_dims={1}, rhs_contracting_dims={$1})",
                             type, contracting),
            "CHECK: onednn-matmul(x, w)");
    }
  }
}

TEST_F(DotsTest, WeightsAreDequantizedByThePanel) {
  for (const std::string_view type : {"f32", "bf16"}) {
    for (const int contracting : {0, 1}) {
      Check(absl::Substitute(R"(
        x = $0[21,192] parameter(0)
        q = s4[6,32,192] parameter(1)
        s = $0[6,192] parameter(2)
        c = $0[21,192] parameter(3)
        wide = $0[6,32,192] convert(q)
        scales = $0[6,32,192] broadcast(s), dimensions={0,2}
        scaled = $0[6,32,192] multiply(wide, scales)
        w = $0[192,192] reshape(scaled)
        p = $0[21,192] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={$1}
        ROOT y = $0[21,192] maximum(p, c))",
                             type, contracting),
            "CHECK: ROOT{{.*}}onednn-matmul({{[a-z.0-9]*}}, q, c, s){{.*}}prologue=");
    }
  }
}

TEST_F(DotsTest, ZeroPointsLeaveAnEightBitProduct) {
  random_.integer_limit = 255;
  Check(R"(
    x = u8[3,19,70] parameter(0)
    w = s8[19,70,3] parameter(1)
    a = s32[] parameter(2)
    z = s32[19] parameter(3)
    wide_x = s32[3,19,70] convert(x)
    wide_w = s32[19,70,3] convert(w)
    zeros = s32[19,70,3] broadcast(z), dimensions={0}
    lhs = s32[3,19,70] subtract(wide_x, a)
    rhs = s32[19,70,3] add(zeros, wide_w)
    ROOT y = s32[3,19,19] dot(lhs, rhs), lhs_batch_dims={0}, rhs_batch_dims={2},
        lhs_contracting_dims={2}, rhs_contracting_dims={1})",
        "CHECK: ROOT{{.*}}onednn-matmul");
}

TEST_F(DotsTest, NarrowFloats) {
  for (const std::string_view type : {"bf16", "f16", "f8e5m2"}) {
    Check(Product2d(type, type, "f32", 67, 67, 131), "CHECK: onednn-matmul");
    Check(Product2d(type, type, type, 67, 67, 131), "CHECK: onednn-matmul");
  }
  ExpectStructure(Product2d("bf16", "bf16", "bf16", 67, 67, 67),
                  HasNativeBf16() ? "CHECK: onednn-matmul(a, b)" : "CHECK: f32[67,67] convert(a)");
}

TEST_F(DotsTest, PrecisionIsLoweredOnRequestAlone) {
  const std::string hlo = Product2d("f32", "f32", "f32", 67, 67, 67);
  ExpectStructure(hlo, "CHECK-NOT: bf16");
  options_.precision = Precision::kBf16;
  tolerance_ = 1e-2;
  Check(hlo, HasNativeBf16() ? "CHECK: bf16[67,67] convert(a)" : "CHECK-NOT: bf16");
}

TEST_F(DotsTest, EightBitIntegersInEveryCombination) {
  random_.integer_limit = 255;
  for (const std::string_view lhs : {"s8", "u8"}) {
    for (const std::string_view rhs : {"s8", "u8"}) {
      Check(Product2d(lhs, rhs, "s32", 19, 1100, 67), "CHECK: onednn-matmul");
    }
  }
  for (const std::string_view result : {"s8", "s64", "f32"}) {
    Check(Product2d("s8", "s8", result, 19, 67, 67), "CHECK: onednn-matmul");
  }
}

// Sums past 2^24 would round in f32, and pairs of these products overflow 16 bits.
TEST_F(DotsTest, IntegerSumsAreExactAtTheExtremes) {
  constexpr int kDepth = 4097;
  for (const int side : {20, 260}) {
    for (const auto& [type, left, right] : {std::tuple{ElementType::kS8, 127, 127},
                                            {ElementType::kS8, -128, -128},
                                            {ElementType::kU8, 255, -127}}) {
      const auto module =
          ParseHlo(Product2d(Name(type), "s8", "s32", side, kDepth, side), "test.hlo");
      const auto executable = Compile(*module, options_);
      ASSERT_EQ(executable.status(), absl::OkStatus());
      const auto filled = [](const Shape& shape, double value) {
        return MakeTensor(shape, std::vector<double>(shape.size(), value));
      };
      const auto results = (*executable)
                               ->Run({filled({type, {side, kDepth}}, left),
                                      filled({ElementType::kS8, {kDepth, side}}, right)});
      ASSERT_EQ(results.status(), absl::OkStatus());
      EXPECT_EQ(CompareTensors((*results)[0],
                               filled({ElementType::kS32, {side, side}}, kDepth * left * right)),
                absl::OkStatus());
    }
  }
}

TEST_F(DotsTest, ConstantWeightsOfOneShapeAreNotConfused) {
  ExpectRuns(R"(
    x = f32[67,67] parameter(0)
    v = f32[67,67] parameter(1)
    w = f32[67,67] parameter(2)
    xv = f32[67,67] dot(x, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    xw = f32[67,67] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    xvt = f32[67,67] dot(x, v), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    few = f32[5,67] slice(x), slice={[0:5], [0:67]}
    fewv = f32[5,67] dot(few, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT t = (f32[67,67], f32[67,67], f32[67,67], f32[5,67]) tuple(xv, xw, xvt, fewv))");
}

// Up to two axes of each role, in any order in the operands and in the result.
std::string RandomEinsum(std::mt19937& random) {
  Dims extents, batch, rows, depth, columns;
  for (Dims* role : {&batch, &rows, &depth, &columns}) {
    for (auto count = random() % 3; count > 0; --count) {
      role->push_back(std::ssize(extents));
      extents.push_back(
          role != &batch && role->size() == 1 && random() % 2 == 0 ? 33 : 1 + random() % 3);
    }
  }
  const auto shuffled = [&](Dims axes) {
    std::ranges::shuffle(axes, random);
    return axes;
  };
  const Dims lhs = shuffled(Concat(Concat(batch, rows), depth));
  const Dims rhs = shuffled(Concat(Concat(batch, columns), depth));
  Dims product = batch;
  for (const int64_t axis : Concat(lhs, rhs)) {
    if (Contains(rows, axis) || Contains(columns, axis)) product.push_back(axis);
  }
  const Dims result = shuffled(product);
  const auto dims = [&](const Dims& axes) { return absl::StrJoin(Pick(extents, axes), ","); };
  const auto where = [](const Dims& axes, const Dims& array) {
    Dims positions;
    for (const int64_t axis : axes)
      positions.push_back(std::ranges::find(array, axis) - array.begin());
    return absl::StrJoin(positions, ",");
  };
  return absl::Substitute(R"(
    a = f32[$0] parameter(0)
    b = f32[$1] parameter(1)
    c = f32[$3] parameter(2)
    p = f32[$2] dot(a, b), lhs_batch_dims={$4}, rhs_batch_dims={$5}, lhs_contracting_dims={$6},
        rhs_contracting_dims={$7}
    t = f32[$3] transpose(p), dimensions={$8}
    ROOT y = f32[$3] $9(t, c))",
                          dims(lhs), dims(rhs), dims(product), dims(result), where(batch, lhs),
                          where(batch, rhs), where(depth, lhs), where(depth, rhs),
                          where(result, product), random() % 2 == 0 ? "add" : "subtract");
}

TEST_F(DotsTest, RandomEinsums) {
  std::mt19937 random(1);
  for (int i = 0; i < 60; ++i) Check(RandomEinsum(random), "CHECK: onednn-matmul");
}

}  // namespace
}  // namespace braze
