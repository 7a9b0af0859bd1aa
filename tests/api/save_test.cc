#include "api/save.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "api/file.h"
#include "api/saved/saved_code.h"
#include "compiler/ir/builder.h"
#include "runtime/status.h"
#include "tests/support/tensors.h"

namespace braze {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ProgramPtr = std::shared_ptr<const Program>;

constexpr char kSum[] = "x = f32[2] parameter(0)\nw = f32[2] parameter(1)\nr = f32[2] add(x, w)";
constexpr char kProduct[] =
    "x = f32[2] parameter(0)\nw = f32[2] parameter(1)\nr = f32[2] multiply(x, w)";

// Kernels, a loop of steps, a contraction with an epilogue, and library routines.
constexpr char kVaried[] = R"(
  less {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT r = pred[] compare(a, b), direction=LT
  }
  condition {
    i = s32[] parameter(0)
    x = f32[64,128] parameter(1)
    w = f32[128,128] parameter(2)
    n = s32[] constant(3)
    ROOT r = pred[] compare(i, n), direction=LT
  }
  body {
    i = s32[] parameter(0)
    x = f32[64,128] parameter(1)
    w = f32[128,128] parameter(2)
    one = s32[] constant(1)
    next = s32[] add(i, one)
    product = f32[64,128] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    wave = f32[64,128] sine(product)
    sorted = f32[64,128] sort(wave), dimensions={1}, to_apply=less
    ROOT r = (s32[], f32[64,128]) tuple(next, sorted)
  }
  ENTRY main {
    x = f32[64,128] parameter(0)
    w = f32[128,128] parameter(1)
    zero = s32[] constant(0)
    loop = (s32[], f32[64,128]) while(zero, x, w), condition=condition, body=body
    y = f32[64,128] get-tuple-element(loop), index=1
    ROOT spectrum = c64[64,65] fft(y), fft_type=RFFT, fft_length={128}
  })";

Tensor Pair(double a, double b) { return MakeTensor({ElementType::kF32, {2}}, {a, b}); }

ProgramPtr Create(const absl::StatusOr<Model>& model, ProgramOptions options = {}) {
  return Program::Create(model.value(), std::move(options)).value();
}

std::string Path() { return testing::TempDir() + "model.braze"; }

std::string Saved(const Program& program) {
  EXPECT_EQ(Save(program, Path()), absl::OkStatus());
  return ReadFile(Path()).value();
}

std::vector<double> Call(const Program& program, const std::vector<Tensor>& arguments) {
  return Numbers(program.Run(arguments).value()[0]);
}

// Its code adds the frozen pair {3, 4}, and its source multiplies by it.
std::string Chimera() {
  const ProgramPtr program = Create(Model::Parse(kSum), {.frozen = {{1, Pair(3, 4)}}});
  const std::vector<Shape> shapes = {Pair(0, 0).shape()};
  saved::Records records;
  program->model().RecordSignature(records);
  saved::RecordOptions(program->options().compile, records);
  records[saved::KeyOfInputs(shapes, false)] =
      saved::RecordOf(*program->Specialize(shapes).value());
  const saved::Portable portable{.source = *Model::Parse(kProduct)->source(),
                                 .frozen = program->options().frozen,
                                 .shapes = {shapes}};
  std::string bytes;
  const auto append = [&](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  };
  EXPECT_EQ(saved::Write(portable, records, append), absl::OkStatus());
  return bytes;
}

// Gives a file with the data of one block the checksums that go with its other bytes.
std::string Resealed(std::string file) {
  uint64_t data_bytes = 0;
  std::memcpy(&data_bytes, &file[24], sizeof data_bytes);
  const size_t data_start = file.size() - data_bytes;
  const auto seal = [&](size_t at, size_t begin, size_t end) {
    const uint32_t checksum = saved::Checksum(std::string_view(file).substr(begin, end - begin));
    std::memcpy(&file[at], &checksum, sizeof checksum);
  };
  seal(32, data_start, file.size());
  seal(12, 16, data_start);
  return file;
}

std::string OfAnotherBuild(std::string file) {
  const std::string id = saved::Target().substr(std::strlen("build "), 8);
  file[file.find(id)] = 'x';
  return Resealed(file);
}

TEST(SaveTest, GivesTheSameBitsToAllThreads) {
  const Tensor weight = RandomTensor({ElementType::kF32, {128, 128}}, 1);
  const std::vector<Tensor> arguments = {RandomTensor({ElementType::kF32, {64, 128}}, 2)};
  const ProgramPtr program = Create(Model::Parse(kVaried), {.frozen = {{1, weight}}});
  const std::vector<Tensor> expected = program->Run(arguments).value();
  const std::string file = Saved(*program);
  EXPECT_LT(file.size(), 2 * weight.shape().bytes());

  const ProgramPtr loaded = Create(Model::Load(Path()));
  EXPECT_THAT(loaded->recompile_reason(), IsEmpty());
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(CompareTensors(loaded->Run(arguments).value(), expected, 0), absl::OkStatus());
    });
  }
}

