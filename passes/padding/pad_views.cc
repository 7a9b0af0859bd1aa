// The ops that move elements by their positions.
#include <algorithm>
#include <limits>
#include <utility>

#include "passes/padding/padder.h"
#include "runtime/status.h"

namespace braze::padding {
namespace {

Dims CapacitiesOf(AxisClasses& classes, const AxisIds& ids) {
  Dims dims;
  for (const int id : ids) dims.push_back(classes[id].capacity);
  return dims;
}

}  // namespace

Value Padder::PadReshape(const Node& node, Value x) {
  const auto groups = GroupsOf(frame_, node);
  Dims merged;
  for (const ReshapeGroup& group : groups)
    merged.push_back(Product(CapacitiesOf(classes_, group.from)));
  const auto is_plain = [&](const ReshapeGroup& group) {
    const auto fixed = [&](int id) { return !classes_[id].padded(); };
    const auto interleaved = [&](const AxisIds& side) { return classes_[side[0]].interleaved; };
    return Product(CapacitiesOf(classes_, group.from)) ==
               Product(CapacitiesOf(classes_, group.to)) &&
           (interleaved(group.from) || interleaved(group.to) ||
            (std::all_of(group.from.begin() + 1, group.from.end(), fixed) &&
             std::all_of(group.to.begin() + 1, group.to.end(), fixed)));
  };
  if (!std::ranges::all_of(groups, is_plain)) {
    x = b_.Reshape(x, merged);
    for (int64_t i = 0; i < std::ssize(groups); ++i) {
      if (!is_plain(groups[i])) x = Regroup(x, i, groups[i]);
    }
  }
  return b_.Reshape(x, Capacities(node.result()));
}

// `axis` holds the group's padded `from` axes, merged, and comes to hold its `to` axes. Padding of
// the first axis of a side lies behind all true elements, and any other lies between them.
Value Padder::Regroup(Value x, int64_t axis, const ReshapeGroup& group) {
  const auto is_dense = [&](const AxisIds& side) {
    if (!side.empty() && classes_[side[0]].interleaved)
      b_.Fail(Internal("an interleaved axis is regrouped"));
    return side.empty() || std::none_of(side.begin() + 1, side.end(),
                                        [&](int id) { return classes_[id].padded(); });
  };
  const Dims dims = CapacitiesOf(classes_, group.to);
  const bool dense_from = is_dense(group.from);
  if (is_dense(group.to) && dense_from) return FitAxis(x, axis, Product(dims));

  Expr rank = Positions(dims, 0);
  for (int64_t i = 1; i < std::ssize(dims); ++i)
    rank = rank * Extent(group.to[i]) + Positions(dims, i);
  Expr position = rank;
  if (!dense_from) {
    position = Index(0);
    int64_t stride = 1;
    for (size_t i = group.from.size() - 1; i > 0; --i) {
      const Expr extent = Extent(group.from[i]);
      position = position + rank % extent * stride;
      rank = rank / extent;
      stride *= classes_[group.from[i]].capacity;
    }
    position = position + rank * stride;
  }
  return Take(x, axis, b_.Reshape(position, {Product(dims)}));
}

Value Padder::PadReverse(const Node& node, Value x) {
  for (const int64_t axis : node.attrs<AxesAttrs>().axes) {
    const AxisClass& own = ClassOf(node.result(), axis);
    x = own.padded() ? Take(x, axis, Extent(node.result(), axis) - 1 - Positions({own.capacity}, 0))
                     : b_.Reverse(x, {axis});
  }
  return x;
}

Value Padder::PadSlice(const Node& node, Value x) {
  const auto& [starts, limits, strides] = node.attrs<SliceAttrs>();
  const Dims dims = Capacities(node.result());
  if (node.shape().empty()) return b_.Splat(node.shape().type, 0, dims);
  const Sighting* seen = frame_.sightings[node.id];
  const auto moves = [&](int64_t axis) {
    return seen != nullptr && seen->offsets.size() == starts.size() &&
           seen->offsets[axis] != starts[axis] &&
           node.shape().dims[axis] != node.operands[0].dims()[axis] &&
           x.dims()[axis] <= std::numeric_limits<int32_t>::max();
  };
  SliceAttrs fixed{Dims(x.rank(), 0), x.dims(), Dims(x.rank(), 1)};
  Dims moving;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (moves(axis)) {
      moving.push_back(axis);
      continue;
    }
    fixed.starts[axis] = starts[axis];
    fixed.strides[axis] = strides[axis];
    fixed.limits[axis] =
        std::min(starts[axis] + (dims[axis] - 1) * strides[axis] + 1, x.dims()[axis]);
  }
  x = b_.Slice(x, std::move(fixed));
  for (const int64_t axis : moving) {
    const Expr start{&b_, lift_(Tensor::ScalarFromBits(ElementType::kS32, starts[axis]))};
    // A dynamic slice would move a window back whose padding overhangs.
    if (ClassOf(node.result(), axis).padded() || strides[axis] != 1) {
      x = Take(x, axis, start + Positions({dims[axis]}, 0) * strides[axis]);
    } else if (b_.status().ok()) {
      Values corner(x.rank(), Index(0));
      corner[axis] = start;
      Dims sizes = x.dims();
      sizes[axis] = dims[axis];
      x = b_.DynamicSlice(x, corner, sizes);
    }
  }
  return Fit(x, dims);
}

Value Padder::PadPad(const Node& node, Value x, Value filler) {
  PadAttrs pad = node.attrs<PadAttrs>();
  const Dims dims = Capacities(node.result());
  Dims extended;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (pad.high[axis] > 0) extended.push_back(axis);
    const int64_t extent = x.dims()[axis];
    pad.high[axis] =
        dims[axis] - pad.low[axis] - extent - std::max<int64_t>(extent - 1, 0) * pad.interior[axis];
  }
  return b_.Pad(Mask(x, node.operands[0], extended, filler), filler, std::move(pad));
}

Value Padder::PadConcatenate(const Node& node, ValueSpan parts) {
  const int64_t axis = node.attrs<AxisAttrs>().axis;
  const Dims dims = Capacities(node.result());
  // Up to the first padded part, all offsets are known.
  size_t known = 1;
  while (known < parts.size() && !ClassOf(node.operands[known - 1], axis).padded()) ++known;
  Value whole = known == 1 ? parts[0] : b_.Concatenate(parts.first(known), axis);
  whole = FitAxis(whole, axis, dims[axis]);
  if (known == parts.size()) return whole;

  Expr offset = Extent(node.operands[0], axis);
  for (size_t i = 1; i < parts.size(); ++i) {
    if (i >= known && ClassOf(node.operands[i], axis).padded()) {
      const Value moved = Take(parts[i], axis, Positions({dims[axis]}, 0) - offset);
      whole = b_.Select(Positions(dims, axis) < offset, whole, moved);
    } else if (i >= known) {
      Values corner(dims.size(), Index(0));
      corner[axis] = offset;
      whole = b_.DynamicUpdateSlice(whole, parts[i], corner);
    }
    if (i + 1 < parts.size()) offset = offset + Extent(node.operands[i], axis);
  }
  return whole;
}

}  // namespace braze::padding
