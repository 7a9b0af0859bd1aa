// Emits reduce and reduce-window for a bundle of result points, which share one loop nest.
#pragma once

#include <optional>
#include <vector>

#include "compiler/codegen/expression.h"

namespace braze::codegen {

// Points that are vectors keep a result in each lane and take the steps one by one. For scalar
// points the lanes can take steps instead, and are combined at the end.
class ReductionEmitter {
 public:
  ReductionEmitter(ExpressionEmitter& expressions, const Node& node, PointSpan points);

  // By result and then by point.
  absl::InlinedVector<lir::Vals, 1> Emit();

 private:
  // One value for each input.
  using Tuple = lir::Vals;

  std::vector<Schedule> Candidates() const;
  std::vector<Tuple> EmitWith(const Schedule& schedule);
  // `accumulators` are by point, then slot, then input.
  void Accumulate(PointSpan steps, int slots, std::vector<Tuple>& accumulators);
  // The input's point, and the lanes in which it is not padding.
  std::pair<Point, Mask> Source(const Point& point, const Point& step) const;
  Tuple Combine(const Tuple& accumulator, const Tuple& next);
  Tuple MergePartials(Tuple first, Tuple second);
  Tuple MergeLanes(Tuple partial);

  ExpressionEmitter& expressions_;
  lir::Builder& b_;
  const Node& node_;
  PointSpan points_;
  ValueSpan inputs_;
  // The extents of the reduced axes, or of the window.
  Dims steps_;
  Dims reduced_axes_;
  // Set where the steps are only those of a tile.
  const TileDomain* tile_ = nullptr;
  // Set for a monoid.
  lir::Val identity_;
  // Whether the second input numbers the steps, as in argmax.
  bool is_indexed_ = false;
  // Whether this is a sum of products, which need not be rounded.
  bool is_dot_ = false;
};

}  // namespace braze::codegen
