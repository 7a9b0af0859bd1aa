#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/import/hlo/parser.h"
#include "gtest/gtest.h"
#include "tests/passes/padding/padded_stream.h"

namespace braze {
namespace {

constexpr char kRegions[] = R"(
  add {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT c = f32[] add(a, b)
  }
  max {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT c = f32[] maximum(a, b)
  }
  less {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT c = pred[] compare(a, b), direction=LT
  }
  last_argmax {
    a = f32[] parameter(0)
    i = s32[] parameter(1)
    b = f32[] parameter(2)
    j = s32[] parameter(3)
    keep = pred[] compare(a, b), direction=GT
    c = f32[] select(keep, a, b)
    k = s32[] select(keep, i, j)
    ROOT both = (f32[], s32[]) tuple(c, k)
  }
  proceed {
    state = (s32[], f32[$n]) parameter(0)
    i = s32[] get-tuple-element(state), index=0
    n = s32[] constant($n)
    ROOT more = pred[] compare(i, n), direction=LT
  }
  step {
    state = (s32[], f32[$n]) parameter(0)
    i = s32[] get-tuple-element(state), index=0
    x = f32[$n] get-tuple-element(state), index=1
    one = s32[] constant(1)
    next = s32[] add(i, one)
    low = f32[] constant(-inf)
    top = f32[] reduce(x, low), dimensions={0}, to_apply=max
    tops = f32[$n] broadcast(top), dimensions={}
    y = f32[$n] subtract(tops, x)
    ROOT state2 = (s32[], f32[$n]) tuple(next, y)
  }
)";

// In the text $n is the length, $p one more, $m one less, $d twice and $h half of it, rounded up.
void Feed(PaddedStream& stream, const std::string& entry) {
  // Nodes are known again by their line and column.
  const auto digits = [](int number) { return absl::StrCat(absl::Dec(number, absl::kZeroPad2)); };
  for (const int n : {5, 9, 10, 11, 13, 14}) {
    const std::string text =
        absl::StrReplaceAll(absl::StrCat("HloModule m", kRegions, "ENTRY main {", entry, "\n}"),
                            {{"$n", digits(n)},
                             {"$p", digits(n + 1)},
                             {"$m", digits(n - 1)},
                             {"$d", digits(2 * n)},
                             {"$h", digits((n + 1) / 2)}});
    const absl::StatusOr<Module> module = ParseHlo(text, "test");
    EXPECT_EQ(module.ok() ? stream.Check(*module->entry, n == 11) : module.status(),
              absl::OkStatus())
        << "for a length of " << n;
  }
}

// All lengths but the first are padded, to one graph.
void ExpectShared(const std::string& entry) {
  PaddedStream stream;
  Feed(stream, entry);
  EXPECT_EQ(stream.padded(), 5);
  EXPECT_EQ(stream.distinct(), 1);
}

TEST(PaddingTest, AttentionOverAGrowingCache) {
  ExpectShared(R"(
    past = f32[2,$n,8] parameter(0)
    new = f32[2,1,8] parameter(1)
    keys = f32[2,$p,8] concatenate(past, new), dimensions={1}
    scores = f32[2,1,$p] dot(new, keys), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
    low = f32[] constant(-inf)
    top = f32[2,1] reduce(scores, low), dimensions={2}, to_apply=max
    tops = f32[2,1,$p] broadcast(top), dimensions={0,1}
    shifted = f32[2,1,$p] subtract(scores, tops)
    weights = f32[2,1,$p] exponential(shifted)
    y = f32[2,1,8] dot(weights, keys), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}
    ROOT all = (f32[2,1,8], f32[2,$p,8]) tuple(y, keys))");
}

TEST(PaddingTest, MeanDividesByTheTrueLength) {
  ExpectShared(R"(
    x = f32[3,$n] parameter(0)
    start = f32[] constant(100)
    sum = f32[3] reduce(x, start), dimensions={1}, to_apply=add
    n = f32[] constant($n)
    ROOT mean = f32[3] divide(sum, n))");
}

TEST(PaddingTest, ShapeAsData) {
  ExpectShared(R"(
    x = s32[$n] parameter(0)
    shape = s32[3] constant({4, $n, $d})
    ROOT y = (s32[$n], s32[3]) tuple(x, shape))");
}

TEST(PaddingTest, ReductionWithoutAnIdentity) {
  ExpectShared(R"(
    x = f32[$n] parameter(0)
    i = s32[$n] iota(), iota_dimension=0
    low = f32[] constant(-inf)
    zero = s32[] constant(0)
    ROOT best = (f32[], s32[]) reduce(x, i, low, zero), dimensions={0}, to_apply=last_argmax)");
}

