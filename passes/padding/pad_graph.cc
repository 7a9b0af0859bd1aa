// The walk over a graph and its regions, and the helpers that the ops share.
#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/ir/queries.h"
#include "passes/padding/capacities.h"
#include "passes/padding/padder.h"
#include "passes/padding/padding.h"
#include "passes/padding/ties.h"
#include "runtime/status.h"

namespace braze {
namespace padding {
namespace {

// A vector this short is a shape, of which most elements stay the same.
constexpr int64_t kMostShapeElements = 8;
// Each set of input shapes keeps its own copy of the constants that became parameters.
constexpr int64_t kMostLiftedBytes = 16384;

Dims CapacitiesOf(const Frame& frame, AxisClasses& classes, Value original) {
  Dims dims(original.rank());
  for (int64_t axis = 0; axis < original.rank(); ++axis)
    dims[axis] = classes[frame.Id(original, axis)].capacity;
  return dims;
}

bool SameBytes(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() &&
         (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.shape().bytes()) == 0);
}

// A vector with zeros behind it, up to `size` elements.
absl::StatusOr<Tensor> Extended(const Tensor& vector, int64_t size) {
  BRAZE_ASSIGN_OR_RETURN(Tensor longer, Tensor::Allocate({vector.type(), {size}}));
  std::byte* end = std::copy_n(vector.data(), vector.shape().bytes(), longer.data());
  std::fill(end, longer.data() + longer.shape().bytes(), std::byte{0});
  return longer;
}

}  // namespace

void AddParameters(const Frame& frame, AxisClasses& classes, Builder& b) {
  for (const Value parameter : frame.graph->parameters()) {
    b.set_origin(parameter.node->origin);
    b.Parameter(parameter.shape().WithDims(CapacitiesOf(frame, classes, parameter)));
  }
}

Padder::Padder(const Frame& frame, AxisClasses& classes, Builder& b, Lifter lift, Setting setting)
    : frame_(frame),
      setting_(setting),
      classes_(classes),
      b_(b),
      lift_(lift),
      values_(*frame.graph,
              ValueSpan(b.graph().parameters()).first(frame.graph->parameters().size())) {}

Values Padder::Run() {
  for (const Node& node : frame_.graph->nodes()) {
    if (node.op == Op::kParameter) continue;
    if (!b_.status().ok()) return {};
    b_.set_origin(node.origin);
    const Values results = Pad(node, values_[node.operands]);
    for (int i = 0; i < node.result_count() && b_.status().ok(); ++i) {
      if (results[i].dims() != Capacities(node.result(i)))
        b_.Fail(Internal("padding gave ", node.op, " the shape ", results[i].shape()));
    }
    if (b_.status().ok()) values_.Set(node, results);
  }
  return values_[frame_.graph->results()];
}

Values Padder::Pad(const Node& node, Values operands) {
  if (frame_.regions.contains(node.id)) return PadControl(node, std::move(operands));
  if (IsIndexCheck(node)) return PadIndexCheck(node, operands[0]);
  if (node.op == Op::kConstant) return {PadConstant(node)};
  if (node.op == Op::kSlice) return {PadSlice(node, operands[0])};
  const auto padded = [&](Value value) { return IsPadded(value); };
  if (std::ranges::none_of(node.operands, padded) && std::ranges::none_of(node.results(), padded))
    return b_.Clone(node, operands);
  if (node.result_count() == 1 && node.shape().empty() && !node.HasSideEffect())
    return {b_.Splat(node.shape().type, 0, Capacities(node.result()))};
  switch (node.op) {
    case Op::kReshape: return {PadReshape(node, operands[0])};
    case Op::kReverse: return {PadReverse(node, operands[0])};
    case Op::kPad: return {PadPad(node, operands[0], operands[1])};
    case Op::kConcatenate: return {PadConcatenate(node, operands)};
    case Op::kDynamicSlice:
    case Op::kDynamicUpdateSlice: return PadDynamicWindow(node, std::move(operands));
    case Op::kGather: return PadGather(node, std::move(operands));
    case Op::kScatter: return PadScatter(node, std::move(operands));
    case Op::kReduce: return PadReduce(node, std::move(operands));
    case Op::kReduceWindow: return PadReduceWindow(node, std::move(operands));
    case Op::kCumulative: return PadCumulative(node, operands[0]);
    case Op::kDot: return PadDot(node, std::move(operands));
    case Op::kConvolution: return {PadConvolution(node, std::move(operands))};
    case Op::kTopK: return PadTopK(node, operands[0]);
    // The others have no padded axes but those that they carry.
    default: return Resized(node, operands);
  }
}

Values Padder::Resized(const Node& node, ValueSpan operands) {
  Shapes shapes;
  for (const Value result : node.results()) shapes.push_back({result.type(), Capacities(result)});
  return b_.Add(node.op, operands, node.attributes, std::move(shapes), node.regions);
}

// Regions capture nothing, so a number that one of them needs becomes an operand of all.
Values Padder::PadControl(const Node& node, Values operands) {
  const std::vector<Frame>& frames = frame_.regions.at(node.id);
  std::vector<Builder> builders;
  for (const Frame& frame : frames)
    AddParameters(frame, classes_, builders.emplace_back(frame.graph->name()));
  std::vector<Values> results;
  for (size_t i = 0; i < frames.size(); ++i) {
    const auto capture = [&](Tensor number) {
      operands.push_back(lift_(std::move(number)));
      for (Builder& each : builders) each.Parameter(operands.back().shape());
      return builders[i].graph().parameters().back();
    };
    results.push_back(
        Padder(frames[i], classes_, builders[i], capture, {false, setting_.counts_rows}).Run());
  }
  std::vector<GraphPtr> regions;
  for (size_t i = 0; i < frames.size(); ++i) {
    absl::StatusOr<GraphPtr> region = std::move(builders[i]).Build(results[i]);
    b_.Fail(region.status());
    if (!region.ok()) return {};
    regions.push_back(*std::move(region));
  }
  // A trip count may rest on a constant that is now a parameter.
  const Attributes attributes = node.op == Op::kWhile ? Attributes(WhileAttrs{}) : node.attributes;
  return b_.Add(node.op, operands, attributes, {}, std::move(regions));
}

Value Padder::PadConstant(const Node& node) {
  const Tensor& literal = node.attrs<ConstantAttrs>().literal;
  const Shape& shape = literal.shape();
  const Dims dims = Capacities(node.result());
  const Sighting* seen = frame_.sightings[node.id];
  const bool known = seen != nullptr && seen->literal.has_storage() && !shape.empty();
  const bool same = known && SameBytes(literal, seen->literal);
  if (!known || same || shape.bytes() > kMostLiftedBytes) {
    // Large constants are equal only if they share storage.
    if (!IsPadded(node.result()) && (!same || shape.size() == 1)) return b_.Clone(node, {})[0];
    if (const std::optional<Tensor> splat = SplatOf(node.result())) return b_.Splat(*splat, dims);
    return Fit(b_.Constant(same ? seen->literal : literal), dims);
  }
  if (const std::optional<Tensor> splat = SplatOf(node.result()))
    return b_.BroadcastScalar(lift_(*splat), dims);
  if (!IsPadded(node.result()) && shape == seen->literal.shape() && shape.rank() == 1 &&
      shape.size() <= kMostShapeElements && IsInteger(shape.type)) {
    Values elements;
    for (int64_t i = 0; i < shape.size(); ++i) {
      const Tensor element = Tensor::ScalarFromBits(shape.type, literal.bits(i));
      elements.push_back(literal.bits(i) == seen->literal.bits(i)
                             ? b_.Splat(element, {1})
                             : b_.Reshape(lift_(element), {1}));
    }
    return b_.Concatenate(elements, 0);
  }
  // It arrives flat, and is spread as a reshape would.
  const absl::StatusOr<Tensor> flat = Extended(literal, Product(dims));
  b_.Fail(flat.status());
  if (!flat.ok()) return {};
  const ReshapeGroup spread{{}, frame_.Ids(node.result(), AllAxes(shape.rank()))};
  return b_.Reshape(Regroup(lift_(*flat), 0, spread), dims);
}

bool Padder::IsPadded(Value original) {
  for (int64_t axis = 0; axis < original.rank(); ++axis) {
    if (ClassOf(original, axis).padded()) return true;
  }
  return false;
}

Dims Padder::Capacities(Value original) { return CapacitiesOf(frame_, classes_, original); }

Expr Padder::Extent(int id) {
  const AxisClass& own = classes_[id];
  if (own.interleaved) b_.Fail(Internal("an interleaved axis has no extent"));
  if (!own.padded()) return Index(own.extent);
  if (const auto known = extents_.find(classes_.Root(id)); known != extents_.end())
    return {&b_, known->second};
  return {&b_, extents_[classes_.Root(id)] =
                   lift_(Tensor::ScalarFromBits(ElementType::kS32, own.extent))};
}

// A task that computed this would have readers in every layer, and draw them out of their kernels.
Value Padder::Truths(int id) {
  const AxisClass& own = classes_[id];
  if (own.interleaved) b_.Fail(Internal("an interleaved axis has no mask"));
  if (own.capacity > kMostLiftedBytes) return Positions({own.capacity}, 0) < Extent(id);
  Value& truths = truths_[classes_.Root(id)];
  if (truths) return truths;
  const absl::StatusOr<Tensor> flags = Tensor::Allocate({ElementType::kPred, {own.capacity}});
  b_.Fail(flags.status());
  if (!flags.ok()) return Index(0);
  std::fill_n(flags->data(), own.capacity, std::byte{0});
  std::fill_n(flags->data(), own.extent, std::byte{1});
  return truths = lift_(*flags);
}

Expr Padder::Positions(DimSpan dims, int64_t axis) {
  return {&b_, b_.Iota(Shape{ElementType::kS32}.WithDims(dims), axis)};
}

std::optional<Expr> Padder::Truth(Value original, DimSpan axes) {
  std::optional<Expr> truth;
  for (const int64_t axis : axes) {
    if (!ClassOf(original, axis).padded()) continue;
    const Expr along{&b_,
                     b_.Broadcast(Truths(frame_.Id(original, axis)), Capacities(original), {axis})};
    truth = truth ? *truth & along : along;
  }
  return truth;
}

Value Padder::Mask(Value x, Value original, DimSpan axes, Value filler) {
  const std::optional<Expr> truth = Truth(original, axes);
  return truth ? b_.Select(*truth, x, filler) : x;
}

Value Padder::Fit(Value x, DimSpan dims) {
  for (int64_t axis = 0; axis < std::ssize(dims) && b_.status().ok(); ++axis)
    x = FitAxis(x, axis, dims[axis]);
  return x;
}

Value Padder::FitAxis(Value x, int64_t axis, int64_t extent) {
  if (!b_.status().ok() || extent == x.dims()[axis]) return x;
  if (extent < x.dims()[axis]) return b_.SliceAxis(x, axis, 0, extent);
  const Dims zeros(x.rank(), 0);
  PadAttrs pad{zeros, zeros, zeros};
  pad.high[axis] = extent - x.dims()[axis];
  return b_.Pad(x, b_.Splat(x.type(), 0), std::move(pad));
}

Value Padder::Take(Value x, int64_t axis, Value positions) {
  if (!b_.status().ok()) return x;
  Dims sizes = x.dims();
  sizes[axis] = 1;
  return b_.Gather(x, positions, {OtherAxes(x.rank(), {axis}), {axis}, {axis}, {}, {}, 1}, sizes);
}

}  // namespace padding

std::optional<PaddedGraph> PadGraph(const Graph& graph, Sightings& sightings,
                                    const PaddingOptions& options) {
  padding::AxisClasses classes;
  padding::Frame entry(graph, sightings.OfEntry(graph, options.family), classes);
  TieAxes(entry, classes, sightings);
  const std::optional<std::vector<int>> caches =
      ChooseCapacities(entry, classes, options.counts_rows);
  if (!caches) return std::nullopt;

  PaddedGraph padded;
  Builder b(graph.name());
  AddParameters(entry, classes, b);
  const auto lift = [&](Tensor number) {
    // Neighbours are often equal, as the lengths of all layers' caches are.
    if (!padded.numbers.empty() && padding::SameBytes(number, padded.numbers.back()))
      number = padded.numbers.back();
    return b.Parameter(padded.numbers.emplace_back(std::move(number)).shape());
  };
  const Values results =
      padding::Padder(entry, classes, b, lift, {true, options.counts_rows}).Run();
  padded.module.entry = std::move(b).Build(results).value_or(nullptr);
  if (padded.module.entry == nullptr) return std::nullopt;
  for (const int cache : *caches) padded.module.donations.emplace_back(cache, -1);
  return padded;
}

}  // namespace braze
