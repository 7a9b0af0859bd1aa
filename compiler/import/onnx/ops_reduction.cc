// Reductions, running reductions and the softmax family.
#include <limits>
#include <utility>

#include "compiler/import/onnx/op_importer.h"
#include "runtime/element_bits.h"

namespace braze::onnx {
namespace {

using enum ElementType;

Expr Sum(Expr x, DimSpan axes) { return Reduce(Op::kAdd, x, axes); }
Expr AsFloat(Expr x) { return IsFloat(x.type()) ? x : x.Convert(kF64); }

Expr LogSumExp(Expr x, DimSpan axes) {
  const Expr peak = Reduce(Op::kMaximum, x, axes);
  const Expr shift = Where(peak.Map(Op::kIsFinite), peak, 0);
  return LogSumOfExponentials(x - shift, axes) + shift;
}

Expr Reduced(const OpImporter& op, Expr x, DimSpan axes) {
  const std::string_view name = op.name();
  if (name == "ReduceMean") return Mean(x, axes);
  if (name == "ReduceL1") return Sum(x.Map(Op::kAbs), axes);
  if (name == "ReduceL2") return AsFloat(Sum(x * x, axes)).Map(Op::kSqrt);
  if (name == "ReduceSumSquare") return Sum(x * x, axes);
  if (name == "ReduceLogSum") return AsFloat(Sum(x, axes)).Map(Op::kLog);
  if (name == "ReduceLogSumExp") return LogSumExp(AsFloat(x), axes);
  return Reduce(op.node().rule->op, x, axes);
}

// Gives the op's result from one that has kept the reduced axes.
Expr KeepIfAsked(const OpImporter& op, Expr result, DimSpan axes) {
  if (op.Flag("keepdims", true)) return result;
  return Reshape(result, Pick(result.dims(), OtherAxes(Rank(result), axes)));
}

Exprs ImportReduce(OpImporter& op) {
  const Expr x = op[0];
  Dims axes = Axes(op.AttributeOrInput("axes", 1).value_or(Dims{}), Rank(x));
  if (axes.empty() && !op.Flag("noop_with_empty_axes")) axes = AllAxes(Rank(x));
  return {KeepIfAsked(op, Reduced(op, Widen(x), axes).Convert(x.type()), axes)};
}

// Keeps the better of two (value, index) pairs. NaN is best, and ties go to the lower index.
GraphPtr ArgRegion(ElementType type, ElementType index_type, bool largest) {
  Builder b(largest ? "argmax" : "argmin");
  const Expr kept{&b, b.Parameter({type, {}})};
  const Expr kept_index{&b, b.Parameter({index_type, {}})};
  const Expr next{&b, b.Parameter({type, {}})};
  const Expr next_index{&b, b.Parameter({index_type, {}})};
  const Expr kept_is_nan = Compare(Direction::kNe, kept, kept);
  const Expr next_is_nan = Compare(Direction::kNe, next, next);
  const Expr better = (largest ? kept > next : kept < next) | (kept_is_nan & !next_is_nan);
  const Expr tie = (kept == next) | (kept_is_nan & next_is_nan);
  const Expr stays = better | (tie & (kept_index < next_index));
  const Values results = {Where(stays, kept, next), Where(stays, kept_index, next_index)};
  return Checked(std::move(b).Build(results));
}

// Keeps the axis.
Expr ArgBest(Expr x, int64_t axis, bool largest) {
  Builder& b = *x.builder;
  Require(Dim(x, axis) > 0, "cannot choose from the empty ", x.shape());
  const ElementType type = Dim(x, axis) <= std::numeric_limits<int32_t>::max() ? kS32 : kS64;
  const uint64_t worst = largest ? LowestBits(x.type()) : HighestBits(x.type());
  const Values operands = {x, b.Iota(x.shape().WithType(type), axis),
                           b.Constant(Tensor::ScalarFromBits(x.type(), worst)),
                           b.Constant(Tensor::ScalarFromBits(type, HighestBits(type)))};
  const Values best =
      b.Add(Op::kReduce, operands, AxesAttrs{{axis}}, {}, {ArgRegion(x.type(), type, largest)});
  return Unsqueeze(Wrap(b, best.back()), axis).Convert(kS64);
}

Exprs ImportArgBest(OpImporter& op) {
  const int64_t axis = Axis(op.Int("axis", 0), Rank(op[0]));
  const bool largest = op.name() == "ArgMax";
  const Expr index = op.Flag("select_last_index")
                         ? (Dim(op[0], axis) - 1) - ArgBest(Reverse(op[0], {axis}), axis, largest)
                         : ArgBest(op[0], axis, largest);
  return {KeepIfAsked(op, index, {axis})};
}

Exprs ImportCumulative(OpImporter& op) {
  const Op combiner = op.node().rule->op;
  const int64_t axis = op.KnownInt(1);
  const bool reverse = op.Flag("reverse");
  Expr x = Widen(op[0]);
  if (op.Flag("exclusive") && Dim(x, axis) > 0) {
    const int64_t shift = reverse ? -1 : 1;
    x = Pad(x, axis, shift, -shift, combiner == Op::kAdd ? 0 : 1);
  }
  return {Cumulative(combiner, x, axis, reverse).Convert(op[0].type())};
}

// Each round doubles how far back an element has summed.
Exprs ImportLogCumSumExp(OpImporter& op) {
  const int64_t axis = op.Int("axis", 0);
  Expr x = Widen(op[0]);
  for (int64_t reach = 1; reach < Dim(x, axis); reach *= 2) {
    const Expr earlier = Pad(x, axis, reach, -reach, -std::numeric_limits<double>::infinity());
    const Expr peak = Max(x, earlier);
    const Expr sum = peak + (Min(x, earlier) - peak).Map(Op::kExp).Map(Op::kLog1p);
    x = Where(peak.Map(Op::kIsFinite), sum, peak);
  }
  return {x.Convert(op[0].type())};
}

// Before opset 13 these work on all axes from `axis` on.
Exprs ImportSoftmax(OpImporter& op) {
  const bool flattens = op.opset() < 13;
  const int64_t axis = Axis(op.Int("axis", flattens ? 1 : -1), Rank(op[0]));
  const Expr x = flattens ? Merge(op[0], axis, -1) : op[0];
  if (x.shape().empty()) return {op[0]};
  if (op.name() == "Hardmax") {
    const Expr classes = Along(Arange(op.b(), Dim(x, axis)), axis, Rank(x));
    return {Reshape((ArgBest(x, axis, true) == classes).Convert(x.type()), op[0].dims())};
  }
  if (op.name() == "LogSoftmax") return {Reshape(LogSoftmax(x, {axis}), op[0].dims())};
  return {op.Rounded(Reshape(Softmax(Widen(x), {axis}), op[0].dims()), x.type())};
}

constexpr OpRule kRules[] = {
    {"ReduceL1", ImportReduce},
    {"ReduceL2", ImportReduce},
    {"ReduceLogSum", ImportReduce},
    {"ReduceLogSumExp", ImportReduce},
    {"ReduceMax", ImportReduce, Op::kMaximum},
    {"ReduceMean", ImportReduce},
    {"ReduceMin", ImportReduce, Op::kMinimum},
    {"ReduceProd", ImportReduce, Op::kMultiply},
    {"ReduceSum", ImportReduce, Op::kAdd},
    {"ReduceSumSquare", ImportReduce},
    {"ArgMax", ImportArgBest},
    {"ArgMin", ImportArgBest},
    {"CumProd", ImportCumulative, Op::kMultiply},
    {"CumSum", ImportCumulative, Op::kAdd},
    {"LogCumSumExp", ImportLogCumSumExp},
    {"Hardmax", ImportSoftmax},
    {"LogSoftmax", ImportSoftmax},
    {"Softmax", ImportSoftmax},
};

}  // namespace

absl::Span<const OpRule> ReductionRules() { return kRules; }

}  // namespace braze::onnx
