#include "passes/fusion/boxes.h"

#include <algorithm>
#include <numeric>

#include "passes/simplify/facts.h"
#include "passes/simplify/ranges.h"

namespace braze {
namespace {

using rewrite::Range;

constexpr int kMostDepth = 8;

Range RangeOfLiteralMask(const Tensor& literal, const Box& box) {
  const Dims strides = RowMajorStrides(literal.shape().dims);
  const Dims dims = box.dims();
  const auto offset = [&](const Dims& position) {
    return std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
  };
  const uint8_t* corner = literal.elements<uint8_t>().data() + offset(box.starts);
  Dims row(dims.size() - 1, 0);
  do {
    const uint8_t* first = corner + offset(row);
    if (std::count(first, first + dims.back(), *corner) != dims.back()) return {0, 1};
  } while (Advance(row, DimSpan(dims).first(row.size())));
  return {*corner, *corner};
}

Range RangeWithin(Value value, const Box& box, int depth);

// As if the type were wide enough.
std::optional<Range> UnwrappedRange(const Node& node, const Box& box, int depth) {
  if (node.op == Op::kIota) {
    const int64_t axis = node.attrs<AxisAttrs>().axis;
    return Range{box.starts[axis], box.limits[axis] - 1};
  }
  const bool is_mask = node.shape().type == ElementType::kPred;
  if (node.op == Op::kConstant && is_mask)
    return RangeOfLiteralMask(node.attrs<ConstantAttrs>().literal, box);
  const std::optional<Box> inner = OperandBox(node, box);
  if (!inner || !rewrite::IsExact(node.operands[0])) return std::nullopt;
  const auto of = [&](int operand) { return RangeWithin(node.operands[operand], *inner, depth); };
  if (node.kind() == OpKind::kView) return of(0);
  if (node.op == Op::kNot && is_mask) return Range{1 - of(0).high, 1 - of(0).low};
  if (node.operands.size() != 2)
    return node.op == Op::kConvert ? std::optional(of(0)) : std::nullopt;
  const Range a = of(0);
  const Range b = of(1);
  if (node.op == Op::kAdd) return Range{a.low + b.low, a.high + b.high};
  if (node.op == Op::kSubtract) return Range{a.low - b.high, a.high - b.low};
  if (node.op == Op::kAnd && is_mask) return Range{a.low & b.low, a.high & b.high};
  if (node.op == Op::kOr && is_mask) return Range{a.low | b.low, a.high | b.high};
  if (node.op != Op::kCompare) return std::nullopt;
  const std::optional<bool> outcome =
      rewrite::CompareRanges(node.attrs<CompareAttrs>().direction, a, b);
  return Range{outcome.value_or(false) ? 1 : 0, outcome.value_or(true) ? 1 : 0};
}

// For integers and masks.
Range RangeWithin(Value value, const Box& box, int depth) {
  if (const std::optional<absl::int128> number = rewrite::IntegerOf(value))
    return {*number, *number};
  const Range whole = rewrite::RangeOf(value.type());
  if (depth == kMostDepth || value.rank() == 0) return whole;
  const std::optional<Range> range = UnwrappedRange(*value.node, box, depth + 1);
  return range && whole.Covers(*range) ? *range : whole;
}

}  // namespace

Box Box::With(int64_t axis, int64_t start, int64_t limit) const {
  Box box = *this;
  box.starts[axis] = start;
  box.limits[axis] = limit;
  return box;
}

Dims Box::dims() const {
  Dims dims = limits;
  for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] -= starts[axis];
  return dims;
}

Value Box::CutFrom(Builder& b, Value value) const {
  return b.Slice(value, {starts, limits, Dims(starts.size(), 1)});
}

std::optional<int64_t> OperandAxis(const Node& view, int64_t axis) {
  if (view.op == Op::kTranspose) return view.attrs<AxesAttrs>().axes[axis];
  const Dims& own = view.shape().dims;
  const Dims& dims = view.operands[0].dims();
  for (int64_t inner = 0; inner < std::ssize(dims); ++inner) {
    const bool is_it = view.op == Op::kBroadcast ? view.attrs<AxesAttrs>().axes[inner] == axis
                                                 : Product(DimSpan(dims).subspan(inner)) ==
                                                       Product(DimSpan(own).subspan(axis));
    if (is_it && dims[inner] == own[axis]) return inner;
  }
  return std::nullopt;
}

std::optional<Box> OperandBox(const Node& node, const Box& box) {
  if (node.kind() == OpKind::kMap) return box;
  if (node.op != Op::kBroadcast && node.op != Op::kTranspose && node.op != Op::kReshape)
    return std::nullopt;
  Box inner = Box::Whole(node.operands[0].dims());
  const Dims dims = box.dims();
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] == node.shape().dims[axis]) continue;
    const std::optional<int64_t> theirs = OperandAxis(node, axis);
    if (theirs) inner = inner.With(*theirs, box.starts[axis], box.limits[axis]);
    if (!theirs && node.op == Op::kReshape) return std::nullopt;
  }
  return inner;
}

std::optional<bool> MaskWithin(Value mask, const Box& box) {
  const Range range = RangeWithin(mask, box, 0);
  return range.low == range.high ? std::optional(range.low != 0) : std::nullopt;
}

}  // namespace braze
