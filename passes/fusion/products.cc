#include "passes/fusion/products.h"

#include <algorithm>
#include <utility>

namespace braze {
namespace {

constexpr int64_t kAbsent = ProductAxis::kAbsent;
// From this many rows on, it pays to copy the right operand into the order in which it is read.
constexpr int64_t kLeastRowsToPack = 24;
constexpr int64_t kFewRows = 8;
// One register tile wide, so that a panel is contiguous.
constexpr int64_t kPanelColumns = 64;
// A larger product gets a loop nest of its own, with no consumer's code in its register tile.
constexpr int64_t kMostInlineMultiplyAdds = 1 << 15;

// Takes and gives [batch..., depth..., columns...].
Value Packed(Builder& b, Value matrix, int64_t depth, int64_t columns) {
  if (columns <= kPanelColumns || columns % kPanelColumns != 0)
    return b.Add(Op::kCopy, {matrix})[0];
  const Dims panels = {matrix.shape().size() / depth / columns, depth, columns / kPanelColumns,
                       kPanelColumns};
  const Value stored = b.Add(Op::kCopy, {b.Transpose(b.Reshape(matrix, panels), {0, 2, 1, 3})})[0];
  return b.Reshape(b.Transpose(stored, {0, 2, 1, 3}), matrix.dims());
}

// An operand's axes in the order of the product, and where each is there.
struct Factor {
  Dims order, places;

  Factor(const ProductAxes& axes, int64_t ProductAxis::* side) {
    for (int64_t place = 0; place < std::ssize(axes); ++place) {
      if (axes[place].*side == kAbsent) continue;
      order.push_back(axes[place].*side);
      places.push_back(place);
    }
  }
};

std::pair<int64_t, int64_t> RowsAndColumns(Value lhs, Value rhs, const ProductAxes& axes) {
  int64_t rows = 1;
  int64_t columns = 1;
  for (const ProductAxis& axis : axes) {
    if (axis.rhs == kAbsent) rows *= lhs.dims()[axis.lhs];
    if (axis.lhs == kAbsent) columns *= rhs.dims()[axis.rhs];
  }
  return {rows, columns};
}

// The axis along which the elements that `value` is read from are adjacent.
int64_t MinorAxis(Value value, int depth = 4) {
  if (depth > 0 && value.op() == Op::kTranspose)
    return InversePermutation(
        value.node->attrs<AxesAttrs>().axes)[MinorAxis(value.operand(0), depth - 1)];
  if (depth > 0 && value.op() == Op::kConvert) return MinorAxis(value.operand(0), depth - 1);
  int64_t axis = value.rank() - 1;
  while (axis > 0 && value.dims()[axis] == 1) --axis;
  return axis;
}

// Each entry's rank among the entries.
Dims Ranks(DimSpan order) {
  Dims ranks;
  for (const int64_t axis : order)
    ranks.push_back(std::ranges::count_if(order, [&](int64_t other) { return other < axis; }));
  return ranks;
}

}  // namespace

ProductAxes AxesOfDot(const Node& dot) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const Value lhs = dot.operands[0];
  const Value rhs = dot.operands[1];
  ProductAxes axes;
  const auto keep = [&](int64_t left, int64_t right) {
    axes.push_back({left, right, std::ssize(axes)});
  };
  for (size_t i = 0; i < attrs.lhs_batch.size(); ++i) keep(attrs.lhs_batch[i], attrs.rhs_batch[i]);
  for (const int64_t axis : OtherAxes(lhs.rank(), Concat(attrs.lhs_batch, attrs.lhs_contracting)))
    keep(axis, kAbsent);
  for (const int64_t axis : OtherAxes(rhs.rank(), Concat(attrs.rhs_batch, attrs.rhs_contracting)))
    keep(kAbsent, axis);
  for (size_t i = 0; i < attrs.lhs_contracting.size(); ++i)
    axes.push_back({attrs.lhs_contracting[i], attrs.rhs_contracting[i]});
  std::erase_if(axes, [&](const ProductAxis& axis) {
    return (axis.lhs == kAbsent ? rhs.dims()[axis.rhs] : lhs.dims()[axis.lhs]) == 1;
  });
  return axes;
}

