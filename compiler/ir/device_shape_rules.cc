// The shape rules of collectives and of the ops that cut arrays into tiles.
#include <algorithm>
#include <vector>

#include "compiler/ir/shape_rules.h"
#include "runtime/status.h"

namespace braze::shape_rule {
namespace {

absl::Status ExpectDistinctDevices(DimSpan devices, std::vector<bool>& seen) {
  for (int64_t device : devices) {
    if (device < 0 || device >= std::ssize(seen)) {
      return InvalidArgument("names device ", device, ", which is not from 0 to ", seen.size() - 1);
    }
    if (seen[device]) return InvalidArgument("names device ", device, " twice");
    seen[device] = true;
  }
  return absl::OkStatus();
}

absl::Status ExpectGroups(const Node& node) {
  const bool reduces = node.op == Op::kAllReduce || node.op == Op::kReduceScatter;
  BRAZE_RETURN_IF_ERROR(ExpectRegions(node, reduces ? 1 : 0));
  if (reduces) BRAZE_RETURN_IF_ERROR(ExpectCombiner(*node.regions[0], node.operands));
  std::vector<bool> seen(kMaxDevices);
  for (const Dims& group : node.attrs<CollectiveAttrs>().groups) {
    if (group.empty()) return InvalidArgument("has an empty group");
    BRAZE_RETURN_IF_ERROR(ExpectDistinctDevices(group, seen));
  }
  return absl::OkStatus();
}

// The size that all groups share. Where there are none, the declared result has to tell it.
absl::StatusOr<int64_t> PartCount(const Node& node) {
  const auto& [groups, axis] = node.attrs<CollectiveAttrs>();
  const Shape& operand = node.operands[0].shape();
  BRAZE_RETURN_IF_ERROR(ExpectGroups(node));
  BRAZE_RETURN_IF_ERROR(ExpectAxes("dimension", {axis}, operand));
  if (std::ranges::any_of(groups, [&](const Dims& g) { return g.size() != groups[0].size(); })) {
    return InvalidArgument("needs groups of one size");
  }
  int64_t count = groups.empty() ? 1 : std::ssize(groups[0]);
  if (groups.empty() && node.shapes.size() == 1 && node.shape().rank() == operand.rank()) {
    const auto [fewer, more] = std::minmax(operand.dims[axis], node.shape().dims[axis]);
    if (fewer > 0) count = std::min(more / fewer, kMaxDevices);
  }
  if (node.op != Op::kAllGather && operand.dims[axis] % count != 0) {
    return InvalidArgument("cannot cut dimension ", axis, " of ", operand, " into ", count,
                           " equal parts");
  }
  return count;
}

absl::Status ExpectSharding(const Sharding& sharding, const Shape& shape) {
  BRAZE_RETURN_IF_ERROR(ExpectOnePerAxis("tile counts", sharding.counts.size(), shape));
  BRAZE_RETURN_IF_ERROR(ExpectAxes("open dimensions", sharding.open_axes, shape));
  int64_t tiles = 1;
  for (int64_t count : sharding.counts) {
    if (count < 1 || count > kMaxDevices / tiles) {
      return InvalidArgument("cannot cut ", shape, " into ", Braced(sharding.counts), " tiles");
    }
    tiles *= count;
  }
  if (std::ranges::any_of(sharding.tiles, [&](int64_t tile) { return tile >= tiles; })) {
    return InvalidArgument("names the tiles ", Braced(sharding.tiles), ", but there are ", tiles);
  }
  return absl::OkStatus();
}

absl::Status ExpectTileForEach(const ManualAttrs& attrs, const Sharding& sharding,
                               const Shape& shape) {
  BRAZE_RETURN_IF_ERROR(ExpectSharding(sharding, shape));
  if (std::ssize(sharding.tiles) == attrs.device_count() &&
      std::ranges::all_of(attrs.devices, [&](int64_t d) { return sharding.tiles[d] >= 0; })) {
    return absl::OkStatus();
  }
  return InvalidArgument("needs a tile of ", shape, " for each of its ", attrs.device_count(),
                         " devices, not ", Braced(sharding.tiles));
}

absl::Status ExpectAliases(const Node& node, const Shapes& results) {
  const auto& attrs = node.attrs<ManualAttrs>();
  std::vector<bool> result_tied(results.size());
  std::vector<bool> operand_tied(node.operands.size());
  for (const auto& [result, operand] : attrs.aliases) {
    if (result < 0 || result >= std::ssize(results) || operand < 0 ||
        operand >= std::ssize(node.operands) || result_tied[result] || operand_tied[operand] ||
        results[result] != node.operands[operand].shape() ||
        attrs.results[result] != attrs.operands[operand] ||
        Product(attrs.results[result].counts) != std::ssize(attrs.devices)) {
      return InvalidArgument("cannot alias result ", result, " with operand ", operand);
    }
    result_tied[result] = operand_tied[operand] = true;
  }
  return absl::OkStatus();
}

}  // namespace

Result Exchange(const Node& node) {
  BRAZE_RETURN_IF_ERROR(ExpectGroups(node));
  return ShapesOf(node.operands);
}

Result ExchangeParts(const Node& node) {
  BRAZE_ASSIGN_OR_RETURN(const int64_t count, PartCount(node));
  Shape result = node.operands[0].shape();
  int64_t& extent = result.dims[node.attrs<CollectiveAttrs>().axis];
  if (node.op == Op::kAllGather) extent *= count;
  if (node.op == Op::kReduceScatter) extent /= count;
  return Shapes{result};
}

Result Permute(const Node& node) {
  std::vector<bool> sources(kMaxDevices);
  std::vector<bool> targets(kMaxDevices);
  for (const Dims& pair : node.attrs<CollectiveAttrs>().groups) {
    if (pair.size() != 2) return InvalidArgument("needs pairs of devices, not ", Braced(pair));
    BRAZE_RETURN_IF_ERROR(ExpectDistinctDevices({pair[0]}, sources));
    BRAZE_RETURN_IF_ERROR(ExpectDistinctDevices({pair[1]}, targets));
  }
  return ShapesOf(node.operands);
}

Result DeviceId(const Node& node) { return Shapes{{ElementType::kU32, {}}}; }

Result ShardingHint(const Node& node) {
  BRAZE_RETURN_IF_ERROR(
      ExpectSharding(node.attrs<ShardingAttrs>().sharding, node.operands[0].shape()));
  return ShapesOf(node.operands);
}

Result Manual(const Node& node) {
  const auto& attrs = node.attrs<ManualAttrs>();
  BRAZE_RETURN_IF_ERROR(ExpectRegions(node, 1));
  const Graph& body = *node.regions[0];
  if (std::min(attrs.replicas, attrs.partitions) < 1 ||
      attrs.replicas > kMaxDevices / attrs.partitions) {
    return InvalidArgument("needs from 1 to ", kMaxDevices, " devices");
  }
  std::vector<bool> seen(attrs.device_count());
  BRAZE_RETURN_IF_ERROR(ExpectDistinctDevices(attrs.devices, seen));
  if (attrs.devices.empty() || !std::ranges::is_sorted(attrs.devices)) {
    return InvalidArgument("needs the devices that run, in ascending order");
  }
  if (attrs.operands.size() != node.operands.size() ||
      attrs.results.size() != body.results().size()) {
    return InvalidArgument("needs a sharding for each operand and result");
  }
  Shapes tiles;
  for (const Sharding& sharding : attrs.operands) {
    const Shape& whole = node.operands[tiles.size()].shape();
    BRAZE_RETURN_IF_ERROR(ExpectTileForEach(attrs, sharding, whole));
    if (sharding.WholeOf(tiles.emplace_back(sharding.TileOf(whole))) != whole) {
      return InvalidArgument("cannot cut ", whole, " into ", Braced(sharding.counts), " tiles");
    }
  }
  BRAZE_RETURN_IF_ERROR(ExpectSignature("body", body, tiles, ShapesOf(body.results())));
  Shapes results;
  for (const Sharding& sharding : attrs.results) {
    const Shape& tile = body.results()[results.size()].shape();
    BRAZE_RETURN_IF_ERROR(ExpectTileForEach(attrs, sharding, tile));
    std::vector<bool> given(Product(sharding.counts));
    for (int64_t device : attrs.devices) given[sharding.tiles[device]] = true;
    if (std::ranges::count(given, false) != 0) {
      return InvalidArgument("has no device for a tile of result ", results.size());
    }
    results.push_back(sharding.WholeOf(tile));
  }
  BRAZE_RETURN_IF_ERROR(ExpectAliases(node, results));
  return results;
}

}  // namespace braze::shape_rule
