#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/devices/body.h"
#include "compiler/devices/replicas.h"
#include "compiler/devices/tiles.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/ties.h"
#include "compiler/ir/transform.h"
#include "passes/devices/devices.h"
#include "runtime/status.h"

namespace braze {
namespace {

// Smaller tiles are copied: in place, a loop's carries on two cores could share a cache line.
constexpr int64_t kLeastBytesInPlace = 1024;

// The parameter that `value` is, after updates in place; or -1.
int UpdatedParameter(const Graph& graph, Value value) {
  while ((value = Unaliased(value)).op() != Op::kParameter) {
    const bool adds_unit_axes =
        value.op() == Op::kBroadcast && value.operand(0).shape().size() == value.shape().size();
    const std::optional<int> tied = adds_unit_axes ? 0 : TiedOperand(*value.node, value.index);
    if (!tied) return -1;
    value = value.operand(*tied);
  }
  return graph.ParameterNumber(*value.node);
}

// Rewrites one graph. Each value is kept as it was made, and converted when a user needs that.
class Placer {
 public:
  // `boundary` is null for a region.
  Placer(const Graph& graph, const Module* boundary, const CompileOptions& options, int& bodies)
      : graph_(graph),
        boundary_(boundary),
        options_(options),
        bodies_(bodies),
        b_(graph.name()),
        forms_(graph.value_count()),
        uses_(CountUses(graph)) {}

  absl::StatusOr<GraphPtr> Run() && {
    const bool is_sharded = boundary_ != nullptr && !(boundary_->parameter_shardings.empty() &&
                                                      boundary_->result_shardings.empty());
    for (size_t i = 0; Value parameter : graph_.parameters()) {
      b_.set_origin(parameter.node->origin);
      if (!is_sharded) {
        forms_[parameter.id()].whole = b_.Parameter(parameter.shape());
        continue;
      }
      const Sharding& sharding = boundary_->parameter_shardings[i++];
      const Shape stack = OfLocalStack(sharding).WholeOf(sharding.TileOf(parameter.shape()));
      forms_[parameter.id()] = {.stack = b_.Parameter(stack), .sharding = &sharding};
    }
    for (const Node& node : graph_.nodes()) {
      if (node.op == Op::kParameter) continue;
      b_.set_origin(node.origin);
      node.op == Op::kManual ? AddManual(node) : AddOrdinary(node);
      BRAZE_RETURN_IF_ERROR(At(node.origin != nullptr ? node.origin->Where() : "", b_.status()));
    }
    Values results;
    for (Value result : graph_.results()) {
      results.push_back(is_sharded ? LocalStack(result, boundary_->result_shardings[results.size()])
                                   : Whole(result));
    }
    return std::move(b_).Build(results);
  }

 private:
  struct Forms {
    Value whole;
    // This process's tiles under `sharding`.
    Value stack;
    const Sharding* sharding = nullptr;

    bool HasStack(const Sharding& wanted) const {
      return stack && sharding->counts == wanted.counts && sharding->tiles == wanted.tiles;
    }
  };

  Dims Processes(const Sharding& sharding) const {
    return ProcessesOfDevices(std::ssize(sharding.tiles), options_);
  }
  Dims Local(const Sharding& sharding) const {
    return DevicesIn(Processes(sharding), options_.process);
  }
  Sharding OfLocalStack(const Sharding& sharding) const {
    return OfStack(sharding, Local(sharding));
  }

  // All processes must agree on this, since all take part in a gather.
  bool IsWholeEverywhere(const Sharding& sharding) const {
    if (options_.processes == 1 || Product(sharding.counts) == 1) return true;
    const Dims processes = Processes(sharding);
    return std::ranges::all_of(processes, [&](int64_t process) {
      return std::ssize(TilesHeldBy(sharding, DevicesIn(processes, process))) ==
             Product(sharding.counts);
    });
  }

  Value Whole(Value old) {
    auto& [whole, stack, sharding] = forms_[old.id()];
    if (!whole) {
      whole = UnstackTiles(b_, IsWholeEverywhere(*sharding) ? stack : GatherTiles(stack, *sharding),
                           *sharding);
    }
    return whole;
  }

