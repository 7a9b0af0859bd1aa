#include "compiler/codegen/reduction.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/codegen/element/element.h"
#include "compiler/ir/queries.h"

namespace braze::codegen {
namespace {

using lir::Val;
using lir::Vals;

// Two FMA units with a latency of four cycles need this many independent sums.
constexpr int64_t kChainsToFillTheCore = 8;
// The most steps, and the most steps times points, to write out without a loop.
constexpr int64_t kMostUnrolledSteps = 32;
constexpr int64_t kMostUnrolledPoints = 160;

}  // namespace

ReductionEmitter::ReductionEmitter(ExpressionEmitter& expressions, const Node& node,
                                   PointSpan points)
    : expressions_(expressions),
      b_(expressions.b_),
      node_(node),
      points_(points),
      inputs_(ValueSpan(node.operands).first(node.result_count())) {
  if (node.op == Op::kReduce) {
    reduced_axes_ = node.attrs<AxesAttrs>().axes;
    std::ranges::sort(reduced_axes_);
    if (expressions.limited_.first == &node) tile_ = expressions.limited_.second;
    steps_ = tile_ != nullptr ? tile_->nest_dims() : Pick(inputs_[0].dims(), reduced_axes_);
    is_indexed_ = inputs_.size() == 2 && inputs_[1].op() == Op::kIota &&
                  IsInteger(inputs_[1].type()) && BitWidth(inputs_[1].type()) >= 32 &&
                  node.regions[0]->results()[1].op() == Op::kSelect &&
                  reduced_axes_ == Dims{inputs_[1].node->attrs<AxisAttrs>().axis};
  } else {
    for (const WindowAxis& axis : node.attrs<WindowAttrs>().window) steps_.push_back(axis.size);
  }
  if (const std::optional<Op> monoid = MatchMonoid(*node.regions[0])) {
    const ElementType type = inputs_[0].type();
    // A format without infinities has no identity for some monoids, and sums in it do not commute.
    if (!IsFloat(type) || BitWidth(type) >= 16)
      identity_ = EmitConstant(b_, type, IdentityBits(*monoid, type));
    is_dot_ = *monoid == Op::kAdd && expressions.IsContractible(inputs_[0]);
  }
}

std::vector<Schedule> ReductionEmitter::Candidates() const {
  const auto points = std::ssize(points_);
  const int64_t at_once = std::clamp<int64_t>(kMostUnrolledPoints / points, 1, kMostUnrolledSteps);
  const bool may_reorder = identity_ || is_indexed_;
  const int64_t chains = may_reorder ? std::clamp<int64_t>(kChainsToFillTheCore / points, 1, 4) : 1;
  const bool has_free_lanes = may_reorder && points_[0].width == 1;
  std::vector<Schedule> schedules;
  if (has_free_lanes) {
    schedules = Schedules(steps_, expressions_.width(), 1, std::min<int64_t>(at_once, 4));
    AddSchedules(schedules, Schedules(steps_, expressions_.width(), chains, 1));
  }
  if (!has_free_lanes || Product(steps_) <= kMostUnrolledSteps || steps_.back() < 4) {
    AddSchedules(schedules, Schedules(steps_, 1, 1, at_once));
    if (Product(steps_) > kMostUnrolledSteps / 2)
      AddSchedules(schedules, Schedules(steps_, 1, chains, 1));
  }
  return schedules;
}

absl::InlinedVector<Vals, 1> ReductionEmitter::Emit() {
  const Schedule schedule =
      expressions_.Cheapest(Candidates(), [&](const Schedule& s) { EmitWith(s); });
  absl::InlinedVector<Vals, 1> results(inputs_.size());
  for (const Tuple& total : EmitWith(schedule)) {
    for (size_t input = 0; input < total.size(); ++input) results[input].push_back(total[input]);
  }
  return results;
}

std::vector<ReductionEmitter::Tuple> ReductionEmitter::EmitWith(const Schedule& schedule) {
  const auto points = std::ssize(points_);
  const bool splits = (identity_ || is_indexed_) && Product(steps_) >= 8 * schedule.width;
  const int slots =
      splits ? static_cast<int>(std::clamp<int64_t>(kChainsToFillTheCore / points, 1,
                                                    std::min<int64_t>(schedule.vectors, 4)))
             : 1;
  const int width = std::max(schedule.width, points_[0].width);
  Tuple initial;
  for (Value value : ValueSpan(node_.operands).subspan(inputs_.size()))
    initial.push_back(expressions_.EmitScalar(value));

  // A monoid's initial value is taken once. An argmax's is idempotent.
  Vals carried;
  for (int64_t chain = 0; chain < points * slots; ++chain) {
    const bool starts_empty = identity_ && (schedule.width > 1 || chain % slots != 0);
    for (Val value : initial) carried.push_back(b_.Splat(starts_empty ? identity_ : value, width));
  }
  const auto unpack = [&](lir::ValSpan flat) {
    std::vector<Tuple> tuples;
    for (size_t i = 0; i < flat.size(); i += inputs_.size())
      tuples.emplace_back(&flat[i], &flat[i] + inputs_.size());
    return tuples;
  };
  carried = EmitNest(
      expressions_.pool(), steps_, schedule, carried, [&](PointSpan steps, lir::ValSpan flat) {
        std::vector<Tuple> accumulators = unpack(flat);
        Accumulate(tile_ != nullptr ? tile_->Translate(steps) : steps, slots, accumulators);
        Vals next;
        for (const Tuple& tuple : accumulators) {
          for (Val value : tuple) next.push_back(b_.Splat(value, width));
        }
        return next;
      });

  const std::vector<Tuple> partials = unpack(carried);
  std::vector<Tuple> totals;
  for (int64_t point = 0; point < points; ++point) {
    std::vector<Tuple> queue(&partials[point * slots], &partials[point * slots] + slots);
    for (size_t next = 0; next + 1 < queue.size(); next += 2)
      queue.push_back(MergePartials(queue[next], queue[next + 1]));
    Tuple total = queue.back();
    if (schedule.width > 1)
      total = identity_ ? Combine(initial, MergeLanes(total)) : MergeLanes(total);
    totals.push_back(std::move(total));
  }
  return totals;
}

std::pair<Point, Mask> ReductionEmitter::Source(const Point& point, const Point& step) const {
  const int width = std::max(point.width, step.width);
  Point source{point.indices, width, point.mask};
  Mask real = step.mask;
  if (node_.op == Op::kReduce) {
    // A tile's steps begin with the axes that are kept.
    const auto* index = step.indices.end() - reduced_axes_.size();
    for (const int64_t axis : reduced_axes_)
      source.indices.insert(source.indices.begin() + axis, *index++);
  } else {
    const Window& window = node_.attrs<WindowAttrs>().window;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const WindowAxis& w = window[axis];
      const Index position =
          point.indices[axis] * w.stride + step.indices[axis] * w.window_dilation;
      if (w.pad_low <= 0 && w.pad_high <= 0 && w.base_dilation == 1) {
        source.indices[axis] = position - w.pad_low;
        continue;
      }
      const auto [index, mask] =
          Unpad(b_, position, inputs_[0].dims()[axis], w.pad_low, w.base_dilation, width);
      source.indices[axis] = index;
      real = Intersect(b_, real, mask);
    }
  }
  source.mask = Intersect(b_, source.mask, real);
  return {std::move(source), real};
}

