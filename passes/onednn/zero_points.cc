#include "passes/onednn/zero_points.h"

#include <algorithm>
#include <array>

#include "compiler/ir/queries.h"
#include "passes/onednn/operand_view.h"

namespace braze {
namespace {

// An operand of the product, as `bytes` plus or minus `offset`, if that is not null.
struct Side {
  Value whole;
  Dims contracting;
  // The result's axis for each of the other axes.
  Dims result_axes;
  Value bytes, offset;
};

bool IsBytes(Builder& b, Value value) { return BitWidth(Unwidened(b, value).type()) <= 8; }

bool IsSameAlong(Value value, DimSpan axes) {
  if (value.rank() == 0 || SplatOf(value)) return true;
  const Dims strides = Pick(ViewsOf(value)[0].view.strides, axes);
  return std::ranges::count(strides, 0) == std::ssize(strides);
}

bool Split(Builder& b, Side& side, ElementType type) {
  const Value whole = side.bytes = side.whole;
  if (IsBytes(b, whole)) return true;
  if (whole.type() != type || (whole.op() != Op::kAdd && whole.op() != Op::kSubtract)) return false;
  for (size_t first = 0; first < (Commutes(whole.op()) ? 2 : 1); ++first) {
    side.bytes = whole.operand(first);
    side.offset = whole.operand(1 - first);
    if (side.bytes.rank() > 0 && IsBytes(b, side.bytes) &&
        IsSameAlong(side.offset, side.contracting))
      return true;
  }
  return false;
}

// The offset of `side` times the sums of `factor`, which is laid out as `other`.
Value Correction(Builder& b, const Side& side, const Side& other, Value factor,
                 const Shape& shape) {
  Value offset = b.BroadcastScalar(side.offset, side.whole.dims());
  for (const int64_t axis : side.contracting) offset = b.SliceAxis(offset, axis, 0, 1);
  offset = b.Reshape(offset, Pick(offset.dims(), OtherAxes(offset.rank(), side.contracting)));
  Dims summed = other.contracting;
  std::ranges::sort(summed);
  const Value sums = b.Reduce(Op::kAdd, b.Convert(factor, shape.type), summed);
  return b.Map(Op::kMultiply, {b.Broadcast(offset, shape.dims, side.result_axes),
                               b.Broadcast(sums, shape.dims, other.result_axes)});
}

std::optional<Values> SplitDot(Builder& b, const Node& dot, ValueSpan operands) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const Shape& shape = dot.shape();
  std::array sides = {Side{operands[0], attrs.lhs_contracting},
                      Side{operands[1], attrs.rhs_contracting}};
  int64_t next_free = std::ssize(attrs.lhs_batch);
  for (Side& side : sides) {
    if (!Split(b, side, shape.type)) return std::nullopt;
    const Dims& batch = &side == sides.data() ? attrs.lhs_batch : attrs.rhs_batch;
    for (const int64_t axis : OtherAxes(side.whole.rank(), side.contracting)) {
      side.result_axes.push_back(
          Contains(batch, axis) ? std::ranges::find(batch, axis) - batch.begin() : next_free++);
    }
  }
  const auto& [lhs, rhs] = sides;
  if (!lhs.offset && !rhs.offset) return std::nullopt;
  Value result = b.Dot(lhs.bytes, rhs.bytes, attrs, shape.type);
  if (lhs.offset)
    result = b.Map(lhs.whole.op(), {result, Correction(b, lhs, rhs, rhs.whole, shape)});
  if (rhs.offset)
    result = b.Map(rhs.whole.op(), {result, Correction(b, rhs, lhs, lhs.bytes, shape)});
  return Values{result};
}

// Padding makes the corrections vary near the edges, so they are convolutions too, but of one
// feature in each group.
std::optional<Values> SplitConvolution(Builder& b, const Node& node, ValueSpan operands) {
  constexpr int64_t kLeastFeatures = 3;
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const ElementType type = node.shape().type;
  const int64_t features = operands[1].dims()[attrs.kernel_axes[1]];
  Side input{operands[0], {attrs.input_axes[1]}};
  Side kernel{operands[1], {attrs.kernel_axes[1]}};
  if (features < kLeastFeatures || !Split(b, input, type) || !Split(b, kernel, type) ||
      (!input.offset && !kernel.offset))
    return std::nullopt;
  const auto offsets = [&](const Side& side) {
    const int64_t axis = side.contracting[0];
    return b.SliceAxis(b.BroadcastScalar(side.offset, side.whole.dims()), axis, 0,
                       side.whole.dims()[axis] / features);
  };
  const auto sums = [&](const Side& side, Value factor) {
    const int64_t axis = side.contracting[0];
    Dims dims = factor.dims();
    dims[axis] /= features;
    dims.insert(dims.begin() + axis + 1, features);
    return b.Reduce(Op::kAdd, b.Reshape(b.Convert(factor, type), dims), {axis + 1});
  };
  const auto convolve = [&](Value lhs, Value rhs) { return b.Convolution(lhs, rhs, attrs, type); };
  Value result = convolve(input.bytes, kernel.bytes);
  if (input.offset)
    result =
        b.Map(input.whole.op(), {result, convolve(offsets(input), sums(kernel, kernel.whole))});
  if (kernel.offset)
    result =
        b.Map(kernel.whole.op(), {result, convolve(sums(input, input.bytes), offsets(kernel))});
  return Values{result};
}

}  // namespace

std::optional<Values> SplitZeroPoints(Builder& b, const Node& node, ValueSpan operands) {
  if (!IsInteger(node.shape().type)) return std::nullopt;
  return node.op == Op::kDot ? SplitDot(b, node, operands) : SplitConvolution(b, node, operands);
}

}  // namespace braze
