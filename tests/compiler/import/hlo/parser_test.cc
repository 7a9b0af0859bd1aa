#include "compiler/import/hlo/parser.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/evaluator/evaluator.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/queries.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/tensors.h"

namespace braze {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Module Parse(std::string_view text) {
  const absl::StatusOr<Module> module = ParseHlo(text, "model.hlo");
  EXPECT_TRUE(module.ok()) << module.status().message();
  return module.ok() ? *module : *ParseHlo("x = f32[] constant(0)", "");
}

// The elements of all results of a program without parameters.
std::vector<double> ResultsOf(std::string_view text) {
  std::vector<double> all;
  const std::vector<Tensor> results = Evaluate(*Parse(text).entry, {}).value();
  for (const Tensor& result : results) {
    for (double number : Numbers(result)) all.push_back(number);
  }
  return all;
}

constexpr std::string_view kXlaDump =
    R"(HloModule jit_f, is_scheduled=true, input_output_alias={ {1}: (0, {}, may-alias) }, buffer_donor={ (1, {1}) }, entry_computation_layout={(f32[2]{0}, (s32[], f32[2]{0}))->(s32[], /*index=1*/f32[2]{0})}

FileNames
1 "train.py"

FunctionNames
1 "<module>"

FileLocations
1 {file_name_id=1 function_name_id=1 line=80 end_line=80 column=2 end_column=45}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%fused (param_0: f32[2], param_1: f32[2]) -> f32[2] {
  %param_1 = f32[2]{0} parameter(1)
  %param_0 = f32[2]{0} parameter(0)
  ROOT %sub.1 = f32[2]{0} subtract(f32[2]{0} %param_0, f32[2]{0} %param_1), metadata={op_name="jit(f)/sub" stack_frame_id=1}
}

ENTRY %main.5 (x: f32[2], t: (s32[], f32[2])) -> (s32[], f32[2]) {
  %x = f32[2]{0:T(128)} parameter(0), sharding={replicated}  // The weights.
  %t = (s32[], f32[2]{0}) parameter(1)
  %fusion = f32[2]{0} fusion(%x, %t#1), kind=kLoop, calls=%fused, backend_config={"outer":["a}"]}
  %n = s32[] get-tuple-element((s32[], f32[2]{0}) %t), index=0
  ROOT %tuple = (s32[], f32[2]{0}) tuple(%n, %fusion)
}
)";

TEST(ParserTest, ReadsAnXlaDump) {
  const Module module = Parse(kXlaDump);
  EXPECT_THAT(ToString(module), HasSubstr("sub.1 = f32[2] subtract(x, t.1)"));
  EXPECT_EQ(module.entry->parameters().size(), 3);
  EXPECT_THAT(module.donations, ElementsAre(Pair(0, 1), Pair(2, -1)));
  const Origin& origin = *module.entry->results()[1].node->origin;
  EXPECT_EQ(origin.place, "model.hlo:18:27");
  EXPECT_EQ(origin.source, "train.py:80");
  EXPECT_EQ(Parse(ToString(module)).donations, module.donations);
}

TEST(ParserTest, LineEndsTabsAndAByteOrderMarkChangeNothing) {
  const std::string saved =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(kXlaDump, {{"\n", "\r\n"}, {"  ", "\t"}});
  EXPECT_EQ(ToString(Parse(saved)), ToString(Parse(kXlaDump)));
  EXPECT_EQ(ToString(Parse("a = f32[] parameter(0) // größe\rROOT b = f32[] negate(a)")),
            ToString(Parse("a = f32[] parameter(0)\nROOT b = f32[] negate(a)")));
}

TEST(ParserTest, PrintedFormReadsBackAsItself) {
  constexpr std::string_view kText = R"(HloModule main

add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

ge {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = pred[] compare(a, b), direction=GE, type=TOTALORDER
}

ENTRY main {
  x = f32[4,4] parameter(0)
  i = s32[4,1] parameter(1)
  state = u64[2] parameter(2)
  first = s32[] parameter(3)
  z = f32[] constant(-0)
  splat = f32[4] constant(0.1)
  cut = f32[2,3] slice(x), slice={[0:4:2], [1:4]}
  padded = f32[4,4] pad(cut, z), padding=1_0_1x-1_2
  image = f32[1,4,4,1] reshape(padded)
  kernel = f32[2,1,2,4] reshape(x)
  convolved = f32[1,2,3,1] convolution(image, kernel), window={size=2x4 stride=1x2 pad=0_1x-1_-1 lhs_dilate=1x2 rhs_dilate=2x1 rhs_reversal=1x0}, dim_labels=b01f_oi01->bf01
  rows = f32[4] gather(x, i), offset_dims={}, collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,1}
  running = f32[4] cumulative(rows), dimensions={0}, reverse=true, to_apply=add
  sorted = f32[4] sort(running), dimensions={0}, to_apply=ge
  least = (f32[2], s32[2]) topk(sorted), k=2, largest=false
  least.1 = s32[2] get-tuple-element(least), index=1
  product = f32[4,4] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}, algorithm=dot_bf16_bf16_f32
  factor = f32[4,4] cholesky(product), lower=true
  solved = f32[4,4] triangular-solve(factor, x), lower=true, unit_diagonal=true, transpose_a=ADJOINT
  normal = f32[4,4] batch-norm-inference(solved, splat, splat, splat, splat), epsilon=0.001, feature_index=1
  coarse = f32[4,4] reduce-precision(normal), exponent_bits=5, mantissa_bits=2
  spectrum = c64[4,3] fft(coarse), fft_type=RFFT, fft_length={4}
  bytes = u8[4,3,8] bitcast(spectrum)
  routed = f32[4,4] select-and-scatter(x, x, z), window={size=1x1}, select=ge, scatter=add
  noise = f32[3] rng(z, z), distribution=rng_normal
  bits = (u64[2], u32[5]) rng-bit-generator(state), algorithm=rng_philox
  bits.1 = u32[5] get-tuple-element(bits), index=1
  fused = f32[] fusion(z, z), calls=add
  chosen = f32[] conditional(first, z, fused), branches={add, add}
  token = token[] after-all()
  called = (token[], f32[2,3]) custom-call(token, cut), custom_call_target="mine", operand_layouts={{}, {0,1}}, result_layouts={{}, {0,1}}, custom_call_has_side_effect=true, output_to_operand_aliasing={{1}: (1, {})}, api_version=API_VERSION_TYPED_FFI, backend_config={a = -3 : i32, b = 0x3f800000 : f32, c = "x\22y", d = {e = true}, f = dense<"0x01000200"> : tensor<2xui16>}
  ROOT results = (f32[1,2,3,1], s32[2], u8[4,3,8], f32[4,4], u32[5], f32[]) tuple(convolved, least.1, bytes, routed, bits.1, chosen)
}
)";
  EXPECT_EQ(ToString(Parse(kText)), kText);
}

