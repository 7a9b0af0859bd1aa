#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/support/schedule_test.h"

namespace braze {
namespace {

// From the scores `s` to `p`, along the last axis. $0 is the extents of the others and $1 their
// axes.
std::string Softmax(std::string_view rows, std::string_view axes, int keys, int axis) {
  return absl::Substitute(R"(
    low = f32[] constant(-inf)
    zero = f32[] constant(0)
    top = f32[$0] reduce(s, low), dimensions={$3}, to_apply=max
    tops = f32[$0,$2] broadcast(top), dimensions={$1}
    shifted = f32[$0,$2] subtract(s, tops)
    e = f32[$0,$2] exponential(shifted)
    total = f32[$0] reduce(e, zero), dimensions={$3}, to_apply=sum
    totals = f32[$0,$2] broadcast(total), dimensions={$1}
    p = f32[$0,$2] divide(e, totals))",
                          rows, axes, keys, axis);
}

class AttentionTest : public ScheduleTest {};

TEST_F(AttentionTest, GroupedHeadsAreOneKernelDespiteTheirTranspose) {
  ExpectSchedule(WithReducers(absl::StrCat(R"(
    q = f32[67,2,3,8] parameter(0)
    k = f32[50,2,8] parameter(1)
    v = f32[50,2,8] parameter(2)
    d = f32[2,67,3,50] dot(q, k), lhs_batch_dims={1}, lhs_contracting_dims={3}, rhs_batch_dims={1}, rhs_contracting_dims={2}
    s = f32[3,2,67,50] transpose(d), dimensions={2,0,1,3})",
                                           Softmax("3,2,67", "0,1,2", 50, 3), R"(
    ROOT o = f32[2,8,3,67] dot(v, p), lhs_batch_dims={1}, lhs_contracting_dims={0}, rhs_batch_dims={1}, rhs_contracting_dims={3})")),
                 R"(CHECK: f32[2,67,3,50] fusion
                    CHECK-NOT: kernel
                    CHECK: f32[2,67,3,8] fusion)");
}

TEST_F(AttentionTest, OneHeadWithItsKeysFirstIsOneKernel) {
  ExpectSchedule(WithReducers(absl::StrCat(R"(
    q = f32[130,8] parameter(0)
    k = f32[140,8] parameter(1)
    v = f32[140,16] parameter(2)
    d = f32[140,130] dot(k, q), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    s = f32[130,140] transpose(d), dimensions={1,0})",
                                           Softmax("130", "0", 140, 1), R"(
    ROOT o = f32[130,16] dot(p, v), lhs_contracting_dims={1}, rhs_contracting_dims={0})")),
                 R"(CHECK-NOT: onednn
                    CHECK: f32[130,140] fusion
                    CHECK-NOT: kernel
                    CHECK: f32[130,16] fusion)");
}

TEST_F(AttentionTest, ScoresThatAreResultsKeepTheirOrder) {
  ExpectValues(WithReducers(absl::StrCat(R"(
    q = f32[2,19,3,4] parameter(0)
    k = f32[2,23,4] parameter(1)
    d = f32[2,23,19,3] dot(k, q), lhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_batch_dims={0}, rhs_contracting_dims={3}
    t = f32[3,2,19,23] transpose(d), dimensions={3,0,2,1}
    s = f32[6,19,23] reshape(t))",
                                         Softmax("6,19", "0,1", 23, 2), R"(
    r = f32[3,2,19,23] reshape(p)
    o = f32[2,3,19,4] dot(r, k), lhs_batch_dims={1}, lhs_contracting_dims={3}, rhs_batch_dims={0}, rhs_contracting_dims={1}
    over_heads = f32[19,23] reduce(p, zero), dimensions={0}, to_apply=sum
    ROOT all = (f32[2,3,19,4], f32[6,19,23], f32[6,19], f32[19,23]) tuple(o, p, total, over_heads))")));
}

// The first rows are wholly masked, and the values hold NaN and infinities under the mask too.
TEST_F(AttentionTest, KeysOutsideABandAreSkippedWithoutChangingAnything) {
  for (const char* filler : {"-1e9", "-inf", "0.5"}) {
    ExpectSchedule(WithReducers(absl::StrCat(absl::Substitute(R"(
      q = f32[520,4] parameter(0)
      k = f32[600,4] parameter(1)
      x = f32[600,4] parameter(2)
      odd = f32[1,4] constant({{nan, inf, 1, 2}})
      row = s32[] constant(590)
      column = s32[] constant(0)
      v = f32[600,4] dynamic-update-slice(x, odd, row, column)
      d = f32[520,600] dot(q, k), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      i = s32[520,600] iota(), iota_dimension=0
      j = s32[520,600] iota(), iota_dimension=1
      distance = s32[520,600] subtract(i, j)
      least = s32[] constant(3)
      most = s32[] constant(100)
      past = pred[520,600] compare(distance, least), direction=GE
      near = pred[520,600] compare(distance, most), direction=LT
      mask = pred[520,600] and(past, near)
      filler = f32[] constant($0)
      s = f32[520,600] select(mask, d, filler))",
                                                              filler),
                                             Softmax("520", "0", 600, 1), R"(
      ROOT o = f32[4,520] dot(v, p), lhs_contracting_dims={0}, rhs_contracting_dims={1})")),
                   "CHECK-NOT: f32[520,600]\nCHECK: f32[192,192]\nCHECK-NOT: f32[520,600]");
  }
}

// 531 queries end in a short tile. One head has them dealt into three parts, and two do not.
TEST_F(AttentionTest, TheBackwardPassComputesTheScoresAgainAndAddsUpItsTiles) {
  for (const int heads : {1, 2}) {
    options_.threads = 4 - heads;
    ExpectSchedule(WithReducers(absl::StrCat(absl::Substitute(R"(
      q = f32[$0,531,8] parameter(0)
      k = f32[$0,1000,8] parameter(1)
      s = f32[$0,531,1000] dot(q, k), lhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_batch_dims={0}, rhs_contracting_dims={2})",
                                                              heads),
                                             Softmax(absl::StrCat(heads, ",531"), "0,1", 1000, 2),
                                             absl::Substitute(R"(
      o = f32[$0,531,8] dot(p, k), lhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_batch_dims={0}, rhs_contracting_dims={1}
      g = f32[$0,531,8] reverse(o), dimensions={0,1}
      ROOT dv = f32[$0,1000,8] dot(p, g), lhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_batch_dims={0}, rhs_contracting_dims={1})",
                                                              heads))),
                   R"(CHECK: exponential
                      CHECK: kernel
                      CHECK: exponential
                      CHECK-NOT: kernel
                      CHECK: +=)");
  }
}

