// The ops that read or write at indices. An index that is out of range is an error.
#include <algorithm>
#include <cmath>

#include "compiler/import/onnx/op_importer.h"
#include "compiler/import/onnx/tensors.h"

namespace braze::onnx {
namespace {

using enum ElementType;

Expr Positions(const OpImporter& op, Expr indices, int64_t extent) {
  return op.CheckIndices(indices, -extent, extent);
}

// Each component of an index vector addresses the next axis of `x`, from `first_axis` on.
Expr IndexVectors(const OpImporter& op, Expr x, Expr indices, int64_t first_axis) {
  Exprs components;
  for (int64_t i = 0; i < Dim(indices, -1); ++i) {
    const Expr component = Positions(op, Slice(indices, -1, i, i + 1), Dim(x, first_axis + i));
    components.push_back(component.Convert(indices.type()));
  }
  return components.empty() ? indices : Concatenate(components, -1);
}

// The part of `x` that indices of the same rank can reach on the axes other than `axis`.
Expr Reachable(Expr x, Expr indices, int64_t axis) {
  Require(Rank(indices) == Rank(x), "its data and indices differ in rank");
  for (const int64_t other : OtherAxes(Rank(x), {axis}))
    x = Slice(x, other, 0, Dim(indices, other));
  return x;
}

Exprs ImportGather(OpImporter& op) {
  const Expr x = op[0];
  const int64_t axis = Axis(op.Int("axis", 0), Rank(x));
  const Expr indices = Positions(op, op[1], Dim(x, axis));
  // A run of known indices, such as a sequence's positions, is a slice.
  if (const std::optional<Tensor> known = op.scope().Known(indices);
      known && !known->shape().empty()) {
    const Dims run = ToInts(*known);
    if (std::ranges::adjacent_find(run, [](int64_t a, int64_t b) { return b != a + 1; }) ==
        run.end()) {
      const DimSpan dims = x.dims();
      return {Reshape(Slice(x, axis, run[0], run.back() + 1),
                      Concat(Concat(dims.first(axis), indices.dims()), dims.subspan(axis + 1)))};
    }
  }
  return {Take(x, indices, axis)};
}

// The indices of GatherElements or ScatterElements. Where they were broadcast, as they must be to
// address whole rows, one index stands for a window.
struct ElementIndices {
  ElementIndices(const OpImporter& op, int64_t axis) : positions(op[1]) {
    const int64_t rank = Rank(positions);
    if (positions.value.op() == Op::kBroadcast && !positions.shape().empty()) {
      const Dims& varying = positions.value.node->attrs<AxesAttrs>().axes;
      if (std::ranges::is_sorted(varying) && Contains(varying, axis)) {
        attrs.window_axes = OtherAxes(rank, varying);
        positions = positions.With(positions.value.operand(0));
      }
    }
    const Dims kept = OtherAxes(rank, attrs.window_axes);
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      if (kept[i] == axis) continue;
      attrs.operand_batch_axes.push_back(kept[i]);
      attrs.indices_batch_axes.push_back(i);
    }
    attrs.collapsed_axes = attrs.indexed_axes = {axis};
    attrs.index_vector_axis = std::ssize(kept);
    positions = Positions(op, positions, Dim(op[0], axis));
  }