  // The k-th holders of all tiles are one group.
  Value GatherTiles(Value stack, const Sharding& sharding) {
    const int64_t devices = std::ssize(sharding.tiles);
    const int64_t tiles = Product(sharding.counts);
    std::vector<Dims> groups;
    Dims holders(tiles);
    for (int64_t device = 0; int64_t tile : sharding.tiles) {
      if (holders[tile] == std::ssize(groups)) groups.emplace_back(tiles);
      groups[holders[tile]++][tile] = device++;
    }
    const ManualAttrs attrs = {.partitions = devices,
                               .devices = Local(sharding),
                               .operands = {OfLocalStack(sharding)},
                               .results = {Replicated(stack.rank(), devices)}};
    Builder body(absl::StrCat("gather-", bodies_++));
    const Value tile = body.Parameter(attrs.operands[0].TileOf(stack.shape()));
    const Values all = body.Add(Op::kAllGather, {tile}, CollectiveAttrs{std::move(groups)});
    return b_.Add(Op::kManual, {stack}, attrs, {}, {Checked(std::move(body).Build(all))})[0];
  }

  Value LocalStack(Value old, const Sharding& sharding) {
    if (forms_[old.id()].HasStack(sharding)) return forms_[old.id()].stack;
    const Value all = StackTiles(b_, Whole(old), sharding);
    const Dims held = TilesHeldBy(sharding, Local(sharding));
    if (std::ssize(held) == Product(sharding.counts)) return all;
    const int64_t rows = sharding.TileOf(old.shape()).dims[0];
    Values tiles;
    for (int64_t tile : held) tiles.push_back(b_.SliceAxis(all, 0, tile * rows, (tile + 1) * rows));
    return b_.Concatenate(tiles, 0);
  }

  void AddOrdinary(const Node& node) {
    Values operands;
    for (Value operand : node.operands) operands.push_back(Whole(operand));
    const Values results = b_.Clone(node, operands);
    for (Value old : node.results()) forms_[old.id()].whole = results[old.index];
  }

  void AddManual(const Node& node) {
    const auto& old = node.attrs<ManualAttrs>();
    const Dims processes = ProcessesOfDevices(old.device_count(), options_);
    const Dims local = DevicesIn(processes, options_.process);
    b_.Fail(CheckPlaceable(node, processes));
    if (!b_.status().ok()) return;
    const bool is_alone = local.size() == processes.size();
    ManualAttrs attrs = {old.replicas, old.partitions, is_alone ? old.devices : local};
    Values operands;
    for (const Sharding& sharding : old.operands) {
      const Value operand = node.operands[operands.size()];
      const bool has_stack = forms_[operand.id()].HasStack(sharding);
      attrs.operands.push_back(has_stack ? OfStack(sharding, local) : OfStack(sharding));
      operands.push_back(has_stack ? forms_[operand.id()].stack
                                   : StackTiles(b_, Whole(operand), sharding));
    }
    for (const Sharding& sharding : old.results) attrs.results.push_back(OfStack(sharding, local));
    ChooseAliases(node, attrs);
    const Values results = b_.Add(Op::kManual, operands, std::move(attrs), {}, {PrepareBody(node)});
    if (!b_.status().ok()) return;
    for (Value result : node.results()) {
      forms_[result.id()] = {.stack = results[result.index],
                             .sharding = &old.results[result.index]};
    }
  }

  absl::Status CheckPlaceable(const Node& node, DimSpan processes) const {
    const auto& attrs = node.attrs<ManualAttrs>();
    if (HasManualNode(*node.regions[0])) {
      return Unimplemented("a replicated program cannot hold a manual computation");
    }
    if (std::ssize(processes) != attrs.device_count() ||
        (options_.process_of_device.empty() && attrs.device_count() % options_.processes != 0)) {
      return InvalidArgument("the program is for ", attrs.device_count(), " devices, which ",
                             options_.processes, " processes cannot share equally");
    }
    const auto is_placed = [](const Sharding& s) { return Contains(s.tiles, -1); };
    if (std::ranges::any_of(attrs.operands, is_placed) ||
        std::ranges::any_of(attrs.results, is_placed)) {
      return InvalidArgument("this manual node holds only one process's part of the program");
    }
    return absl::OkStatus();
  }

