// Cuts attention's queries into a few chunks, each of which computes scores only for the keys that
// its mask can let through. Across the other keys every value on the way is the same, so one column
// stands for them all. That keeps NaN, infinities and wholly masked rows as they were.
#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "compiler/ir/value_map.h"
#include "passes/fusion/attention.h"
#include "passes/fusion/boxes.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/products.h"

namespace braze {
namespace {

// Each chunk is a kernel to compile. Four skip 37% of causal attention, and eight 44%.
constexpr int64_t kLeastQueries = 512;
constexpr int64_t kQueriesForEightChunks = 4096;
constexpr int64_t kBlock = 64;
constexpr int64_t kMostKeyBlocks = 256;
constexpr double kLeastSkippedShare = 0.25;
constexpr int kDeepestMask = 6;
constexpr int64_t kNoAxis = -1;
// Sums of f32 values cannot overflow in it.
constexpr ElementType kWide = ElementType::kF64;

using Interval = std::pair<int64_t, int64_t>;

struct Chunk {
  Interval queries, keys;
  std::vector<Interval> masked;
};

class MaskSkipper {
 public:
  explicit MaskSkipper(const Graph& graph)
      : graph_(graph), attention_(FindAttention(graph)), b_(graph.name()), values_(graph) {}

  // By node id, for the dots that gain.
  absl::flat_hash_map<int, std::vector<Chunk>> FindChunks() {
    absl::flat_hash_map<int, std::vector<Chunk>> found;
    for (const Node& node : graph_.nodes()) {
      if (std::vector<Chunk> chunks = ChunksOf(node); !chunks.empty())
        found[node.id] = std::move(chunks);
    }
    return found;
  }

  absl::StatusOr<GraphPtr> Rewrite(const absl::flat_hash_map<int, std::vector<Chunk>>& chunks) && {
    for (const Value parameter : graph_.parameters())
      values_.Set(*parameter.node, b_.Clone(*parameter.node, {}));
    for (const Node& node : graph_.nodes()) {
      if (node.op == Op::kParameter) continue;
      const auto found = chunks.find(node.id);
      values_.Set(node, found == chunks.end() ? b_.Clone(node, values_[node.operands])
                                              : Values{InChunks(*SinkOf(node), found->second)});
    }
    return std::move(b_).Build(std::as_const(values_)[graph_.results()]);
  }

 private:
  // A dot that sums long scores along their keys. The scores are the lhs of these axes.
  struct Sink {
    const Node* dot;
    size_t side;
    ProductAxes axes;
    ProductAxis queries, keys;

    Value scores() const { return dot->operands[side]; }
  };

  bool IsInside(Value value) const { return !attention_.lineages[value.node->id].sources.empty(); }

  std::optional<Sink> SinkOf(const Node& node) const {
    if (!attention_.is_part[node.id] || BitWidth(node.shape().type) > 32) return std::nullopt;
    for (const size_t side : {0, 1}) {
      const Value scores = node.operands[side];
      const auto& sources = attention_.lineages[scores.node->id].sources;
      if (sources.size() != 1 || !AreLongScores(*sources[0])) continue;
      const ProductAxes axes = side == 0 ? AxesOfDot(node) : Swapped(AxesOfDot(node));
      const auto rows = [&](const ProductAxis& axis) {
        return axis.rhs == ProductAxis::kAbsent ? scores.dims()[axis.lhs] : 0;
      };
      if (std::ranges::count_if(axes, &ProductAxis::is_summed) != 1) continue;
      const ProductAxis queries = std::ranges::max(axes, {}, rows);
      if (rows(queries) >= kLeastQueries) return Sink{&node, side, axes, queries, axes.back()};
    }
    return std::nullopt;
  }

  std::vector<Chunk> ChunksOf(const Node& node) {
    const std::optional<Sink> sink = SinkOf(node);
    if (!sink) return {};
    const Dims& dims = sink->scores().dims();
    const int64_t queries = dims[sink->queries.lhs];
    const int64_t keys = dims[sink->keys.lhs];
    const int64_t size =
        RoundUp(CeilDiv(queries, queries < kQueriesForEightChunks ? 4 : 8), kBlock);
    const int64_t block = RoundUp(CeilDiv(keys, kMostKeyBlocks), kBlock);
    std::vector<Chunk> chunks;
    int64_t skipped = 0;
    for (int64_t first = 0; first < queries; first += size) {
      const int64_t last = std::min(first + size, queries);
      const auto is_masked = [&](int64_t begin, int64_t end) {
        const Box box = Box::Whole(dims).With(sink->queries.lhs, first, last);
        return IsUniform(sink->scores(), box.With(sink->keys.lhs, begin, end), sink->keys.lhs);
      };
      // Blocks that are each the same throughout may yet differ, so the run is checked as one.
      int64_t begin = 0;
      int64_t end = RoundUp(keys, block);
      while (end > block && is_masked(end - block, std::min(end, keys))) end -= block;
      while (begin + block < end && is_masked(begin, begin + block)) begin += block;
      Chunk chunk{{first, last}, {begin, std::min(end, keys)}};
      for (const auto& [from, to] : {Interval{0, begin}, Interval{end, keys}}) {
        if (from >= to) continue;
        if (!is_masked(from, to)) return {};
        chunk.masked.emplace_back(from, to);
        skipped += (last - first) * (to - from);
      }
      chunks.push_back(std::move(chunk));
    }
    const double share = static_cast<double>(skipped) / static_cast<double>(queries * keys);
    return share >= kLeastSkippedShare ? chunks : std::vector<Chunk>();
  }

