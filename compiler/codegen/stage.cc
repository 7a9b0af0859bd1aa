#include "compiler/codegen/stage.h"

#include <algorithm>

#include "compiler/plan/fusion_profile.h"

namespace braze::codegen {
namespace {

using lir::Vals;

// Below this cost the core overlaps the iterations of a loop by itself.
constexpr int64_t kLeastCostToInterleave = 30;

// From this many rows on, a product's right operand has been copied so that its columns are
// adjacent.
constexpr int64_t kRowsOfPackedProduct = 24;

// Adds a schedule that takes `vectors` along the last axis, in each of `rows` rows at once.
void AddRowBlocks(std::vector<Schedule>& schedules, DimSpan dims, int width, int64_t vectors,
                  int64_t rows) {
  Schedule schedule = Schedules(dims, width, vectors, 1)[0];
  // Axes of one element between the rows and the vectors are merged into the latter.
  while (schedule.merged > 0 && dims[schedule.merged - 1] == 1) --schedule.merged;
  if (schedule.merged == 0) return;
  schedule.rows = std::min(rows, dims[schedule.merged - 1]);
  AddSchedules(schedules, {schedule});
}

std::vector<Schedule> Candidates(absl::Span<const Stage> stages, DimSpan dims, Isa isa) {
  int width = kMaxLanes;
  bool reduces = false;
  bool multiplies = false;
  bool multiplies_matrices = false;
  bool transposes = false;
  bool gathers = false;
  int64_t cost = 0;
  for (const Stage& stage : stages) {
    width = std::min(width, RegisterLanes(*stage.region, isa));
    for (const Node& node : stage.region->nodes()) {
      cost += Info(node.op).cost;
      reduces |= node.kind() == OpKind::kReduce;
      multiplies |= node.op == Op::kReduce && node.operands[0].op() == Op::kMultiply;
      multiplies_matrices |= node.op == Op::kMultiply && node.operands[0].op() == Op::kBroadcast &&
                             node.operands[1].op() == Op::kBroadcast &&
                             stage.root().op == Op::kCopy &&
                             stage.root().operands[0].op() == Op::kReduce;
      transposes |= node.op == Op::kTranspose;
      gathers |= node.op == Op::kGather;
    }
  }
  const int64_t size = Product(dims);
  const bool is_tiny = size <= kAlwaysUnrolledVectors * width;
  const bool is_small = size <= kMostUnrolledVectors * width;
  std::vector<Schedule> schedules = Schedules(dims, width, 1, is_small ? kMostUnrolledVectors : 4);
  if (is_tiny && stages[0].root().op != Op::kDynamicUpdateSlice) {
    std::erase_if(schedules, [&](const Schedule& s) { return !IsStraightLine(dims, s); });
  }
  if (reduces || (gathers && !is_tiny)) AddSchedules(schedules, Schedules(dims, 1, 1, 4));
  if (reduces && !is_tiny) {
    AddSchedules(schedules, Schedules(dims, width, 4, 1));
    AddSchedules(schedules, Schedules(dims, 1, 4, 1));
  }
  if (!reduces && !is_small && cost > kLeastCostToInterleave)
    AddSchedules(schedules, {Schedules(dims, width, 2, 1)[0]});
  if (multiplies && !is_small) {
    // A product's register tile: as many sums as leave room for a row of one operand.
    const int64_t sums = VectorRegisters(isa) * 3 / 4;
    // With enough rows of whole vectors nothing else comes close, and trying the rest takes longer
    // than compiling the best.
    if (multiplies_matrices && stages.size() == 1 && dims.size() >= 2 && dims.back() % width == 0 &&
        dims[dims.size() - 2] >= kRowsOfPackedProduct) {
      schedules.clear();
    }
    for (const int64_t vectors : {int64_t{1}, int64_t{2}, sums / 6}) {
      AddRowBlocks(schedules, dims, width, vectors, std::min<int64_t>(8, sums / vectors));
    }
    AddRowBlocks(schedules, dims, width, sums / 4 - (isa == Isa::kAvx512 ? 2 : 0), 4);
    AddSchedules(schedules, {Schedules(dims, width, 8, 1)[0]});
    // Or the lanes take the terms.
    AddRowBlocks(schedules, dims, 1, sums / 6, 4);
  }
  if (transposes && !is_tiny) AddRowBlocks(schedules, dims, width, 1, width);
  return schedules;
}

Value Computed(const Stage& stage, size_t result) {
  return stage.root().op == Op::kDynamicUpdateSlice ? stage.root().operands[1]
                                                    : stage.region->results()[result];
}

void EmitBundle(IndexPool& pool, const Stage& stage, PointSpan points, double runs, bool keeps) {
  ExpressionEmitter expressions(pool, *stage.region, stage.operands, runs);
  const Node& root = stage.root();
  const bool updates = root.op == Op::kDynamicUpdateSlice;
  Points targets(points.begin(), points.end());
  if (updates) {
    const Indices starts = expressions.EmitStarts(ValueSpan(root.operands).subspan(2),
                                                  root.shape().dims, root.operands[1].dims());
    for (Point& target : targets) {
      for (size_t axis = 0; axis < starts.size(); ++axis)
        target.indices[axis] = target.indices[axis] + starts[axis];
    }
  }
  for (size_t result = 0; result < stage.results.size(); ++result) {
    const Vals values = expressions.Emit(Computed(stage, result), points);
    const Array& array = stage.results[result];
    for (size_t i = 0; i < points.size(); ++i) array.Store(targets[i], values[i]);
    array.Forward(targets, values);
    if (keeps && !updates) array.Keep(points, values);
  }
}

// The first tile of each sum stores its terms, and the others add theirs.
void EmitAccumulation(IndexPool& pool, const Stage& stage, const Tile& tile) {
  lir::Builder& b = pool.builder();
  const Node& sum = *AccumulableSum(*stage.region);
  const Dims term_dims = TermDomain(sum);
  const int64_t sums = Product(DimSpan(term_dims).first(sum.attrs<AxesAttrs>().axes[0]));
  const int64_t spans = tile.outer / sums;
  const TileDomain terms(pool, term_dims, tile);
  const TileDomain domain(pool, sum.shape().dims,
                          {sums, 1, tile.outer_index / spans, pool.Constant(0)});
  const Mask is_first = Within(b, tile.outer_index % spans + tile.first, 1, kMaxLanes);
  const Array& result = stage.results[0];
  const auto emit = [&](const Schedule& schedule) {
    EmitNest(pool, domain.nest_dims(), schedule, {}, [&](PointSpan bundle, lir::ValSpan) {
      const Points points = domain.Translate(bundle);
      ExpressionEmitter expressions(pool, *stage.region, stage.operands, tile.runs);
      expressions.LimitTerms(sum, terms);
      const Vals parts = expressions.Emit(sum.result(), points);
      const Vals before = result.Load(points);
      for (size_t i = 0; i < points.size(); ++i) {
        const lir::Val total = EmitScalarRegion(b, *sum.regions[0], {before[i], parts[i]})[0];
        result.Store(points[i], Blend(b, points[i], is_first, parts[i], total));
      }
      return Vals();
    });
  };
  emit(Cheapest(b, tile.runs, Candidates({stage}, domain.nest_dims(), b.isa()), emit));
}

}  // namespace

void EmitStages(IndexPool& pool, absl::Span<const Stage> stages, const Tile& tile) {
  const auto for_each_result = [&](auto visit) {
    for (const Stage& stage : stages) {
      for (const Array& result : stage.results) visit(result.home());
    }
  };
  for_each_result([](Home& home) { home.registers.clear(); });
  if (stages[0].root().op == Op::kScatter) return EmitScatter(pool, stages[0], tile);
  if (stages[0].root().op == Op::kCumulative) return EmitCumulative(pool, stages[0], tile);
  if (stages[0].accumulates) return EmitAccumulation(pool, stages[0], tile);

  const TileDomain domain(pool, Computed(stages[0], 0).dims(), tile);
  const auto emit = [&](const Schedule& schedule) {
    for_each_result([](Home& home) { home.registers.clear(); });
    const bool keeps = IsStraightLine(domain.nest_dims(), schedule);
    EmitNest(pool, domain.nest_dims(), schedule, {}, [&](PointSpan bundle, lir::ValSpan) {
      const Points points = domain.Translate(bundle);
      for (const Stage& stage : stages) EmitBundle(pool, stage, points, tile.runs, keeps);
      for_each_result([](Home& home) { home.just_stored.clear(); });
      return Vals();
    });
  };
  lir::Builder& b = pool.builder();
  emit(Cheapest(b, tile.runs, Candidates(stages, domain.nest_dims(), b.isa()), emit));
}

}  // namespace braze::codegen
