// What the parser and the shape rules say about bad programs.
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/import/hlo/parser.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace braze {
namespace {

using testing::HasSubstr;

std::string ErrorOf(std::string_view text) {
  return std::string(ParseHlo(text, "model.hlo").status().message());
}

struct Mistake {
  std::string_view text;
  std::string_view message;
};

constexpr std::string_view kPreamble = R"(
    sum { l = f32[] parameter(0)  r = f32[] parameter(1)  o = f32[] add(l, r) }
    a = f32[4,6] parameter(0)  v = f32[6] parameter(1)  s = f32[] parameter(2)
    i = s32[] parameter(3)  n = s32[3,1] parameter(4)  t = (f32[6], s32[]) tuple(v, i)
    r = )";

void ExpectErrors(absl::Span<const Mistake> mistakes) {
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT(ErrorOf(absl::StrCat(kPreamble, text)), HasSubstr(message)) << text;
  }
}

TEST(ErrorsTest, NamesThePlaceAndShowsTheLine) {
  EXPECT_EQ(ErrorOf("x = f32[8,64] parameter(0)\n"
                    "w = f32[32,16] parameter(1)\r\n"
                    "\tROOT y = f32[8,16] dot(x, w), lhs_contracting_dims={1}, "
                    "rhs_contracting_dims={0}\r\n"),
            "model.hlo:3:21: dot contracts dimension 1 of f32[8,64] with dimension 0 of "
            "f32[32,16]; their sizes must match\n"
            " ROOT y = f32[8,16] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
            "                    ^");
}

TEST(ErrorsTest, LongLinesAreCutAroundTheCaret) {
  const std::string error = ErrorOf(absl::StrCat("x = f32[] ", std::string(9000, ' '), "oops()"));
  EXPECT_THAT(error, HasSubstr("model.hlo:1:9011: unknown or unsupported opcode 'oops'"));
  EXPECT_LT(error.size(), 500);
}

TEST(ErrorsTest, Syntax) {
  EXPECT_THAT(ErrorOf(""), HasSubstr("model.hlo:1:1: expected a computation or an instruction"));
  EXPECT_THAT(ErrorOf("f { x = f32[] parameter(0)"), HasSubstr("but the text ends"));
  EXPECT_THAT(ErrorOf("f {}"), HasSubstr("f has no instructions"));
  EXPECT_THAT(ErrorOf("HloModule m, buffer_donor={ (3, {}) } x = f32[] parameter(0)"),
              HasSubstr("does not name arrays"));
  ExpectErrors({
      {"negate(v)", "expected a shape"},
      {"f33[6] negate(v)", "unknown element type 'f33'"},
      {"f32[<=6] negate(v)", "dynamic dimensions"},
      {"f32[6]{1} negate(v)", "layout {1} is not an order"},
      {"f32[6] negate(w)", "no instruction named w"},
      {"f32[6] negate(t#2)", "t has no tuple element at {2}"},
      {"f32[6] negate(v)  r = f32[6] negate(v)", "r is already defined"},
      {"f32[6] negate(v), dimension={0}", "negate has no attribute dimension"},
      {"f32[6] reverse(v)", "reverse needs the attribute dimensions"},
      {"f32[6] reverse(v), dimensions={0", "never closed"},
      {"f32[6] reverse(v), dimensions={0}, dimensions={}", "already has the attribute"},
      {"pred[6] compare(v, v), direction=LESS", "not a valid direction"},
      {"f32[6] negate(v) /* oops", "comment has no end"},
      {"f32[] parameter(9)", "numbered from 0 to 5"},
      {"f32[] call(s, s), to_apply=product", "no computation named product"},
      {"f32[6] all-reduce-start(v), to_apply=sum", "all-reduce-start is not supported"},
  });
}

TEST(ErrorsTest, Constants) {
  ExpectErrors({
      {"f32[999] constant({...})", "--xla_dump_large_constants"},
      {"f32[2] constant({1, 2, 3})", "needs 2 entries, but this list has more"},
      {"f32[2,2] constant({{1, 2}, {3}})", "dimension 1 of f32[2,2] needs 2 entries"},
      {"s8[] constant(128)", "'128' is not a value of type s8"},
      {"u32[] constant(-1)", "not a value of type u32"},
      {"f32[] constant(1.2.3)", "not a value of type f32"},
      {"f32[1000000000000] constant({1})", "too short"},
  });
}

