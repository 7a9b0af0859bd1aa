// Products of quantized bytes. The zero points are taken out of the sum,
//   sum (a - za)(b - zb) = sum a b - za sum (b - zb) - zb sum a,
// so that what is left is a product of bytes with signed weights, which oneDNN runs as int8.
#include <algorithm>
#include <utility>

#include "compiler/import/onnx/formulas.h"

namespace braze::onnx {
namespace {

using enum ElementType;

struct Bytes {
  Expr values;
  // As s32, and missing where it is known to be 0.
  OptionalExpr zero;
};

Bytes Prepare(const OpImporter& op, Expr values, OptionalExpr zero, bool as_signed) {
  Require(values.type() == kS8 || values.type() == kU8, "needs s8 or u8, not ", values.shape());
  if (zero) zero = zero->Convert(kS32);
  if (as_signed && values.type() == kU8) {
    values = (values ^ 0x80).Bitcast(kS8);
    zero = Plus(op.Scalar(kS32, -0x80), zero);
  }
  if (const std::optional<Tensor> known = zero ? op.scope().Known(*zero) : std::nullopt) {
    const absl::Span<int32_t> points = known->elements<int32_t>();
    if (std::ranges::count(points, 0) == std::ssize(points)) zero.reset();
  }
  return {values, zero};
}

// The sums of the weights less their zero points, over `axes`.
Expr CenteredSums(const Bytes& weights, DimSpan axes) {
  const Expr sums = Reduce(Op::kAdd, weights.values.Convert(kS32), axes);
  const int64_t terms = Product(Pick(weights.values.dims(), Axes(axes, Rank(weights.values))));
  return weights.zero ? sums - *weights.zero * terms : sums;
}

Expr Scaled(Expr product, Expr a_scale, Expr b_scale) {
  return product * (a_scale.Convert(kF32) * b_scale.Convert(kF32));
}

// What DequantizeLinear made `x` of, also through a transposition.
std::optional<Quantized> SourceOf(const OpImporter& op, Expr x) {
  const bool turned = x.value.op() == Op::kTranspose;
  const auto found = op.scope().dequantized().find(turned ? x.value.operand(0) : x.value);
  if (found == op.scope().dequantized().end()) return std::nullopt;
  if (!turned) return found->second;
  const auto turn = [&](Expr part) {
    if (Rank(part) == 0) return part;
    return Transpose(Reshape(part, Concat(Dims(Rank(x) - Rank(part), 1), part.dims())),
                     x.value.node->attrs<AxesAttrs>().axes);
  };
  const auto& [values, scale, zero] = found->second;
  return Quantized{turn(values), turn(scale), zero ? OptionalExpr(turn(*zero)) : std::nullopt};
}

// Whether a scale, and with it its zero point, is the same all along an axis counted from the end.
bool IsUniformAlong(Expr scale, int64_t axis) {
  return Rank(scale) < -axis || Dim(scale, axis) == 1;
}

// Longer sums of bytes may overflow s32, where those of floats would not.
constexpr int64_t kMostExactTerms = 32768;

}  // namespace

Expr IntegerMatMul(const OpImporter& op, Expr a, const OptionalExpr& a_zero, Expr b,
                   const OptionalExpr& b_zero, ElementType type) {
  if (Rank(a) == 1) {
    const Expr y = IntegerMatMul(op, Unsqueeze(a, 0), a_zero, b, b_zero, type);
    return IndexAt(y, Rank(b) == 1 ? -1 : -2, 0);
  }
  if (Rank(b) == 1)
    return IndexAt(IntegerMatMul(op, a, a_zero, Unsqueeze(b, 1), b_zero, type), -1, 0);
  const Bytes lhs = Prepare(op, a, a_zero, false);
  const Bytes rhs = Prepare(op, b, b_zero, true);
  Expr y = MatMul(lhs.values, rhs.values, type);
  if (lhs.zero) y = y - (*lhs.zero * CenteredSums(rhs, {-2})).Convert(type);
  if (rhs.zero) y = y - (*rhs.zero * Reduce(Op::kAdd, a.Convert(kS32), {-1})).Convert(type);
  return y;
}

Expr IntegerConvolution(const OpImporter& op, Expr x, const OptionalExpr& x_zero, Expr weights,
                        const OptionalExpr& weights_zero, ElementType type) {
  Window window = ConvolutionWindow(op, x, weights);
  const int64_t rank = Rank(x);
  const int64_t groups = op.Int("group", 1);
  const Bytes input = Prepare(op, x, x_zero, false);
  const Bytes kernel = Prepare(
      op, weights, weights_zero ? OptionalExpr(Along(*weights_zero, 0, rank)) : std::nullopt, true);
  // The padding stands for 0, so it holds the zero point.
  for (int64_t i = 0; input.zero && i < std::ssize(window); ++i) {
    x = Pad(x, 2 + i, std::exchange(window[i].pad_low, 0), std::exchange(window[i].pad_high, 0),
            Reshape(*x_zero, {}));
  }
  Expr y = Convolve(x, kernel.values, window, groups, type);
  if (input.zero) {
    const Expr sums = Along(CenteredSums(kernel, AxesFrom(1, rank)), 1, rank);
    y = y - (Reshape(*input.zero, {}) * sums).Convert(type);
  }
  if (!kernel.zero) return y;
  Dims dims = weights.dims();
  dims[0] = groups;
  const Expr sums = Convolve(x, Full(kernel.values, 1, dims), window, groups, type);
  return y - Along(kernel.zero->Convert(type), 1, rank) * Repeat(sums, 1, Dim(y, 1) / groups);
}

Expr QuantizedMatMul(const OpImporter& op, const Quantized& a, const Quantized& b) {
  // One row is summed by generated code, fastest in integers. oneDNN takes longer sums as f32.
  const ElementType type = a.values.shape().size() == Dim(a.values, -1) ? kS32 : kF32;
  const Expr sums = IntegerMatMul(op, a.values, a.zero, b.values, b.zero, type);
  return Scaled(sums.Convert(kF32), a.scale, b.scale);
}

Expr QuantizedConvolution(const OpImporter& op, const Quantized& x, const Quantized& weights) {
  const Expr y = IntegerConvolution(op, x.values, x.zero, weights.values, weights.zero, kF32);
  return Scaled(y, Reshape(x.scale, {}), Along(weights.scale, 1, Rank(y)));
}

Expr MatMulOfAny(const OpImporter& op, Expr a, Expr b) {
  const std::optional<Quantized> lhs = SourceOf(op, a);
  const std::optional<Quantized> rhs = SourceOf(op, b);
  if (lhs && rhs && Rank(a) > 1 && Rank(b) > 1 && Dim(a, -1) <= kMostExactTerms &&
      IsUniformAlong(lhs->scale, -1) && IsUniformAlong(rhs->scale, -2)) {
    return QuantizedMatMul(op, *lhs, *rhs).Convert(a.type());
  }
  if (const OptionalExpr wide = op.Unrounded(a); wide && a.type() == b.type()) {
    return MatMul(*wide, Widen(b)).Convert(a.type());
  }
  return MatMul(a, b);
}

Expr ConvolutionOfAny(const OpImporter& op, Expr x, Expr weights) {
  const Window window = ConvolutionWindow(op, x, weights);
  const std::optional<Quantized> input = SourceOf(op, x);
  const std::optional<Quantized> kernel = SourceOf(op, weights);
  const auto by_filter = [&](Expr scale) {
    return Rank(scale) == 0 ||
           (Rank(scale) == Rank(weights) && Dim(scale, 0) == scale.shape().size());
  };
  if (input && kernel && Rank(input->scale) == 0 && by_filter(kernel->scale) &&
      Product(DimSpan(weights.dims()).subspan(1)) <= kMostExactTerms) {
    return QuantizedConvolution(op, *input, *kernel).Convert(x.type());
  }
  return Convolve(x, weights, window, op.Int("group", 1), x.type());
}

}  // namespace braze::onnx
