// An elementwise op is evaluated again at the corners of its operands' ranges.
#include <algorithm>
#include <array>

#include "compiler/evaluator/evaluator.h"
#include "runtime/element_bits.h"
#include "runtime/status.h"
#include "tests/random/slack.h"

namespace braze::fuzz {
namespace {

using enum Op;

// How many units in the last place the op itself may be off.
double OwnError(const Node& node) {
  if (IsComplex(node.shape().type)) return node.op == kComplex ? 0 : 4;
  switch (node.op) {
    // A product may go into a sum unrounded.
    case kMultiply:
    case kFma: return 1;
    case kErfInv:
    case kBesselI1e: return 32;
    case kSqrt:
    case kRemainder:
    case kNextAfter: return 0;
    default: return Info(node.op).cost > Info(kDivide).cost ? 5 : 0;
  }
}

// Whether the corners bound the op over the range `slack` around operand `position`.
bool CornersSuffice(const Node& node, size_t position, double value, double slack) {
  switch (node.op) {
    case kCompare: return !std::isnan(value) || !node.attrs<CompareAttrs>().total_order;
    case kDivide: return position == 0 || !(slack >= std::abs(value) / 2);
    // Zero is false, and lies between corners that are both true.
    case kConvert: return node.shape().type != ElementType::kPred || !(slack >= std::abs(value));
    case kRsqrt:
    case kAtan2: return !(slack >= std::abs(value) / 2);
    case kSin:
    case kCos: return slack < 0.1;
    case kBitcastConvert:
    case kReducePrecision:
    case kNextAfter:
    case kRemainder:
    case kPower:
    case kTan:
    case kLgamma:
    case kBesselI1e: return false;
    default: return true;
  }
}

Tensor Moved(const Bounded& operand, double direction) {
  const ElementType type = RealType(operand.value.type());
  const int64_t parts = IsComplex(operand.value.type()) ? 2 : 1;
  const Tensor moved = Tensor::CopyOf(operand.value.shape(), operand.value.data()).value();
  for (int64_t i = 0; i < parts * std::ssize(operand.slacks()); ++i) {
    const double value = moved.number(i);
    const double slack = operand.slacks()[i / parts];
    if (slack == 0 || slack == kUnbounded || !std::isfinite(value)) continue;
    // The extra half unit keeps the rounding from moving it back in.
    const double step = slack + Unit(type, std::abs(value) + slack) / 2;
    moved.set_bits(i, EncodeFloat(type, value + direction * step));
  }
  return moved;
}

absl::Status VisitCorners(const Node& node, absl::Span<const Bounded> operands,
                          const Bounded& result) {
  std::vector<std::vector<Tensor>> corners = {{}};
  for (const Bounded& operand : operands) {
    const size_t count = corners.size();
    const bool moves = !operand.is_exact() && IsFloat(RealType(operand.value.type()));
    const Tensor low = moves ? Moved(operand, -1) : operand.value;
    const Tensor high = moves ? Moved(operand, 1) : operand.value;
    for (size_t i = 0; i < count; ++i) {
      if (moves) corners.emplace_back(std::vector(corners[i])).push_back(high);
      corners[i].push_back(low);
    }
  }
  if (corners.size() == 1) return absl::OkStatus();
  const absl::Span<double> slacks = result.slacks();
  for (const std::vector<Tensor>& corner : corners) {
    BRAZE_ASSIGN_OR_RETURN(const auto there, EvaluateNode(node, corner));
    for (int64_t i = 0; i < std::ssize(slacks); ++i) {
      slacks[i] = std::max(slacks[i], Distance(there[0], result.value, i));
    }
  }
  return absl::OkStatus();
}

// The ranges of two operands overlap, so they may be equal at none of the corners.
bool MayBeEqual(absl::Span<const Bounded> operands, std::array<int64_t, 3> at) {
  const double gap = std::abs(operands[0].value.number(at[0]) - operands[1].value.number(at[1]));
  return gap <= operands[0].slacks()[at[0]] + operands[1].slacks()[at[1]];
}

}  // namespace

absl::Status BoundMap(const Node& node, absl::Span<const Bounded> operands, const Bounded& result) {
  BRAZE_RETURN_IF_ERROR(VisitCorners(node, operands, result));
  const ElementType type = node.shape().type;
  const double own_error = OwnError(node);
  const absl::Span<double> slacks = result.slacks();
  for (int64_t i = 0; i < std::ssize(slacks); ++i) {
    std::array<int64_t, 3> at = {};
    bool inherits = false;
    bool from_finite = true;
    bool open = false;
    for (size_t k = 0; k < operands.size(); ++k) {
      at[k] = operands[k].value.shape().rank() == 0 ? 0 : i;
      const double value = Magnitude(operands[k].value, at[k]);
      const double slack = operands[k].slacks()[at[k]];
      inherits |= slack > 0;
      from_finite &= std::isfinite(value);
      open |= slack == kUnbounded || (slack > 0 && !CornersSuffice(node, k, value, slack));
    }
    const double magnitude = Magnitude(result.value, i);
    // A product that overflows does not where it is fused, and nor does a wide accumulator.
    open |= from_finite && !std::isfinite(magnitude) && node.op == kMultiply;
    open |= inherits && node.op == kCompare && MayBeEqual(operands, at);
    if (open) {
      slacks[i] = kUnbounded;
    } else if (IsFloat(RealType(type)) && std::isfinite(magnitude)) {
      // Near the zeros of lgamma only the absolute error is small.
      const double scale = node.op == kLgamma ? std::max(magnitude, 1.0) : magnitude;
      slacks[i] += (own_error + (inherits ? 1 : 0)) * Unit(type, scale + slacks[i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace braze::fuzz
