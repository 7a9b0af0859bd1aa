// The ops that take positions as data. These are clamped, dropped or refused at the true extents.
#include <algorithm>
#include <memory>
#include <utility>

#include "compiler/ir/queries.h"
#include "passes/padding/padder.h"
#include "runtime/kernels/index_check.h"

namespace braze::padding {

Values Padder::PadDynamicWindow(const Node& node, Values operands) {
  const Value original = node.operands[0];
  const Dims& window = node.op == Op::kDynamicSlice ? node.shape().dims : node.operands[1].dims();
  for (int64_t axis = 0; axis < original.rank(); ++axis) {
    if (!ClassOf(original, axis).padded() || window[axis] == original.dims()[axis]) continue;
    Value& start = operands[operands.size() - original.rank() + axis];
    start = Min(Expr{&b_, start}, (Extent(original, axis) - window[axis]).Convert(start.type()));
  }
  return Resized(node, operands);
}

Values Padder::PadGather(const Node& node, Values operands) {
  const auto& attrs = node.attrs<GatherAttrs>();
  const Value original = node.operands[0];
  const Dims window = WindowSizes(attrs, node.shape().dims, original.rank());
  Expr indices{&b_, operands[1]};
  for (int64_t component = 0; component < std::ssize(attrs.indexed_axes); ++component) {
    const int64_t axis = attrs.indexed_axes[component];
    if (!ClassOf(original, axis).padded() || window[axis] == original.dims()[axis]) continue;
    const Expr clamped =
        Min(indices, (Extent(original, axis) - window[axis]).Convert(indices.type()));
    indices = attrs.indexed_axes.size() == 1
                  ? clamped
                  : Select(Positions(indices.dims(), attrs.index_vector_axis) == component, clamped,
                           indices);
  }
  return Resized(node, {operands[0], indices});
}

// An index past the true end writes into padding, and a negative one is dropped.
Values Padder::PadScatter(const Node& node, Values operands) {
  const Value indices = node.operands[1];
  const Value outside = b_.Splat(indices.type(), -(1 << 30));
  operands[1] = Mask(operands[1], indices, AllAxes(indices.rank()), outside);
  return Resized(node, operands);
}

Values Padder::PadIndexCheck(const Node& node, Value indices) {
  CustomCallAttrs attrs = node.attrs<CustomCallAttrs>();
  CallSite site = *attrs.site;
  Values operands = {indices};
  const auto [least, greatest] = IndexBounds(site).value_or(std::pair(0, -1));
  if (const Sighting* seen = frame_.sightings[node.id]; seen && seen->config != site.config) {
    for (const int64_t bound : {least, greatest})
      operands.push_back(lift_(Tensor::ScalarFromBits(ElementType::kS64, bound)));
    site.config.clear();
  }
  // An argument's padding is zeros. Elsewhere the first index stands in, which is a true one.
  const Value original = node.operands[0];
  const bool passes =
      setting_.is_entry && original.op() == Op::kParameter && least <= 0 && greatest >= 0;
  if (IsPadded(original) && !passes && !indices.shape().empty()) {
    const Value first = b_.Reshape(Fit(indices, Dims(indices.rank(), 1)), {});
    operands[0] = Mask(indices, original, AllAxes(indices.rank()), first);
  }
  site.operands.clear();
  for (const Value operand : operands) site.operands.push_back(operand.shape());
  attrs.site = std::make_shared<const CallSite>(std::move(site));
  return b_.CustomCall(operands, std::move(attrs));
}

}  // namespace braze::padding
