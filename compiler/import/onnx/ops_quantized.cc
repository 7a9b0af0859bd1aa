// Quantization, and the ops on quantized arrays.
#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/import/onnx/formulas.h"
#include "runtime/element_bits.h"

namespace braze::onnx {
namespace {

using enum ElementType;

Expr Dequantize(const Quantized& x) {
  const Expr values = x.values.Convert(kF32);
  return (x.zero ? values - x.zero->Convert(kF32) : values) * x.scale.Convert(kF32);
}

// `ratio` is the value over its scale.
Expr Round(Expr ratio, const OptionalExpr& zero, ElementType type) {
  return SaturatingCast(Plus(Widen(ratio).Map(Op::kRoundNearestEven), zero), type);
}

// Inputs `scale` and `scale + 1` are those of a whole tensor.
Expr QuantizeAt(const OpImporter& op, Expr x, size_t scale, ElementType fallback) {
  const OptionalExpr zero = op.Has(scale + 1) ? OptionalExpr(op.ScalarAt(scale + 1)) : std::nullopt;
  return Round(x / op.ScalarAt(scale).Convert(x.type()), zero, zero ? zero->type() : fallback);
}

// A scale or a zero point has one element, or one for each row of a left matrix, or is ready to
// broadcast.
OptionalExpr ParameterAt(const OpImporter& op, size_t input, bool by_rows = false) {
  if (!op.Has(input)) return std::nullopt;
  if (op[input].shape().size() == 1) return op.ScalarAt(input);
  return by_rows && Rank(op[input]) == 1 ? Unsqueeze(op[input], 1) : op[input];
}

Quantized QuantizedAt(const OpImporter& op, size_t values, size_t scale, size_t zero,
                      bool by_rows = false) {
  Require(op.Has(scale), "lacks its input ", scale);
  return {op[values], *ParameterAt(op, scale, by_rows), ParameterAt(op, zero, by_rows)};
}

Quantized TripleAt(const OpImporter& op, size_t first, bool by_rows = false) {
  return QuantizedAt(op, first, first + 1, first + 2, by_rows);
}

// Each element of `blocks` stands for `size` elements of `x` along `axis`.
Expr SpreadBlocks(Expr blocks, Expr x, int64_t axis, int64_t size) {
  return Slice(Repeat(blocks, axis, std::min(size, Dim(x, axis))), axis, 0, Dim(x, axis));
}

// The inputs of QuantizeLinear or DequantizeLinear, ready to broadcast.
Quantized LinearInputs(const OpImporter& op) {
  Quantized x = TripleAt(op, 0);
  const int64_t axis = op.Int("axis", 1);
  const int64_t block = op.Int("block_size", 0);
  const auto spread = [&](Expr part) {
    if (Rank(part) == 0) return part;
    if (block > 0) return SpreadBlocks(part, x.values, axis, block);
    Require(Rank(part) == 1 && Dim(part, 0) == Dim(x.values, axis), part.shape(),
            " does not fit axis ", axis, " of ", x.values.shape());
    return Along(part, axis, Rank(x.values));
  };
  x.scale = spread(x.scale);
  if (x.zero) x.zero = spread(*x.zero);
  return x;
}

// 0 for a missing zero point, and NaN for what is not known while importing.
double KnownScalar(const OpImporter& op, const OptionalExpr& x) {
  if (!x) return 0;
  const std::optional<Tensor> known = Rank(*x) == 0 ? op.scope().Known(*x) : std::nullopt;
  return known ? known->number(0) : std::numeric_limits<double>::quiet_NaN();
}

// From a product, through its scales, its bias and its own quantization, to a residual sum.
constexpr int kLongestRequantization = 16;

bool FollowsIntegerProduct(Value x, int steps) {
  if (x.node->kind() == OpKind::kContract) return IsInteger(x.operand(0).type());
  return steps > 0 && x.node->kind() == OpKind::kMap &&
         FollowsIntegerProduct(x.operand(0), steps - 1);
}

// `x * factor` for a positive scalar, which is multiplied into the scales, biases and bounds in
// `x`.
Expr Distribute(Expr x, Expr factor, int steps) {
  const Node& node = *x.value.node;
  const auto inner = [&](int i) { return Distribute(x.With(node.operands[i]), factor, steps - 1); };
  const auto is_small = [](Value v) { return v.shape().rank() == 0 || v.op() == Op::kBroadcast; };
  if (steps == 0) return x * factor;
  if (node.op == Op::kBroadcast) return x.With(x.builder->Clone(node, {inner(0)})[0]);
  if (node.op == Op::kMultiply && is_small(node.operands[1])) {
    return x.With(node.operands[0]) * inner(1);
  }
  if (node.op != Op::kAdd && node.op != Op::kMaximum && node.op != Op::kMinimum) return x * factor;
  // One step on the right keeps the work linear.
  const Expr right = x.With(node.operands[1]);
  return Map(node.op, inner(0), Distribute(right, factor, 1));
}

Exprs ImportQuantizeLinear(OpImporter& op) {
  const auto [x, scale, zero] = LinearInputs(op);
  const ElementType type = op.Type("output_dtype", zero ? zero->type() : kU8);
  const ElementType precision =
      op.Type("precision", BitWidth(scale.type()) == 16 ? scale.type() : kF32);
  const double known_scale = KnownScalar(op, scale);
  const bool is_plain = IsInteger(type) && x.type() == kF32 && precision == kF32 &&
                        known_scale > 0 && std::isnormal(static_cast<float>(1 / known_scale));
  if (const std::optional<Quantized> source = is_plain ? UniformBytesOf(op, x) : std::nullopt) {
    if (source->values.type() == type && KnownScalar(op, source->scale) == known_scale &&
        KnownScalar(op, source->zero) == KnownScalar(op, zero)) {
      return {source->values};
    }
  }
  // An integer product has rounded its scales already, so one more goes into them.
  const Expr ratio = is_plain && FollowsIntegerProduct(x, kLongestRequantization)
                         ? Distribute(x, x.Like(1 / known_scale), kLongestRequantization)
                         : x.Convert(precision) / scale.Convert(precision);
  if (IsInteger(type))
    return {Round(ratio, KnownScalar(op, zero) == 0 ? std::nullopt : zero, type)};
  const Expr sum = Plus(Widen(ratio), zero);
  return {op.Flag("saturate", true) ? SaturatingCast(sum, type) : sum.Convert(type)};
}

Exprs ImportDequantizeLinear(OpImporter& op) {
  const Quantized x = LinearInputs(op);
  const ElementType scale_type = x.scale.type();
  const ElementType type = op.Type("output_dtype", BitWidth(scale_type) > 8 ? scale_type : kF32);
  if (op.Int("block_size", 0) != 0) return {Dequantize(x).Convert(type)};
  return {DequantizeLinear(op, x, type)};
}

Quantized QuantizeByRange(Expr x) {
  const auto extreme = [&](Op combiner) {
    return Map(combiner, Reshape(Reduce(combiner, x, AllAxes(Rank(x))), {}), 0);
  };
  const Expr least = extreme(Op::kMinimum);
  const Expr range = extreme(Op::kMaximum) - least;
  const Expr scale = Where(range == 0, 1, range / 255);
  const Expr zero = Round(-least / scale, std::nullopt, kU8);
  return {Round(x / scale, zero, kU8), scale, zero};
}

Exprs ImportDynamicQuantizeLinear(OpImporter& op) {
  const auto [values, scale, zero] = QuantizeByRange(op[0]);
  return {values, scale, *zero};
}

Exprs ImportMatMulInteger(OpImporter& op) {
  const OptionalExpr a_zero = ParameterAt(op, 2, true);
  return {IntegerMatMul(op, op[0], a_zero, op[1], ParameterAt(op, 3), kS32)};
}

Exprs ImportConvInteger(OpImporter& op) {
  return {IntegerConvolution(op, op[0], op.Optional(2), op[1], op.Optional(3), kS32)};
}

Exprs ImportQLinearMatMul(OpImporter& op) {
  const Quantized a = TripleAt(op, 0, true);
  return {QuantizeAt(op, QuantizedMatMul(op, a, TripleAt(op, 3)), 6, kU8)};
}

// The bias is in the product's own scale.
Expr Requantize(const OpImporter& op, Expr sums, Expr scale, size_t result_scale) {
  const Expr multiplier = op.Has(result_scale) ? scale / op.ScalarAt(result_scale) : scale;
  const Expr y = sums * multiplier;
  return op.Has(result_scale) ? Round(y, op.ScalarAt(result_scale + 1), op[result_scale + 1].type())
                              : y;
}

Exprs ImportQLinearConv(OpImporter& op) {
  Expr sums = IntegerConvolution(op, op[0], op[2], op[3], op[5], kF32);
  if (op.Has(8)) sums = Plus(sums, Along(op[8], 1, Rank(sums)));
  return {Requantize(op, sums, op.ScalarAt(1) * Along(op[4], 1, Rank(sums)), 6)};
}

Exprs ImportQGemm(OpImporter& op) {
  const Quantized a = TripleAt(op, 0);
  const Quantized b = TripleAt(op, 3);
  const auto turned = [](Expr x, bool turn) { return turn ? Transpose(x, {1, 0}) : x; };
  const Expr sums = IntegerMatMul(op, turned(a.values, op.Flag("transA")), a.zero,
                                  turned(b.values, op.Flag("transB")), b.zero, kF32);
  return {Requantize(op, Plus(sums, op.Optional(6)), a.scale * op.Float("alpha", 1) * b.scale, 7)};
}

Exprs ImportDynamicQuantizeMatMul(OpImporter& op) {
  const Quantized a = QuantizeByRange(op[0]);
  return {Plus(QuantizedMatMul(op, a, TripleAt(op, 1)), op.Optional(4))};
}

Exprs ImportMatMulIntegerToFloat(OpImporter& op) {
  const Quantized a = QuantizedAt(op, 0, 2, 4);
  return {
      Plus(QuantizedMatMul(op, a, QuantizedAt(op, 1, 3, 5)), op.Optional(6)).Convert(op[2].type())};
}

Exprs ImportQLinearBinary(OpImporter& op) {
  const Expr a = Dequantize(TripleAt(op, 0));
  return {QuantizeAt(op, Map(op.node().rule->op, a, Dequantize(TripleAt(op, 3))), 6, op[0].type())};
}

Exprs ImportQLinearUnary(OpImporter& op) {
  const std::string_view name = op.name().substr(std::string_view("com.microsoft.QLinear").size());
  const bool channels_last = op.Flag("channels_last");
  Expr x = Dequantize(TripleAt(op, 0));
  if (channels_last) x = MoveAxis(x, -1, 1);
  if (name == "GlobalAveragePool") {
    x = Mean(x, AxesFrom(2, Rank(x)));
  } else if (name == "AveragePool") {
    x = AveragePool(op, x);
  } else if (name == "Softmax") {
    const int64_t axis = Axis(op.Int("axis", -1), Rank(x));
    x = Softmax(x, op.Int("opset") < 13 ? AxesFrom(axis, Rank(x)) : Dims{axis});
  } else {
    x = Activation{name, op.Float("alpha", 0.01)}(x);
  }
  return {QuantizeAt(op, channels_last ? MoveAxis(x, 1, -1) : x, 3, op[0].type())};
}

Exprs ImportQLinearConcat(OpImporter& op) {
  Exprs parts;
  for (size_t i = 2; i < op.size(); i += 3)
    parts.push_back(QuantizeAt(op, Dequantize(TripleAt(op, i)), 0, kU8));
  return {Concatenate(parts, op.Int("axis"))};
}

// The first `count` codes of `bits` each down the columns of bytes, lowest first.
Expr UnpackCodes(Expr bytes, int64_t bits, int64_t count) {
  Require(bytes.type() == kU8, "needs u8, not ", bytes.shape());
  const Expr shifts = Unsqueeze(Arange(*bytes.builder, 8 / bits, kS32) * bits, 1);
  const Expr codes =
      Map(Op::kShiftRightLogical, Unsqueeze(bytes, -2).Convert(kS32), shifts) & ((1 << bits) - 1);
  return Slice(Merge(codes, -3, -2), -2, 0, count);
}

// The weights stay packed, and are expanded as they are used, which is fastest with a vector across
// columns. Complementing the codes and negating the scales changes no weight, but makes them
// derived constants, and so they are transposed only once.
Exprs ImportMatMulNBits(OpImporter& op) {
  op.SupportOnly(6, {"K", "N", "bits", "block_size", "accuracy_level"});
  RequireSupported(!op.Has(4), "its input g_idx");
  const int64_t bits = op.Int("bits", 4);
  RequireSupported(bits == 2 || bits == 4 || bits == 8, "a width of ", bits, " bits");
  const auto columns = [&](size_t input) {
    return Transpose(SplitAxis(Merge(op[input], 0, -1), 0, op.Int("N")), {1, 0});
  };
  const Expr scales = -columns(2);
  const int64_t blocks = Dim(scales, 0);
  const Expr codes = UnpackCodes(SplitAxis(~columns(1), 0, blocks), bits, op.Int("block_size"));
  const int64_t largest = (1 << bits) - 1;
  Expr zero = op.Scalar(kS32, largest / 2);
  if (op.Has(3)) {
    zero =
        op[3].type() == kU8 ? UnpackCodes(~columns(3), bits, blocks) : largest - Widen(columns(3));
    zero = Unsqueeze(zero, 1);
  }
  const Expr weights =
      Slice(Merge(Dequantize({codes, Unsqueeze(scales, 1), zero}), 0, 1), 0, 0, op.Int("K"));
  return {Plus(MatMul(Widen(op[0]), weights), op.Optional(5)).Convert(op[0].type())};
}

constexpr OpRule kRules[] = {
    {"QuantizeLinear", ImportQuantizeLinear},
    {"DequantizeLinear", ImportDequantizeLinear},
    {"DynamicQuantizeLinear", ImportDynamicQuantizeLinear},
    {"MatMulInteger", ImportMatMulInteger},
    {"ConvInteger", ImportConvInteger},
    {"QLinearMatMul", ImportQLinearMatMul},
    {"QLinearConv", ImportQLinearConv},
    {"com.microsoft.QuantizeLinear", ImportQuantizeLinear},
    {"com.microsoft.DequantizeLinear", ImportDequantizeLinear},
    {"com.microsoft.QGemm", ImportQGemm},
    {"com.microsoft.DynamicQuantizeMatMul", ImportDynamicQuantizeMatMul},
    {"com.microsoft.MatMulIntegerToFloat", ImportMatMulIntegerToFloat},
    {"com.microsoft.MatMulNBits", ImportMatMulNBits},
    {"com.microsoft.QLinearAdd", ImportQLinearBinary, Op::kAdd},
    {"com.microsoft.QLinearMul", ImportQLinearBinary, Op::kMultiply},
    {"com.microsoft.QLinearAveragePool", ImportQLinearUnary},
    {"com.microsoft.QLinearGlobalAveragePool", ImportQLinearUnary},
    {"com.microsoft.QLinearLeakyRelu", ImportQLinearUnary},
    {"com.microsoft.QLinearSigmoid", ImportQLinearUnary},
    {"com.microsoft.QLinearSoftmax", ImportQLinearUnary},
    {"com.microsoft.QLinearConcat", ImportQLinearConcat},
};

}  // namespace

Expr DequantizeLinear(const OpImporter& op, const Quantized& x, ElementType type) {
  const Expr y = Dequantize(x).Convert(type);
  const bool is_bytes = x.values.type() == kS8 || x.values.type() == kU8;
  if (is_bytes && (!x.zero || x.zero->dims() == x.scale.dims())) op.scope().dequantized()[y] = x;
  return y;
}

std::optional<Quantized> UniformBytesOf(const OpImporter& op, Expr x) {
  const auto found = op.scope().dequantized().find(x);
  if (found == op.scope().dequantized().end()) return std::nullopt;
  const Quantized source = found->second;
  const auto scale = static_cast<float>(KnownScalar(op, source.scale));
  return scale > 0 && std::isnormal(scale * 256) ? std::optional(source) : std::nullopt;
}

absl::Span<const OpRule> QuantizedRules() { return kRules; }

}  // namespace braze::onnx
