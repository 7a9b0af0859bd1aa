// Removes arrays without elements, so that no later step has to think of them.
#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/ir/transform.h"
#include "passes/simplify/simplify.h"

namespace braze {
namespace {

bool HasElements(Value value) { return !value.shape().empty(); }

bool TouchesEmptyArray(const Node& node) {
  if (node.op == Op::kParameter || node.op == Op::kConstant || node.op == Op::kCustomCall ||
      node.op == Op::kManual || node.kind() == OpKind::kControl) {
    return false;
  }
  return std::ranges::any_of(node.shapes, &Shape::empty) ||
         !std::ranges::all_of(node.operands, HasElements);
}

Values Zeros(Builder& b, const Node& node) {
  Values zeros;
  for (const Shape& shape : node.shapes) zeros.push_back(b.Splat(shape.type, 0, shape.dims));
  return zeros;
}

Values Filled(Builder& b, ValueSpan scalars, DimSpan dims) {
  Values filled;
  for (Value scalar : scalars) filled.push_back(b.BroadcastScalar(scalar, dims));
  return filled;
}

Values WithElements(ValueSpan values) {
  Values kept;
  std::ranges::copy_if(values, std::back_inserter(kept), HasElements);
  return kept;
}

Values Barrier(Builder& b, const Node& node, ValueSpan operands) {
  const Values guarded = b.Add(node.op, WithElements(operands));
  const auto* next = guarded.begin();
  Values results;
  for (Value operand : operands) results.push_back(HasElements(operand) ? *next++ : operand);
  return results;
}

// Indices without components all name the origin. So does a zero on a new axis of extent 1.
Values IndexTheOrigin(Builder& b, const Node& node, ValueSpan operands) {
  const size_t arrays = node.shapes.size();
  GatherAttrs attrs = node.attrs<GatherAttrs>();
  attrs.indexed_axes = {operands[0].rank()};
  attrs.collapsed_axes.push_back(operands[0].rank());
  Values changed(operands.begin(), operands.end());
  for (size_t i = 0; i < arrays; ++i) {
    changed[i] = b.Reshape(operands[i], Concat(operands[i].dims(), {1}));
  }
  Dims index_dims = operands[arrays].dims();
  index_dims[attrs.index_vector_axis] = 1;
  changed[arrays] = b.Splat(ElementType::kS32, 0, index_dims);
  Values results = b.Add(node.op, changed, std::move(attrs),
                         node.op == Op::kGather ? node.shapes : Shapes{}, node.regions);
  for (Value& result : results) result = b.Reshape(result, node.shape().dims);
  return results;
}

std::optional<Values> Avoid(Builder& b, const Node& node, ValueSpan operands) {
  if (std::ranges::all_of(node.shapes, &Shape::empty)) return Zeros(b, node);
  if (node.kind() == OpKind::kContract) return Zeros(b, node);
  const size_t count = node.shapes.size();
  switch (node.op) {
    case Op::kConcatenate:
      return Values{b.Concatenate(WithElements(operands), node.attrs<AxisAttrs>().axis)};
    case Op::kPad:
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kSelectAndScatter: return Filled(b, operands.last(count), node.shape().dims);
    case Op::kDynamicUpdateSlice: return Values{operands[0]};
    case Op::kGather: return IndexTheOrigin(b, node, operands);
    case Op::kScatter:
      if (HasElements(operands.back())) return IndexTheOrigin(b, node, operands);
      return Values(operands.begin(), operands.begin() + count);
    case Op::kOptimizationBarrier: return Barrier(b, node, operands);
    default: return std::nullopt;
  }
}

}  // namespace

absl::StatusOr<GraphPtr> RemoveEmptyArrays(const GraphPtr& graph) {
  return TransformWhere(graph, TouchesEmptyArray, Avoid);
}

}  // namespace braze
