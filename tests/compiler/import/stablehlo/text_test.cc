#include <filesystem>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/import/custom_calls.h"
#include "compiler/import/stablehlo/op_rules.h"
#include "tests/compiler/import/stablehlo/support.h"
#include "tools/conformance/test_file.h"

namespace braze {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::StartsWith;
using enum ElementType;

// `ops` start on line 2, and may use %x and %i.
std::string Main(std::string_view ops) {
  return absl::StrCat("func.func @main(%x: tensor<4xf32>, %i: tensor<1xi32>) {\n", ops,
                      "\nreturn\n}");
}

std::string Constant(std::string_view literal, std::string_view type) {
  return absl::Substitute(
      "func.func @f() -> tensor<$1> { %0 = stablehlo.constant $0 : tensor<$1> return %0 : "
      "tensor<$1> }",
      literal, type);
}

std::string Repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST(StableHloTextTest, SelfCheckingProgramsPass) {
  int files = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(absl::StrCat(kTestFolder, "programs"))) {
    const std::string name = file.path().filename();
    EXPECT_EQ(conformance::RunTestFile(ReadTestFile("programs/" + name), name), absl::OkStatus());
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(StableHloTextTest, DocsListTheOpTable) {
  const std::string docs = ReadFile("docs/ops.md").value_or("");
  std::set<std::string> listed;
  for (std::string_view line : absl::StrSplit(docs, '\n')) {
    const std::vector<std::string_view> parts = absl::StrSplit(line, '`');
    // "| Family | `dialect.` | `op`, `op` |"
    if (!line.starts_with('|') || parts.size() < 4 || !parts[1].ends_with('.')) continue;
    for (size_t i = 3; i < parts.size(); i += 2) listed.insert(absl::StrCat(parts[1], parts[i]));
  }
  EXPECT_THAT(listed, testing::ElementsAreArray(mlir::SupportedOps()));
  for (const TypeInfo& type : kTypeTable) {
    EXPECT_THAT(docs, HasSubstr(absl::StrCat("`", type.name, "`")));
  }
}

constexpr char kGeneric[] = R"(#file = loc("model.py":3:4 to :9)
"builtin.module"() <{sym_name = "jit_f"}> ({
  "func.func"() <{arg_attrs = [{tf.aliasing_output = 1 : i32}, {jax.buffer_donor = true}, {}],
      function_type = (tensor<2xf32>, tensor<2xf32>, tuple<tensor<i1>, tensor<i1>>) -> (tensor<2xf32>, tensor<2xf32>), sym_name = "main"}> ({
  ^bb0(%arg0: tensor<2xf32> loc("w['a']"), %arg1: tensor<2xf32> loc(#file), %arg2: tuple<tensor<i1>, tensor<i1>>):
    %0 = "stablehlo.multiply"(%arg0, %arg1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32> loc(#later)
    "func.return"(%arg1, %0) : (tensor<2xf32>, tensor<2xf32>) -> ()
  }) : () -> () loc(unknown)
}) {mhlo.num_replicas = 1 : i32} : () -> ()
#later = loc(fused<"why">["mul:"("jit(f)/mul"(callsite("f"(#file) at "g"("main.py":9:1)))), #file])
)";

TEST(StableHloTextTest, ReadsNamesOriginsAndDonations) {
  EXPECT_THAT(ParameterNames(kGeneric), ElementsAre("w['a']", "arg1", "arg2", "arg3"));
  EXPECT_THAT(ParameterNames(Main("")), ElementsAre("x", "i"));
  const absl::StatusOr<Module> module = Import(kGeneric);
  ASSERT_TRUE(module.ok()) << module.status();
  EXPECT_EQ(module->entry->name(), "jit_f");
  EXPECT_THAT(module->donations, ElementsAre(Pair(0, 1), Pair(1, -1)));
  const Origin& origin = *module->entry->results()[1].node->origin;
  EXPECT_EQ(origin.name, "mul");
  EXPECT_EQ(origin.place, "m.mlir:6:5");
  EXPECT_EQ(origin.source, "model.py:3");
}

TEST(StableHloTextTest, ReadsFilesAsPeopleSaveThem) {
  const std::string text = ReadTestFile("artifacts/versions.mlir");
  const std::vector<Tensor> arguments = {RandomTensor({kF32, {3, 4}}, 1),
                                         MakeTensor({kS32, {2, 1}}, {2, 0})};
  const std::string saved =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}, {" ", "\t"}});
  EXPECT_EQ(ResultsOf(saved, arguments), ResultsOf(text, arguments));
  EXPECT_EQ(ResultsOf("// größe\r" + text, arguments), ResultsOf(text, arguments));
}

TEST(StableHloTextTest, ReadsLiterals) {
  const auto numbers = [](std::string_view literal, std::string_view type) {
    const Rows rows = ResultsOf(Constant(literal, type));
    return rows.empty() ? std::vector<double>{-99} : rows[0];
  };
  EXPECT_THAT(numbers("dense<[255, -128, 0x7F]>", "3xi8"), ElementsAre(-1, -128, 127));
  EXPECT_THAT(numbers("dense<[[1.5e+00], // a > b\n [0xC000]]>", "2x1xbf16"), ElementsAre(1.5, -2));
  EXPECT_THAT(numbers("dense<(1.0,-2.0)>", "2xcomplex<f32>"), ElementsAre(1, -2, 1, -2));
  EXPECT_THAT(numbers("dense<\"0x0100fEFF\">", "2xsi16"), ElementsAre(1, -2));
  EXPECT_THAT(numbers("dense<\"0x0700\">", "2xui16"), ElementsAre(7, 7));
  EXPECT_THAT(numbers("dense<\"0xFF07\">", "2xi4"), ElementsAre(-1, 7));
  EXPECT_THAT(numbers("dense<\"0x010001\">", "3xi1"), ElementsAre(1, 0, 1));
  EXPECT_THAT(numbers("dense<\"0x06\">", "3xi1"), ElementsAre(0, 1, 1));
  EXPECT_THAT(numbers("dense<>", "2x0xf8E4M3FN"), ElementsAre());
  EXPECT_THAT(numbers("dense<[[], []]>", "2x0xindex"), ElementsAre());

  EXPECT_THAT(ErrorOf(Constant("dense<256>", "i8")), HasSubstr("'256' is not a value of type s8"));
  EXPECT_THAT(ErrorOf(Constant("dense<-1>", "ui8")), HasSubstr("'-1' is not a value of type u8"));
  EXPECT_THAT(ErrorOf(Constant("dense<[1, 2, 3]>", "2xi8")), HasSubstr("needs 2 items"));
  EXPECT_THAT(ErrorOf(Constant("dense<[1]>", "99999999999xi8")), HasSubstr("too few elements"));
  EXPECT_THAT(ErrorOf(Constant("dense<\"0x010203\">", "2xi8")), HasSubstr("cannot have 3 bytes"));
  EXPECT_THAT(ErrorOf(Constant("dense<\"0x01G2\">", "2xi8")), HasSubstr("not hexadecimal"));
  EXPECT_THAT(ErrorOf(Constant("dense<1>", "9999999999x9999999999xi8")), HasSubstr("too large"));
}

TEST(StableHloTextTest, ConversionsShareResources) {
  const std::string text = Constant("dense_resource<weights>", "2xf32");
  EXPECT_THAT(ErrorOf(text), HasSubstr("lacks the resource 'weights'"));
  const absl::StatusOr<StableHloProgram> program = StableHloProgram::Parse(text + R"(
    {-# dialect_resources: { builtin: { other: "0x0100000001", weights: "0x040000000000803F000000C0" } },
        external_resources: { tool: { flag: true } } #-})");
  ASSERT_TRUE(program.ok()) << program.status();
  const auto literal = [&] {
    return program->Convert()->entry->results()[0].node->attrs<ConstantAttrs>().literal;
  };
  EXPECT_THAT(Numbers(literal()), ElementsAre(1, -2));
  EXPECT_EQ(literal().storage(), literal().storage());
  EXPECT_EQ(literal().storage()->stability(), Storage::Stability::kConstant);
}

TEST(StableHloTextTest, OtherCustomCallsKeepLayoutsAliasesAndAttributes) {
  const absl::StatusOr<Module> module = Import(R"(
    func.func @main(%a: tensor<f32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
      %r:2 = stablehlo.custom_call @"my call"(%a, %b) {
        backend_config = {z = "a\22\0A", n = 258 : i16, d = {v = dense<1> : tensor<2xi8>}},
        operand_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],
        result_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],
        output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [1],
                                  operand_index = 1, operand_tuple_indices = []>]
      } : (tensor<f32>, tensor<2x3xf32>) -> (tensor<i32>, tensor<2x3xf32>)
      return %r#1 : tensor<2x3xf32>
    })");
  ASSERT_TRUE(module.ok()) << module.status();
  const Node& call = *module->entry->results()[0].operand(0).node;
  EXPECT_EQ(call.operands[1].dims(), Dims({3, 2}));
  const auto& attrs = call.attrs<CustomCallAttrs>();
  EXPECT_EQ(attrs.site->target, "my call");
  EXPECT_THAT(attrs.aliases, ElementsAre(Pair(1, 1)));
  const CallAttributes expected = {
      {"d", CallAttributes{{"v", NumericAttribute{{kS8, {2}}, "\1\1"}}}},
      {"n", NumericAttribute{{kS16, {}}, "\2\1"}},
      {"z", "a\"\n"}};
  EXPECT_TRUE(attrs.site->attributes == expected);
  EXPECT_TRUE(*ParseCallAttributes(R"({n = 258 : i16, z = "a\"\n", d = {v = array<i8: 1, 1>}})") ==
              expected);
}

