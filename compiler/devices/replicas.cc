#include "compiler/devices/replicas.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"
#include "runtime/status.h"

namespace braze {
namespace {

// Leaves out the bodies of manual nodes.
void ForEachNode(const Graph& entry, absl::FunctionRef<void(const Node&)> visit) {
  std::vector<const Graph*> pending = {&entry};
  absl::flat_hash_set<const Graph*> seen;
  while (!pending.empty()) {
    const Graph& graph = *pending.back();
    pending.pop_back();
    for (const Node& node : graph.nodes()) {
      visit(node);
      if (node.kind() != OpKind::kControl) continue;
      for (const GraphPtr& region : node.regions) {
        if (seen.insert(region.get()).second) pending.push_back(region.get());
      }
    }
  }
}

int64_t DevicesNamedBy(const Node& collective) {
  const auto [fewer, more] =
      std::minmax({collective.operands[0].shape().size(), collective.shape().size()});
  int64_t count = fewer == 0 ? 1 : more / fewer;
  for (const Dims& group : collective.attrs<CollectiveAttrs>().groups) {
    count = std::max(count, std::ranges::max(group) + 1);
  }
  return count;
}

}  // namespace

absl::StatusOr<Module> Replicate(const Module& module, DeviceGrid grid) {
  BRAZE_RETURN_IF_ERROR(grid.Validate());
  const Graph& entry = *module.entry;
  Builder b(entry.name());
  Builder body("replica");
  ManualAttrs attrs = {grid.replicas, grid.partitions, AllAxes(grid.size())};
  // A token is the same for all.
  const auto with_axis = [](const Shape& shape, int64_t extent) {
    return shape.type == ElementType::kToken ? shape : shape.WithDims(Concat({extent}, shape.dims));
  };
  const auto along_it = [&](const Shape& shape) -> Sharding {
    if (shape.type == ElementType::kToken) return {{}, Dims(grid.size(), 0)};
    return {Concat({grid.size()}, Dims(shape.rank(), 1)), attrs.devices};
  };
  Values operands;
  Values arguments;
  for (Value parameter : entry.parameters()) {
    b.set_origin(parameter.node->origin);
    operands.push_back(b.Parameter(with_axis(parameter.shape(), grid.size())));
    arguments.push_back(
        body.Reshape(body.Parameter(with_axis(parameter.shape(), 1)), parameter.dims()));
    attrs.operands.push_back(along_it(parameter.shape()));
  }
  Values results = body.Inline(entry, arguments);
  for (Value& result : results) {
    attrs.results.push_back(along_it(result.shape()));
    result = body.Reshape(result, with_axis(result.shape(), 1).dims);
  }
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr region, std::move(body).Build(results));
  b.set_origin(nullptr);
  results = b.Add(Op::kManual, operands, std::move(attrs), {}, {region});
  BRAZE_ASSIGN_OR_RETURN(GraphPtr graph, std::move(b).Build(results));
  return Module{.entry = std::move(graph), .donations = module.donations, .replicas = grid.size()};
}

absl::StatusOr<Module> ReplicateIfPerDevice(Module module, DeviceGrid declared) {
  int64_t named = 0;
  bool asks_for_partition = false;
  ForEachNode(*module.entry, [&](const Node& node) {
    if (IsCollective(node.op)) named = std::max(named, DevicesNamedBy(node));
    if (IsDeviceId(node.op)) named = std::max<int64_t>(named, 1);
    asks_for_partition |= node.op == Op::kPartitionId;
  });
  if (declared.size() == 1 && named > 1) {
    (asks_for_partition ? declared.partitions : declared.replicas) = named;
  }
  if (declared.size() == 1 || (declared.replicas == 1 && named == 0)) return module;
  return Replicate(module, declared);
}

bool IsPerDevice(const Graph& graph) {
  bool found = false;
  ForEachNode(graph,
              [&](const Node& node) { found |= IsCollective(node.op) || IsDeviceId(node.op); });
  return found;
}

bool HasManualNode(const Graph& graph) {
  bool found = false;
  ForEachNode(graph, [&](const Node& node) { found |= node.op == Op::kManual; });
  return found;
}

}  // namespace braze
