// Runs one node as a library routine, on several thread counts, beside the evaluator.
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/evaluator/evaluator.h"
#include "compiler/import/hlo/parser.h"
#include "compiler/plan/lowering.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tests/support/tensors.h"

namespace braze {
namespace {

using absl::Substitute;
using Tensors = std::vector<Tensor>;

GraphPtr Parse(std::string_view hlo) { return ParseHlo(hlo, "test.hlo").value().entry; }

// The graph is its last node, on its parameters.
Tensors RunRoutine(const Graph& graph, const Tensors& arguments, int threads) {
  const Node& node = graph.nodes().back();
  const std::shared_ptr<Routine> routine =
      LowerToLibrary(node, {.threads = threads}).value().Build(nullptr).value();
  EXPECT_EQ(routine->Prepare(), absl::OkStatus());
  std::vector<void*> buffers;
  for (const Tensor& argument : arguments) buffers.push_back(argument.data());
  Tensors results;
  for (const Shape& shape : node.shapes) {
    buffers.push_back(results.emplace_back(Tensor::Allocate(shape).value()).data());
    std::memset(buffers.back(), 0xff, shape.bytes());
  }
  const int64_t stride = RoundUp(routine->scratch_bytes(), kBufferAlignment);
  const auto scratch = Storage::Allocate((stride * threads) + 1).value();
  std::memset(scratch->data(), 0xff, (stride * threads) + 1);
  EXPECT_EQ(routine->Run({buffers.data(), nullptr, scratch->data(), stride, threads, nullptr, {}}),
            absl::OkStatus());
  EXPECT_EQ(scratch->data()[stride * threads], std::byte{0xff});
  return results;
}

void ExpectResults(const Graph& graph, const Tensors& arguments, const Tensors& expected,
                   std::optional<double> tolerance) {
  for (const int threads : {1, 3, 16}) {
    const Tensors results = RunRoutine(graph, arguments, threads);
    EXPECT_EQ(CompareTensors(results, expected, tolerance), absl::OkStatus())
        << threads << " threads";
    EXPECT_EQ(CompareTensors(RunRoutine(graph, arguments, threads), results, 0), absl::OkStatus());
  }
}

// `diagonal`, unless it is 0, replaces that of the first argument's square matrices.
void Check(const std::string& hlo, std::optional<double> tolerance = std::nullopt,
           const RandomOptions& random = {}, double diagonal = 0) {
  SCOPED_TRACE(hlo);
  const GraphPtr graph = Parse(hlo);
  Tensors arguments = RandomArguments(*graph, 1, random);
  if (diagonal != 0) {
    const Shape shape = arguments[0].shape();
    const int64_t order = shape.dims.back();
    const int parts = IsComplex(shape.type) ? 2 : 1;
    std::vector<double> numbers = Numbers(arguments[0]);
    for (int64_t row = 0; row < shape.size() / order; ++row) {
      numbers[parts * (row * order + row % order)] = diagonal;
    }
    arguments[0] = MakeTensor(shape, numbers);
  }
  ExpectResults(*graph, arguments, Evaluate(*graph, arguments).value(), tolerance);
}

template <typename Body>
void ForEachInstructionSet(const Body& body) {
  for (const int64_t best : {HWY_SSE2, HWY_AVX2, HWY_AVX3}) {
    // Better targets have lower bits.
    hwy::DisableTargets(best - 1);
    body();
  }
  hwy::DisableTargets(0);
}

TEST(SortTest, ManyShortRowsAndOneHugeRow) {
  for (const char* dims : {"1,1", "300,5", "7,300", "1,50001", "2,30000"}) {
    for (const int64_t limit : {int64_t{2}, int64_t{1} << 62}) {
      const RandomOptions random = {.integer_limit = limit, .specials = 0.001};
      for (const char* type : {"u32", "u64"}) {
        Check(Substitute("k = $0[$1] parameter(0)\nr = $0[$1] sort(k), dimensions={1}, keys=1",
                         type, dims),
              0, random);
      }
      Check(Substitute(R"(
        a = u64[$0] parameter(0)
        b = u32[$0] parameter(1)
        c = f16[$0] parameter(2)
        d = s8[$0] parameter(3)
        r = (u64[$0], u32[$0], f16[$0], s8[$0]) sort(a, b, c, d), dimensions={1}, keys=2)",
                       dims),
            0, random);
    }
  }
}

TEST(TopKTest, TiesAndSpecialValues) {
  ForEachInstructionSet([] {
    for (const char* type : {"f32", "f64", "s32", "u64"}) {
      for (const auto& [length, k] : {std::pair{1, 1}, {9, 9}, {70, 1}, {3001, 40}, {900, 400}}) {
        for (const bool largest : {true, false}) {
          Check(
              Substitute(
                  "x = $0[3,$1] parameter(0)\nr = ($0[3,$2], s32[3,$2]) topk(x), k=$2, largest=$3",
                  type, length, k, largest),
              0, {.specials = 0.01});
        }
      }
    }
  });
}

void CheckFfts(int64_t batch, const Dims& lengths) {
  Dims halved = lengths;
  halved.back() = halved.back() / 2 + 1;
  for (const auto& [real, complex] : {std::pair{"f32", "c64"}, {"f64", "c128"}}) {
    const auto check = [&](const char* kind, const char* from, const Dims& in, const char* to,
                           const Dims& out) {
      Check(Substitute(
                "x = $0[$1,$2] parameter(0)\nr = $3[$1,$4] fft(x), fft_type=$5, fft_length={$6}",
                from, batch, absl::StrJoin(in, ","), to, absl::StrJoin(out, ","), kind,
                absl::StrJoin(lengths, ",")),
            real == std::string_view("f32") ? 1e-6 : 1e-14);
    };
    check("FFT", complex, lengths, complex, lengths);
    check("IFFT", complex, lengths, complex, lengths);
    check("RFFT", real, lengths, complex, halved);
    check("IRFFT", complex, halved, real, lengths);
  }
}

TEST(FftTest, EveryKindOfLength) {
  ForEachInstructionSet([] {
    for (const int64_t length : {1, 2, 3, 4, 5, 7, 8, 16, 22, 60, 61, 67, 134, 256}) {
      CheckFfts(1, {length});
      CheckFfts(19, {length});
    }
  });
}

TEST(FftTest, SeveralAxesAndLargeBatches) {
  CheckFfts(2, {6, 35});
  CheckFfts(1, {67, 20});
  CheckFfts(3, {4, 9, 10});
  CheckFfts(1, {64, 128});
  CheckFfts(3001, {12});
}

// Too long for the evaluator: an impulse has a known spectrum.
TEST(FftTest, LongRows) {
  for (const int64_t length : {4096, 30000, 10007, 65536}) {
    const Shape shape = {ElementType::kC128, {length}};
    constexpr int64_t kPlace = 1237;
    std::vector<double> impulse(2 * length);
    std::vector<double> spectrum;
    impulse[2 * kPlace] = 1;
    for (int64_t k = 0; k < length; ++k) {
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(k * kPlace % length) / length;
      spectrum.insert(spectrum.end(), {std::cos(angle), std::sin(angle)});
    }
    constexpr std::string_view kFft =
        "x = c128[$0] parameter(0)\nr = c128[$0] fft(x), fft_type=$1, fft_length={$0}";
    ExpectResults(*Parse(Substitute(kFft, length, "FFT")), {MakeTensor(shape, impulse)},
                  {MakeTensor(shape, spectrum)}, 1e-14);
    ExpectResults(*Parse(Substitute(kFft, length, "IFFT")), {MakeTensor(shape, spectrum)},
                  {MakeTensor(shape, impulse)}, 1e-14);
  }
}

TEST(FftTest, ALengthPastTheLimitIsRefused) {
  const GraphPtr graph = Parse(R"(x = c64[1000000000] parameter(0)
    r = c64[1000000000] fft(x), fft_type=FFT, fft_length={1000000000})");
  EXPECT_THAT(LowerToLibrary(graph->nodes().back(), {}).status().message(),
              testing::HasSubstr("exceeds the limit of 268435456"));
}

constexpr const char* kBlasTypes[] = {"f32", "f64", "c64", "c128"};

TEST(BlasTest, DotsInEveryLayout) {
  for (const char* type : {"f64", "c64"}) {
    for (const auto& [lhs, lhs_axes] : {std::pair{"2,70,33", "0}, lhs_contracting_dims={2"},
                                        {"33,2,70", "1}, lhs_contracting_dims={0"}}) {
      for (const auto& [rhs, rhs_axes] : {std::pair{"2,33,90", "0}, rhs_contracting_dims={1"},
                                          {"90,2,33", "1}, rhs_contracting_dims={2"}}) {
        Check(Substitute(R"(
          a = $0[$1] parameter(0)
          b = $0[$2] parameter(1)
          r = $0[2,70,90] dot(a, b), lhs_batch_dims={$3}, rhs_batch_dims={$4})",
                         type, lhs, rhs, lhs_axes, rhs_axes));
      }
    }
  }
}