TEST(ParserTest, EveryBitOfAConstantSurvivesPrinting) {
  for (const TypeInfo& info : kTypeTable) {
    if (info.type == ElementType::kToken) continue;
    const Tensor literal = RandomTensor({info.type, {2, 1, 128}}, 1, {.specials = 0.3});
    // All values of the narrowest types, and NaNs with payloads of the others.
    const int width = BitWidth(RealType(info.type));
    for (uint64_t i = 0; i < 256; ++i) {
      if (width <= 8 || i < 16)
        literal.set_bits(i, (~uint64_t{0} << 8 | i) << (64 - width) >> (64 - width));
    }
    Builder b;
    const Value constant = b.Constant(literal);
    const GraphPtr graph = *std::move(b).Build({constant});
    EXPECT_TRUE(SameStructure(*Parse(ToString(*graph)).entry, *graph)) << ToString(*graph);
  }
}

TEST(ParserTest, UnchangedTupleElementsBecomeInvariant) {
  constexpr std::string_view kText = R"(
      test { t = (s32[], (s32[], s32[])) parameter(0)  go = pred[] compare(t#1#0, t#0), direction=LT }
      body {
        t = (s32[], (s32[], s32[])) parameter(0)
        next = s32[] add(t#1#0, t#1#1)
        inner = (s32[], s32[]) tuple(next, t#1#1)
        r = (s32[], (s32[], s32[])) tuple(t#0, inner)
      }
      start = (s32[], (s32[], s32[])) constant((10, (s32[] 1, s32[] 4)))
      w = (s32[], (s32[], s32[])) while(start), condition=test, body=body)";
  EXPECT_THAT(ResultsOf(kText), ElementsAre(10, 13, 4));
  EXPECT_THAT(ToString(Parse(kText)), HasSubstr("w = s32[] while("));
}

TEST(ParserTest, BranchesTakeTheirOwnOperands) {
  EXPECT_THAT(ResultsOf(R"(
      negated { x = f32[] parameter(0)  y = f32[] negate(x) }
      less { t = (f32[], f32[]) parameter(0)  y = f32[] subtract(t#0, t#1) }
      yes = pred[] constant(true)  no = pred[] constant(false)  far = s32[] constant(9)
      x = f32[] constant(2)  y = f32[] constant(7)  both = (f32[], f32[]) tuple(y, x)
      a = f32[] conditional(yes, x, both), true_computation=negated, false_computation=less
      b = f32[] conditional(no, x, both), true_computation=negated, false_computation=less
      c = f32[] conditional(far, both, y), branch_computations={less, negated}
      r = (f32[], f32[], f32[]) tuple(a, b, c))"),
              ElementsAre(-2, 5, -7));
}

TEST(ParserTest, BitcastFollowsLayouts) {
  constexpr std::string_view kConstant = "c = s32[2,3]{0,1} constant({{1, 2, 3}, {4, 5, 6}}) ";
  EXPECT_THAT(ResultsOf(absl::StrCat(kConstant, "r = s32[6]{0} bitcast(c)")),
              ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(ResultsOf(absl::StrCat(kConstant, "r = u32[3,2]{0,1} bitcast(c)")),
              ElementsAre(1, 5, 4, 3, 2, 6));
  EXPECT_THAT(ResultsOf("c = u8[4] constant({1, 0, 0, 1})  r = u16[2] bitcast(c)"),
              ElementsAre(1, 256));
}

TEST(ParserTest, MapAndOtherOpcodesOfXlaAlone) {
  EXPECT_THAT(ResultsOf(R"(
      square { x = s32[] parameter(0)  y = s32[] multiply(x, x) }
      c = s32[2] constant({3, -65536})
      squares = s32[2] map(c), dimensions={0}, to_apply=square
      high = s32[2] mulhi(c, c)
      size = s32[] get-dimension-size(c), dimensions={0}
      token = token[] after-all()
      later = s32[] add-dependency(size, token)
      device = u32[] replica-id()
      r = (s32[2], s32[2], s32[], u32[]) tuple(squares, high, later, device))"),
              ElementsAre(9, 0, 0, 1, 2, 0));
}

TEST(ParserTest, LapackCallsBecomeOurOps) {
  EXPECT_THAT(ToString(Parse(R"(
      a = f64[4,4] parameter(0)
      r = (f64[4,4]{0,1}, s32[]) custom-call(a), custom_call_target="lapack_dpotrf_ffi",
          operand_layout_constraints={f64[4,4]{0,1}}, output_to_operand_aliasing={{0}: (0, {})},
          api_version=API_VERSION_TYPED_FFI, backend_config={uplo = 76 : ui8})")),
              HasSubstr("cholesky(a), lower=true"));
}

TEST(ParserTest, CustomCallsGetTheLayoutsThatTheyAskFor) {
  EXPECT_THAT(ToString(Parse(R"(
      a = f32[2,3] parameter(0)
      r = f32[5] custom-call(a), custom_call_target="mine",
          operand_layout_constraints={f32[2,3]{0,1}})")),
              HasSubstr("f32[3,2] transpose(a)"));
}

}  // namespace
}  // namespace braze
