// Manual nodes and collectives. All devices that take the same way through loops and branches are
// evaluated together, node by node.
#include <algorithm>
#include <map>
#include <utility>

#include "compiler/evaluator/evaluator.h"
#include "compiler/evaluator/families.h"
#include "runtime/status.h"

namespace braze::evaluator {
namespace {

// By device.
using Lists = std::map<int64_t, std::vector<Tensor>>;

// Copies `dims` elements from one place to another.
void CopyBlock(const Tensor& from, DimSpan from_start, const Tensor& to, DimSpan to_start,
               DimSpan dims) {
  if (from.shape().empty()) return;
  ForEachPosition(dims, [&](const Dims& position, int64_t) {
    const auto offset = [&](const Tensor& array, DimSpan start) {
      Dims at = position;
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] += start[axis];
      return Offset(at, array.shape().dims);
    };
    Set(to, offset(to, to_start), Get(from, offset(from, from_start)));
  });
}

Dims TileStart(const Sharding& sharding, int64_t device, DimSpan tile_dims) {
  Dims start(tile_dims.size());
  for (int64_t rest = sharding.tiles[device], axis = std::ssize(start); axis-- > 0;) {
    start[axis] = rest % sharding.counts[axis] * tile_dims[axis];
    rest /= sharding.counts[axis];
  }
  return start;
}

absl::StatusOr<Tensor> Combined(const Graph& combiner, Tensors operands) {
  BRAZE_ASSIGN_OR_RETURN(Tensor all, Tensor::CopyOf(operands[0].shape(), operands[0].data()));
  BRAZE_ASSIGN_OR_RETURN(const Tensor left, Tensor::Allocate({all.type(), {}}));
  BRAZE_ASSIGN_OR_RETURN(const Tensor right, Tensor::Allocate({all.type(), {}}));
  for (const Tensor& operand : operands.subspan(1)) {
    for (int64_t i = 0; i < all.shape().size(); ++i) {
      Set(left, 0, Get(all, i));
      Set(right, 0, Get(operand, i));
      BRAZE_ASSIGN_OR_RETURN(const auto both, Evaluate(combiner, {left, right}));
      Set(all, i, Get(both[0], 0));
    }
  }
  return all;
}

class Devices {
 public:
  explicit Devices(const ManualAttrs& attrs) : attrs_(attrs) {}

  absl::StatusOr<Lists> Run(const Graph& graph, const Lists& arguments) const {
    Lists values;
    const auto gather = [&](ValueSpan wanted) {
      Lists lists;
      for (const auto& [device, own] : values) {
        std::vector<Tensor>& list = lists[device];
        for (Value value : wanted) list.push_back(own[value.id()]);
      }
      return lists;
    };
    for (const auto& [device, given] : arguments) {
      values[device].resize(graph.value_count());
      for (size_t i = 0; i < given.size(); ++i)
        values[device][graph.parameters()[i].id()] = given[i];
    }
    for (const Node& node : graph.nodes()) {
      if (node.op == Op::kParameter) continue;
      BRAZE_ASSIGN_OR_RETURN(const Lists results, RunNode(node, gather(node.operands)));
      for (const auto& [device, own] : results)
        std::ranges::copy(own, values[device].begin() + node.first_value_id);
    }
    return gather(graph.results());
  }

  absl::StatusOr<Lists> RunNode(const Node& node, const Lists& operands) const {
    if (node.op == Op::kWhile) return While(node, operands);
    if (node.op == Op::kConditional) return Conditional(node, operands);
    Lists results;
    for (const auto& [device, own] : operands) {
      if (IsDeviceId(node.op)) {
        const int64_t id =
            node.op == Op::kReplicaId ? device / attrs_.partitions : device % attrs_.partitions;
        results[device] = {Tensor::ScalarFromBits(ElementType::kU32, id)};
      } else if (IsCollective(node.op)) {
        BRAZE_ASSIGN_OR_RETURN(results[device].emplace_back(), Receive(node, device, operands));
      } else {
        BRAZE_ASSIGN_OR_RETURN(results[device], EvaluateNode(node, own));
      }
    }
    return results;
  }

 private:
  absl::StatusOr<Lists> While(const Node& node, Lists looping) const {
    Lists finished;
    while (!looping.empty()) {
      BRAZE_ASSIGN_OR_RETURN(const Lists conditions, Run(*node.regions[0], looping));
      for (const auto& [device, condition] : conditions) {
        if (condition[0].bits(0) != 0) continue;
        finished.insert(looping.extract(device)).position->second.resize(node.result_count());
      }
      BRAZE_ASSIGN_OR_RETURN(const Lists carried, Run(*node.regions[1], looping));
      for (const auto& [device, own] : carried) std::ranges::copy(own, looping[device].begin());
    }
    return finished;
  }

