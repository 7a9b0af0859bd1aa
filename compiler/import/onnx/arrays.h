// NumPy's vocabulary over the IR, in which the ops are written. Axes may count from the end, and
// each function refuses arguments that do not fit.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "compiler/import/onnx/op_rules.h"
#include "compiler/import/onnx/refusal.h"
#include "compiler/ir/expr.h"

namespace braze::onnx {

using OptionalExpr = std::optional<Expr>;

// `value` as an expression, unless the builder has failed.
Expr Wrap(Builder& b, Value value);

inline int64_t Rank(Expr x) { return x.shape().rank(); }
// Counted from 0.
int64_t Axis(int64_t axis, int64_t rank);
Dims Axes(DimSpan axes, int64_t rank);
inline int64_t Dim(Expr x, int64_t axis) { return x.dims()[Axis(axis, Rank(x))]; }
// The axes from `first` on.
Dims AxesFrom(int64_t first, int64_t rank);
// `total / parts`, which must be whole.
int64_t Share(int64_t total, int64_t parts);
Dims BroadcastDims(DimSpan a, DimSpan b);

// Floats narrower than f32 become f32, so that an op of several steps rounds once.
Expr Widen(Expr x);
Expr Full(Expr like, double value, DimSpan dims);
// 0, 1, ... as s64 or `type`.
Expr Arange(Builder& b, int64_t count, ElementType type = ElementType::kS64);

Expr Reshape(Expr x, DimSpan dims);
Expr Unsqueeze(Expr x, int64_t axis);
// Merges the axes from `first` to `last`, both included.
Expr Merge(Expr x, int64_t first, int64_t last);
// Cuts `axis` into `parts` and the rest.
Expr SplitAxis(Expr x, int64_t axis, int64_t parts);
// A vector or a scalar, shaped to broadcast along `axis` of an array of `rank`.
Expr Along(Expr vector, int64_t axis, int64_t rank);
Expr BroadcastTo(Expr x, DimSpan dims);
// Each element `times` in a row.
Expr Repeat(Expr x, int64_t axis, int64_t times);
Expr Transpose(Expr x, DimSpan permutation);
Expr MoveAxis(Expr x, int64_t from, int64_t to);
Expr Reverse(Expr x, DimSpan axes);
Expr Slice(Expr x, int64_t axis, int64_t start, int64_t limit, int64_t stride = 1);
// Drops the axis.
Expr IndexAt(Expr x, int64_t axis, int64_t index);
Expr Pad(Expr x, int64_t axis, int64_t low, int64_t high, const Term& filler);
Expr Concatenate(const Exprs& parts, int64_t axis);
Expr Stack(Exprs parts, int64_t axis);

// These clamp their indices. The first is np.take. In the second, `x` and `indices` share `batch`
// leading axes, and the next axis of `x` is the one that is indexed.
Expr Take(Expr x, Expr indices, int64_t axis);
Expr TakeInBatches(Expr x, Expr indices, int64_t batch);
Expr TakeAlong(Expr x, Expr indices, int64_t axis);
// x[index], and x with that replaced.
Expr Row(Expr x, Expr index);
Expr WithRow(Expr x, Expr index, Expr row);
// Combines, or else replaces, with `updates`. Updates outside `x` are dropped.
Expr Scatter(Expr x, Expr indices, Expr updates, GatherAttrs attrs, std::optional<Op> combiner);

// These keep the reduced axes, with an extent of 1.
Expr Reduce(Op combiner, Expr x, DimSpan axes);
Expr Mean(Expr x, DimSpan axes);
Expr Softmax(Expr x, DimSpan axes);
// Does not shift `x`, so it may overflow.
Expr LogSumOfExponentials(Expr x, DimSpan axes);
Expr LogSoftmax(Expr x, DimSpan axes);
// An inclusive scan.
Expr Cumulative(Op combiner, Expr x, int64_t axis, bool reverse = false);
// np.matmul, in `type` or else that of the operands.
Expr MatMul(Expr a, Expr b, std::optional<ElementType> type = std::nullopt);

// Gives the carried values after `trips` steps. A step gets expressions of the loop's own builder.
using LoopStep = absl::FunctionRef<Exprs(Expr index, const Exprs& carried, const Exprs& invariant)>;
Exprs Iterate(int64_t trips, const Exprs& carried, const Exprs& invariant, LoopStep step);

// Between two arrays, elementwise ops broadcast as NumPy's do.
Expr Map(Op op, Expr a, Expr b);
Expr Compare(Direction direction, Expr a, Expr b);
Expr Where(Expr predicate, const Term& on_true, const Term& on_false);
inline Expr Max(Expr a, Expr b) { return Map(Op::kMaximum, a, b); }
inline Expr Min(Expr a, Expr b) { return Map(Op::kMinimum, a, b); }
inline Expr Clamp(Expr x, const Term& low, const Term& high) { return Min(Max(x, low), high); }
inline Expr operator+(Expr a, Expr b) { return Map(Op::kAdd, a, b); }
inline Expr operator-(Expr a, Expr b) { return Map(Op::kSubtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return Map(Op::kMultiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return Map(Op::kDivide, a, b); }
inline Expr operator%(Expr a, Expr b) { return Map(Op::kRemainder, a, b); }
inline Expr operator&(Expr a, Expr b) { return Map(Op::kAnd, a, b); }
inline Expr operator|(Expr a, Expr b) { return Map(Op::kOr, a, b); }
inline Expr operator==(Expr a, Expr b) { return Compare(Direction::kEq, a, b); }
inline Expr operator!=(Expr a, Expr b) { return Compare(Direction::kNe, a, b); }
inline Expr operator<(Expr a, Expr b) { return Compare(Direction::kLt, a, b); }
inline Expr operator<=(Expr a, Expr b) { return Compare(Direction::kLe, a, b); }
inline Expr operator>(Expr a, Expr b) { return Compare(Direction::kGt, a, b); }
inline Expr operator>=(Expr a, Expr b) { return Compare(Direction::kGe, a, b); }
// `x + bias`, if there is one.
inline Expr Plus(Expr x, const OptionalExpr& bias) {
  return bias ? x + bias->Convert(x.type()) : x;
}

}  // namespace braze::onnx
