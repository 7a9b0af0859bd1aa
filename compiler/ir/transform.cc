#include "compiler/ir/transform.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/shape_rules.h"
#include "compiler/ir/value_map.h"
#include "runtime/status.h"

namespace braze {
namespace {

absl::Status CheckReplacement(const Builder& b, const Node& node, ValueSpan values) {
  BRAZE_RETURN_IF_ERROR(b.status());
  const auto fits = [](Value value, const Shape& shape) { return value && value.shape() == shape; };
  if (std::ranges::equal(values, node.shapes, fits)) return absl::OkStatus();
  const bool complete = std::ranges::find(values, Value{}) == values.end();
  return Internal("a pass replaced ", node.op, " of ", ShapesToString(node.shapes), " with ",
                  complete ? ShapesToString(ShapesOf(values)) : "nothing");
}

// Recurses once for each level of nesting, which importers bound.
class RegionWalk {
 public:
  RegionWalk(GraphRewrite rewrite, bool steps_only) : rewrite_(rewrite), steps_only_(steps_only) {}

  absl::StatusOr<GraphPtr> Visit(const GraphPtr& graph) {
    bool changed = false;
    for (const Node& node : graph->nodes()) {
      if (!Enters(node)) continue;
      for (const GraphPtr& region : node.regions) {
        if (!rewritten_.contains(region.get())) {
          BRAZE_ASSIGN_OR_RETURN(GraphPtr rewritten, Visit(region));
          rewritten_.emplace(region.get(), std::move(rewritten));
        }
        changed |= rewritten_[region.get()] != region;
      }
    }
    if (!changed) return rewrite_(graph);
    BRAZE_ASSIGN_OR_RETURN(const GraphPtr updated, WithRewrittenRegions(graph));
    return rewrite_(updated);
  }

 private:
  bool Enters(const Node& node) const {
    if (steps_only_) return node.op == Op::kWhile || node.op == Op::kConditional;
    return !node.regions.empty() && node.op != Op::kManual;
  }

  absl::StatusOr<GraphPtr> WithRewrittenRegions(const GraphPtr& graph) {
    return TransformShallow(
        graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
          if (!Enters(node)) return std::nullopt;
          std::vector<GraphPtr> regions = node.regions;
          for (GraphPtr& region : regions) region = rewritten_[region.get()];
          return b.Clone(node, operands, std::move(regions));
        });
  }

  GraphRewrite rewrite_;
  bool steps_only_;
  absl::flat_hash_map<const Graph*, GraphPtr> rewritten_;
};

}  // namespace

absl::StatusOr<GraphPtr> TransformShallow(const GraphPtr& graph, NodeRewrite rewrite) {
  Builder b(graph->name());
  ValueMap copies(*graph);
  bool changed = false;
  for (const Node& node : graph->nodes()) {
    const Values operands = copies[node.operands];
    b.set_origin(node.origin);
    std::optional<Values> results;
    if (node.op != Op::kParameter) results = rewrite(b, node, operands);
    const absl::Status status = results ? CheckReplacement(b, node, *results) : b.status();
    if (!status.ok()) return At(node.origin != nullptr ? node.origin->Where() : "", status);
    changed |= results.has_value();
    copies.Set(node, results ? *results : b.Clone(node, operands));
  }
  if (!changed) return graph;
  return std::move(b).Build(copies[graph->results()]);
}

absl::StatusOr<GraphPtr> ForEachGraph(const GraphPtr& graph, GraphRewrite rewrite) {
  return RegionWalk(rewrite, /*steps_only=*/false).Visit(graph);
}

absl::StatusOr<GraphPtr> ForEachStepGraph(const GraphPtr& graph, GraphRewrite rewrite) {
  return RegionWalk(rewrite, /*steps_only=*/true).Visit(graph);
}

absl::StatusOr<GraphPtr> Transform(const GraphPtr& graph, NodeRewrite rewrite) {
  return ForEachGraph(graph, [&](const GraphPtr& one) { return TransformShallow(one, rewrite); });
}

absl::StatusOr<GraphPtr> TransformWhere(const GraphPtr& graph,
                                        absl::FunctionRef<bool(const Node&)> wanted,
                                        NodeRewrite rewrite) {
  return ForEachGraph(graph, [&](const GraphPtr& one) -> absl::StatusOr<GraphPtr> {
    if (std::ranges::none_of(one->nodes(), wanted)) return one;
    return TransformShallow(one, [&](Builder& b, const Node& node, ValueSpan operands) {
      return wanted(node) ? rewrite(b, node, operands) : std::nullopt;
    });
  });
}

}  // namespace braze