TEST(StableHloTextTest, OnlyASinglePassOfBf16LowersPrecision) {
  const auto allows_bf16 = [](std::string_view type, int passes) {
    return Import(absl::Substitute(R"(func.func @main(%x: tensor<4xf32>) -> tensor<f32> {
      %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = $0,
        rhs_precision_type = $0, accumulation_type = f32, num_primitive_operations = $1> : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
      return %0 : tensor<f32> })",
                                   type, passes))
        ->entry->results()[0]
        .node->attrs<DotAttrs>()
        .allow_bf16;
  };
  EXPECT_TRUE(allows_bf16("bf16", 1));
  EXPECT_FALSE(allows_bf16("bf16", 3));
  EXPECT_FALSE(allows_bf16("tf32", 1));
}

TEST(StableHloTextTest, ErrorsNameThePlaceAndTheCause) {
  EXPECT_EQ(ErrorOf(Main("%0 = stablehlo.abs %y : tensor<4xf32>")),
            "m.mlir:2:20: %y is not defined\n%0 = stablehlo.abs %y : tensor<4xf32>\n"
            "                   ^");
  EXPECT_EQ(
      ErrorOf(Main("%0 = stablehlo.abs %x : tensor<5xf32> loc(\"f.py\":8:1)")),
      "m.mlir:2:1: stablehlo.abs gives f32[4], but the program declares f32[5] (from f.py:8)\n"
      "  %0 = stablehlo.abs %x : tensor<5xf32> loc(\"f.py\":8:1)");
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"%x = stablehlo.abs %x : tensor<4xf32>", "%x is already defined"},
      {"%0 = stablehlo.abs %x#1 : tensor<4xf32>", "%x has no result 1"},
      {"%0 = stablehlo.add %x : tensor<4xf32>", "stablehlo.add takes 2 operands, not 1"},
      {"%0 = stablehlo.iota : tensor<4xf32>", "needs the integer 'iota_dimension'"},
      {"%0 = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<?xf32>", "static shape, not f32[?]"},
      {"call @g() : () -> ()", "calls @g, which is not defined"},
      {"call @main(%x, %i) : (tensor<4xf32>, tensor<1xi32>) -> ()", "@main is recursive"},
      {"%0 = stablehlo.dynamic_iota %i, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>",
       "sizes that depend on data are not supported"},
      {"%0 = shape.shape_of %x : tensor<4xf32> -> tensor<1xindex>",
       "shape.shape_of is not supported"},
      {"\"stablehlo.infeed\"() : () -> ()", "stablehlo.infeed is not supported"},
      {"%0 = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, "
       "0.5>>",
       "stablehlo.uniform_quantize: quantized tensor types are not supported"},
      {"%0 = \"stablehlo.all_gather\"(%x) {replica_groups = dense<[[1, 1]]> : tensor<1x2xi64>, "
       "all_gather_dim = 0} : (tensor<4xf32>) -> tensor<8xf32>",
       "all-gather names device 1 twice"},
      {"%0 = stablehlo.custom_call @lapack_spotrf_ffi() : () -> tensor<f32>", "lacks operands"},
  };
  for (const auto& [op, cause] : cases) {
    EXPECT_THAT(ErrorOf(Main(op)), AllOf(StartsWith("m.mlir:2:"), HasSubstr(cause)));
  }
  EXPECT_THAT(ErrorOf("module attributes {mhlo.num_partitions = 9999 : i32} {}"),
              HasSubstr("a program runs on 1 to 4096 devices"));
  EXPECT_THAT(ErrorOf(""), HasSubstr("needs a function @main"));
  EXPECT_THAT(ErrorOf(Main(""), {{kF32, {5}}, {kS32, {1}}}),
              HasSubstr("the parameter x is f32[4], but was given f32[5]"));
}