TEST(SaveTest, RunsTheSavedCodeOnlyWhereItServes) {
  const std::string file = Chimera();
  EXPECT_THAT(Call(*Create(Model::Parse(file)), {Pair(5, 6)}), ElementsAre(8, 10));
  EXPECT_THAT(Call(*Create(Model::Parse(file), {.frozen = {{1, Pair(3, 4)}}}), {Pair(5, 6)}),
              ElementsAre(8, 10));

  const auto expect_recompiled = [](const ProgramPtr& program, const char* reason) {
    EXPECT_THAT(program->recompile_reason(), HasSubstr(reason));
    EXPECT_THAT(Call(*program, {Pair(5, 6)}), ElementsAre(15, 24));
  };
  expect_recompiled(Create(Model::Parse(OfAnotherBuild(file))), "another build");
  expect_recompiled(Create(Model::Parse(file), {{.threads = DefaultThreadCount() + 1}}), "thread");
  expect_recompiled(Create(Model::Parse(file), {{.precision = Precision::kBf16}}), "options");
  EXPECT_THAT(Call(*Create(Model::Parse(file), {.frozen = {{1, Pair(1, 2)}}}), {Pair(5, 6)}),
              ElementsAre(5, 12));
}

TEST(SaveTest, TellsStagesByAllButTheirNames) {
  const auto key = [](const char* name, const char* slice, int number) {
    const std::string text =
        absl::StrCat(name, " = f32[4] parameter(0)\ns = f32[2] slice(", name, "), slice={[", slice,
                     "]}\nc = f32[2] constant({1, ", number, "})\nr = f32[2] add(s, c)");
    return saved::KeyOfStage(*Model::Parse(text)->Import({{ElementType::kF32, {4}}})->entry);
  };
  EXPECT_EQ(key("x", "0:2", 2), key("y", "0:2", 2));
  EXPECT_NE(key("x", "0:2", 2), key("x", "1:3", 2));
  EXPECT_NE(key("x", "0:2", 2), key("x", "0:2", 3));
}

TEST(SaveTest, PrintsAModelThatHasNoSource) {
  const Tensor weight = RandomTensor({ElementType::kF32, {256, 256}}, 1);
  Builder b;
  const Value x = b.Parameter({ElementType::kF32, {8, 256}}, "an input");
  const Value y = b.MatMul(x, b.Constant(weight));
  const ProgramPtr program = Create(Model(Module{std::move(b).Build({y}).value()}));
  const std::vector<Tensor> arguments = {RandomTensor({ElementType::kF32, {8, 256}}, 2)};
  const std::vector<Tensor> expected = program->Run(arguments).value();
  const std::string file = Saved(*program);
  EXPECT_LT(file.size(), 1.25 * weight.shape().bytes());
  for (const std::string& bytes : {file, OfAnotherBuild(file)}) {
    const ProgramPtr loaded = Create(Model::Parse(bytes));
    ASSERT_EQ(loaded->inputs().size(), 1);
    EXPECT_EQ(loaded->inputs()[0].name, "an input");
    EXPECT_EQ(CompareTensors(loaded->Run(arguments).value(), expected), absl::OkStatus());
  }
}

TEST(SaveTest, RefusesEveryChangedBitAndEveryOtherLength) {
  const std::string file = Chimera();
  for (size_t i = 0; i < file.size(); ++i) {
    std::string changed = file;
    changed[i] = static_cast<char>(changed[i] ^ (1 << i % 8));
    EXPECT_FALSE(Model::Parse(changed).ok()) << i;
    EXPECT_FALSE(Model::Parse(file.substr(0, i)).ok()) << i;
  }
  EXPECT_THAT(Model::Parse(file.substr(0, 100), "m").status().message(),
              testing::MatchesRegex("m: the file is damaged: it has 100 bytes.*truncated"));
  EXPECT_THAT(Model::Parse(file + "!").status().message(), HasSubstr("damaged"));
}

TEST(SaveTest, RefusesNewerFiles) {
  std::string file = Chimera();
  file[8] = 2;
  EXPECT_THAT(Model::Parse(file).status().message(), HasSubstr("version 2, from a newer release"));
  file[8] = 1;
  // The release's first digit.
  file[37] = '9';
  EXPECT_THAT(Model::Parse(Resealed(file)).status().message(), HasSubstr("a newer release than"));
}

// Checksums do not stop a faulty writer.
TEST(SaveTest, SurvivesAnyPortablePart) {
  const std::string file = OfAnotherBuild(Chimera());
  int refused = 0;
  for (size_t i = 36; i < file.size(); ++i) {
    for (const char byte : {'\x00', '\x03', '\x7f', '\xff'}) {
      std::string changed = file;
      changed[i] = byte;
      const absl::StatusOr<Model> model = Model::Parse(Resealed(changed));
      refused += !model.ok() || !Program::Create(*model).ok() ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(WriteAtomicallyTest, AFailureLeavesTheOldFile) {
  std::ofstream(Path()) << "old";
  const absl::Status status = WriteAtomically(Path(), [](ByteSink sink) {
    BRAZE_RETURN_IF_ERROR(sink("new"));
    EXPECT_EQ(ReadFile(Path()).value(), "old");
    return Internal("stopped");
  });
  EXPECT_EQ(status.message(), "stopped");
  EXPECT_EQ(ReadFile(Path()).value(), "old");
}

}  // namespace
}  // namespace braze
