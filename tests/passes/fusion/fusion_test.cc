#include "absl/strings/str_cat.h"
#include "api/compile.h"
#include "compiler/import/hlo/parser.h"
#include "tests/support/pass_test.h"
#include "tests/support/schedule_test.h"

namespace braze {
namespace {

class FuseLoopsTest : public PassTest {
 protected:
  FuseLoopsTest() : PassTest({"fuse-loops"}) {}
};

TEST_F(FuseLoopsTest, ADiamondIsOneFusion) {
  ExpectRewrite(R"(
    x = f32[999] parameter(0)
    e = f32[999] exponential(x)
    s = f32[999] sine(e)
    ROOT y = f32[999] add(e, s))",
                "CHECK-COUNT-1: fusion(");
}

TEST_F(FuseLoopsTest, CheapValuesAreRecomputedAndDearOnesStored) {
  constexpr std::string_view kStencil = R"(
    a = f32[998] slice(v), slice={[0:998]}
    b = f32[998] slice(v), slice={[1:999]}
    ROOT y = f32[998] subtract(a, b))";
  ExpectRewrite(absl::StrCat("x = f32[999] parameter(0)  v = f32[999] abs(x)", kStencil),
                "CHECK-COUNT-1: fusion(");
  ExpectRewrite(absl::StrCat("x = f32[999] parameter(0)  v = f32[999] tanh(x)", kStencil),
                "CHECK-COUNT-2: fusion(");
}

TEST_F(FuseLoopsTest, NothingIsComputedAgainUnderABroadcast) {
  ExpectRewrite(R"(
    x = f32[40] parameter(0)
    y = f32[30,40] parameter(1)
    t = f32[40] tanh(x)
    b = f32[30,40] broadcast(t), dimensions={1}
    ROOT z = f32[30,40] add(y, b))",
                "CHECK: f32[40] fusion(\nCHECK: f32[30,40] fusion(");
}

TEST_F(FuseLoopsTest, AStoredReshapeIsAnAlias) {
  ExpectRewrite(R"(
    x = f32[30,40] parameter(0)
    t = f32[30,40] tanh(x)
    ROOT y = f32[1200] reshape(t))",
                "CHECK: f32[30,40] fusion(\nCHECK: f32[1200] reshape(");
}

class PreparationTest : public PassTest {
 protected:
  PreparationTest() : PassTest({"dots-to-loops", "split-reductions", "place-pieces"}) {}
};

TEST_F(PreparationTest, ADotIsOrientedForItsUser) {
  ExpectRewrite(R"(
    a = f32[2,5,3] parameter(0)
    b = f32[2,7,5] parameter(1)
    d = f32[2,3,7] dot(a, b), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={2}
    ROOT t = f32[7,2,3] transpose(d), dimensions={2,0,1})",
                "CHECK: f32[2,7,3] reduce(");
}

TEST_F(PreparationTest, ATallProductIsStoredAfterItsCheapEpilogue) {
  // Sums of extreme values overflow or not depending on their order.
  special_share_ = 0;
  ExpectRewrite(R"(
    a = f32[300,9] parameter(0)
    b = f32[9,20] parameter(1)
    d = f32[300,20] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    n = f32[300,20] abs(d)
    ROOT t = f32[300,20] tanh(n))",
                "CHECK: reduce(\nCHECK-NOT: copy(\nCHECK: abs(\nCHECK: copy(\nCHECK: tanh(");
}

TEST_F(PreparationTest, ALongSumOfPrimeLengthHasTwoLevels) {
  ExpectRewrite(WithReducers(R"(
    x = s32[100003] parameter(0)
    start = s32[] parameter(1)
    ROOT y = s32[] reduce(x, start), dimensions={0}, to_apply=isum)"),
                "CHECK-COUNT-2: reduce(");
}

TEST_F(PreparationTest, ALongScanHasTwoLevels) {
  ExpectRewrite(WithReducers(R"(
    x = s32[20011] parameter(0)
    a = s32[20011] cumulative(x), dimensions={0}, to_apply=isum
    b = s32[20011] cumulative(x), dimensions={0}, reverse=true, to_apply=isum
    ROOT r = (s32[20011], s32[20011]) tuple(a, b))"),
                "CHECK-COUNT-4: cumulative(");
}

TEST_F(PreparationTest, LongPiecesAreWrittenInPlace) {
  ExpectRewrite(R"(
    a = f32[9,40] parameter(0)
    b = f32[9,33] parameter(1)
    ROOT c = f32[9,73] concatenate(a, b), dimensions={1})",
                "CHECK: uninitialized(\nCHECK-COUNT-2: dynamic-update-slice(");
}

TEST_F(PreparationTest, AnUpdateOfMostOfItsTargetIsASelect) {
  ExpectRewrite(R"(
    a = f32[40,40] parameter(0)
    b = f32[38,38] parameter(1)
    one = s32[] constant(1)
    far = s32[] constant(9)
    ROOT c = f32[40,40] dynamic-update-slice(a, b, one, far))",
                "CHECK: select(\nCHECK-NOT: dynamic-update-slice");
}

TEST(SumTest, MillionsOfEqualTermsDoNotDrift) {
  const Module module = *ParseHlo(WithReducers(R"(
    x = f32[2000000,3] parameter(0)
    zero = f32[] constant(0)
    columns = f32[3] reduce(x, zero), dimensions={0}, to_apply=sum
    all = f32[] reduce(x, zero), dimensions={0,1}, to_apply=sum
    running = f32[2000000,3] cumulative(x), dimensions={0}, to_apply=sum
    last = f32[1,1] slice(running), slice={[1999999:2000000], [0:1]}
    ROOT r = (f32[3], f32[], f32[1,1]) tuple(columns, all, last))"),
                                  "test.hlo");
  const Tensor x = *Tensor::Allocate(module.entry->parameters()[0].shape());
  std::ranges::fill(x.elements<float>(), 0.1F);
  const std::vector<Tensor> sums = *(*Compile(module))->Run({x});
  EXPECT_NEAR(sums[0].number(0) / 2e5, 1, 1e-5);
  EXPECT_NEAR(sums[1].number(0) / 6e5, 1, 1e-5);
  EXPECT_NEAR(sums[2].number(0) / 2e5, 1, 1e-5);
}

}  // namespace
}  // namespace braze