  // The operand that a select takes throughout `box`; else the value itself.
  static Value Decided(Value value, const Box& box) {
    if (value.op() != Op::kSelect || value.operand(0).rank() == 0) return value;
    const std::optional<bool> outcome = MaskWithin(value.operand(0), box);
    return outcome ? value.operand(*outcome ? 1 : 2) : value;
  }

  // Whether, within `box`, the value stays the same along `axis`.
  bool IsUniform(Value value, const Box& box, int64_t axis) {
    if (value.rank() == 0 || SplatOf(value)) return true;
    const Node& node = *value.node;
    if (node.op == Op::kBroadcast && !OperandAxis(node, axis)) return true;
    const std::optional<Box> inner = OperandBox(node, box);
    if (!inner || !IsInside(value)) return false;
    const auto key = std::tuple(value, box, axis);
    if (const auto found = uniform_.find(key); found != uniform_.end()) return found->second;
    const auto holds = [&](Value operand) { return IsUniform(operand, *inner, axis); };
    bool is_uniform = false;
    if (node.kind() == OpKind::kMap) {
      const Value decided = Decided(value, box);
      is_uniform = decided != value ? holds(decided) : std::ranges::all_of(node.operands, holds);
    } else if (const std::optional<int64_t> theirs = OperandAxis(node, axis)) {
      is_uniform = IsUniform(node.operands[0], *inner, *theirs);
    }
    return uniform_[key] = is_uniform;
  }

  // `box` of an old value. If it is uniform along an axis, one element stands for each line.
  Value Part(Value value, const Box& box, int64_t uniform_axis = kNoAxis, int mask_depth = 0) {
    const auto key = std::tuple(value, box, uniform_axis);
    if (const auto found = parts_.find(key); found != parts_.end()) return found->second;
    const Box kept = uniform_axis == kNoAxis ? box
                                             : box.With(uniform_axis, box.starts[uniform_axis],
                                                        box.starts[uniform_axis] + 1);
    std::optional<Value> part;
    // Each chunk gets a mask of its own too, since a shared one would be stored.
    const bool is_mask = value.type() == ElementType::kPred && !IsInside(value) &&
                         value.node->result_count() == 1 && value.op() != Op::kDot &&
                         value.op() != Op::kReduce;
    if (IsInside(value) || (is_mask && mask_depth < kDeepestMask))
      part = Compute(*value.node, box, uniform_axis, kept.dims(), mask_depth + (is_mask ? 1 : 0));
    return parts_[key] = part ? *part : kept.CutFrom(b_, values_[value]);
  }

  std::optional<Value> Compute(const Node& node, const Box& box, int64_t uniform_axis,
                               const Dims& dims, int mask_depth) {
    if (node.op == Op::kDot) return PartOfDot(node, box);
    if (node.op == Op::kReduce) return PartOfReduce(node, box);
    const std::optional<Box> inner = OperandBox(node, box);
    if (!inner) return std::nullopt;
    if (node.kind() != OpKind::kMap && uniform_axis != kNoAxis)
      uniform_axis = OperandAxis(node, uniform_axis).value_or(kNoAxis);
    const auto part = [&](Value operand) {
      return operand.rank() == 0 ? values_[operand]
                                 : Part(operand, *inner, uniform_axis, mask_depth);
    };
    if (const Value decided = Decided(node.result(), box); decided != node.result())
      return b_.BroadcastScalar(part(decided), dims);
    Values operands;
    for (const Value operand : node.operands) operands.push_back(part(operand));
    b_.set_origin(node.origin);
    return b_.Add(node.op, operands, node.attributes, {node.shape().WithDims(dims)})[0];
  }

  Value ByCount(Op op, Value value, Interval keys, ElementType type) {
    const Value count = b_.Splat(kWide, static_cast<double>(keys.second - keys.first));
    return b_.Convert(b_.Map(op, {b_.Convert(value, kWide), count}), type);
  }

  Value PartOfDot(const Node& dot, const Box& box) {
    Box lhs = Box::Whole(dot.operands[0].dims());
    Box rhs = Box::Whole(dot.operands[1].dims());
    for (const auto& [left, right, result] : AxesOfDot(dot)) {
      if (result == ProductAxis::kAbsent) continue;
      if (left != ProductAxis::kAbsent)
        lhs = lhs.With(left, box.starts[result], box.limits[result]);
      if (right != ProductAxis::kAbsent)
        rhs = rhs.With(right, box.starts[result], box.limits[result]);
    }
    b_.set_origin(dot.origin);
    return b_.Dot(lhs.CutFrom(b_, values_[dot.operands[0]]),
                  rhs.CutFrom(b_, values_[dot.operands[1]]), dot.attrs<DotAttrs>(),
                  dot.shape().type);
  }

