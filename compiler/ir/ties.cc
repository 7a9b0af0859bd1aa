#include "compiler/ir/ties.h"

namespace braze {

std::optional<int> TiedOperand(const Node& node, int index) {
  if (node.kind() == OpKind::kInPlace || node.op == Op::kWhile) return index;
  if (node.op == Op::kCustomCall || node.op == Op::kManual) {
    const auto& aliases = node.op == Op::kManual ? node.attrs<ManualAttrs>().aliases
                                                 : node.attrs<CustomCallAttrs>().aliases;
    for (const auto& [result, operand] : aliases) {
      if (result == index) return static_cast<int>(operand);
    }
  }
  if (node.op == Op::kOneDnnMatMul) {
    const auto& attrs = node.attrs<OneDnnAttrs>();
    for (size_t i = 0; i < attrs.post_ops.size(); ++i) {
      if (attrs.post_ops[i].kind == PostOpKind::kSum) return attrs.first_post_op_operand() + i;
    }
  }
  if (node.op == Op::kFusion) {
    const Graph& region = *node.regions[0];
    const Value root = region.results()[index];
    if (root.node->kind() == OpKind::kInPlace) {
      return region.ParameterNumber(*Unaliased(root.operand(root.index)).node);
    }
  }
  return std::nullopt;
}

Value Unaliased(Value value) {
  while (IsAlias(*value.node)) value = value.operand(0);
  return value;
}

}  // namespace braze
