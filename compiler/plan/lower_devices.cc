#include "compiler/plan/lower_devices.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "compiler/devices/body.h"
#include "runtime/devices/collective.h"
#include "runtime/devices/shards.h"

namespace braze {
namespace {

using Kind = Collective::Kind;

// Devices meet only those that a chain of pairs ties them to.
Collective PermuteAsSends(const std::vector<Dims>& pairs) {
  Collective sends = {.kind = Kind::kSend};
  int64_t count = 0;
  for (const Dims& pair : pairs) count = std::max({count, pair[0] + 1, pair[1] + 1});
  sends.sources.assign(count, -1);
  Dims targets(count, -1);
  for (const Dims& pair : pairs) {
    sends.sources[pair[1]] = pair[0];
    targets[pair[0]] = pair[1];
  }
  std::vector<bool> seen(count);
  for (const Dims& pair : pairs) {
    if (seen[pair[0]]) continue;
    Dims& group = sends.groups.emplace_back();
    for (int64_t at = pair[0]; at >= 0 && !seen[at]; at = sends.sources[at]) {
      seen[group.emplace_back(at)] = true;
    }
    for (int64_t at = pair[1]; at >= 0 && !seen[at]; at = targets[at]) {
      seen[group.emplace_back(at)] = true;
    }
  }
  return sends;
}

Collective BroadcastAsSends(const std::vector<Dims>& groups) {
  Collective sends = {.kind = Kind::kSend, .groups = groups};
  for (const Dims& group : groups) {
    sends.sources.resize(std::max(std::ssize(sends.sources), std::ranges::max(group) + 1), -1);
    for (int64_t device : group) sends.sources[device] = group[0];
  }
  return sends;
}

Collective Describe(const Node& node) {
  const std::vector<Dims>& groups = node.attrs<CollectiveAttrs>().groups;
  switch (node.op) {
    case Op::kCollectivePermute: return PermuteAsSends(groups);
    case Op::kCollectiveBroadcast: return BroadcastAsSends(groups);
    case Op::kAllReduce: return {.kind = Kind::kAllReduce, .groups = groups};
    case Op::kReduceScatter: return {.kind = Kind::kReduceScatter, .groups = groups};
    case Op::kAllGather: return {.kind = Kind::kAllGather, .groups = groups};
    default: return {.kind = Kind::kAllToAll, .groups = groups};
  }
}

// A rough bound on the time from one collective to the next.
double NanosecondsInRound(const Graph& graph) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  constexpr double kElementsPerNanosecond = 16;
  double total = 0;
  for (const Node& node : graph.nodes()) {
    if (node.op == Op::kParameter || node.op == Op::kReshape || IsCollective(node.op)) continue;
    if (node.kind() == OpKind::kControl) {
      double each = 0;
      for (const GraphPtr& region : node.regions) each += NanosecondsInRound(*region);
      const bool pauses = node.op != Op::kWhile ||
                          std::ranges::any_of(node.regions[1]->nodes(), IsCollective, &Node::op);
      const std::optional<int64_t> trips = pauses ? 1 : node.attrs<WhileAttrs>().trip_count;
      total += trips ? each * static_cast<double>(*trips) : kUnknown;
    } else if (node.kind() == OpKind::kContract || node.op == Op::kCustomCall) {
      return kUnknown;
    } else {
      int64_t elements = node.shapes.empty() ? 0 : node.shape().size();
      if (node.kind() == OpKind::kReduce) elements = node.operands[0].shape().size();
      total += std::max(Info(node.op).cost, 1) *
               std::max(static_cast<double>(elements) / kElementsPerNanosecond, 0.25);
    }
  }
  return total;
}

}  // namespace

Blueprint LowerCollective(const Node& node) {
  if (IsDeviceId(node.op)) return Blueprint::Of<MakeDeviceId>(node.op == Op::kReplicaId);
  Collective collective = Describe(node);
  collective.type = node.shape().type;
  collective.part_bytes = std::min(node.shape().bytes(), node.operands[0].shape().bytes());
  if (node.op == Op::kAllToAll) collective.part_bytes /= std::ssize(collective.groups[0]);
  return Blueprint::Of<MakeCollective>(std::move(collective));
}

Blueprint LowerManual(const Node& node, Plan body, const CompileOptions& options) {
  const auto& attrs = node.attrs<ManualAttrs>();
  const double nanoseconds =
      NanosecondsInRound(*node.regions[0]) * static_cast<double>(attrs.devices.size());
  ShardsDescription shards = {
      .devices = {attrs.partitions, ProcessesOfDevices(attrs.device_count(), options),
                  attrs.devices, nanoseconds >= kMinParallelNanoseconds},
      .aliases = attrs.aliases,
      .threads = options.threads};
  for (const Sharding& operand : attrs.operands)
    shards.operand_tiles.push_back(Pick(operand.tiles, attrs.devices));
  for (const Sharding& result : attrs.results)
    shards.result_tiles.push_back(Pick(result.tiles, attrs.devices));
  return Blueprint::Of<MakeShards>(std::move(shards), std::move(body));
}

}  // namespace braze