void ReductionEmitter::Accumulate(PointSpan steps, int slots, std::vector<Tuple>& accumulators) {
  struct Update {
    size_t chain;
    Point lanes;
    Mask real;
  };
  std::vector<Update> updates;
  Points sources;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (size_t point = 0; point < points_.size(); ++point) {
      auto [source, real] = Source(points_[point], steps[step]);
      if (source.is_void()) continue;
      updates.push_back(
          {point * slots + step % slots, {{}, source.width, points_[point].mask}, real});
      sources.push_back(std::move(source));
    }
  }
  absl::InlinedVector<Vals, 2> columns;
  for (Value input : is_dot_ ? inputs_[0].node->operands : inputs_) {
    columns.push_back(expressions_.EmitOperand(input, sources));
  }
  for (size_t i = 0; i < updates.size(); ++i) {
    Tuple& accumulator = accumulators[updates[i].chain];
    Tuple next;
    for (const Vals& column : columns) next.push_back(column[i]);
    next = is_dot_ ? Tuple{b_.Fma(next[0], next[1], accumulator[0])} : Combine(accumulator, next);
    for (size_t k = 0; k < next.size(); ++k) {
      accumulator[k] = Blend(b_, updates[i].lanes, updates[i].real, next[k], accumulator[k]);
    }
  }
}

ReductionEmitter::Tuple ReductionEmitter::Combine(const Tuple& accumulator, const Tuple& next) {
  if (identity_ && b_.ConstantOf(accumulator[0]) == b_.ConstantOf(identity_)) return next;
  Vals arguments = accumulator;
  arguments.insert(arguments.end(), next.begin(), next.end());
  return EmitScalarRegion(b_, *node_.regions[0], arguments);
}

// The earlier step goes on the left, which keeps an argmax's rules for ties and NaN.
ReductionEmitter::Tuple ReductionEmitter::MergePartials(Tuple first, Tuple second) {
  if (is_indexed_) {
    const Val in_order = b_.Compare(lir::Predicate::kLe, first[1], second[1]);
    for (size_t k = 0; k < first.size(); ++k) {
      std::tie(first[k], second[k]) = std::pair(b_.Select(in_order, first[k], second[k]),
                                                b_.Select(in_order, second[k], first[k]));
    }
  }
  return Combine(first, second);
}

ReductionEmitter::Tuple ReductionEmitter::MergeLanes(Tuple partial) {
  for (int half = b_.LanesOf(partial[0]) / 2; half > 0; half /= 2) {
    LaneValues picks(2 * half);
    std::iota(picks.begin(), picks.end(), 0);
    Tuple low;
    Tuple high;
    for (Val value : partial) {
      value = b_.Splat(value, 2 * half);
      low.push_back(b_.Shuffle(value, {}, DimSpan(picks).first(half)));
      high.push_back(b_.Shuffle(value, {}, DimSpan(picks).last(half)));
    }
    partial = MergePartials(low, high);
  }
  return partial;
}

}  // namespace braze::codegen
