#include <algorithm>
#include <cmath>

#include "compiler/ir/builder.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "compiler/plan/fusion_profile.h"
#include "passes/fusion/fusion.h"

namespace braze {
namespace {

// A running f32 sum of this many equal terms is still right to 1e-5.
constexpr int64_t kLongestChain = 1024;
// Along the innermost axis, the lanes and the unrolling make this many chains.
constexpr int64_t kChainsAlongRows = 32;
// Columns are summed in bands of this many rows. Each band is then a few sequential streams, which
// the hardware prefetches, where a whole column would touch a new page at every step.
constexpr int64_t kBandRows = 16;

// Rows that are a multiple of this apart share their L1 set, which holds fewer.
constexpr int64_t kCacheWay = 4096;
constexpr int64_t kLeastBandedRowBytes = 1024;
constexpr int64_t kLeastBandedBytes = 512 << 10;

// The divisor of `extent` in [block / 2, 2 * block] that is nearest `block`, or else `block`.
int64_t BlockSize(int64_t extent, int64_t block) {
  for (const int64_t multiple : {16, 1}) {
    for (int64_t distance = 0; distance <= block; ++distance) {
      for (const int64_t size : {block - distance, block + distance}) {
        if (2 * size >= block && size > 1 && size < extent && size % multiple == 0 &&
            extent % size == 0)
          return size;
      }
    }
  }
  return block;
}

Value Identity(Builder& b, const Node& node) {
  const ElementType type = node.shape().type;
  return b.Constant(Tensor::ScalarFromBits(
      type, IdentityBits(MatchMonoid(*node.regions[0]).value_or(Op::kAdd), type)));
}

// Makes two axes of `axis`, the second with `block` elements, padding it with `filler` if need be.
Value Blocked(Builder& b, Value value, int64_t axis, int64_t block, Value filler) {
  Dims dims = value.dims();
  const Dims none(dims.size(), 0);
  Dims high = none;
  high[axis] = RoundUp(dims[axis], block) - dims[axis];
  dims[axis] = CeilDiv(dims[axis], block);
  dims.insert(dims.begin() + axis + 1, block);
  // A product stays next to its sum, so that the two fuse.
  if (high[axis] == 0 && value.op() == Op::kMultiply && value.operand(0).rank() > 0 &&
      value.operand(1).rank() > 0) {
    return b.Map(Op::kMultiply,
                 {b.Reshape(value.operand(0), dims), b.Reshape(value.operand(1), dims)});
  }
  return b.Reshape(b.Pad(value, filler, {none, high, none}), dims);
}

// How many steps the first level should take, if there should be two.
std::optional<int64_t> FirstLevelSteps(Value input, DimSpan axes) {
  const Dims& dims = input.dims();
  const int64_t steps = Product(Pick(dims, axes));
  const int64_t columns = Product(DimSpan(dims).subspan(axes.back() + 1));
  const int64_t row_bytes = columns * ByteWidth(input.type());
  // A product of matrices reads each row many times, from the cache.
  const bool rereads = IsOuterProduct(input);
  if (!rereads && row_bytes >= kLeastBandedRowBytes && steps * row_bytes >= kLeastBandedBytes &&
      steps > 4 * kBandRows) {
    return row_bytes % kCacheWay == 0 ? kBandRows / 2 : kBandRows;
  }
  const int64_t longest = columns == 1 && dims[axes.back()] >= kChainsAlongRows
                              ? kLongestChain * kChainsAlongRows
                          : rereads ? 8 * kLongestChain
                                    : kLongestChain;
  if (steps <= longest) return std::nullopt;
  return longest / 4;
}

Value SplitReduce(Builder& b, const Node& node, Value input, Value initial, Dims axes) {
  std::ranges::sort(axes);
  if (const std::optional<int64_t> target = FirstLevelSteps(input, axes)) {
    // The first level takes the inner axes that fit, and a block of the next.
    size_t cut = axes.size() - 1;
    int64_t room = *target;
    for (; cut > 0 && input.dims()[axes[cut]] <= room; --cut) room /= input.dims()[axes[cut]];
    const Value identity = Identity(b, node);
    Dims inner(axes.begin() + cut + 1, axes.end());
    if (room > 1) {
      input = Blocked(b, input, axes[cut], BlockSize(input.dims()[axes[cut]], room), identity);
      inner.insert(inner.begin(), axes[cut]);
      for (int64_t& axis : inner) ++axis;
    }
    const Value partial =
        b.Add(Op::kReduce, {input, identity}, AxesAttrs{inner}, {}, node.regions)[0];
    axes.resize(cut + 1);
    return SplitReduce(b, node, b.Add(Op::kCopy, {partial})[0], initial, axes);
  }
  return b.Add(Op::kReduce, {input, initial}, AxesAttrs{axes}, {}, node.regions)[0];
}

int64_t LongestScan(Value input, int64_t axis) {
  return Product(DimSpan(input.dims()).subspan(axis + 1)) == 1 ? 16 * kLongestChain
                                                               : 2 * kLongestChain;
}

// Each block is scanned alone, and then given the total of those before it.
Value SplitScan(Builder& b, const Node& node, Value input, int64_t axis) {
  const bool reverse = node.attrs<CumulativeAttrs>().reverse;
  const auto scan = [&](Value value, int64_t along) {
    return b.Add(Op::kCumulative, {value}, CumulativeAttrs{along, reverse}, {}, node.regions)[0];
  };
  const int64_t length = input.dims()[axis];
  if (length <= LongestScan(input, axis)) return scan(input, axis);
  const Value identity = Identity(b, node);
  const Value blocks =
      Blocked(b, input, axis, BlockSize(length, LongestScan(input, axis) / 4), identity);
  const Value totals = SplitScan(
      b, node, b.Add(Op::kReduce, {blocks, identity}, AxesAttrs{{axis + 1}}, {}, node.regions)[0],
      axis);
  const Dims none(input.rank(), 0);
  PadAttrs shift{none, none, none};
  shift.low[axis] = reverse ? -1 : 1;
  shift.high[axis] = -shift.low[axis];
  const Value before = b.Broadcast(b.Pad(totals, identity, shift), blocks.dims(),
                                   OtherAxes(blocks.rank(), {axis + 1}));
  Dims padded = input.dims();
  padded[axis] = blocks.dims()[axis] * blocks.dims()[axis + 1];
  const Value sums =
      b.InlineElementwise(*node.regions[0], {before, scan(blocks, axis + 1)}, blocks.dims())[0];
  return b.SliceAxis(b.Reshape(sums, padded), axis, 0, length);
}

bool ShouldSplit(const Node& node) {
  if (node.op != Op::kReduce && node.op != Op::kCumulative) return false;
  const Value input = node.operands[0];
  const bool is_tiny_float = IsFloat(input.type()) && BitWidth(input.type()) < 16;
  if (is_tiny_float || input.rank() >= kMaxRank - 4 || !MatchMonoid(*node.regions[0])) return false;
  if (node.op == Op::kCumulative) {
    const int64_t axis = node.attrs<CumulativeAttrs>().axis;
    return input.dims()[axis] > LongestScan(input, axis);
  }
  Dims axes = node.attrs<AxesAttrs>().axes;
  std::ranges::sort(axes);
  return !axes.empty() && FirstLevelSteps(input, axes).has_value();
}

}  // namespace

absl::StatusOr<GraphPtr> SplitReductions(const GraphPtr& graph) {
  return TransformWhere(graph, ShouldSplit, [](Builder& b, const Node& node, ValueSpan operands) {
    return Values{node.op == Op::kReduce
                      ? SplitReduce(b, node, operands[0], operands[1], node.attrs<AxesAttrs>().axes)
                      : SplitScan(b, node, operands[0], node.attrs<CumulativeAttrs>().axis)};
  });
}

}  // namespace braze
