// Programs for several devices, with values worked out from StableHLO's specification.
#include "absl/strings/str_replace.h"
#include "tests/compiler/import/stablehlo/support.h"

namespace braze {
namespace {

using ::testing::HasSubstr;

// Device d of two replicas with two partitions has x = {10 d, 10 d + 1}.
std::vector<double> OnFourDevices(std::string_view op, std::string_view type = "tensor<2xi32>") {
  const std::string text = absl::StrReplaceAll(R"(
    module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {
      func.func @main(%x: tensor<2xi32>) -> TYPE {
        %y = OP : (tensor<2xi32>) -> TYPE
        return %y : TYPE
      }
    })",
                                               {{"OP", op}, {"TYPE", type}});
  const auto module = Import(absl::StrReplaceAll(
      text, {{"CHANNEL", "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"},
             {"BOTH", "replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>"},
             {"SUM", R"(({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
                           %c = stablehlo.add %a, %b : tensor<i32>
                           stablehlo.return %c : tensor<i32> }))"}}));
  std::vector<int32_t> x = {0, 1, 10, 11, 20, 21, 30, 31};
  const auto results =
      module.ok()
          ? Evaluate(*module->entry, {Tensor::Borrow({ElementType::kS32, {4, 2}}, x.data())})
          : module.status();
  EXPECT_EQ(results.status(), absl::OkStatus());
  return results.ok() ? Numbers((*results)[0]) : std::vector<double>();
}

TEST(StableHloDevicesTest, GroupsNameReplicasPartitionsOrDevices) {
  using Row = std::vector<double>;
  EXPECT_EQ(OnFourDevices(R"("stablehlo.all_reduce"(%x) SUM {BOTH})"),
            (Row{20, 22, 40, 42, 20, 22, 40, 42}));
  EXPECT_EQ(OnFourDevices(R"("stablehlo.all_reduce"(%x) SUM {BOTH, CHANNEL})"),
            (Row{60, 64, 60, 64, 60, 64, 60, 64}));
  EXPECT_EQ(OnFourDevices(R"("stablehlo.reduce_scatter"(%x) SUM {scatter_dimension = 0, CHANNEL,
      use_global_device_ids, replica_groups = dense<[[3, 0], [1, 2]]> : tensor<2x2xi64>})",
                          "tensor<1xi32>"),
            (Row{32, 30, 32, 30}));
  EXPECT_EQ(OnFourDevices(R"("stablehlo.all_to_all"(%x) {BOTH, CHANNEL, split_dimension = 0,
      concat_dimension = 0, split_count = 2})"),
            (Row{0, 10, 1, 11, 20, 30, 21, 31}));
  EXPECT_EQ(OnFourDevices(R"("stablehlo.collective_broadcast"(%x) {BOTH})"),
            (Row{0, 1, 10, 11, 0, 1, 10, 11}));
  EXPECT_EQ(OnFourDevices(R"("stablehlo.collective_permute"(%x) {CHANNEL,
      source_target_pairs = dense<[[1, 0]]> : tensor<1x2xi64>})"),
            (Row{10, 11, 0, 0, 30, 31, 0, 0}));
}

constexpr char kManual[] = R"(
  module attributes {mhlo.num_partitions = 4 : i32} {
    sdy.mesh @mesh = <["a"=2, "b"=2], device_ids=[3, 1, 2, 0]>
    func.func @main(%x: tensor<4xi32> {sdy.sharding = #sdy.sharding<@mesh, [{"a", ?}p1], replicated={"b"}>}) -> tensor<8xi32> {
      %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"b", "a"}]>] out_shardings=[<@mesh, [{"a", "b"}]>]
          manual_axes={"a", "b"} (%tile: tensor<1xi32>) {
        %both = "stablehlo.all_gather"(%tile) <{all_gather_dim = 0 : i64, use_global_device_ids,
            replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "b">]>
          }> : (tensor<1xi32>) -> tensor<2xi32>
        sdy.return %both : tensor<2xi32>
      } : (tensor<4xi32>) -> tensor<8xi32>
      %z = sdy.sharding_constraint %y <@mesh, [{"a"}]> : tensor<8xi32>
      return %z : tensor<8xi32>
    }
  })";

TEST(StableHloDevicesTest, ReadsManualComputationsFromText) {
  std::vector<int32_t> x = {5, 6, 7, 8};
  EXPECT_EQ(ResultsOf(kManual, {Tensor::Borrow({ElementType::kS32, {4}}, x.data())}),
            (Rows{{5, 7, 5, 7, 6, 8, 6, 8}}));
}

TEST(StableHloDevicesTest, RefusesShardingsThatMakeNoSense) {
  const auto error = [](std::string_view old, std::string_view changed) {
    return ErrorOf(absl::StrReplaceAll(kManual, {{old, changed}}));
  };
  EXPECT_THAT(error("{\"b\", \"a\"}", "{\"b\", \"b\"}"), HasSubstr("a mesh axis is used twice"));
  EXPECT_THAT(error("{\"b\", \"a\"}", "{\"c\"}"), HasSubstr("the mesh has no axis 'c'"));
  EXPECT_THAT(error("[{\"b\", \"a\"}]", "[{}, {}]"), HasSubstr("a sharding of 2 dimensions"));
  EXPECT_THAT(error("[3, 1, 2, 0]", "[3, 1, 1, 0]"), HasSubstr("each of its 4 devices once"));
  EXPECT_THAT(error("partitions = 4", "partitions = 2"), HasSubstr("a mesh has 4 devices"));
  EXPECT_THAT(error("mesh = @mesh", "mesh = @other"), HasSubstr("there is no mesh @other"));
}

}  // namespace
}  // namespace braze