TEST_F(AttentionTest, ValuesFromTheArrayOfTheQueriesDoNotSplitTheKernel) {
  ExpectSchedule(WithReducers(absl::StrCat(R"(
    x = f32[4,512,24] parameter(0)
    q = f32[4,512,8] slice(x), slice={[0:4], [0:512], [0:8]}
    k = f32[4,512,8] slice(x), slice={[0:4], [0:512], [8:16]}
    v = f32[4,512,8] slice(x), slice={[0:4], [0:512], [16:24]}
    s = f32[4,512,512] dot(q, k), lhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_batch_dims={0}, rhs_contracting_dims={2})",
                                           Softmax("4,512", "0,1", 512, 2), R"(
    ROOT o = f32[4,512,8] dot(p, v), lhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_batch_dims={0}, rhs_contracting_dims={1})")),
                 R"(CHECK: x 512 rows
                    CHECK: f32[4,512,512] fusion
                    CHECK-NOT: kernel
                    CHECK: f32[4,512,8] fusion broadcast broadcast multiply reduce)");
}

TEST_F(AttentionTest, AStoredMaskDoesNotPartTheScoresFromTheirSoftmax) {
  ExpectSchedule(WithReducers(absl::StrCat(R"(
    q = f32[2,2,1024,2] parameter(0)
    k = f32[2,2,1024,2] parameter(1)
    x = f32[2,1024] parameter(2)
    i = f32[2,1024,1024] broadcast(x), dimensions={0,1}
    j = f32[2,1024,1024] broadcast(x), dimensions={0,2}
    before = pred[2,1024,1024] compare(i, j), direction=LE
    mask = pred[2,2,1024,1024] broadcast(before), dimensions={0,2,3}
    d = f32[2,2,1024,1024] dot(q, k), lhs_batch_dims={0,1}, lhs_contracting_dims={3}, rhs_batch_dims={0,1}, rhs_contracting_dims={3}
    filler = f32[] constant(-1e9)
    s = f32[2,2,1024,1024] select(mask, d, filler))",
                                           Softmax("2,2,1024", "0,1,2", 1024, 3), R"(
    ROOT o = f32[2,2,1024,2] dot(p, k), lhs_batch_dims={0,1}, lhs_contracting_dims={3}, rhs_batch_dims={0,1}, rhs_contracting_dims={2})")),
                 R"(CHECK: f32[2,2,1024,1024] fusion
                    CHECK-NOT: kernel
                    CHECK: exponential)");
}

TEST_F(AttentionTest, ASumAcrossRowsReadsTheScoresThatTheProductReads) {
  ExpectSchedule(WithReducers(absl::StrCat(R"(
    q = f32[3,2,67,8] parameter(0)
    k = f32[3,2,50,8] parameter(1)
    s = f32[3,2,67,50] dot(q, k), lhs_batch_dims={0,1}, lhs_contracting_dims={3}, rhs_batch_dims={0,1}, rhs_contracting_dims={3})",
                                           Softmax("3,2,67", "0,1,2", 50, 3), R"(
    o = f32[3,2,67,8] dot(p, k), lhs_batch_dims={0,1}, lhs_contracting_dims={3}, rhs_batch_dims={0,1}, rhs_contracting_dims={2}
    t = f32[67,50,2,3] transpose(p), dimensions={2,3,1,0}
    over_batch = f32[67,50,2] reduce(t, zero), dimensions={3}, to_apply=sum
    ROOT all = (f32[3,2,67,8], f32[67,50,2]) tuple(o, over_batch))")),
                 "CHECK: exponential\nCHECK-NOT: exponential");
}

}  // namespace
}  // namespace braze
