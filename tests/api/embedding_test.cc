// The public C and C++ interfaces, through libbraze.so.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "braze/builder.h"

namespace braze {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

constexpr char kAccumulate[] = R"(
HloModule accumulate, input_output_alias={ {}: (0, {}, may-alias) }
ENTRY main {
  total = f32[3] parameter(0)
  step = f32[3] parameter(1)
  ROOT sum = f32[3] add(total, step)
})";

Program Accumulate(const Options& options = {}) {
  return *Compile(*Model::Parse(kAccumulate), options);
}

Value Constant(Builder& b, const Floats& values, const Dims& dims) {
  return b.Constant({values.data(), dims});
}

Floats Evaluate(Builder& b, Value result, const Options& options = {}) {
  const Array array = (*Compile(*b.Build({result}), options)->Run({}))[0];
  return {array.data<float>(), array.data<float>() + array.shape().size()};
}

TEST(EmbeddingTest, SavesAndLoads) {
  const Floats step = {1, 2, 3};
  const std::string path = testing::TempDir() + "accumulate.braze";
  ASSERT_TRUE(Accumulate({.frozen = {{1, Input(step.data(), {3})}}}).Save(path).ok());
  const Program loaded = *Compile(*Model::Load(path));
  EXPECT_EQ(loaded.recompile_reason(), "");
  const Array sum = (*loaded.Run({Input(step.data(), {3})}))[0];
  EXPECT_THAT(Floats(sum.data<float>(), sum.data<float>() + 3), ElementsAre(2, 4, 6));
  EXPECT_THAT(Compile(*Model::Load(path), {.threads = 255})->recompile_reason(), HasSubstr("255"));
}

TEST(EmbeddingTest, TypeNumbersNeverChange) {
  std::string names;
  for (braze_type type = 0; type <= BRAZE_TOKEN; ++type) (names += braze_type_name(type)) += " ";
  EXPECT_EQ(names,
            "pred s2 s4 s8 s16 s32 s64 u2 u4 u8 u16 u32 u64 f4e2m1fn f6e2m3fn f6e3m2fn f8e3m4 "
            "f8e4m3 f8e4m3fn f8e4m3fnuz f8e4m3b11fnuz f8e5m2 f8e5m2fnuz f8e8m0fnu bf16 f16 f32 f64 "
            "c64 c128 token ");
  EXPECT_EQ(braze_type_name(-1), nullptr);
  EXPECT_THAT((std::vector{TypeOf<int8_t>(), TypeOf<uint16_t>(), TypeOf<int32_t>(),
                           TypeOf<uint64_t>(), TypeOf<std::complex<double>>()}),
              ElementsAre(BRAZE_S8, BRAZE_U16, BRAZE_S32, BRAZE_U64, BRAZE_C128));
}

TEST(EmbeddingTest, RunsOnTheCallersMemoryAndLeavesInputsAlone) {
  const Floats x = {1, 2, 3};
  Floats y(3);
  ASSERT_TRUE(Accumulate().Run({{x.data(), {3}}, {x.data(), {3}}}, {{y.data(), {3}}}).ok());
  EXPECT_THAT(x, ElementsAre(1, 2, 3));
  EXPECT_THAT(y, ElementsAre(2, 4, 6));
}

TEST(EmbeddingTest, UpdatesADonatedInputInPlaceWithAFrozenCopy) {
  Floats step = {1, 2, 3};
  const Program program = Accumulate({.donate = true, .frozen = {{1, {step.data(), {3}}}}});
  step = {0, 0, 0};
  ASSERT_EQ(program.inputs().size(), 1);
  const Executable executable = *program.Specialize({program.inputs()[0].shape});
  ASSERT_EQ(executable.donations().size(), 1);
  EXPECT_EQ(executable.donations()[0].output, 0);
  Floats total = {10, 10, 10};
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(executable.Run({{total.data(), {3}}}, {{total.data(), {3}}}).ok());
  }
  EXPECT_THAT(total, ElementsAre(12, 14, 16));
}

TEST(EmbeddingTest, RefusesWrongArrays) {
  const Program program = Accumulate();
  Floats memory(12);
  const Input x = {memory.data(), {3}};
  const Output y = {memory.data() + 6, {3}};
  const auto error = [&](const Input& second, const Output& output) {
    return program.Run({x, second}, {output}).message();
  };
  EXPECT_THAT(error({memory.data(), {4}}, y), HasSubstr("step"));
  EXPECT_THAT(error({memory.data(), {-3}}, y), HasSubstr("input 1"));
  EXPECT_THAT(error({{99, {3}}, memory.data()}, y), HasSubstr("unknown type 99"));
  EXPECT_THAT(error({x.shape, nullptr}, y), HasSubstr("null"));
  EXPECT_THAT(error({x.shape, reinterpret_cast<char*>(memory.data()) + 1}, y),
              HasSubstr("aligned"));
  EXPECT_THAT(error(x, {memory.data() + 6, {2}}), HasSubstr("result 0 is f32[3]"));
  EXPECT_THAT(error(x, {memory.data() + 2, {3}}), HasSubstr("output 0 overlaps input"));
  EXPECT_THAT(error({memory.data() + 8, {3}}, y), HasSubstr("input 1 overlaps output 0"));
  EXPECT_EQ(program.Run({x}, {y}).code(), BRAZE_INVALID_ARGUMENT);
  EXPECT_EQ(program.Run({x, x}, {}).code(), BRAZE_INVALID_ARGUMENT);
  EXPECT_THAT(Model::Load("no/such/file").status().message(), HasSubstr("no/such/file"));
}

