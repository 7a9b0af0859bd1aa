// Builds the padded counterpart of one frame. Its invariant: each value has the capacities of its
// classes as extents, and holds the original's elements at the true positions.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/value_map.h"
#include "passes/padding/axes.h"

namespace braze::padding {

class Padder {
 public:
  // Makes a parameter of the entry that will be given this tensor, and gives it as a value of this
  // frame.
  using Lifter = absl::FunctionRef<Value(Tensor)>;

  struct Setting {
    bool is_entry, counts_rows;
  };

  // The builder has all of the frame's parameters, in their padded shapes.
  Padder(const Frame& frame, AxisClasses& classes, Builder& b, Lifter lift, Setting setting);

  // Gives the results.
  Values Run();

 private:
  Values Pad(const Node& node, Values operands);
  // The same op on operands and results of other extents.
  Values Resized(const Node& node, ValueSpan operands);
  Values PadControl(const Node& node, Values operands);
  Value PadConstant(const Node& node);

  // pad_views.cc
  Value PadReshape(const Node& node, Value x);
  Value Regroup(Value x, int64_t axis, const ReshapeGroup& group);
  Value PadReverse(const Node& node, Value x);
  Value PadSlice(const Node& node, Value x);
  Value PadPad(const Node& node, Value x, Value filler);
  Value PadConcatenate(const Node& node, ValueSpan parts);

  // pad_indexing.cc
  Values PadDynamicWindow(const Node& node, Values operands);
  Values PadGather(const Node& node, Values operands);
  Values PadScatter(const Node& node, Values operands);
  Values PadIndexCheck(const Node& node, Value indices);

  // pad_reductions.cc
  Values PadReduce(const Node& node, Values operands);
  Values PadReduceWindow(const Node& node, Values operands);
  Values PadCumulative(const Node& node, Value x);
  Values PadDot(const Node& node, Values operands);
  Value PadConvolution(const Node& node, Values operands);
  Values PadTopK(const Node& node, Value x);
  Value Zero(ElementType type, double sign);

  // `original` is a value of the frame's graph, and `x` one of the graph that is being built.
  AxisClass& ClassOf(Value original, int64_t axis) { return classes_[frame_.Id(original, axis)]; }
  bool IsPadded(Value original);
  Dims Capacities(Value original);
  // As an s32, which is a parameter if the class is padded.
  Expr Extent(int id);
  Expr Extent(Value original, int64_t axis) { return Extent(frame_.Id(original, axis)); }
  // A pred for each position along a padded axis.
  Value Truths(int id);
  Expr Index(int64_t number) { return {&b_, b_.Splat(ElementType::kS32, number)}; }
  Expr Positions(DimSpan dims, int64_t axis);
  // Which elements of the counterpart of `original` are true ones along `axes`, unless all are.
  std::optional<Expr> Truth(Value original, DimSpan axes);
  // With `filler` in the padding along `axes`.
  Value Mask(Value x, Value original, DimSpan axes, Value filler);
  // Cut or extended at the far ends.
  Value Fit(Value x, DimSpan dims);
  Value FitAxis(Value x, int64_t axis, int64_t extent);
  // np.take, clamping a vector of positions.
  Value Take(Value x, int64_t axis, Value positions);

  const Frame& frame_;
  Setting setting_;
  AxisClasses& classes_;
  Builder& b_;
  Lifter lift_;
  ValueMap values_;
  // By the root of a class.
  absl::flat_hash_map<int, Value> extents_, truths_;
};

// Adds the frame's parameters to `b`.
void AddParameters(const Frame& frame, AxisClasses& classes, Builder& b);

}  // namespace braze::padding
