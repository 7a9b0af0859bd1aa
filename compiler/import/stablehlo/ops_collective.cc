// Collectives and device ids.
#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/import/stablehlo/op_importer.h"
#include "compiler/import/stablehlo/shardings.h"
#include "runtime/element_bits.h"

namespace braze::mlir {
namespace {

bool HasChannel(const OpImporter& op) {
  const auto* handle = As<Dictionary>(op.Attr("channel_handle"));
  const auto* id = As<Number>(handle != nullptr ? Find(*handle, "handle") : op.Attr("channel_id"));
  return id != nullptr && static_cast<int64_t>(id->bits) > 0;
}

// Rows are padded with -1.
absl::StatusOr<std::vector<Dims>> ReadRows(const Attribute* attribute) {
  const auto* table = As<Elements>(attribute);
  if (attribute == nullptr || (table != nullptr && table->shape.empty()))
    return std::vector<Dims>();
  if (table == nullptr || table->shape.rank() != 2 || !IsInteger(table->shape.type) ||
      table->shape.size() > 4 * kMaxDevices) {
    return InvalidArgument("the groups must be a matrix of up to ", kMaxDevices, " devices");
  }
  std::vector<Dims> rows(table->shape.dims[0]);
  for (int64_t i = 0; i < table->shape.size(); ++i) {
    const uint64_t bits = table->literal.bits(table->literal.shape().rank() == 0 ? 0 : i);
    const int64_t number = DecodeInteger(table->shape.type, bits);
    if (number != -1) rows[i / table->shape.dims[1]].push_back(number);
  }
  return rows;
}

absl::StatusOr<std::vector<Dims>> ReadGroups(const OpImporter& op) {
  const Op kind = op.rule().op;
  const Program& program = op.converter().program();
  const bool permutes = kind == Op::kCollectivePermute;
  const Attribute* attribute = op.Attr(permutes ? "source_target_pairs" : "replica_groups");
  if (const auto* axes = As<Dictionary>(attribute)) return ReadMeshGroups(program, *axes);
  BRAZE_ASSIGN_OR_RETURN(std::vector<Dims> rows, ReadRows(attribute));
  if (permutes && rows.empty()) return rows;
  const bool may_span_both =
      kind == Op::kAllReduce || kind == Op::kReduceScatter || kind == Op::kAllGather;
  return ToDeviceGroups(
      std::move(rows), GroupModeOf(may_span_both, HasChannel(op), op.Flag("use_global_device_ids")),
      {program.replicas, program.partitions});
}

// JAX writes no manual computation for an axis of size 1, but still the collectives along it.
bool StaysOnDevice(const OpImporter& op, const std::vector<Dims>& groups) {
  const int64_t partitions = op.converter().program().partitions;
  const auto is_alone = [](const Dims& group) {
    return !group.empty() && group.front() == group.back();
  };
  return partitions > 1 && std::ssize(groups) == partitions &&
         std::ranges::all_of(groups, is_alone);
}

// A reduction may promote its operands.
Value Exchange(OpImporter& op, int index, Value operand, int64_t axis, Shapes shapes = {}) {
  absl::StatusOr<std::vector<Dims>> groups = ReadGroups(op);
  op.b().Fail(At(op.operation().name, groups.status()));
  if (!op.ok()) return operand;
  if (StaysOnDevice(op, *groups)) return op.b().Convert(operand, op.ResultElement(index));
  const Op kind = op.rule().op;
  std::vector<GraphPtr> regions;
  if (kind == Op::kAllReduce || kind == Op::kReduceScatter) {
    operand = op.b().Convert(operand, op.ResultElement(index));
    regions.push_back(op.operation().regions.empty() ? BinaryRegion(Op::kAdd, operand.type())
                                                     : op.RegionGraph(0));
  }
  return op.b().Add(kind, {operand}, CollectiveAttrs{*std::move(groups), axis}, std::move(shapes),
                    std::move(regions))[0];
}

// A last operand may pick the root.
Values ImportCollective(OpImporter& op) {
  const Op kind = op.rule().op;
  const Program& program = op.converter().program();
  const bool is_rooted =
      op.Flag("has_dynamic_root") || op.operation().name == "stablehlo.collective_reduce";
  if (is_rooted && program.replicas * program.partitions > 1) {
    op.b().Fail(
        Unimplemented(op.operation().name, " with a root among several devices is not supported"));
  }
  const int64_t axis = kind == Op::kAllGather       ? op.Int("all_gather_dim")
                       : kind == Op::kReduceScatter ? op.Int("scatter_dimension")
                                                    : 0;
  Values results;
  for (int i = 0; i < std::min<int64_t>(op.operation().result_count, std::ssize(op.operands()));
       ++i) {
    const Type& type = op.ResultType(i);
    results.push_back(
        Exchange(op, i, op[i], axis, type.is_static() ? Shapes{type.shape} : Shapes{}));
  }
  return results;
}

// Ours cuts and joins along one axis, so the parts get an axis of their own.
Values ImportAllToAll(OpImporter& op) {
  Builder& b = op.b();
  const int64_t split = op.Int("split_dimension");
  const int64_t joined = op.Int("concat_dimension");
  const int64_t count = op.Int("split_count");
  Values results;
  for (Value operand : op.operands()) {
    if (!op.RequireAxes({split}, operand) || !op.RequireAxes({joined}, operand) ||
        !op.Require(count > 0 && count <= kMaxDevices && operand.dims()[split] % count == 0,
                    "cannot cut dimension ", split, " of ", operand.shape(), " into ", count)) {
      return {};
    }
    Dims dims = operand.dims();
    dims[split] /= count;
    Dims parts = dims;
    parts.insert(parts.begin() + split, count);
    const Value received = Exchange(op, 0, b.Reshape(operand, parts), split);
    Dims order = OtherAxes(std::ssize(parts), {split});
    order.insert(order.begin() + joined, split);
    dims[joined] *= count;
    results.push_back(b.Reshape(b.Transpose(received, order), dims));
  }
  return results;
}

Values ImportDeviceId(OpImporter& op) { return op.b().Add(op.rule().op, {}); }

constexpr OpRule kRules[] = {
    {"stablehlo.all_gather", ImportCollective, 1, kOrMore, 0, Op::kAllGather},
    {"stablehlo.all_reduce", ImportCollective, 1, kOrMore, 1, Op::kAllReduce},
    {"stablehlo.all_to_all", ImportAllToAll, 1, kOrMore, 0, Op::kAllToAll},
    {"stablehlo.collective_broadcast", ImportCollective, 1, kOrMore, 0, Op::kCollectiveBroadcast},
    {"stablehlo.collective_permute", ImportCollective, 1, false, 0, Op::kCollectivePermute},
    {"stablehlo.collective_reduce", ImportCollective, 1, kOrMore, 0, Op::kAllReduce},
    {"stablehlo.cross-replica-sum", ImportCollective, 1, false, 0, Op::kAllReduce},
    {"stablehlo.partition_id", ImportDeviceId, 0, false, 0, Op::kPartitionId},
    {"stablehlo.reduce_scatter", ImportCollective, 1, false, 1, Op::kReduceScatter},
    {"stablehlo.replica_id", ImportDeviceId, 0, false, 0, Op::kReplicaId},
};

}  // namespace

absl::Span<const OpRule> CollectiveRules() { return kRules; }

}  // namespace braze::mlir