TEST(BlasTest, LongSumsAreShared) {
  Check(R"(
    a = f64[9001,12] parameter(0)
    b = f64[9001,20] parameter(1)
    r = f64[12,20] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0})");
}

TEST(BlasTest, Cholesky) {
  for (const char* type : kBlasTypes) {
    for (const char* dims : {"50,9,9", "1,65,65", "1,270,270"}) {
      const std::string hlo =
          Substitute("a = $0[$1] parameter(0)\nr = $0[$1] cholesky(a), lower=true", type, dims);
      Check(hlo, std::nullopt, {}, 60);
      Check(hlo, std::nullopt, {}, 3.5);
      Check(hlo, std::nullopt, {}, NAN);
    }
  }
}

TEST(BlasTest, TriangularSolves) {
  for (const char* type : {"f32", "c128"}) {
    for (const char* transposition : {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}) {
      for (int flags = 0; flags < 8; ++flags) {
        const bool left_side = (flags & 1) != 0;
        for (const int count : {1, 131}) {
          Check(Substitute(R"(
            a = $0[2,75,75] parameter(0)
            b = $0[2,$1,$2] parameter(1)
            r = $0[2,$1,$2] triangular-solve(a, b), left_side=$3, lower=$4, unit_diagonal=$5, transpose_a=$6)",
                           type, left_side ? 75 : count, left_side ? count : 75, left_side,
                           (flags & 2) != 0, (flags & 4) != 0, transposition),
                std::nullopt, {.low = -0.1, .high = 0.1}, 2);
        }
      }
    }
  }
}