  std::optional<Value> PartOfReduce(const Node& reduce, const Box& box) {
    const Value input = reduce.operands[0];
    const Dims& axes = reduce.attrs<AxesAttrs>().axes;
    const std::optional<Op> monoid = MatchMonoid(*reduce.regions[0]);
    if (axes.size() != 1 || input.dims()[axes[0]] != keys_ ||
        (monoid != Op::kMaximum && (monoid != Op::kAdd || !IsFloat(input.type()))))
      return std::nullopt;
    const int64_t axis = axes[0];
    const auto across = [&](Interval keys) {
      Box whole = box;
      whole.starts.insert(whole.starts.begin() + axis, keys.first);
      whole.limits.insert(whole.limits.begin() + axis, keys.second);
      return whole;
    };
    for (const Interval& keys : chunk_->masked) {
      if (!IsUniform(input, across(keys), axis)) return std::nullopt;
    }
    Value total =
        b_.Clone(reduce, {Part(input, across(chunk_->keys)), values_[reduce.operands[1]]})[0];
    for (const Interval& keys : chunk_->masked) {
      Value rest = b_.Reshape(Part(input, across(keys), axis), total.dims());
      if (monoid == Op::kAdd) rest = ByCount(Op::kMultiply, rest, keys, total.type());
      total = b_.Map(*monoid, {total, rest});
    }
    return total;
  }

  // `axes` are those of the result, in the order wanted.
  Value ChunkOf(const Sink& sink, const ProductAxes& axes, DimSpan order) {
    const auto scores = [&](Interval keys, int64_t uniform_axis) {
      const Box rows = Box::Whole(sink.scores().dims())
                           .With(sink.queries.lhs, chunk_->queries.first, chunk_->queries.second);
      return Part(sink.scores(), rows.With(sink.keys.lhs, keys.first, keys.second), uniform_axis);
    };
    const auto others = [&](Interval keys) {
      return b_.SliceAxis(values_[sink.dot->operands[1 - sink.side]], sink.keys.rhs, keys.first,
                          keys.second);
    };
    Values operands = {scores(chunk_->keys, kNoAxis), others(chunk_->keys)};
    if (sink.side == 1) std::swap(operands[0], operands[1]);
    b_.set_origin(sink.dot->origin);
    const ElementType type = sink.dot->shape().type;
    Value total =
        Arranged(b_, b_.Dot(operands[0], operands[1], sink.dot->attrs<DotAttrs>(), type), order);
    for (const Interval& keys : chunk_->masked) {
      const Value terms = b_.Convert(others(keys), kWide);
      Dims dims = terms.dims();
      dims[sink.keys.rhs] = 1;
      const Value sums = b_.Reshape(b_.Reduce(Op::kAdd, terms, {sink.keys.rhs}), dims);
      const Value weight =
          ByCount(Op::kMultiply, scores(keys, sink.keys.lhs), keys, ElementType::kF32);
      const Value mean = ByCount(Op::kDivide, sums, keys, ElementType::kF32);
      total = b_.Map(Op::kAdd,
                     {total, b_.Convert(OuterProduct(b_, weight, mean, axes, total.dims()), type)});
    }
    return total;
  }

  // The chunks are joined with the channels innermost, as they are computed.
  Value InChunks(const Sink& sink, const std::vector<Chunk>& chunks) {
    keys_ = sink.scores().dims()[sink.keys.lhs];
    ProductAxes axes(sink.axes.begin(), sink.axes.end() - 1);
    std::ranges::stable_sort(
        axes, {}, [](const ProductAxis& axis) { return axis.lhs == ProductAxis::kAbsent; });
    Dims order;
    for (const ProductAxis& axis : axes) order.push_back(axis.result);
    Values pieces;
    for (const Chunk& chunk : chunks) {
      chunk_ = &chunk;
      parts_.clear();
      pieces.push_back(ChunkOf(sink, axes, order));
    }
    const int64_t axis = std::ranges::find(order, sink.queries.result) - order.begin();
    return Restored(b_, b_.Concatenate(pieces, axis), order, sink.dot->shape().dims);
  }

  const Graph& graph_;
  Attention attention_;
  Builder b_;
  ValueMap values_;
  absl::flat_hash_map<std::tuple<Value, Box, int64_t>, bool> uniform_;
  // The chunk that is being built.
  int64_t keys_ = 0;
  const Chunk* chunk_ = nullptr;
  absl::flat_hash_map<std::tuple<Value, Box, int64_t>, Value> parts_;
};

}  // namespace

absl::StatusOr<GraphPtr> SkipMaskedKeys(const GraphPtr& graph) {
  return ForEachStepGraph(graph, [](const GraphPtr& steps) -> absl::StatusOr<GraphPtr> {
    if (std::ranges::count(steps->nodes(), Op::kDot, &Node::op) < 2) return steps;
    MaskSkipper skipper(*steps);
    const auto chunks = skipper.FindChunks();
    return chunks.empty() ? steps : std::move(skipper).Rewrite(chunks);
  });
}

}  // namespace braze
