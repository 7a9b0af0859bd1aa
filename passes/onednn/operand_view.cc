#include "passes/onednn/operand_view.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "compiler/ir/strided_view.h"

namespace braze {
namespace {

// Simplification leaves chains of views far shorter than this.
constexpr size_t kLongestChain = 16;

bool IsStridedView(Op op) {
  return op == Op::kReshape || op == Op::kTranspose || op == Op::kBroadcast || op == Op::kSlice ||
         op == Op::kReverse || op == Op::kDynamicSlice;
}

// Makes a view of the operand of `node` into one of its result, if strides can.
bool Apply(const Node& node, OperandView& seen) {
  StridedView& view = seen.view;
  const Dims& dims = node.shape().dims;
  switch (node.op) {
    case Op::kReshape: {
      std::optional<StridedView> reshaped = Reshaped(view, dims);
      if (!reshaped) return false;
      view = *std::move(reshaped);
      break;
    }
    case Op::kTranspose: view.strides = Pick(view.strides, node.attrs<AxesAttrs>().axes); break;
    case Op::kBroadcast: {
      Dims strides(dims.size(), 0);
      for (size_t axis = 0; axis < view.dims.size(); ++axis) {
        if (view.dims[axis] != 1) strides[node.attrs<AxesAttrs>().axes[axis]] = view.strides[axis];
      }
      view.strides = strides;
      break;
    }
    case Op::kSlice:
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        view.offset += node.attrs<SliceAttrs>().starts[axis] * view.strides[axis];
        if (dims[axis] != 1) view.strides[axis] *= node.attrs<SliceAttrs>().strides[axis];
      }
      break;
    case Op::kReverse:
      for (const int64_t axis : node.attrs<AxesAttrs>().axes) {
        view.offset += (dims[axis] - 1) * view.strides[axis];
        view.strides[axis] = -view.strides[axis];
      }
      break;
    case Op::kDynamicSlice:
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] == view.dims[axis]) continue;
        seen.indices.push_back(node.operands[axis + 1]);
        view.index_strides.push_back(view.strides[axis]);
        view.index_limits.push_back(view.dims[axis] - dims[axis]);
      }
      break;
    default: return false;
  }
  view.dims = dims;
  return true;
}

// `value` without the conversions that `skips` accepts, under the same views.
Value BeforeConversions(Builder& b, Value value, bool (*skips)(Value converted)) {
  std::vector<const Node*> views;
  Value earliest = value;
  size_t views_above = 0;
  for (size_t steps = 0; steps < kLongestChain; ++steps, value = value.operand(0)) {
    if (IsStridedView(value.op())) {
      views.push_back(value.node);
    } else if (value.op() == Op::kConvert && skips(value)) {
      earliest = value.operand(0);
      views_above = views.size();
    } else {
      break;
    }
  }
  views.resize(views_above);
  for (const Node* view : std::views::reverse(views)) {
    Values operands = view->operands;
    operands[0] = earliest;
    earliest =
        b.Add(view->op, operands, view->attributes, {view->shape().WithType(earliest.type())})[0];
  }
  return earliest;
}

}  // namespace

std::vector<OperandView> ViewsOf(Value value) {
  std::vector<Value> chain = {value};
  while (chain.size() < kLongestChain && IsStridedView(chain.back().op())) {
    chain.push_back(chain.back().operand(0));
  }
  std::vector<OperandView> views;
  for (const Value step : std::views::reverse(chain)) {
    std::vector<OperandView> further;
    for (OperandView& seen : views) {
      if (Apply(*step.node, seen)) further.push_back(std::move(seen));
    }
    further.push_back({step, WholeArray(step.dims())});
    views = std::move(further);
  }
  return views;
}

Value Unwidened(Builder& b, Value value) {
  return BeforeConversions(b, value,
                           [](Value wide) { return Holds(wide.type(), wide.operand(0).type()); });
}

Value UnroundedWeights(Builder& b, Value value) {
  return BeforeConversions(b, value, [](Value rounded) {
    const Value weights = rounded.operand(0);
    return rounded.type() == ElementType::kBF16 && weights.type() == ElementType::kF32 &&
           weights.node->kind() == OpKind::kSource;
  });
}

Value AddProduct(Builder& b, Op op, const OperandView& lhs, const OperandView& rhs,
                 OneDnnAttrs attrs, const Shape& shape) {
  attrs.lhs = lhs.view;
  attrs.rhs = rhs.view;
  Values operands = {lhs.base, rhs.base};
  operands.insert(operands.end(), lhs.indices.begin(), lhs.indices.end());
  operands.insert(operands.end(), rhs.indices.begin(), rhs.indices.end());
  return b.Add(op, operands, std::move(attrs), {shape})[0];
}

bool Holds(ElementType wide, ElementType narrow) {
  if (wide == narrow) return true;
  const TypeInfo& from = Info(narrow);
  const TypeInfo& to = Info(wide);
  const bool whole = IsInteger(narrow) || narrow == ElementType::kPred;
  if (IsInteger(wide)) return whole && to.bits > from.bits && (IsSigned(wide) || !IsSigned(narrow));
  if (!IsFloat(wide) || to.bits < 16) return false;
  if (whole) return from.bits <= to.mantissa_bits + 1;
  return IsFloat(narrow) && from.mantissa_bits < to.mantissa_bits &&
         from.exponent_bits <= to.exponent_bits;
}

}  // namespace braze
