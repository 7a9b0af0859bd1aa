#include <algorithm>

#include "compiler/ir/queries.h"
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
  const auto& attrs = dot.attrs<DotAttrs>();
  const int64_t first_row = std::ssize(attrs.lhs_batch);
  const int64_t first_column = dot.operands[0].rank() - std::ssize(attrs.lhs_contracting);
  const auto is_row = [&](int64_t axis) { return first_row <= axis && axis < first_column; };
  if (WalksWeightsByRows(dot) ||
      (transpose != nullptr && is_row(transpose->attrs<AxesAttrs>().axes.back())))
    std::ranges::stable_sort(order, {}, is_row);
  return order;
}

// A tall product of short sums is bound by its stores. They overlap its arithmetic if the cheap ops
// after it work on its registers, so this is the last of those.
const Node* EndOfEpilogue(const Node& dot, const std::vector<const Node*>& sole_users) {
  constexpr int64_t kLeastRows = 128;
  constexpr int64_t kMostCost = 12;
  const Node* end = &dot;
  if (dot.shape().size() <
      kLeastRows * (dot.shape().rank() < 2 ? dot.shape().size() : dot.shape().dims.back()))
    return end;
  for (int64_t cost = 0; const Node* user = sole_users[end->id]; end = user) {
    cost += Info(user->op).cost;
    const bool keeps_rows =
        user->kind() == OpKind::kMap ||
        (user->op == Op::kReshape && user->shape().dims.back() == end->shape().dims.back());
    if (!keeps_rows || cost > kMostCost) break;
  }
  return end;
}

absl::StatusOr<GraphPtr> RewriteDots(const GraphPtr& graph) {
  const auto is_wanted = [](const Node& node) { return node.op == Op::kDot && !RunsOnBlas(node); };
  if (std::ranges::none_of(graph->nodes(), is_wanted)) return graph;
  std::vector<const Node*> transposes(graph->nodes().size());
  std::vector<const Node*> sole_users(graph->nodes().size());
  const std::vector<int> uses = CountUses(*graph);
  for (const Node& node : graph->nodes()) {
    if (node.op == Op::kTranspose) transposes[node.operands[0].node->id] = &node;
    for (const Value operand : node.operands) {
      if (uses[operand.id()] == 1) sole_users[operand.node->id] = &node;
    }
  }
  std::vector<bool> ends_epilogue(graph->nodes().size());
  return TransformShallow(
      graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        if (ends_epilogue[node.id]) return b.Add(Op::kCopy, b.Clone(node, operands));
        if (!is_wanted(node)) return std::nullopt;
        const Dims order = OrderFor(node, transposes[node.id]);
        Value product = DotInOrder(b, node, operands, order);
        const Node* end = product.op() == Op::kCopy ? EndOfEpilogue(node, sole_users) : &node;
        if (end != &node) {
          ends_epilogue[end->id] = true;
          product = product.operand(0);
        }
        return Values{Restored(b, product, order, node.shape().dims)};
      });
}

}  // namespace

absl::StatusOr<GraphPtr> DotsToLoops(const GraphPtr& graph) {
  return ForEachStepGraph(graph, RewriteDots);
}

}  // namespace braze
