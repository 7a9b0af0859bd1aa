#include <algorithm>

#include "compiler/ir/transform.h"
#include "compiler/plan/library_dot.h"
#include "passes/fusion/attention.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/products.h"

namespace braze {
namespace {

// Vectors run along the columns, which are the side that the result's user wants innermost.
Dims OrderFor(const Node& dot, const Node* transpose) {
  Dims order = LongAxes(dot.shape().dims);
  if (transpose == nullptr) return order;
  const auto& attrs = dot.attrs<DotAttrs>();
  const int64_t first_row = std::ssize(attrs.lhs_batch);
  const int64_t first_column = dot.operands[0].rank() - std::ssize(attrs.lhs_contracting);
  const auto is_row = [&](int64_t axis) { return first_row <= axis && axis < first_column; };
  if (is_row(transpose->attrs<AxesAttrs>().axes.back()))
    std::ranges::stable_sort(order, {}, is_row);
  return order;
}

absl::StatusOr<GraphPtr> RewriteDots(const GraphPtr& graph) {
  const auto is_wanted = [](const Node& node) { return node.op == Op::kDot && !RunsOnBlas(node); };
  if (std::ranges::none_of(graph->nodes(), is_wanted)) return graph;
  std::vector<const Node*> transposes(graph->nodes().size());
  for (const Node& node : graph->nodes()) {
    if (node.op == Op::kTranspose) transposes[node.operands[0].node->id] = &node;
  }
  return TransformShallow(
      graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        if (!is_wanted(node)) return std::nullopt;
        const Dims order = OrderFor(node, transposes[node.id]);
        return Values{Restored(b, DotInOrder(b, node, operands, order), order, node.shape().dims)};
      });
}

}  // namespace

absl::StatusOr<GraphPtr> DotsToLoops(const GraphPtr& graph) {
  return ForEachStepGraph(graph, RewriteDots);
}

}  // namespace braze
