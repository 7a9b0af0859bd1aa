// Every array between attention's products gets its axes in one order, so that the planner can cut
// them all into the same rows. Long scores are computed again for the backward pass.
#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/transform.h"
#include "compiler/ir/value_map.h"
#include "compiler/plan/library_dot.h"
#include "compiler/plan/task.h"
#include "passes/fusion/attention.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/products.h"

namespace braze {
namespace {

// Fewer queries would not repay the sum of their part.
constexpr int64_t kLeastRowsInPart = 64;

// The part of `order` that the operand of a broadcast has, and where each of those axes is in it.
std::pair<Dims, Dims> BroadcastOrder(const Node& node, DimSpan order) {
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  Dims inner;
  Dims places;
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    const int64_t axis = std::ranges::find(axes, order[place]) - axes.begin();
    if (axis == std::ssize(axes) || node.operands[0].dims()[axis] == 1) continue;
    inner.push_back(axis);
    places.push_back(place);
  }
  return {inner, places};
}

class Aligner {
 public:
  Aligner(const Graph& graph, Attention attention, int threads)
      : graph_(graph),
        attention_(std::move(attention)),
        threads_(threads),
        b_(graph.name()),
        values_(graph),
        phases_(graph.nodes().size()) {}

  bool HasWork() const {
    return std::ranges::any_of(graph_.nodes(), [&](const Node& node) { return IsInside(node); });
  }

  // What is inside is also copied as it is, and dropped unless something needs it so.
  absl::StatusOr<GraphPtr> Run() && {
    for (const Value parameter : graph_.parameters())
      values_.Set(*parameter.node, b_.Clone(*parameter.node, {}));
    for (const Node& node : graph_.nodes()) {
      if (node.op == Op::kParameter) continue;
      phase_ = 0;
      for (const Value operand : node.operands)
        phase_ = std::max(phase_, phases_[operand.node->id]);
      const bool reads_scores = !IsInside(node) && std::ranges::any_of(node.operands, [&](Value v) {
        return IsInside(*v.node);
      });
      phases_[node.id] = phase_ + (reads_scores ? 1 : 0);
      if (!reads_scores) {
        values_.Set(node, b_.Clone(node, values_[node.operands]));
      } else if (attention_.is_part[node.id] && !RunsOnBlas(node)) {
        values_[node.result()] = Contract(node);
      } else {
        values_.Set(node, b_.Clone(node, Outside(node.operands)));
      }
    }
    Values results;
    for (const Value result : graph_.results()) {
      phase_ = phases_[result.node->id];
      results.push_back(Outside({result})[0]);
    }
    return std::move(b_).Build(results);
  }

 private:
  const Lineage& LineageOf(Value value) const { return attention_.lineages[value.node->id]; }

  bool IsInside(const Node& node) const {
    return std::ranges::any_of(attention_.lineages[node.id].sources, [&](const Node* source) {
      return attention_.makes_scores[source->id] && !RunsOnBlas(*source);
    });
  }

  bool IsLong(Value value) const {
    return std::ranges::any_of(LineageOf(value).sources,
                               [](const Node* source) { return AreLongScores(*source); });
  }

  Values Outside(ValueSpan olds) {
    Values values;
    for (const Value old : olds) {
      const Dims& order = LineageOf(old).order;
      values.push_back(IsInside(*old.node) ? Restored(b_, InOrder(old, order), order, old.dims())
                                           : values_[old]);
    }
    return values;
  }

  // The axes `order` of a value of the old graph, computed in that order.
  Value InOrder(Value old, const Dims& order) {
    const auto key = std::tuple(old, order, IsLong(old) ? phase_ : 0);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    const Value value =
        IsInside(*old.node) ? Rebuild(*old.node, order) : Arranged(b_, values_[old], order);
    return known_[key] = value;
  }

  Value Rebuild(const Node& node, const Dims& order) {
    const Value operand = node.operands[0];
    const Dims dims = Pick(node.shape().dims, order);
    switch (node.op) {
      case Op::kDot: {
        const Values operands = Outside(node.operands);
        b_.set_origin(node.origin);
        return DotInOrder(b_, node, operands, order);
      }
      case Op::kTranspose: return InOrder(operand, Pick(node.attrs<AxesAttrs>().axes, order));
      case Op::kReshape: {
        const std::optional<Dims> inner = ReshapedOrder(node.shape().dims, order, operand.dims());
        if (inner) return b_.Reshape(InOrder(operand, *inner), dims);
        return Arranged(b_, b_.Reshape(Outside({operand})[0], node.shape().dims), order);
      }
      case Op::kBroadcast: {
        const auto [inner, places] = BroadcastOrder(node, order);
        return b_.Broadcast(InOrder(operand, inner), dims, places);
      }
      case Op::kReduce: return Reduced(node, order);
      default: {
        Values operands;
        for (const Value each : node.operands)
          operands.push_back(InOrder(each, each.rank() == 0 ? Dims() : order));
        b_.set_origin(node.origin);
        return b_.Add(node.op, operands, node.attributes, {node.shape().WithDims(dims)},
                      node.regions)[0];
      }
    }
  }