  // Each body gets a name of its own, which is that of its dumps.
  GraphPtr PrepareBody(const Node& node) {
    const Graph& old = *node.regions[0];
    Builder body(absl::StrCat("shards-", bodies_++));
    Values parameters;
    for (Value parameter : old.parameters())
      parameters.push_back(body.Clone(*parameter.node, {})[0]);
    const Values results = body.Inline(old, parameters);
    const GraphPtr renamed = Checked(std::move(body).Build(results));
    if (renamed == nullptr) return nullptr;
    return Checked(ExpandCollectives(renamed, node.attrs<ManualAttrs>().device_count()));
  }

  // A result takes the memory of the operand that the body updates, or of one that is donated.
  void ChooseAliases(const Node& node, ManualAttrs& attrs) const {
    const Graph& body = *node.regions[0];
    std::vector<bool> is_taken(node.operands.size());
    std::vector<bool> is_placed(node.shapes.size());
    const auto try_alias = [&](int result, int operand) {
      const Shape& tile = body.results()[result].shape();
      if (operand < 0 || is_taken[operand] || is_placed[result] ||
          tile != body.parameters()[operand].shape() || tile.bytes() < kLeastBytesInPlace ||
          attrs.results[result] != attrs.operands[operand] ||
          Product(attrs.results[result].counts) != std::ssize(attrs.devices)) {
        return;
      }
      is_taken[operand] = is_placed[result] = true;
      attrs.aliases.emplace_back(result, operand);
    };
    for (int result = 0; result < node.result_count(); ++result) {
      try_alias(result, UpdatedParameter(body, body.results()[result]));
    }
    if (boundary_ == nullptr) return;
    std::vector<std::optional<int>> wishes(graph_.parameters().size());
    for (const auto& [parameter, result] : boundary_->donations) wishes[parameter] = result;
    for (int operand = 0; operand < std::ssize(node.operands); ++operand) {
      const Value value = node.operands[operand];
      if (value.op() != Op::kParameter || uses_[value.id()] != 1) continue;
      const std::optional<int> wish = wishes[graph_.ParameterNumber(*value.node)];
      for (int result = 0; wish && !is_taken[operand] && result < node.result_count(); ++result) {
        if (*wish < 0 || graph_.results()[*wish] == node.result(result)) try_alias(result, operand);
      }
    }
  }

  GraphPtr Checked(absl::StatusOr<GraphPtr> graph) {
    b_.Fail(graph.status());
    return std::move(graph).value_or(nullptr);
  }

  const Graph& graph_;
  const Module* boundary_;
  const CompileOptions& options_;
  int& bodies_;
  Builder b_;
  std::vector<Forms> forms_;
  std::vector<int> uses_;
};

}  // namespace

absl::StatusOr<Module> PlaceShards(const Module& module, const CompileOptions& options) {
  Module placed = module;
  BRAZE_ASSIGN_OR_RETURN(placed.entry, ExpandCollectives(module.entry, 1));
  if (module.parameter_shardings.empty() && module.result_shardings.empty() &&
      !HasManualNode(*placed.entry)) {
    return placed;
  }
  // The walk ends with the entry, so counting its visits tells it from the regions.
  int graphs = 0;
  BRAZE_RETURN_IF_ERROR(ForEachStepGraph(placed.entry, [&](const GraphPtr& graph) {
                          ++graphs;
                          return graph;
                        }).status());
  int bodies = 0;
  const auto place = [&](const GraphPtr& graph) -> absl::StatusOr<GraphPtr> {
    const bool is_entry = --graphs == 0;
    if (!is_entry && std::ranges::count(graph->nodes(), Op::kManual, &Node::op) == 0) return graph;
    return Placer(*graph, is_entry ? &module : nullptr, options, bodies).Run();
  };
  BRAZE_ASSIGN_OR_RETURN(placed.entry, ForEachStepGraph(placed.entry, place));
  placed.parameter_shardings.clear();
  placed.result_shardings.clear();
  for (auto& [parameter, result] : placed.donations) {
    if (result >= 0 && placed.entry->parameters()[parameter].shape().bytes() !=
                           placed.entry->results()[result].shape().bytes()) {
      result = -1;
    }
  }
  return placed;
}

}  // namespace braze
