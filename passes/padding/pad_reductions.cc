// The ops that combine elements along an axis. Its padding is replaced by what they ignore.
#include <utility>

#include "compiler/ir/queries.h"
#include "passes/onednn/used_rows.h"
#include "passes/padding/padder.h"
#include "runtime/status.h"

namespace braze::padding {
namespace {

Value Identity(Builder& b, Op monoid, ElementType type) {
  return b.Constant(Tensor::ScalarFromBits(type, IdentityBits(monoid, type)));
}

// A combiner with a further last input on each side, which says whether that side counts.
absl::StatusOr<GraphPtr> Skipping(const Graph& combiner) {
  Builder b(combiner.name());
  const size_t count = combiner.results().size();
  Values inputs, counts;
  for (const Value parameter : combiner.parameters()) {
    inputs.push_back(b.Parameter(parameter.shape()));
    if (inputs.size() % count == 0) counts.push_back(b.Parameter({ElementType::kPred, {}}));
  }
  Values results = b.Inline(combiner, inputs);
  for (size_t i = 0; i < count; ++i)
    results[i] = b.Select(counts[1], b.Select(counts[0], results[i], inputs[count + i]), inputs[i]);
  results.push_back(b.Map(Op::kOr, counts));
  return std::move(b).Build(results);
}

}  // namespace

Value Padder::Zero(ElementType type, double sign) {
  const Tensor zero = Tensor::Scalar(type, sign);
  if (zero.number(0) != 0) b_.Fail(Unimplemented(type, " has no zero"));
  return b_.Constant(zero);
}

Values Padder::PadReduce(const Node& node, Values operands) {
  const std::optional<Expr> truth = Truth(node.operands[0], node.attrs<AxesAttrs>().axes);
  if (!truth) return Resized(node, operands);
  const ElementType type = operands[0].type();
  const std::optional<Op> monoid = MatchMonoid(*node.regions[0]);
  if (monoid && !IsComplex(type)) {
    operands[0] = b_.Select(*truth, operands[0], Identity(b_, *monoid, type));
    return Resized(node, operands);
  }
  const absl::StatusOr<GraphPtr> combiner = Skipping(*node.regions[0]);
  b_.Fail(combiner.status());
  if (!combiner.ok()) return {};
  operands.insert(operands.begin() + node.result_count(), *truth);
  operands.push_back(b_.Splat(ElementType::kPred, 1));
  return b_.Add(Op::kReduce, operands, node.attributes, {}, {*combiner});
}

// A window that passes the true end sees the initial value there, as it would in its own padding.
Values Padder::PadReduceWindow(const Node& node, Values operands) {
  const Window& window = node.attrs<WindowAttrs>().window;
  Dims overhung;
  for (int64_t axis = 0; axis < std::ssize(window); ++axis) {
    if (window[axis].pad_high > 0) overhung.push_back(axis);
  }
  const int count = node.result_count();
  for (int i = 0; i < count; ++i)
    operands[i] = Mask(operands[i], node.operands[i], overhung, operands[count + i]);
  Values results = b_.Add(node.op, operands, node.attributes, {}, node.regions);
  for (Value& result : results) result = Fit(result, Capacities(node.result()));
  return results;
}

Values Padder::PadCumulative(const Node& node, Value x) {
  const auto [axis, reverse] = node.attrs<CumulativeAttrs>();
  const std::optional<Op> monoid = MatchMonoid(*node.regions[0]);
  if (reverse && monoid) x = Mask(x, node.operands[0], {axis}, Identity(b_, *monoid, x.type()));
  return Resized(node, {x});
}

// Both sides are masked, since either may hold NaN. The product of the two zeros is a sum's
// identity.
Values Padder::PadDot(const Node& node, Values operands) {
  const auto& attrs = node.attrs<DotAttrs>();
  if (const std::optional<Expr> truth = Truth(node.operands[0], attrs.lhs_contracting)) {
    operands[0] = b_.Select(*truth, operands[0], Zero(operands[0].type(), -0.0));
    operands[1] =
        Mask(operands[1], node.operands[1], attrs.rhs_contracting, Zero(operands[1].type(), 0));
  }
  if (const auto axis = setting_.counts_rows ? CountedAxis(frame_, classes_, node) : std::nullopt) {
    const DimSpan dims = operands[0].dims();
    const int64_t inner = Product(dims.first(dims.size() - 1).subspan(*axis + 1));
    const Expr extent = Extent(node.operands[0], *axis);
    operands[0] = WithUsedRows(b_, operands[0], inner == 1 ? extent : extent * inner);
  }
  return Resized(node, operands);
}

// Masks even where no window reaches the padding, since Winograd's transforms do.
Value Padder::PadConvolution(const Node& node, Values operands) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const Value input = Mask(operands[0], node.operands[0], DimSpan(attrs.input_axes).subspan(2),
                           Zero(operands[0].type(), 0));
  return Fit(b_.Convolution(input, operands[1], attrs, node.shape().type),
             Capacities(node.result()));
}

// Ties go to the lower index, so the last in the total order never displaces a true element.
Values Padder::PadTopK(const Node& node, Value x) {
  const bool largest = node.attrs<TopKAttrs>().largest;
  const ElementType type = x.type();
  const uint64_t last = IsInteger(type) ? IdentityBits(largest ? Op::kMaximum : Op::kMinimum, type)
                        : largest       ? 0xffffffff
                                        : 0x7fffffff;
  x = Mask(x, node.operands[0], {x.rank() - 1}, b_.Constant(Tensor::ScalarFromBits(type, last)));
  return b_.Add(Op::kTopK, {x}, TopKAttrs{Capacities(node.result()).back(), largest});
}

}  // namespace braze::padding