  // The reduced axes go innermost, unless a softmax has that place. A sum across its rows, such as
  // the gradient of a bias, reads the scores as the products do, or all would be computed again.
  Value Reduced(const Node& node, const Dims& order) {
    const Value operand = node.operands[0];
    const Lineage& lineage = LineageOf(operand);
    const Dims wanted = Pick(OtherAxes(operand.rank(), node.attrs<AxesAttrs>().axes), order);
    const bool crosses_rows =
        lineage.is_normalized && !lineage.order.empty() && Contains(wanted, lineage.order.back());
    Dims inner = crosses_rows ? lineage.order : wanted;
    for (const int64_t axis : LongAxes(operand.dims())) {
      if (!Contains(inner, axis)) inner.push_back(axis);
    }
    const Dims kept = Positions(wanted, inner);
    Values operands = {InOrder(operand, inner), InOrder(node.operands[1], {})};
    b_.set_origin(node.origin);
    // If it runs after their kernel, one array is kept for it, and not all that its terms come
    // from.
    if (crosses_rows) operands[0] = b_.Add(Op::kCopy, {operands[0]})[0];
    const AxesAttrs reduced{OtherAxes(std::ssize(inner), kept)};
    const Value result = b_.Add(Op::kReduce, operands, reduced, {}, node.regions)[0];
    return b_.Transpose(result, Positions(kept, OtherAxes(std::ssize(inner), reduced.axes)));
  }

  // The loops walk the scores in their order, and the vectors run along the channels.
  Value Contract(const Node& dot) {
    const size_t side = IsInside(*dot.operands[0].node) ? 0 : 1;
    const Dims& order = LineageOf(dot.operands[side]).order;
    ProductAxes axes = side == 0 ? AxesOfDot(dot) : Swapped(AxesOfDot(dot));
    const auto place = [&](const ProductAxis& axis) {
      return std::ranges::find(order, axis.lhs) - order.begin();
    };
    std::ranges::stable_sort(axes, {}, place);
    Dims kept;
    for (ProductAxis& axis : axes) {
      if (axis.lhs != ProductAxis::kAbsent) axis.lhs = place(axis);
      if (!axis.is_summed()) kept.push_back(axis.result);
    }
    const Value scores = InOrder(dot.operands[side], order);
    const Value other = Outside({dot.operands[1 - side]})[0];
    b_.set_origin(dot.origin);
    return Restored(b_, SumInParts(scores, other, axes, dot.shape().type), kept, dot.shape().dims);
  }

  // A sum over queries is taken tile after tile, by one thread for each head. So where heads are
  // few, parts of the queries stand in for them.
  Value SumInParts(Value scores, Value other, ProductAxes axes, ElementType type) {
    const int64_t first = std::ranges::find_if(axes, &ProductAxis::is_summed) - axes.begin();
    const bool sums_queries = first < scores.rank() && !axes[scores.rank() - 1].is_summed();
    const int64_t parts = sums_queries ? PartsFor(scores, first) : 1;
    if (parts == 1) return SumOfProducts(b_, scores, other, axes, type);
    const ProductAxis whole = axes[first];
    const auto split = [&](Value value, int64_t ProductAxis::* side) {
      Dims dims = value.dims();
      dims[whole.*side] /= parts;
      dims.insert(dims.begin() + whole.*side, parts);
      for (ProductAxis& axis : axes) axis.*side += axis.*side >= whole.*side ? 1 : 0;
      return b_.Reshape(value, dims);
    };
    scores = split(scores, &ProductAxis::lhs);
    other = split(other, &ProductAxis::rhs);
    axes.insert(axes.begin() + first, {whole.lhs, whole.rhs, 0});
    const ElementType wide = BitWidth(type) < 32 ? ElementType::kF32 : type;
    return b_.Convert(b_.Reduce(Op::kAdd, SumOfProducts(b_, scores, other, axes, wide), {first}),
                      type);
  }

  int64_t PartsFor(Value scores, int64_t axis) const {
    const int64_t heads = Product(DimSpan(scores.dims()).first(axis));
    const int64_t extent = scores.dims()[axis];
    const int64_t rows = scores.shape().size() / heads / scores.dims().back();
    for (int64_t parts = 1; parts * kLeastRowsInPart <= rows; ++parts) {
      if (extent % parts == 0 && SharesOutEvenly(heads * parts, threads_)) return parts;
    }
    return 1;
  }

  const Graph& graph_;
  Attention attention_;
  int threads_;
  Builder b_;
  ValueMap values_;
  // By node id: how many readers of scores it waits for, one after another. Readers of one phase
  // can share a kernel, and so the scores.
  std::vector<int> phases_;
  int phase_ = 0;
  absl::flat_hash_map<std::tuple<Value, Dims, int>, Value> known_;
};

}  // namespace

absl::StatusOr<GraphPtr> AlignAttention(const GraphPtr& graph, const CompileOptions& options) {
  return ForEachStepGraph(graph, [&](const GraphPtr& steps) -> absl::StatusOr<GraphPtr> {
    if (std::ranges::count(steps->nodes(), Op::kDot, &Node::op) < 2) return steps;
    Aligner aligner(*steps, FindAttention(*steps), options.threads);
    return aligner.HasWork() ? std::move(aligner).Run() : steps;
  });
}

}  // namespace braze
