#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/transform.h"
#include "passes/fusion/fusion.h"
#include "runtime/status.h"

namespace braze {
namespace {

bool IsView(Value value) { return value.node->kind() == OpKind::kView; }

// The products that a dot sums may be far too many to store. A conversion is a way of reading.
bool IsWorthStoring(const Node& node) {
  if (node.op == Op::kMultiply && std::ranges::all_of(node.operands, IsView)) return false;
  const bool computes = node.kind() == OpKind::kMap || node.kind() == OpKind::kReduce;
  return computes && node.op != Op::kConvert && node.result_count() == 1 && !node.shape().empty();
}

std::optional<Values> Store(Builder& b, const Node& node, ValueSpan operands) {
  if (!IsWorthStoring(node)) return std::nullopt;
  return b.Add(Op::kCopy, b.Clone(node, operands));
}

}  // namespace

absl::StatusOr<GraphPtr> SeparateOps(const GraphPtr& graph) {
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr stored, ForEachStepGraph(graph, [](const GraphPtr& one) {
                           return TransformShallow(one, Store);
                         }));
  return FuseLoops(stored);
}

}  // namespace braze
