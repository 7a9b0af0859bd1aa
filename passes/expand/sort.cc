#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/transform.h"
#include "passes/expand/comparator.h"
#include "passes/expand/expand.h"
#include "passes/expand/formulas.h"
#include "passes/expand/order_keys.h"
#include "passes/expand/sorting_network.h"

namespace braze {
namespace expand {
namespace {

// Top-k wins when at most one element in this many is wanted.
constexpr int64_t kTopKRatio = 16;
// From this many elements, sorting keys alone saves more than the branch costs to compile.
constexpr int64_t kMinSpeculativeSize = 4096;

// What the graph reads of a sort.
struct Demand {
  std::vector<bool> results;
  // A range of the sorted axis.
  int64_t start = std::numeric_limits<int64_t>::max();
  int64_t limit = 0;
};

absl::flat_hash_map<const Node*, Demand> FindDemands(const Graph& graph) {
  absl::flat_hash_map<const Node*, Demand> demands;
  const auto note = [&](Value value, const Node* user) {
    // A descending sort is often written as a reversed one.
    const Node* reverse = value.op() == Op::kReverse ? value.node : nullptr;
    if (reverse != nullptr) value = value.operand(0);
    if (value.op() != Op::kSort) return;
    const int64_t axis = value.node->attrs<SortAttrs>().axis;
    const int64_t length = value.dims()[axis];
    const bool slices = user != nullptr && user->op == Op::kSlice;
    int64_t start = slices ? user->attrs<SliceAttrs>().starts[axis] : 0;
    int64_t limit = slices ? user->attrs<SliceAttrs>().limits[axis] : length;
    if (reverse != nullptr && Contains(reverse->attrs<AxesAttrs>().axes, axis)) {
      start = length - std::exchange(limit, length - start);
    }
    Demand& demand = demands[value.node];
    demand.results.resize(value.node->shapes.size());
    demand.results[value.index] = true;
    demand.start = std::min(demand.start, start);
    demand.limit = std::max(demand.limit, limit);
  };
  for (const Node& node : graph.nodes()) {
    if (node.op == Op::kReverse && node.operands[0].op() == Op::kSort) continue;
    for (const Value operand : node.operands) note(operand, &node);
  }
  for (const Value result : graph.results()) note(result, nullptr);
  return demands;
}

// The keys of a sort without a comparator.
SortKeys LeadingKeys(ValueSpan operands, int64_t count) {
  Builder b("keys");
  Values parameters;
  for (const Value operand : operands) parameters.push_back(b.Parameter({operand.type(), {}}));
  parameters.resize(count);
  return {std::move(b).Build(parameters).value_or(nullptr), std::vector<KeyOrder>(count)};
}

// Sorts the last axis of some arrays by unsigned keys. A result that no one reads may be anything.
class KeyedSort {
 public:
  KeyedSort(Builder& b, ValueSpan arrays, const SortKeys& keys, const Demand& demand)
      : b_(b),
        arrays_(arrays),
        demand_(demand),
        orders_(keys.orders),
        axis_(arrays[0].rank() - 1),
        length_(arrays[0].dims().back()),
        sources_(b.InlineElementwise(*keys.function, arrays, arrays[0].dims())) {
    for (size_t i = 0; i < sources_.size(); ++i) {
      Expr source = {&b, sources_[i]};
      if (!orders_[i].total_order) sources_[i] = source = Canonical(source);
      keys_.push_back(ToKey(source, orders_[i].descending));
    }
  }

  Values Build() const {
    if (keys_.empty()) return {arrays_.begin(), arrays_.end()};
    const int64_t wanted = std::min(demand_.limit, length_ - demand_.start);
    if (keys_.size() == 1 && wanted > 0 && wanted * kTopKRatio <= length_ &&
        length_ <= std::numeric_limits<int32_t>::max()) {
      return SelectEnd(wanted, /*at_front=*/wanted == demand_.limit);
    }
    Values operands = keys_;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (demand_.results[i] && !KeyOf(arrays_[i])) operands.push_back(arrays_[i]);
    }
    const Values sorted =
        MayBeItsOwnKey(operands) ? SortSpeculatively(operands) : Sort(b_, operands);

    Values results(arrays_.begin(), arrays_.end());
    size_t payload = keys_.size();
    for (size_t i = 0; i < results.size(); ++i) {
      if (!demand_.results[i]) continue;
      const std::optional<size_t> key = KeyOf(arrays_[i]);
      results[i] = key ? FromKey({&b_, sorted[*key]}, arrays_[i].type(), orders_[*key].descending)
                       : sorted[payload++];
    }
    return results;
  }

 private:
  // The key from which the array can be recovered.
  std::optional<size_t> KeyOf(Value array) const {
    const auto* source = std::ranges::find(sources_, array);
    return source == sources_.end() ? std::nullopt
                                    : std::optional<size_t>(source - sources_.begin());
  }

  Values Sort(Builder& b, ValueSpan operands) const {
    return b.Add(Op::kSort, operands, SortAttrs{axis_, std::ssize(keys_)});
  }

  bool MayBeItsOwnKey(ValueSpan operands) const {
    return keys_.size() == 1 && operands.size() == 2 && arrays_.size() == 1 &&
           arrays_[0].type() == sources_[0].type() && IsFloat(arrays_[0].type()) &&
           arrays_[0].shape().size() >= kMinSpeculativeSize;
  }