TEST(StableHloTextTest, RefusesDeepNestingAndBlowUp) {
  for (std::string_view level : {"module {", "\"a.b\"() ({", "#a = [", "!a = tuple<"}) {
    const std::string_view again = level.substr(level.find('=') + 1);
    EXPECT_THAT(ErrorOf(absl::StrCat(level, Repeated(again, 100000))),
                HasSubstr("nests too deeply"));
  }
  const auto chain = [](int length, int calls) {
    std::string text = "func.func private @f0() { return }";
    for (int i = 1; i <= length; ++i) {
      absl::StrAppend(&text, "func.func ", i < length ? "private " : "", "@f", i, "() {",
                      Repeated(absl::StrCat("call @f", i - 1, "() : () -> ()\n"), calls),
                      "return }");
    }
    return text;
  };
  EXPECT_EQ(ErrorOf(chain(90, 1)), "");
  EXPECT_THAT(ErrorOf(chain(5000, 1)), HasSubstr("calls and regions nest too deeply"));
  EXPECT_THAT(ErrorOf(chain(60, 2)), HasSubstr("would grow by over"));
  std::string tuples = "!t0 = tensor<f32>\n";
  for (int i = 1; i <= 60; ++i)
    absl::SubstituteAndAppend(&tuples, "!t$0 = tuple<!t$1, !t$1>\n", i, i - 1);
  EXPECT_THAT(ErrorOf(tuples + "func.func @main(%a: !t60) { return }"),
              HasSubstr("would grow by over"));
}

TEST(StableHloTextTest, RefusesEveryTruncation) {
  const std::string text = ReadTestFile("artifacts/versions.mlir");
  for (size_t length = 0; length < text.rfind('}'); length += 3) {
    EXPECT_THAT(ErrorOf(text.substr(0, length)), StartsWith("m.mlir:")) << length;
  }
}

}  // namespace
}  // namespace braze
