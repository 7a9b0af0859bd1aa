// Computes the elements of a fusion's values, each from the elements that it needs of its operands.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/codegen/array.h"
#include "compiler/codegen/nest.h"
#include "compiler/codegen/point.h"
#include "compiler/codegen/tile.h"
#include "compiler/ir/graph.h"

namespace braze::codegen {

class ExpressionEmitter {
 public:
  // `arrays` are the region's parameters. `runs` is how often the enclosing function will run.
  ExpressionEmitter(IndexPool& pool, const Graph& region, std::vector<Array> arrays, double runs);

  IndexPool& pool() const { return pool_; }
  int width() const { return width_; }

  // Makes `sum` take only the terms in a tile of its TermDomain.
  void LimitTerms(const Node& sum, const TileDomain& terms) { limited_ = {&sum, &terms}; }

  // One value for each point, in register form. The points have the same width.
  lir::Vals Emit(Value value, PointSpan points);
  lir::Val EmitScalar(Value value) { return Emit(value, {Point{}})[0]; }

  // Where a window of `sizes` starts in an array of `dims`, clamped to lie inside it.
  Indices EmitStarts(ValueSpan starts, DimSpan dims, DimSpan sizes);

  // For a gather or a scatter, the index vector's entry number `entry` for each point of the
  // gather's result or the scatter's updates.
  lir::Vals EmitStartIndices(const GatherAttrs& attrs, Value indices, int64_t entry,
                             PointSpan points);
  // The operand's indices for such a point, were the start indices all zero.
  Indices WindowIndices(const GatherAttrs& attrs, int64_t rank, const Point& point);
  // An integer of `type`, clamped to [0, limit].
  Index Clamped(lir::Val value, ElementType type, int64_t limit);

  // As in nest.h, for a nest inside an expression.
  Schedule Cheapest(absl::Span<const Schedule> schedules,
                    absl::FunctionRef<void(const Schedule&)> emit);

 private:
  friend class ReductionEmitter;

  // By result and then by point.
  absl::InlinedVector<lir::Vals, 1> Compute(const Node& node, PointSpan points);
  lir::Vals ComputeMap(const Node& node, PointSpan points);
  // Also where `operand` has rank 0 and the points do not.
  lir::Vals EmitOperand(Value operand, PointSpan points);
  // Whether `value` is a product that its one user may take unrounded.
  bool IsContractible(Value value) const;

  lir::Vals ComputeView(const Node& node, PointSpan points);
  lir::Vals ComputePad(const Node& node, PointSpan points);
  lir::Vals ComputeConcatenate(const Node& node, PointSpan points);
  lir::Vals ComputeGather(const Node& node, PointSpan points);
  // Overwrites `values` with the elements of `operand` at `sources`, where `masks` hold.
  void Overlay(Value operand, PointSpan points, Points sources, absl::Span<const Mask> masks,
               lir::Vals& values);

  IndexPool& pool_;
  lir::Builder& b_;
  const Graph& region_;
  std::vector<Array> arrays_;
  double runs_;
  std::vector<int> uses_;
  int width_;
  std::pair<const Node*, const TileDomain*> limited_;
  // Without it, diamonds would take exponential time.
  absl::flat_hash_map<std::pair<Value, Point>, lir::Val> known_;
};

// The lanes of a register, for the region's widest type.
int RegisterLanes(const Graph& region, Isa isa);

// Applies a region over rank-0 values, such as a reducer, to vectors.
lir::Vals EmitScalarRegion(lir::Builder& b, const Graph& region, lir::ValSpan arguments);

// Where `position`, counted in an array padded and dilated as given, lies in the array itself.
std::pair<Index, Mask> Unpad(lir::Builder& b, Index position, int64_t extent, int64_t low,
                             int64_t dilation, int width);

}  // namespace braze::codegen