  // A float's key differs from it only at a negative zero or an unusual NaN. An array that has
  // none is recovered from its sorted keys, which are half as wide to sort. Only that array, the
  // second result, is sorted.
  Values SortSpeculatively(ValueSpan operands) const {
    const bool descending = orders_[0].descending;
    const auto branch = [&](bool recovers) {
      Builder b(recovers ? "sort_keys" : "sort_pairs");
      b.set_origin(b_.origin());
      const Value key = b.Parameter(operands[0].shape());
      const Value array = b.Parameter(operands[1].shape());
      const Value sorted = recovers ? FromKey({&b, Sort(b, {key})[0]}, array.type(), descending)
                                    : Sort(b, {key, array})[1];
      return FinishRegion(b_, std::move(b), {sorted});
    };
    const Expr differs = ToKey({&b_, operands[1]}, descending) != Expr{&b_, operands[0]};
    const Value index =
        b_.Convert(b_.Reduce(Op::kOr, differs, AllAxes(axis_ + 1)), ElementType::kS32);
    return {operands[0], b_.Add(Op::kConditional, {index, operands[0], operands[1]}, {}, {},
                                {branch(true), branch(false)})[0]};
  }

  // Gives the first or the last `count` elements their places.
  Values SelectEnd(int64_t count, bool at_front) const {
    // Ties go to the lower index, so the far end is searched backwards.
    const Value keys = at_front ? keys_[0] : b_.Reverse(keys_[0], {axis_});
    Expr indices = {&b_, b_.Add(Op::kTopK, {keys}, TopKAttrs{count, !at_front})[1]};
    if (!at_front) indices = (length_ - 1) - indices.With(b_.Reverse(indices, {axis_}));
    const GatherAttrs along_rows = {.collapsed_axes = {axis_},
                                    .indexed_axes = {axis_},
                                    .operand_batch_axes = AllAxes(axis_),
                                    .indices_batch_axes = AllAxes(axis_),
                                    .index_vector_axis = axis_ + 1};
    Values results;
    for (const Value array : arrays_) {
      const Value end = b_.Gather(array, indices, along_rows, Dims(axis_ + 1, 1));
      results.push_back(PadAxis(b_, end, b_.Splat(array.type(), 0), axis_,
                                at_front ? 0 : length_ - count, at_front ? length_ - count : 0));
    }
    return results;
  }

  Builder& b_;
  ValueSpan arrays_;
  const Demand& demand_;
  std::vector<KeyOrder> orders_;
  int64_t axis_;
  int64_t length_;
  // What each key encodes.
  Values sources_;
  Values keys_;
};

Values RewriteSort(Builder& b, const Node& node, ValueSpan operands, const Demand& demand,
                   bool find_keys) {
  const auto [axis, key_count] = node.attrs<SortAttrs>();
  if (node.shape().empty() || node.shape().dims[axis] == 1 || demand.results.empty()) {
    return {operands.begin(), operands.end()};
  }
  const Dims order = Concat(OtherAxes(node.shape().rank(), {axis}), {axis});
  Values arrays;
  for (const Value operand : operands) arrays.push_back(b.Transpose(operand, order));
  const std::optional<SortKeys> keys = node.regions.empty() ? LeadingKeys(operands, key_count)
                                       : find_keys          ? FindSortKeys(*node.regions[0])
                                                            : std::nullopt;
  Values results = keys ? KeyedSort(b, arrays, *keys, demand).Build()
                        : SortByNetwork(b, arrays, *node.regions[0]);
  for (Value& result : results) result = b.Transpose(result, InversePermutation(order));
  return results;
}

Values RewriteNarrowTopK(Builder& b, const Node& node, Value operand) {
  const Values wide = b.Add(Op::kTopK, {WidenInOrder({&b, operand})}, node.attributes);
  return {NarrowInOrder({&b, wide[0]}, operand.type()), wide[1]};
}

bool IsNarrowTopK(const Node& node) {
  return node.op == Op::kTopK && BitWidth(node.shape().type) < 32;
}

absl::StatusOr<GraphPtr> RewriteSorts(bool find_keys, const GraphPtr& graph) {
  const auto wanted = [](const Node& node) { return node.op == Op::kSort || IsNarrowTopK(node); };
  if (std::ranges::none_of(graph->nodes(), wanted)) return graph;
  absl::flat_hash_map<const Node*, Demand> demands = FindDemands(*graph);
  return TransformShallow(
      graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        if (!wanted(node)) return std::nullopt;
        if (node.op == Op::kTopK) return RewriteNarrowTopK(b, node, operands[0]);
        return RewriteSort(b, node, operands, demands[&node], find_keys);
      });
}

}  // namespace
}  // namespace expand

absl::StatusOr<GraphPtr> ExpandSorts(const GraphPtr& graph) {
  return ForEachGraph(graph, std::bind_front(expand::RewriteSorts, true));
}

absl::StatusOr<GraphPtr> SortsToNetworks(const GraphPtr& graph) {
  return ForEachGraph(graph, std::bind_front(expand::RewriteSorts, false));
}

}  // namespace braze