TEST(PaddingTest, MergedAxesKeepTheirPaddingBetweenRows) {
  ExpectShared(R"(
    x = f32[2,$n,4] parameter(0)
    w = f32[4,3] parameter(1)
    rows = f32[$d,4] reshape(x)
    y = f32[$d,3] dot(rows, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT z = f32[2,$n,3] reshape(y))");
}

TEST(PaddingTest, MergedAxesAreCompactedWherePositionsMatter) {
  ExpectShared(R"(
    x = f32[2,$n] parameter(0)
    flat = f32[$d] reshape(x)
    sums = f32[$d] cumulative(flat), dimensions={0}, to_apply=add
    pairs = f32[$n,2] reshape(sums)
    ROOT y = (f32[$d], f32[$n,2]) tuple(sums, pairs))");
}

TEST(PaddingTest, ViewsThatCountFromTheEnd) {
  ExpectShared(R"(
    x = f32[$n,2] parameter(0)
    backwards = f32[$n,2] reverse(x), dimensions={0,1}
    last = f32[1,2] slice(x), slice={[$m:$n], [0:2]}
    most = f32[$m,2] slice(backwards), slice={[1:$n], [0:2]}
    even = f32[$h,2] slice(x), slice={[0:$n:2], [0:2]}
    twice = f32[$d,2] concatenate(most, last, x), dimensions={0}
    nine = f32[] constant(9)
    longer = f32[$p,2] pad(x, nine), padding=-1_2x0_0
    ROOT y = (f32[$d,2], f32[$h,2], f32[$p,2]) tuple(twice, even, longer))");
}

TEST(PaddingTest, RowsOfATableThatIsShorterThanThePadding) {
  ExpectShared(R"(
    x = f32[$n] parameter(0)
    table = f32[15] constant({1,2,3,4,5,6,7,8,9,10,11,12,13,14,15})
    first = f32[$n] slice(table), slice={[0:$n]}
    next = f32[1] slice(table), slice={[$n:$p]}
    y = f32[$n] add(x, first)
    ROOT both = (f32[$n], f32[1]) tuple(y, next))");
}

TEST(PaddingTest, IndicesClampAndDropAtTheTrueEnd) {
  ExpectShared(R"(
    x = f32[$n,2] parameter(0)
    i = s32[$n,1] parameter(1)
    k = s32[] parameter(2)
    rows = f32[$n,2] gather(x, i), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,2}
    sums = f32[$n,2] scatter(x, i, rows), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
    far = s32[] multiply(k, k)
    window = f32[3,2] dynamic-slice(sums, far, k), dynamic_slice_sizes={3,2}
    updated = f32[$n,2] dynamic-update-slice(rows, window, far, k)
    ROOT y = (f32[$n,2], f32[$n,2]) tuple(sums, updated))");
}

TEST(PaddingTest, WindowsOverTheAxis) {
  ExpectShared(R"(
    x = f32[1,$n,2] parameter(0)
    w = f32[3,2,4] parameter(1)
    y = f32[1,$h,4] convolution(x, w), window={size=3 stride=2 pad=1_1}, dim_labels=b0f_0io->b0f
    low = f32[] constant(-inf)
    pooled = f32[1,$h,4] reduce-window(y, low), window={size=1x2x1 pad=0_0x0_1x0_0}, to_apply=max
    wide = f32[1,$d,4] convolution(x, w), window={size=3 pad=1_2 lhs_dilate=2}, dim_labels=b0f_0io->b0f
    ROOT both = (f32[1,$h,4], f32[1,$d,4]) tuple(pooled, wide))");
}

TEST(PaddingTest, TopK) {
  ExpectShared(R"(
    x = f32[2,$n] parameter(0)
    ROOT best = (f32[2,3], s32[2,3]) topk(x), k=3, largest=true)");
}

TEST(PaddingTest, LoopOverTheLength) {
  ExpectShared(R"(
    x = f32[$n] parameter(0)
    zero = s32[] constant(0)
    start = (s32[], f32[$n]) tuple(zero, x)
    ROOT end = (s32[], f32[$n]) while(start), condition=proceed, body=step)");
}

TEST(PaddingTest, SortTakesPaddingOnlyAcrossItsAxis) {
  ExpectShared(R"(
    x = f32[$n,4] parameter(0)
    ROOT y = f32[$n,4] sort(x), dimensions={1}, to_apply=less)");
  PaddedStream stream;
  Feed(stream, R"(
    x = f32[$n,4] parameter(0)
    ROOT y = f32[$n,4] sort(x), dimensions={0}, to_apply=less)");
  EXPECT_EQ(stream.padded(), 0);
}

}  // namespace
}  // namespace braze