TEST(EmbeddingTest, ThreadsShareAProgram) {
  const Program program = Accumulate();
  std::vector<std::jthread> threads;
  for (const float value : {1, 2, 3, 4}) {
    threads.emplace_back([&program, x = Floats(3, value)] {
      for (int i = 0; i < 200; ++i) {
        EXPECT_EQ((*program.Run({{x.data(), {3}}, {x.data(), {3}}}))[0].data<float>()[2], 2 * x[0]);
      }
    });
  }
}

TEST(EmbeddingTest, BuildsViewsAndReductions) {
  Builder b;
  const Value x = b.Reshape(b.Convert(b.Iota({BRAZE_S32, {6}}, 0), BRAZE_F32), {2, 3});
  const Value zero = b.Scalar(BRAZE_F32, 0);
  const Value one = b.Scalar(BRAZE_S32, 1);
  const Value sums = b.Reduce("add", b.Transpose(x, {1, 0}), {1});
  EXPECT_EQ(sums.shape().ToString(), "f32[3]");
  const Value padded = b.Pad(b.Slice(sums, {0}, {3}, {2}), zero, {1}, {0}, {0});
  const Value moved = b.DynamicUpdateSlice(sums, b.DynamicSlice(padded, {one}, {1}), {one});
  const Value signs = b.Map("select", {b.Compare("GT", padded, zero), padded, zero - sums});
  EXPECT_THAT(Evaluate(b, b.Concatenate({sums * sums / sums, padded, moved, signs}, 0)),
              ElementsAre(3, 5, 7, 0, 3, 7, 3, 3, 7, -3, 3, 7));
}

TEST(EmbeddingTest, BuildsAConvolution) {
  Builder b;
  const Value y =
      b.Convolution(Constant(b, {1, 2, 3, 4, 5}, {1, 1, 5}), Constant(b, {10, 1}, {2, 1, 1}),
                    {"NCW,WIO,NWC", {2}, {1}, {0}, {1}});
  EXPECT_EQ(y.shape().ToString(), "f32[1,3,1]");
  EXPECT_THAT(Evaluate(b, y), ElementsAre(1, 23, 45));
}

TEST(EmbeddingTest, BuildsALoopThatCanBeInterrupted) {
  const Shape row = {BRAZE_F32, {3}};
  Builder b;
  const Value largest = b.Reduce("maximum", b.Parameter("x", row), {0});
  const Model small = *b.Build({b.Compare("LT", largest, b.Scalar(BRAZE_F32, 20))});
  const Value x = b.Parameter("x", row);
  const Model twice = *b.Build(b.Call(*Model::Parse(kAccumulate), {x, x}));
  const Model loop = *b.Build(b.While(small, twice, {b.Parameter("x", row)}));
  EXPECT_THAT(Evaluate(b, b.Call(loop, {Constant(b, {1, 2, 3}, {3})})[0]), ElementsAre(8, 16, 24));

  const Floats zeros(3);
  const Options options = {.interrupt = [](void* polls) {
    return ++*static_cast<int*>(polls) < 3 ? nullptr : braze_error_new(BRAZE_CANCELLED, "enough");
  }};
  const Executable endless = *Compile(loop, options)->Specialize({row});
  Floats result(3);
  int polls = 0;
  EXPECT_EQ(endless.Run({{zeros.data(), {3}}}, {{result.data(), {3}}}, &polls).code(),
            BRAZE_CANCELLED);
  EXPECT_EQ(polls, 3);
}

TEST(EmbeddingTest, TheFirstErrorOfABuilderSticks) {
  Builder b;
  const auto error = [&](Value bad) {
    return b.Build({b.MatMul(bad + bad, bad)}).status().message();
  };
  const auto x = [&] { return b.Parameter("x", {BRAZE_F32, {2, 3}}); };
  Builder other;
  EXPECT_THAT(error(b.Map("dot", {x(), x()})), HasSubstr("not an elementwise op"));
  EXPECT_THAT(error(b.Map("add", {x()})), HasSubstr("add"));
  EXPECT_THAT(error(b.Reshape(x(), {7})), HasSubstr("reshape"));
  EXPECT_THAT(error(b.Transpose(x(), {0, 5})), HasSubstr("transpose"));
  EXPECT_THAT(error(b.Slice(x(), {0}, {1, 1}, {})), HasSubstr("slice"));
  EXPECT_THAT(error(b.Reduce("power", x(), {0})), HasSubstr("power"));
  EXPECT_THAT(error(b.Convolution(x(), x())), HasSubstr("spatial axes"));
  EXPECT_THAT(error(x() + other.Scalar(BRAZE_F32, 1)), HasSubstr("not a value of this builder"));
  EXPECT_THAT(error(x()), HasSubstr("dot"));
}

TEST(EmbeddingTest, CallsTheHostAndThenReleasesIt) {
  const auto factor = std::make_shared<float>(3);
  {
    Builder b;
    const Model model =
        *b.Build(b.CustomCall("scale", {b.Parameter("x", {BRAZE_F32, {}})}, {{BRAZE_F32, {}}}));
    EXPECT_EQ(Compile(model).status().code(), BRAZE_UNIMPLEMENTED);
    const auto scale = [factor](const braze_call& call) {
      const float x = *static_cast<float*>(call.operands[0].data);
      *static_cast<float*>(call.results[0].data) = x * *factor;
      return x < 0 ? Status(BRAZE_INVALID_ARGUMENT, "negative") : Status();
    };
    const Program program = *Compile(model, {.custom_calls = {{"scale", scale}}});
    const Floats x = {2, -2};
    EXPECT_EQ(*(*program.Run({{x.data(), {}}}))[0].data<float>(), 6);
    EXPECT_THAT(program.Run({{&x[1], {}}}).status().message(), HasSubstr("negative"));
  }
  EXPECT_EQ(factor.use_count(), 1);
}

}  // namespace
}  // namespace braze