  absl::StatusOr<Lists> Conditional(const Node& node, const Lists& operands) const {
    std::vector<Lists> by_branch(node.regions.size());
    for (const auto& [device, own] : operands) {
      const size_t branch = std::min<uint64_t>(own[0].bits(0), by_branch.size() - 1);
      by_branch[branch][device].assign(own.begin() + 1, own.end());
    }
    Lists results;
    for (size_t branch = 0; branch < by_branch.size(); ++branch) {
      BRAZE_ASSIGN_OR_RETURN(Lists own, Run(*node.regions[branch], by_branch[branch]));
      results.merge(own);
    }
    return results;
  }

  // The devices that `device` gets something from, in order.
  Dims Senders(const Node& node, int64_t device) const {
    std::vector<Dims> groups = node.attrs<CollectiveAttrs>().groups;
    const bool permutes = node.op == Op::kCollectivePermute;
    if (groups.empty() && !permutes) groups = {AllAxes(attrs_.device_count())};
    for (const Dims& group : groups) {
      if (permutes ? group[1] != device : !Contains(group, device)) continue;
      return permutes || node.op == Op::kCollectiveBroadcast ? Dims{group[0]} : group;
    }
    return {};
  }

  absl::StatusOr<Tensor> Receive(const Node& node, int64_t device, const Lists& operands) const {
    const Dims senders = Senders(node, device);
    std::vector<Tensor> sent;
    for (int64_t sender : senders) {
      if (!operands.contains(sender)) {
        return InvalidArgument("device ", device, " waits for device ", sender, " in ", node.op);
      }
      sent.push_back(operands.at(sender)[0]);
    }
    BRAZE_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(node.shape()));
    std::fill_n(result.data(), result.shape().bytes(), std::byte{0});
    if (sent.empty() || result.shape().empty()) return result;
    if (!node.regions.empty()) {
      BRAZE_ASSIGN_OR_RETURN(const Tensor all, Combined(*node.regions[0], sent));
      sent = {all};
    }
    const bool cuts = node.op == Op::kReduceScatter || node.op == Op::kAllToAll;
    if (!cuts && node.op != Op::kAllGather) return sent[0];
    const int64_t axis = node.attrs<CollectiveAttrs>().axis;
    Dims part = sent[0].shape().dims;
    if (cuts) part[axis] /= std::ssize(senders);
    if (part[axis] * std::ssize(sent) != node.shape().dims[axis]) {
      return InvalidArgument(node.op, " among ", senders.size(), " devices cannot give ",
                             node.shape());
    }
    Dims from(part.size());
    Dims to(part.size());
    if (cuts) from[axis] = (std::ranges::find(senders, device) - senders.begin()) * part[axis];
    for (const Tensor& piece : sent) {
      CopyBlock(piece, from, result, to, part);
      to[axis] += part[axis];
    }
    return result;
  }

  const ManualAttrs& attrs_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> OnOneDevice(const Node& node, Tensors operands) {
  const ManualAttrs one;
  BRAZE_ASSIGN_OR_RETURN(Lists results,
                         Devices(one).RunNode(node, {{0, {operands.begin(), operands.end()}}}));
  return std::move(results[0]);
}

absl::Status Manual(const Node& node, Tensors operands, Tensors results) {
  const auto& attrs = node.attrs<ManualAttrs>();
  Lists tiles;
  for (int64_t device : attrs.devices) {
    std::vector<Tensor>& own = tiles[device];
    for (const Sharding& sharding : attrs.operands) {
      const Tensor& whole = operands[own.size()];
      BRAZE_ASSIGN_OR_RETURN(const Tensor tile, Tensor::Allocate(sharding.TileOf(whole.shape())));
      const Dims& dims = tile.shape().dims;
      CopyBlock(whole, TileStart(sharding, device, dims), tile, Dims(dims.size()), dims);
      own.push_back(tile);
    }
  }
  BRAZE_ASSIGN_OR_RETURN(tiles, Devices(attrs).Run(*node.regions[0], tiles));
  // The first device that has a tile counts, so it writes last.
  for (auto entry = tiles.rbegin(); entry != tiles.rend(); ++entry) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Dims& dims = entry->second[i].shape().dims;
      CopyBlock(entry->second[i], Dims(dims.size()), results[i],
                TileStart(attrs.results[i], entry->first, dims), dims);
    }
  }
  return absl::OkStatus();
}

}  // namespace braze::evaluator
