// Replicated programs, compiled and run on several devices, against the evaluator.
#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "api/compile.h"
#include "compiler/evaluator/evaluator.h"
#include "compiler/import/hlo/parser.h"
#include "compiler/ir/printer.h"
#include "runtime/status.h"
#include "tests/support/pass_test.h"

namespace braze {
namespace {

using ::testing::HasSubstr;

// `T` stands for the element type.
std::string OnSixDevices(std::string_view rest, std::string_view type = "f32") {
  return absl::StrReplaceAll(absl::StrCat(R"(HloModule m, replica_count=6
    sum { a = T[] parameter(0)  b = T[] parameter(1)  ROOT c = T[] add(a, b) }
    most { a = T[] parameter(0)  b = T[] parameter(1)  ROOT c = T[] maximum(a, b) }
    last { a = T[] parameter(0)  ROOT b = T[] parameter(1) }
    )",
                                          rest),
                             {{"T[", absl::StrCat(type, "[")}});
}

absl::Status CompareWithEvaluator(const std::string& hlo) {
  BRAZE_ASSIGN_OR_RETURN(const Module module, ParseHlo(hlo, "m.hlo"));
  // What is printed means the same.
  BRAZE_ASSIGN_OR_RETURN(const Module printed, ParseHlo(ToString(module), "printed.hlo"));
  for (const int threads : {1, 4, 13}) {
    BRAZE_ASSIGN_OR_RETURN(
        const auto executable,
        Compile(printed, {.threads = threads, .verify = true, .guard_pages = true}));
    for (const uint64_t seed : {0, 1}) {
      const std::vector<Tensor> arguments = RandomArguments(*module.entry, seed, {});
      BRAZE_ASSIGN_OR_RETURN(const auto actual, executable->Run(arguments));
      BRAZE_ASSIGN_OR_RETURN(const auto expected, Evaluate(*module.entry, arguments));
      BRAZE_RETURN_IF_ERROR(CompareTensors(actual, expected));
    }
  }
  return absl::OkStatus();
}

TEST(CollectivesTest, MatchTheEvaluatorInEveryKindOfType) {
  constexpr std::string_view kAll = R"(
    x = T[6,6,37] parameter(0)
    a = T[6,6,37] all-reduce(x), to_apply=sum
    b = T[6,6,37] all-reduce(x), replica_groups={{4,0},{1},{5,3,2}}, to_apply=sum
    c = T[6,6,37] all-reduce(x), replica_groups=[2,3]<=[3,2]T(1,0), to_apply=most
    d = T[6,6,37] all-reduce(x), replica_groups={{4,0,1},{5,3,2}}, to_apply=last
    e = T[6,1,37] reduce-scatter(x), dimensions={1}, to_apply=sum
    f = T[2,6,37] reduce-scatter(x), replica_groups=[2,3]<=[6], dimensions={0}, to_apply=most
    g = T[6,6,74] all-gather(x), replica_groups=mesh['i'=2,'j'=3] {'i'}, dimensions={2}
    h = T[6,6,37] all-to-all(x), replica_groups={{4,0,1},{5,3,2}}, dimensions={1}
    i = (T[6,6,37], T[6,6,37]) all-to-all(x, a), replica_groups=[3,2]<=[6]
    j = T[6,6,37] collective-broadcast(x), replica_groups={{2,0},{3,4}}
    k = T[6,6,37] collective-permute(x), source_target_pairs={{1,0},{2,1},{0,5},{3,3}}
    ROOT all = (T[6,6,37], T[6,6,37], T[6,6,37], T[6,6,37], T[6,1,37], T[2,6,37], T[6,6,74],
        T[6,6,37], (T[6,6,37], T[6,6,37]), T[6,6,37], T[6,6,37]) tuple(a, b, c, d, e, f, g, h, i, j, k))";
  for (std::string_view type : {"f32", "f64", "s64", "s8", "pred", "c64"}) {
    EXPECT_EQ(CompareWithEvaluator(OnSixDevices(kAll, type)), absl::OkStatus()) << type;
  }
}