bool WalksWeightsByRows(const Node& dot) {
  const ProductAxes axes = AxesOfDot(dot);
  const Value weights = dot.operands[1];
  const auto [rows, columns] = RowsAndColumns(dot.operands[0], weights, axes);
  return rows <= kFewRows && columns >= kLeastRowsToPack && axes.back().is_summed() &&
         axes.back().lhs == MinorAxis(dot.operands[0]) && axes.back().rhs == MinorAxis(weights);
}

ProductAxes Swapped(ProductAxes axes) {
  for (ProductAxis& axis : axes) std::swap(axis.lhs, axis.rhs);
  return axes;
}

Value SumOfProducts(Builder& b, Value lhs, Value rhs, const ProductAxes& axes, ElementType type) {
  Dims dims;
  Dims summed;
  for (const ProductAxis& axis : axes) {
    if (axis.is_summed()) summed.push_back(std::ssize(dims));
    dims.push_back(axis.lhs == kAbsent ? rhs.dims()[axis.rhs] : lhs.dims()[axis.lhs]);
  }
  const auto [rows, columns] = RowsAndColumns(lhs, rhs, axes);
  const ElementType wide = IsFloat(type) && BitWidth(type) < 32 ? ElementType::kF32 : type;
  const Factor left(axes, &ProductAxis::lhs);
  const Factor right(axes, &ProductAxis::rhs);
  lhs = Arranged(b, b.Convert(lhs, wide), left.order);
  rhs = Arranged(b, b.Convert(rhs, wide), right.order);
  const bool is_large = Product(dims) > kMostInlineMultiplyAdds && rows > 1 && columns > 1;
  if (is_large && rows >= kLeastRowsToPack && !axes.back().is_summed())
    rhs = Packed(b, rhs, Product(Pick(dims, summed)), columns);

  const Value product = b.Map(
      Op::kMultiply, {b.Broadcast(lhs, dims, left.places), b.Broadcast(rhs, dims, right.places)});
  const Value sum = b.Add(Op::kReduce, {product, b.Splat(wide, 0)}, AxesAttrs{summed}, {},
                          {BinaryRegion(Op::kAdd, wide)})[0];
  return b.Convert(is_large ? b.Add(Op::kCopy, {sum})[0] : sum, type);
}

Value OuterProduct(Builder& b, Value lhs, Value rhs, const ProductAxes& axes, DimSpan dims) {
  const auto spread = [&](Value value, const Factor& factor) {
    return b.Broadcast(Arranged(b, value, factor.order), dims, factor.places);
  };
  return b.Map(Op::kMultiply,
               {spread(lhs, {axes, &ProductAxis::lhs}), spread(rhs, {axes, &ProductAxis::rhs})});
}

Value DotInOrder(Builder& b, const Node& dot, ValueSpan operands, DimSpan order) {
  ProductAxes axes = AxesOfDot(dot);
  std::ranges::stable_sort(axes, {}, [&](const ProductAxis& axis) {
    return std::ranges::find(order, axis.result) - order.begin();
  });
  const bool swaps = !order.empty() && axes[order.size() - 1].rhs == kAbsent;
  if (swaps) axes = Swapped(std::move(axes));
  const Value lhs = operands[swaps ? 1 : 0];
  const Value rhs = operands[swaps ? 0 : 1];
  const auto [rows, columns] = RowsAndColumns(lhs, rhs, axes);
  // The sum goes around the columns, unless the rhs is read where it lies and runs along the terms.
  const bool runs_along_terms =
      axes.size() > order.size() && axes.back().rhs == MinorAxis(rhs) &&
      (rows < kLeastRowsToPack || (columns <= kFewRows && axes.back().lhs == MinorAxis(lhs)));
  if (!runs_along_terms) {
    const auto summed = axes.begin() + std::ssize(order);
    auto first_column = summed;
    while (first_column != axes.begin() && first_column[-1].lhs == kAbsent) --first_column;
    std::rotate(first_column, summed, axes.end());
  }
  return SumOfProducts(b, lhs, rhs, axes, dot.shape().type);
}

Value Arranged(Builder& b, Value value, DimSpan order) {
  const Dims ranks = Ranks(order);
  return b.Transpose(b.Reshape(value, Pick(Pick(value.dims(), order), InversePermutation(ranks))),
                     ranks);
}

Value Restored(Builder& b, Value arranged, DimSpan order, DimSpan dims) {
  return b.Reshape(b.Transpose(arranged, InversePermutation(Ranks(order))), dims);
}

}  // namespace braze