TEST(ErrorsTest, Shapes) {
  ExpectErrors({
      {"f32[5] negate(v)", "negate gives f32[6], but is declared as f32[5]"},
      {"f32[6] add(v)", "add takes 2 operands, not 1"},
      {"f32[6] add(v, a)", "their dimensions must match"},
      {"f32[6] add(v, i)", "their element types must match"},
      {"f32[6] not(v)", "needs pred or integer elements"},
      {"f32[6] select(v, v, v)", "needs pred[6] as its predicate"},
      {"f32[6] iota(), iota_dimension=1", "has no dimension 1"},
      {"f32[4,6] broadcast(v), dimensions={0}", "its size must be the same or 1"},
      {"f32[25] reshape(a)", "the counts must match"},
      {"f32[6,4] transpose(a), dimensions={1,1}", "name 1 twice"},
      {"f32[2] slice(v), slice={[5:7]}", "not a range within it"},
      {"f32[6] slice(v), slice={[0:6:0]}", "has stride 0"},
      {"f32[0] pad(v, s), padding=-7_0", "negative dimension"},
      {"f32[10] concatenate(v, a), dimensions={0}", "may differ in nothing else"},
      {"f32[7] dynamic-slice(v, i), dynamic_slice_sizes={7}", "does not fit in f32[6]"},
      {"f32[6] dynamic-update-slice(v, v, s)", "integer scalars"},
      {"f32[] reduce(v, i), dimensions={0}, to_apply=sum", "needs f32[] as its initial value"},
      {"s32[1] reduce(n, i), dimensions={0}, to_apply=sum", "which takes (f32[], f32[])"},
      {"f32[6] reduce-window(v, s), window={size=1x1}, to_apply=sum", "window of 2 dimensions"},
      {"f32[3] gather(v, n), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0,0}, "
       "index_vector_dim=1, slice_sizes={1}",
       "has 1 components"},
      {"f32[6] scatter(v, n, v), update_window_dims={}, inserted_window_dims={0}, "
       "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
       "needs f32[3] as its updates"},
      {"f32[4,6] convolution(a, a), dim_labels=bf_io->bf",
       "6 input features, but its kernel takes 4"},
      {"(f32[6], s32[]) while(t), condition=sum, body=sum", "to its condition"},
      {"f32[6] sort(v), dimensions={0}, to_apply=sum", "needs pred[] from its comparator"},
      {"(f32[7], s32[7]) topk(v), k=7", "cannot take 7 elements"},
      {"f32[4,6] cholesky(a)", "needs square matrices"},
      {"c64[3] fft(v), fft_type=RFFT, fft_length={4}", "needs f32[4] as its operand"},
      {"token[] after-all()  u = token[] negate(r)", "cannot take a token"},
  });
}

TEST(ErrorsTest, NumbersThatWouldOverflow) {
  ExpectErrors({
      {"f32[4294967296,4294967296] broadcast(s), dimensions={}", "too large"},
      {"f32[99999999999999999999] broadcast(s), dimensions={}", "expected a 64-bit integer"},
      {"f32[4] pad(v, s), padding=9223372036854775807_9223372036854775807", "too much padding"},
      {"f32[6] pad(v, s), padding=0_0_3689348814741910323", "too far"},
      {"f32[1] reduce-window(v, s), window={size=3 rhs_dilate=9223372036854775807}, to_apply=sum",
       "too far"},
  });
}

TEST(ErrorsTest, DeepNestingIsRefused) {
  EXPECT_THAT(ErrorOf("x = " + std::string(100000, '(')), HasSubstr("tuples may nest at most"));
  std::string text = "f0 { x = f32[] parameter(0) }\n";
  for (int level = 1; level < 1000; ++level) {
    absl::SubstituteAndAppend(&text,
                              "f$0 { x = f32[] parameter(0)  y = f32[] fusion(x), calls=f$1 }\n",
                              level, level - 1);
  }
  EXPECT_THAT(ErrorOf(text), HasSubstr("computations may nest at most"));
}

TEST(ErrorsTest, CallsThatDoubleTheProgramAreRefused) {
  std::string text = "f0 { x = f32[] parameter(0)  y = f32[] sine(x) }\n";
  for (int level = 1; level < 60; ++level) {
    absl::SubstituteAndAppend(&text,
                              "f$0 { x = f32[] parameter(0)  y = f32[] call(x), to_apply=f$1"
                              "  z = f32[] call(y), to_apply=f$1 }\n",
                              level, level - 1);
  }
  EXPECT_THAT(ErrorOf(text), HasSubstr("which is the limit"));
}

}  // namespace
}  // namespace braze