TEST(CollectivesTest, GroupsLoopEachAsOftenAsItLikes) {
  EXPECT_EQ(CompareWithEvaluator(OnSixDevices(R"(
    goes_on {
      i = u32[] parameter(0)  x = T[300] parameter(1)  y = T[300] parameter(2)
      id = u32[] replica-id()
      two = u32[] constant(2)
      pair = u32[] divide(id, two)
      ROOT more = pred[] compare(i, pair), direction=LE
    }
    shared { x = T[300] parameter(0)  ROOT y = T[300] all-reduce(x), replica_groups=[3,2]<=[6], to_apply=sum }
    own { x = T[300] parameter(0)  ROOT y = T[300] negate(x) }
    step {
      i = u32[] parameter(0)  x = T[300] parameter(1)  y = T[300] parameter(2)
      one = u32[] constant(1)
      next = u32[] add(i, one)
      branch = s32[] convert(i)
      z = T[300] conditional(branch, x), branches={shared, own, shared}
      ROOT carried = (u32[], T[300], T[300]) tuple(next, y, z)
    }
    ENTRY main {
      x = T[300] parameter(0)  y = T[300] parameter(1)
      zero = u32[] constant(0)
      ROOT loop = (u32[], T[300], T[300]) while(zero, x, y), condition=goes_on, body=step
    })")),
            absl::OkStatus());
}

TEST(CollectivesTest, RefusesGroupsThatCannotMeet) {
  const auto error = [](std::string_view op) {
    const std::string hlo = OnSixDevices(absl::StrCat("x = T[6] parameter(0)  ROOT y = ", op));
    return std::string(CompareWithEvaluator(hlo).message());
  };
  EXPECT_THAT(error("T[6] all-reduce(x), replica_groups={{0,1}}, to_apply=sum"),
              HasSubstr("name 2 of the 6 devices"));
  EXPECT_THAT(error("T[6] all-reduce(x), replica_groups={{0,6}}, to_apply=sum"),
              HasSubstr("there is no replica 6"));
  EXPECT_THAT(error("T[12] all-gather(x), dimensions={0}"),
              HasSubstr("all-gather gives f32[36], but is declared as f32[12]"));
  EXPECT_THAT(error("T[6] collective-permute(x), source_target_pairs={{0,1},{2,1}}"),
              HasSubstr("names device 1 twice"));
}

class ShareUniformWorkTest : public PassTest {
 protected:
  ShareUniformWorkTest() : PassTest({"share-uniform-work"}) {}

  static std::string Update(std::string_view result_tiles) {
    return absl::StrCat(R"(
      sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
      body {
        w = f32[8] parameter(0)  x = f32[8] parameter(1)
        own = f32[8] multiply(w, x)
        all = f32[8] all-reduce(own), to_apply=sum
        ROOT next = f32[8] divide(w, all)
      }
      ENTRY main {
        w = f32[8] parameter(0)  x = f32[24] parameter(1)
        ROOT next = )",
                        result_tiles == "{1},{0,0,0}" ? "f32[8]" : "f32[24]",
                        R"( manual(w, x), partitions=3, devices={0,1,2}, to_apply=body,
            operand_tiles={{1},{0,0,0},{3},{2,0,1}}, result_tiles={)",
                        result_tiles, "} }");
  }
};

TEST_F(ShareUniformWorkTest, AReplicatedUpdateRunsOnce) {
  ExpectRewrite(Update("{1},{0,0,0}"), "CHECK-NOT: all-reduce\nCHECK: manual(\nCHECK: divide(");
}

TEST_F(ShareUniformWorkTest, ACopyForEachDeviceStays) {
  ExpectRewrite(Update("{3},{0,1,2}"), "CHECK: all-reduce(\nCHECK: divide(\nCHECK: manual(");
}

}  // namespace
}  // namespace braze