  Expr positions;
  GatherAttrs attrs;
};

Exprs ImportGatherElements(OpImporter& op) {
  const int64_t axis = Axis(op.Int("axis", 0), Rank(op[0]));
  const Expr x = Reachable(op[0], op[1], axis);
  const auto [positions, attrs] = ElementIndices(op, axis);
  Dims sizes(Rank(x), 1);
  for (const int64_t whole : attrs.window_axes) sizes[whole] = Dim(x, whole);
  return {Wrap(op.b(), op.b().Gather(x, positions, attrs, sizes))};
}

// For index vectors that address the axes of `x` after `batch` shared ones.
GatherAttrs ByLeadingAxes(Expr x, Expr indices, int64_t batch) {
  const int64_t outer = Rank(indices) - 1;
  const int64_t end = batch + Dim(indices, -1);
  Require(batch >= 0 && batch <= outer && end <= Rank(x), indices.shape(), " cannot index ",
          x.shape());
  const Dims indexed = AxesFrom(batch, end);
  return {AxesFrom(outer, outer + Rank(x) - end),
          indexed,
          indexed,
          AllAxes(batch),
          AllAxes(batch),
          outer};
}

Exprs ImportGatherND(OpImporter& op) {
  const Expr x = op[0];
  const int64_t batch = op.Int("batch_dims", 0);
  const GatherAttrs attrs = ByLeadingAxes(x, op[1], batch);
  Dims sizes = x.dims();
  std::fill_n(sizes.begin(), batch + Dim(op[1], -1), 1);
  return {Wrap(op.b(), op.b().Gather(x, IndexVectors(op, x, op[1], batch), attrs, sizes))};
}

Expr ScatterWithReduction(OpImporter& op, Expr x, Expr indices, const GatherAttrs& attrs) {
  const std::string_view reduction =
      op.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const Expr updates = op[2];
  if (reduction == "none") return Scatter(x, indices, updates, attrs, std::nullopt);
  if (reduction != "mean") {
    const Op combiner = reduction == "add"   ? Op::kAdd
                        : reduction == "mul" ? Op::kMultiply
                        : reduction == "max" ? Op::kMaximum
                                             : Op::kMinimum;
    return Scatter(x, indices, updates, attrs, combiner);
  }
  const ElementType wide = IsFloat(x.type()) ? kF64 : IsSigned(x.type()) ? kS64 : kU64;
  const Expr sum = Scatter(x.Convert(wide), indices, updates.Convert(wide), attrs, Op::kAdd);
  const Expr count =
      Scatter(Full(sum, 1, x.dims()), indices, Full(sum, 1, updates.dims()), attrs, Op::kAdd);
  const Expr mean = sum / count;
  return (IsSigned(wide) ? mean - (sum % count < 0).Convert(wide) : mean).Convert(x.type());
}

Exprs ImportScatterElements(OpImporter& op) {
  const Expr x = op[0];
  const int64_t axis = Axis(op.Int("axis", 0), Rank(x));
  const Expr part = Reachable(x, op[1], axis);
  Require(op[2].dims() == op[1].dims(), "its indices and updates differ in shape");
  const auto [positions, attrs] = ElementIndices(op, axis);
  const Expr updated = ScatterWithReduction(op, part, positions, attrs);
  if (part.dims() == x.dims()) return {updated};
  return {x.With(op.b().DynamicUpdateSlice(x, updated, Values(Rank(x), op.Scalar(kS32, 0))))};
}

Exprs ImportScatterND(OpImporter& op) {
  const GatherAttrs attrs = ByLeadingAxes(op[0], op[1], 0);
  const Dims expected = Concat(DimSpan(op[1].dims()).first(Rank(op[1]) - 1),
                               DimSpan(op[0].dims()).subspan(Dim(op[1], -1)));
  Require(op[2].dims() == expected, "needs ", op[2].shape().WithDims(expected),
          " as its updates, not ", op[2].shape());
  return {ScatterWithReduction(op, op[0], IndexVectors(op, op[0], op[1], 0), attrs)};
}

Exprs ImportTensorScatter(OpImporter& op) {
  const Expr cache = op[0];
  const int64_t axis = Axis(op.Int("axis", -2), Rank(cache));
  const int64_t capacity = Dim(cache, axis);
  const Expr starts = op.Has(2) ? op.OfRank(2, 1) : Full(op.Scalar(kS64, 0), 0, {Dim(cache, 0)});
  Expr positions = Unsqueeze(starts, 1) + Arange(op.b(), Dim(op[1], axis));
  if (op.Choice("mode", {"linear", "circular"}) == "circular") positions = positions % capacity;
  const GatherAttrs attrs{OtherAxes(Rank(cache), {0, axis}), {axis}, {axis}, {0}, {0}, 2};
  return {Scatter(cache, op.CheckIndices(positions, 0, capacity), op[1], attrs, std::nullopt)};
}

Exprs ImportReverseSequence(OpImporter& op) {
  const int64_t batch_axis = op.Int("batch_axis", 1);
  Require(batch_axis + op.Int("time_axis", 0) == 1, "its axes must be 0 and 1");
  const Expr x = MoveAxis(op[0], batch_axis, 0);
  const Expr lengths = Unsqueeze(op.CheckIndices(op.OfRank(1, 1), 0, Dim(x, 1) + 1), 1);
  const Expr time = Arange(op.b(), Dim(x, 1), lengths.type());
  return {MoveAxis(TakeInBatches(x, Where(time < lengths, lengths - 1 - time, time), 1), 0,
                   batch_axis)};
}

Exprs ImportTopK(OpImporter& op) {
  const int64_t axis = op.Int("axis", -1);
  const TopKAttrs attrs{op.Has("k") ? op.Int("k") : op.KnownInt(1), op.Flag("largest", true)};
  Require(attrs.k >= 0 && attrs.k <= Dim(op[0], axis), "cannot take ", attrs.k, " of ",
          Dim(op[0], axis), " elements");
  const Expr x = MoveAxis(op[0], axis, -1);
  // The IR's order is total. Here the two zeros tie, and a NaN of either sign is the greatest.
  const Expr keys = IsFloat(x.type()) ? Where((x == 0) | (x != x), x.Map(Op::kAbs), x) : x;
  const Expr indices = Wrap(op.b(), op.b().Add(Op::kTopK, {keys}, attrs)[1]);
  return {MoveAxis(TakeAlong(x, indices, Rank(x) - 1), -1, axis),
          MoveAxis(indices, -1, axis).Convert(kS64)};
}

Expr NegativeLogLikelihood(OpImporter& op, Expr log_probabilities) {
  const Expr labels = Unsqueeze(op[1], 1);
  const Expr counts = op.Has("ignore_index") ? labels.Convert(kS64) != op.Int("ignore_index")
                                             : Full(op.Scalar(kPred, 1), 1, labels.dims());
  const Expr classes = op.CheckIndices(Where(counts, labels, 0), 0, Dim(log_probabilities, 1));
  const Expr picked = TakeAlong(log_probabilities, classes, 1);
  const Expr weights =
      Where(counts, op.Has(2) ? Take(Widen(op.OfRank(2, 1)), classes, 0) : picked.Like(1), 0);
  const Expr losses = Where(counts, -picked * weights, 0);
  const std::string_view reduction = op.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return IndexAt(losses, 1, 0).Convert(op[0].type());
  const auto total = [](Expr x) { return Reshape(Reduce(Op::kAdd, x, AllAxes(Rank(x))), {}); };
  return (reduction == "sum" ? total(losses) : total(losses) / total(weights))
      .Convert(op[0].type());
}

Exprs ImportCrossEntropy(OpImporter& op) {
  const Expr log_probabilities = LogSoftmax(Widen(op[0]), {1});
  return {NegativeLogLikelihood(op, log_probabilities), log_probabilities.Convert(op[0].type())};
}

constexpr OpRule kRules[] = {
    {"Gather", ImportGather},
    {"GatherElements", ImportGatherElements},
    {"GatherND", ImportGatherND},
    {"Scatter", ImportScatterElements},
    {"ScatterElements", ImportScatterElements},
    {"ScatterND", ImportScatterND},
    {"TensorScatter", ImportTensorScatter},
    {"ReverseSequence", ImportReverseSequence},
    {"TopK", ImportTopK},
    {"NegativeLogLikelihoodLoss",
     [](OpImporter& op) -> Exprs { return {NegativeLogLikelihood(op, Widen(op[0]))}; }},
    {"SoftmaxCrossEntropyLoss", ImportCrossEntropy},
};

}  // namespace

absl::Span<const OpRule> IndexingRules() { return kRules; }

}  // namespace braze::onnx