TEST(BlasTest, Lu) {
  for (const char* type : {"f64", "c128"}) {
    for (const auto& [matrices, pivots] : {std::pair{"40,9,9", "40,9"},
                                           {"270,270", "270"},
                                           {"200,70", "70"},
                                           {"70,200", "70"},
                                           {"10,100", "10"},
                                           {"100,10", "10"}}) {
      Check(Substitute("a = $0[$1] parameter(0)\nr = ($0[$1], s32[$2]) lu(a)", type, matrices,
                       pivots));
    }
  }
}

TEST(BlasTest, StartsNoThreads) {
  Check("a = f64[200,200] parameter(0)\nr = (f64[200,200], s32[200]) lu(a)");
  int others = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    others += name == "braze-worker" ? 0 : 1;
  }
  EXPECT_EQ(others, 1);
}

TEST(CustomCallTest, AnUnknownOneIsRefusedByNameAndPlace) {
  const GraphPtr graph =
      Parse("x = f32[2] parameter(0)\nr = f32[2] custom-call(x), custom_call_target=\"mystery\"");
  const Node& call = graph->nodes().back();
  EXPECT_THAT(AtOrigin(call, LowerToLibrary(call, {}).value().Build(nullptr).status()).message(),
              testing::ContainsRegex("test.hlo:2:.*unknown custom call \"mystery\""));
}

}  // namespace
}  // namespace braze
