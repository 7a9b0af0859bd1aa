#include "compiler/ir/builder.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "passes/fusion/fusion.h"

namespace braze {
namespace {

bool IsNarrowSum(const Node& node) {
  return node.kind() == OpKind::kReduce && IsFloat(node.shape().type) &&
         BitWidth(node.shape().type) < 32 && MatchMonoid(*node.regions[0]) == Op::kAdd;
}

bool IsLongSum(const Node& node) {
  constexpr int64_t kMostTerms = 4096;
  if (node.kind() != OpKind::kReduce || node.shape().type != ElementType::kF32 ||
      node.shape().empty() || MatchMonoid(*node.regions[0]) != Op::kAdd) {
    return false;
  }
  if (node.op == Op::kCumulative)
    return node.shape().dims[node.attrs<CumulativeAttrs>().axis] > kMostTerms;
  return node.operands[0].shape().size() / node.shape().size() > kMostTerms;
}

absl::StatusOr<GraphPtr> SumIn(ElementType type, bool (*wanted)(const Node&),
                               const GraphPtr& graph) {
  return TransformWhere(graph, wanted, [&](Builder& b, const Node& node, ValueSpan operands) {
    Values wide;
    for (Value operand : operands) wide.push_back(b.Convert(operand, type));
    const GraphPtr add = BinaryRegion(Op::kAdd, type);
    return Values{
        b.Convert(b.Add(node.op, wide, node.attributes, {}, {add})[0], node.shape().type)};
  });
}

}  // namespace

absl::StatusOr<GraphPtr> WidenSums(const GraphPtr& graph) {
  return SumIn(ElementType::kF32, IsNarrowSum, graph);
}

absl::StatusOr<GraphPtr> WidenLongSums(const GraphPtr& graph) {
  return SumIn(ElementType::kF64, IsLongSum, graph);
}

}  // namespace braze
