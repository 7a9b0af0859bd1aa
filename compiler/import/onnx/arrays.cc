#include "compiler/import/onnx/arrays.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/ir/control_flow.h"

namespace braze::onnx {
namespace {

using enum ElementType;

Expr Like(Expr x, Value value) { return Wrap(*x.builder, value); }

// An operand of an elementwise op whose result has `dims`.
Expr Operand(Expr x, const Dims& dims) {
  if (x.dims() == dims) return x;
  return x.shape().size() == 1 && Product(dims) != 1 ? Reshape(x, {}) : BroadcastTo(x, dims);
}

std::pair<Expr, Expr> Operands(Expr a, Expr b) {
  const Dims dims = BroadcastDims(a.dims(), b.dims());
  return {Operand(a, dims), Operand(b, dims)};
}

// The start indices of row `index` of `x`.
Values RowStart(Expr x, Expr index) {
  Require(Rank(x) > 0, "cannot take a row of a scalar");
  Values starts(Rank(x), index.Like(0));
  starts[0] = Reshape(index, {});
  return starts;
}

// `x` less its greatest element.
Expr Shifted(Expr x, DimSpan axes) { return x - Reduce(Op::kMaximum, x, axes); }

Exprs ParametersLike(Builder& b, const Exprs& arrays) {
  Exprs parameters;
  for (const Expr array : arrays) parameters.push_back(Wrap(b, b.Parameter(array.shape())));
  return parameters;
}

}  // namespace

Expr Wrap(Builder& b, Value value) {
  Check(b.status());
  return {&b, value};
}

int64_t Axis(int64_t axis, int64_t rank) {
  Require(axis >= -rank && axis < rank, "an array of rank ", rank, " has no axis ", axis);
  return axis < 0 ? axis + rank : axis;
}

Dims Axes(DimSpan axes, int64_t rank) {
  Dims counted;
  for (const int64_t axis : axes) {
    Require(!Contains(counted, Axis(axis, rank)), "axis ", axis, " is listed twice");
    counted.push_back(Axis(axis, rank));
  }
  return counted;
}

Dims AxesFrom(int64_t first, int64_t rank) { return OtherAxes(rank, AllAxes(first)); }

int64_t Share(int64_t total, int64_t parts) {
  Require(parts > 0 && total % parts == 0, "cannot divide ", total, " into ", parts,
          " equal parts");
  return total / parts;
}

Dims BroadcastDims(DimSpan a, DimSpan b) {
  const auto [shorter, longer] = a.size() < b.size() ? std::pair(a, b) : std::pair(b, a);
  Dims dims(longer.begin(), longer.end());
  for (auto* dim = dims.end() - shorter.size(); const int64_t extent : shorter) {
    if (*dim == 1) *dim = extent;
    if (extent != 1 && extent != *dim) {
      Refuse(InvalidArgument("the shapes [", absl::StrJoin(a, ","), "] and [",
                             absl::StrJoin(b, ","), "] do not broadcast"));
    }
    ++dim;
  }
  return dims;
}

Expr Widen(Expr x) { return IsFloat(x.type()) && BitWidth(x.type()) < 32 ? x.Convert(kF32) : x; }

Expr Full(Expr like, double value, DimSpan dims) {
  return Like(like, like.builder->Splat(like.type(), value, dims));
}

Expr Arange(Builder& b, int64_t count, ElementType type) {
  return Wrap(b, b.Iota({type, {count}}, 0));
}

Expr Reshape(Expr x, DimSpan dims) { return Like(x, x.builder->Reshape(x, dims)); }

Expr Unsqueeze(Expr x, int64_t axis) {
  Dims dims = x.dims();
  dims.insert(dims.begin() + Axis(axis, Rank(x) + 1), 1);
  return Reshape(x, dims);
}

Expr Merge(Expr x, int64_t first, int64_t last) {
  const DimSpan dims = x.dims();
  const int64_t begin = Axis(first, Rank(x));
  const int64_t end = std::max(Axis(last, Rank(x)) + 1, begin);
  const int64_t merged = Product(dims.subspan(begin, end - begin));
  return Reshape(x, Concat(Concat(dims.first(begin), {merged}), dims.subspan(end)));
}

Expr SplitAxis(Expr x, int64_t axis, int64_t parts) {
  Dims dims = x.dims();
  axis = Axis(axis, Rank(x));
  dims[axis] = Share(dims[axis], parts);
  dims.insert(dims.begin() + axis, parts);
  return Reshape(x, dims);
}

Expr Along(Expr vector, int64_t axis, int64_t rank) {
  Dims dims(rank - Axis(axis, rank), 1);
  dims[0] = vector.shape().size();
  return Reshape(vector, dims);
}

Expr BroadcastTo(Expr x, DimSpan dims) {
  if (BroadcastDims(x.dims(), dims) != dims) {
    Refuse(InvalidArgument("cannot broadcast ", x.shape(), " to [", absl::StrJoin(dims, ","), "]"));
  }
  const Shape shape = x.shape().WithDims(dims);
  Check(shape.Validate());
  if (shape.size() == x.shape().size()) return Reshape(x, dims);
  Dims axes;
  for (int64_t axis = shape.rank() - Rank(x); const int64_t extent : x.dims()) {
    if (extent != 1) axes.push_back(axis);
    ++axis;
  }
  return Like(x, x.builder->Broadcast(Reshape(x, Pick(dims, axes)), dims, axes));
}

Expr Repeat(Expr x, int64_t axis, int64_t times) {
  if (times == 1) return x;
  axis = Axis(axis, Rank(x));
  Dims dims = x.dims();
  dims.insert(dims.begin() + axis + 1, times);
  return Merge(BroadcastTo(Unsqueeze(x, axis + 1), dims), axis, axis + 1);
}

Expr Transpose(Expr x, DimSpan permutation) {
  Require(std::ssize(permutation) == Rank(x), "needs an array of rank ", permutation.size(),
          ", not ", x.shape());
  return Like(x, x.builder->Transpose(x, permutation));
}

Expr MoveAxis(Expr x, int64_t from, int64_t to) {
  from = Axis(from, Rank(x));
  Dims order = OtherAxes(Rank(x), {from});
  order.insert(order.begin() + Axis(to, Rank(x)), from);
  return Transpose(x, order);
}

Expr Reverse(Expr x, DimSpan axes) { return Like(x, x.builder->Reverse(x, Axes(axes, Rank(x)))); }

Expr Slice(Expr x, int64_t axis, int64_t start, int64_t limit, int64_t stride) {
  return Like(x, x.builder->SliceAxis(x, Axis(axis, Rank(x)), start, limit, stride));
}

Expr IndexAt(Expr x, int64_t axis, int64_t index) {
  const Dims kept = Pick(x.dims(), OtherAxes(Rank(x), {Axis(axis, Rank(x))}));
  return Reshape(Slice(x, axis, index, index + 1), kept);
}

Expr Pad(Expr x, int64_t axis, int64_t low, int64_t high, const Term& filler) {
  const Dims zeros(Rank(x), 0);
  PadAttrs padding{zeros, zeros, zeros};
  padding.low[Axis(axis, Rank(x))] = low;
  padding.high[Axis(axis, Rank(x))] = high;
  return Like(x, x.builder->Pad(x, x.Like(filler), std::move(padding)));
}

Expr Concatenate(const Exprs& parts, int64_t axis) {
  Require(!parts.empty(), "has nothing to concatenate");
  const Values values(parts.begin(), parts.end());
  return Like(parts[0], parts[0].builder->Concatenate(values, Axis(axis, Rank(parts[0]))));
}

Expr Stack(Exprs parts, int64_t axis) {
  for (Expr& part : parts) part = Unsqueeze(part, axis);
  return Concatenate(parts, axis);
}

Expr Take(Expr x, Expr indices, int64_t axis) {
  axis = Axis(axis, Rank(x));
  Dims sizes = x.dims();
  sizes[axis] = 1;
  const GatherAttrs attrs{
      .window_axes =
          Concat(AllAxes(axis), AxesFrom(axis + Rank(indices), Rank(x) + Rank(indices) - 1)),
      .collapsed_axes = {axis},
      .indexed_axes = {axis},
      .index_vector_axis = Rank(indices)};
  return Like(x, x.builder->Gather(x, indices, attrs, sizes));
}

Expr TakeInBatches(Expr x, Expr indices, int64_t batch) {
  Dims sizes = x.dims();
  std::fill_n(sizes.begin(), Axis(batch, Rank(x)) + 1, 1);
  const GatherAttrs attrs{AxesFrom(Rank(indices), Rank(indices) + Rank(x) - batch - 1),
                          {batch},
                          {batch},
                          AllAxes(batch),
                          AllAxes(batch),
                          Rank(indices)};
  return Like(x, x.builder->Gather(x, indices, attrs, sizes));
}

Expr TakeAlong(Expr x, Expr indices, int64_t axis) {
  axis = Axis(axis, Rank(x));
  const Dims others = OtherAxes(Rank(x), {axis});
  const GatherAttrs attrs{{}, {axis}, {axis}, others, others, Rank(indices)};
  return Like(x, x.builder->Gather(x, indices, attrs, Dims(Rank(x), 1)));
}

Expr Row(Expr x, Expr index) {
  const Values starts = RowStart(x, index);
  const DimSpan dims = DimSpan(x.dims()).subspan(1);
  if (x.shape().empty()) return Full(x, 0, dims);
  return Reshape(Like(x, x.builder->DynamicSlice(x, starts, Concat({1}, dims))), dims);
}

Expr WithRow(Expr x, Expr index, Expr row) {
  if (x.shape().empty()) return x;
  const Values starts = RowStart(x, index);
  return Like(x, x.builder->DynamicUpdateSlice(x, Unsqueeze(row, 0), starts));
}

Expr Scatter(Expr x, Expr indices, Expr updates, GatherAttrs attrs, std::optional<Op> combiner) {
  if (updates.shape().empty()) return x;
  Builder region("update");
  const Value old = region.Parameter({x.type(), {}});
  const Value update = region.Parameter({x.type(), {}});
  const Value result = combiner ? region.Map(*combiner, {old, update}) : update;
  return Like(x, x.builder->Add(Op::kScatter, {x, indices, updates}, std::move(attrs), {},
                                {Checked(std::move(region).Build({result}))})[0]);
}

Expr Reduce(Op combiner, Expr x, DimSpan axes) {
  if (axes.empty()) return x;
  Dims counted = Axes(axes, Rank(x));
  std::ranges::sort(counted);
  Dims kept = x.dims();
  for (const int64_t axis : counted) kept[axis] = 1;
  return Reshape(Like(x, x.builder->Reduce(combiner, x, counted)), kept);
}

Expr Mean(Expr x, DimSpan axes) {
  return Reduce(Op::kAdd, x, axes) / Product(Pick(x.dims(), Axes(axes, Rank(x))));
}

Expr Softmax(Expr x, DimSpan axes) {
  const Expr powers = Shifted(Widen(x), axes).Map(Op::kExp);
  return (powers / Reduce(Op::kAdd, powers, axes)).Convert(x.type());
}

Expr LogSumOfExponentials(Expr x, DimSpan axes) {
  // Summing the terms that are 1 apart keeps a logarithm near 0 accurate.
  const Expr is_one = x == 0;
  const Expr ones = Reduce(Op::kAdd, is_one.Convert(x.type()), axes);
  const Expr others = Reduce(Op::kAdd, Where(is_one, 0, x.Map(Op::kExp)), axes);
  return Where(ones == 0, others.Map(Op::kLog), (others + (ones - 1)).Map(Op::kLog1p));
}

Expr LogSoftmax(Expr x, DimSpan axes) {
  const Expr shifted = Shifted(Widen(x), axes);
  return (shifted - LogSumOfExponentials(shifted, axes)).Convert(x.type());
}

Expr Cumulative(Op combiner, Expr x, int64_t axis, bool reverse) {
  return Like(x, x.builder->Add(Op::kCumulative, {x}, CumulativeAttrs{Axis(axis, Rank(x)), reverse},
                                {}, {BinaryRegion(combiner, x.type())})[0]);
}

Expr MatMul(Expr a, Expr b, std::optional<ElementType> type) {
  Require(Rank(a) > 0 && Rank(b) > 0 && Dim(a, -1) == Dim(b, Rank(b) == 1 ? 0 : -2) &&
              (type || a.type() == b.type()),
          "cannot multiply ", a.shape(), " by ", b.shape());
  const auto dot = [&](Expr lhs, Expr rhs, DotAttrs attrs) {
    return Like(a, a.builder->Dot(lhs, rhs, std::move(attrs), type.value_or(a.type())));
  };
  if (Rank(a) == 1 || Rank(b) <= 2) {
    return dot(a, b, {{}, {}, {Rank(a) - 1}, {std::max<int64_t>(Rank(b) - 2, 0)}});
  }
  const auto batch_of = [](Expr x) { return DimSpan(x.dims()).first(Rank(x) - 2); };
  const auto matrix_of = [](Expr x) { return DimSpan(x.dims()).last(2); };
  const Dims batch = BroadcastDims(batch_of(a), batch_of(b));
  if (Product(batch_of(b)) == 1) {
    return Reshape(MatMul(a, Reshape(b, matrix_of(b)), type),
                   Concat(batch, {Dim(a, -2), Dim(b, -1)}));
  }
  const int64_t rank = std::ssize(batch);
  const Expr lhs = BroadcastTo(a, Concat(batch, matrix_of(a)));
  return dot(lhs, BroadcastTo(b, Concat(batch, matrix_of(b))),
             {AllAxes(rank), AllAxes(rank), {rank + 1}, {rank}});
}

Exprs Iterate(int64_t trips, const Exprs& carried, const Exprs& invariant, LoopStep step) {
  Builder& outer = *carried[0].builder;
  Exprs operands = {Wrap(outer, outer.Splat(kS64, 0))};
  operands.insert(operands.end(), carried.begin(), carried.end());
  operands.insert(operands.end(), invariant.begin(), invariant.end());

  Builder condition("condition");
  const Value proceed = ParametersLike(condition, operands)[0] < trips;
  Builder body("body");
  body.set_origin(outer.origin());
  const Exprs state = ParametersLike(body, operands);
  const auto* boundary = state.begin() + 1 + carried.size();
  const Exprs next = step(state[0], {state.begin() + 1, boundary}, {boundary, state.end()});
  Values results(next.begin(), next.end());
  results.insert(results.begin(), state[0] + 1);

  const Values finals = AddWhile(outer, Values(operands.begin(), operands.end()),
                                 Checked(std::move(condition).Build({proceed})),
                                 Checked(std::move(body).Build(results)));
  Exprs outputs;
  for (size_t i = 1; i < results.size(); ++i) outputs.push_back(Wrap(outer, finals[i]));
  return outputs;
}

Expr Map(Op op, Expr a, Expr b) {
  const auto [lhs, rhs] = Operands(a, b);
  return Like(a, a.builder->Map(op, {lhs, rhs}));
}

Expr Compare(Direction direction, Expr a, Expr b) {
  const auto [lhs, rhs] = Operands(a, b);
  return Like(a, a.builder->Compare(direction, lhs, rhs));
}

Expr Where(Expr predicate, const Term& on_true, const Term& on_false) {
  const Expr anchor = *(on_true.expr() != nullptr ? on_true : on_false).expr();
  const Expr yes = anchor.Like(on_true);
  const Expr no = anchor.Like(on_false);
  const Dims dims = BroadcastDims(predicate.dims(), BroadcastDims(yes.dims(), no.dims()));
  const Values operands = {Operand(predicate, dims), Operand(yes, dims), Operand(no, dims)};
  return Like(anchor, anchor.builder->Map(Op::kSelect, operands));
}

}  // namespace braze::onnx
