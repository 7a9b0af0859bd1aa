#include "passes/fusion/attention.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/strided_view.h"
#include "runtime/cpu.h"

namespace braze {
namespace {

// A head's channels. Wider products gain more from a library's blocking than they lose to memory.
constexpr int64_t kMostChannels = 256;
constexpr size_t kMostSources = 4;
// What rebuilds a lineage recurses.
constexpr int kMostSteps = 100;

int64_t BatchOf(const Node& dot) {
  return Product(Pick(dot.operands[0].dims(), dot.attrs<DotAttrs>().lhs_batch));
}

int64_t DepthOf(const Node& dot) {
  return Product(Pick(dot.operands[0].dims(), dot.attrs<DotAttrs>().lhs_contracting));
}

bool HasNarrowSide(const Node& node) {
  if (node.op != Op::kDot || !IsFloat(node.shape().type) || node.shape().empty()) return false;
  const int64_t depth = DepthOf(node);
  if (depth == 0) return false;
  const int64_t rows = node.operands[0].shape().size() / BatchOf(node) / depth;
  return std::min({rows, depth, node.shape().size() / BatchOf(node) / rows}) <= kMostChannels;
}

// Whether the result is more than `factor` times as large as either operand.
bool Outgrows(const Node& dot, int64_t factor) {
  return std::ranges::all_of(dot.operands, [&](Value operand) {
    return dot.shape().size() > factor * operand.shape().size();
  });
}

// Without a batch, only their shape and a softmax tell scores from a hidden layer.
bool MayBeScores(const Node& dot) {
  return BatchOf(dot) > 1 || (DepthOf(dot) <= kMostChannels / 2 && Outgrows(dot, 3));
}

// The order of `node`, given that of an operand; nothing if the lineage ends here.
std::optional<Dims> OrderAfter(const Node& node, Value operand, const Lineage& lineage) {
  const Dims& dims = node.shape().dims;
  if (node.op == Op::kReduce) {
    if (node.result_count() > 1 || operand != node.operands[0]) return std::nullopt;
    return Positions(lineage.order, OtherAxes(operand.rank(), node.attrs<AxesAttrs>().axes));
  }
  if (node.shape().size() != operand.shape().size() &&
      node.shape().size() != lineage.sources[0]->shape().size())
    return std::nullopt;
  switch (node.op) {
    case Op::kTranspose: return Positions(lineage.order, node.attrs<AxesAttrs>().axes);
    case Op::kReshape:
      return ReshapedOrder(operand.dims(), lineage.order, dims).value_or(LongAxes(dims));
    case Op::kBroadcast: {
      // What a statistic was taken along goes innermost.
      Dims order = Pick(node.attrs<AxesAttrs>().axes, lineage.order);
      for (const int64_t axis : LongAxes(dims)) {
        if (!Contains(order, axis)) order.push_back(axis);
      }
      return order;
    }
    default: return operand.dims() == dims ? std::optional(lineage.order) : std::nullopt;
  }
}

Lineage Inherit(const Node& node, const std::vector<Lineage>& lineages) {
  Lineage own;
  if (node.kind() != OpKind::kMap && node.op != Op::kReduce && node.op != Op::kTranspose &&
      node.op != Op::kReshape && node.op != Op::kBroadcast)
    return own;
  for (const Value operand : node.operands) {
    const Lineage& theirs = lineages[operand.node->id];
    if (theirs.sources.empty()) continue;
    own.steps = std::max(own.steps, theirs.steps + 1);
    std::optional<Dims> order = OrderAfter(node, operand, theirs);
    if (!order) continue;
    const bool leads = own.sources.empty() || (theirs.is_normalized && !own.is_normalized);
    for (const Node* source : theirs.sources) {
      if (own.sources.size() < kMostSources && std::ranges::count(own.sources, source) == 0)
        own.sources.push_back(source);
    }
    if (!leads) continue;
    own.order = *std::move(order);
    own.is_normalized = theirs.is_normalized || node.op == Op::kReduce;
  }
  return own.steps > kMostSteps ? Lineage{} : own;
}

}  // namespace

Attention FindAttention(const Graph& graph) {
  const size_t nodes = graph.nodes().size();
  Attention found{std::vector<Lineage>(nodes), std::vector<bool>(nodes), std::vector<bool>(nodes)};
  for (const Node& node : graph.nodes()) {
    if (!HasNarrowSide(node)) {
      found.lineages[node.id] = Inherit(node, found.lineages);
      continue;
    }
    int steps = 0;
    for (const Value operand : node.operands) {
      const Lineage& lineage = found.lineages[operand.node->id];
      steps = std::max(steps, lineage.steps + 1);
      for (const Node* source : lineage.sources) {
        if (source->shape().size() != operand.shape().size() ||
            (!lineage.is_normalized && std::min(BatchOf(node), BatchOf(*source)) == 1))
          continue;
        found.is_part[node.id] = found.is_part[source->id] = true;
        if (lineage.is_normalized || Outgrows(*source, 1)) found.makes_scores[source->id] = true;
      }
    }
    if (MayBeScores(node) && steps <= kMostSteps)
      found.lineages[node.id] = {
          .sources = {&node}, .order = LongAxes(node.shape().dims), .steps = steps};
  }
  return found;
}

Dims LongAxes(DimSpan dims) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

Dims Positions(DimSpan axes, DimSpan among) {
  Dims positions;
  for (const int64_t axis : axes) {
    if (Contains(among, axis)) positions.push_back(std::ranges::find(among, axis) - among.begin());
  }
  return positions;
}

std::optional<Dims> ReshapedOrder(DimSpan dims, DimSpan order, DimSpan other) {
  StridedView view = WholeArray(dims);
  const Dims strides = RowMajorStrides(Pick(dims, order));
  for (size_t i = 0; i < order.size(); ++i) view.strides[order[i]] = strides[i];
  const std::optional<StridedView> reshaped = Reshaped(view, other);
  if (!reshaped) return std::nullopt;
  const Dims axes = LongAxes(other);
  return Pick(axes, AxesByStride(PickAxes(*reshaped, axes)));
}

bool AreLongScores(const Node& dot) {
  // Up to this many times the size of the queries, they cost less to keep than to compute again.
  constexpr int64_t kMostKeptGrowth = 6;
  return Outgrows(dot, kMostKeptGrowth) && dot.shape().bytes() >= L2CacheBytes();
}

}  // namespace braze
