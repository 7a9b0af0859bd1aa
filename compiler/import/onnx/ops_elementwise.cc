// Arithmetic, logic and conversions.
#include <cmath>
#include <limits>

#include "compiler/import/onnx/formulas.h"
#include "compiler/ir/queries.h"
#include "runtime/element_bits.h"

namespace braze::onnx {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Exprs Unary(OpImporter& op) {
  const Op ours = op.node().rule->op;
  if (ours == Op::kErf && IsInteger(op[0].type())) {
    return {op[0].Convert(kF32).Map(ours).Convert(op[0].type())};
  }
  return {op[0].Map(ours)};
}

Exprs Fold(OpImporter& op) {
  Expr result = op[0];
  for (size_t i = 1; i < op.size(); ++i) result = Map(op.node().rule->op, result, op[i]);
  return {result};
}

Exprs Binary(OpImporter& op) { return {Map(op.node().rule->op, op[0], op[1])}; }

Exprs ImportMean(OpImporter& op) {
  return {(Widen(Fold(op)[0]) / op.size()).Convert(op[0].type())};
}

Exprs ImportMod(OpImporter& op) {
  const Expr divisor = op[1];
  const Expr rest = op[0] % divisor;
  if (op.Flag("fmod") || IsUnsigned(rest.type())) return {rest};
  const Expr floored = Where((rest < 0) != (divisor < 0), rest + divisor, rest);
  const Expr zero = IsFloat(rest.type()) ? Where(divisor < 0, -0.0, rest.Like(0)) : rest;
  return {Where(rest == 0, zero, floored)};
}

Exprs ImportPow(OpImporter& op) {
  const Expr base = op[0];
  const Expr exponent = op[1];
  ElementType type = base.type();
  if (exponent.type() != type) {
    const bool needs_f64 = IsInteger(type) ? IsFloat(exponent.type()) : exponent.type() == kF64;
    type = needs_f64 ? kF64 : IsInteger(type) ? kS64 : Widen(base).type();
  }
  return {Map(Op::kPower, base.Convert(type), exponent.Convert(type)).Convert(base.type())};
}

// `value` before any reshape and any conversion between floats.
Value Underlying(Value value) {
  while (value.op() == Op::kReshape ||
         (value.op() == Op::kConvert && BitWidth(value.type()) >= 16 && IsFloat(value.type()) &&
          IsFloat(value.operand(0).type()))) {
    value = value.operand(0);
  }
  return value;
}

// A log-softmax that is spelled out would lose the probabilities near 1 to the rounding of its sum.
Exprs ImportLog(OpImporter& op) {
  const Expr x = op[0];
  const Value sum = Underlying(x);
  if (sum.op() == Op::kReduce && MatchMonoid(*sum.node->regions[0]) == Op::kAdd) {
    const Value terms = Underlying(sum.operand(0));
    if (terms.op() == Op::kExp && terms.type() == x.type()) {
      const Expr exponents = Reshape(Widen(x.With(terms.operand(0))), sum.operand(0).dims());
      const Expr y = LogSumOfExponentials(exponents, sum.node->attrs<AxesAttrs>().axes);
      return {Reshape(y, x.dims()).Convert(x.type())};
    }
  }
  return {x.Map(Op::kLog)};
}

Exprs ImportWhere(OpImporter& op) {
  if (!op.Unrounded(op[1]) && !op.Unrounded(op[2])) return {Where(op[0], op[1], op[2])};
  Require(op[1].type() == op[2].type(), "chooses between ", op[1].shape(), " and ", op[2].shape());
  const auto wide = [&](size_t input) {
    return op.Unrounded(op[input]).value_or(Widen(op[input]));
  };
  return {op.Rounded(Where(op[0], wide(1), wide(2)), op[1].type())};
}

Exprs ImportBitShift(OpImporter& op) {
  const Op right = IsSigned(op[0].type()) ? Op::kShiftRightArithmetic : Op::kShiftRightLogical;
  const bool left = op.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return {Map(left ? Op::kShiftLeft : right, op[0], op[1])};
}

Exprs ImportIsInf(OpImporter& op) {
  const Expr x = Widen(op[0]);
  Expr found = Full(op.Scalar(kPred, 0), 0, x.dims());
  if (op.Flag("detect_positive", true)) found = found | (x == kInfinity);
  if (op.Flag("detect_negative", true)) found = found | (x == -kInfinity);
  return {found};
}

Exprs ImportClip(OpImporter& op) {
  Expr x = op[0];
  if (op.Has("min")) x = Max(x, op.Float("min", 0));
  if (op.Has(1)) x = Max(x, op.ScalarAt(1));
  if (op.Has("max")) x = Min(x, op.Float("max", 0));
  if (op.Has(2)) x = Min(x, op.ScalarAt(2));
  return {x};
}

// The type holds the exponent of an f32, and all ones is NaN.
Expr ToPowerOfTwo(OpImporter& op, Expr x) {
  constexpr int kMantissaBits = 23;
  constexpr int kNan = 255;
  const std::string_view mode = op.Choice("round_mode", {"up", "down", "nearest"});
  const int carry = mode == "up"     ? (1 << kMantissaBits) - 1
                    : mode == "down" ? 0
                                     : 1 << (kMantissaBits - 1);
  const Expr magnitude = x.Convert(kF32).Map(Op::kAbs);
  const Expr exponent = (magnitude.Bitcast(kU32) + carry) >> kMantissaBits;
  const Expr code = Where(magnitude <= 0x1p-127, 0, exponent);
  const Expr bounded =
      op.Flag("saturate", true) ? Min(code, kNan - 1) : Where(magnitude < 0x1p-127, kNan, code);
  return Where(Compare(Direction::kNe, magnitude, magnitude), kNan, bounded)
      .Convert(kU8)
      .Bitcast(kF8E8M0FNU);
}

Expr Cast(OpImporter& op, ElementType type) {
  const Expr x = op[0];
  if (type == x.type()) return x;
  if (type == kF8E8M0FNU) return ToPowerOfTwo(op, x);
  if (IsFloat(type) && BitWidth(type) == 8 && op.Flag("saturate", true)) {
    return SaturatingCast(x, type);
  }
  if (!IsFloat(x.type()) || !IsInteger(type) || BitWidth(type) >= 32) return x.Convert(type);
  // Out of range is undefined. As in NumPy, whole bytes wrap and narrower types give 0.
  const Expr whole = x.Convert(kS32);
  const Expr narrow = whole.Convert(type);
  return BitWidth(type) >= 8 ? narrow
                             : Where(narrow.Convert(kS32) == whole, whole, 0).Convert(type);
}

Exprs ImportBitCast(OpImporter& op) {
  const auto as_bytes = [](ElementType type) { return type == kPred ? kU8 : type; };
  const ElementType from = as_bytes(op[0].type());
  const ElementType to = op.Type("to");
  Require(BitWidth(from) == BitWidth(as_bytes(to)), from, " and ", to, " differ in width");
  return {op[0].Convert(from).Bitcast(as_bytes(to)).Convert(to)};
}

Exprs ImportDropout(OpImporter& op) {
  const bool drops = op.Has(2) && op.KnownInt(2) != 0 && (!op.Has(1) || op.KnownFloat(1) != 0);
  RequireSupported(!drops, "training mode");
  const Expr one = op.Scalar(op.opset() < 10 ? op[0].type() : kPred, 1);
  return {op[0], BroadcastTo(one, op[0].dims())};
}

Exprs ImportIsNaN(OpImporter& op) {
  const Expr x = Widen(op[0]);
  return {Compare(Direction::kNe, x, x)};
}

constexpr OpRule kRules[] = {
    {"Abs", Unary, Op::kAbs},
    {"Acos", Unary, Op::kAcos},
    {"Acosh", Unary, Op::kAcosh},
    {"Asin", Unary, Op::kAsin},
    {"Asinh", Unary, Op::kAsinh},
    {"Atan", Unary, Op::kAtan},
    {"Atanh", Unary, Op::kAtanh},
    {"BitwiseNot", Unary, Op::kNot},
    {"Ceil", Unary, Op::kCeil},
    {"Cos", Unary, Op::kCos},
    {"Cosh", Unary, Op::kCosh},
    {"Erf", Unary, Op::kErf},
    {"Exp", Unary, Op::kExp},
    {"Expm1", Unary, Op::kExpm1},
    {"Floor", Unary, Op::kFloor},
    {"Log", ImportLog},
    {"Log1p", Unary, Op::kLog1p},
    {"Neg", Unary, Op::kNegate},
    {"Not", Unary, Op::kNot},
    {"Round", Unary, Op::kRoundNearestEven},
    {"Sign", Unary, Op::kSign},
    {"Sin", Unary, Op::kSin},
    {"Sinh", Unary, Op::kSinh},
    {"Sqrt", Unary, Op::kSqrt},
    {"Tan", Unary, Op::kTan},
    {"Reciprocal", [](OpImporter& op) -> Exprs { return {1 / op[0]}; }},
    {"IsInf", ImportIsInf},
    {"IsNaN", ImportIsNaN},

    {"Add", Binary, Op::kAdd},
    {"And", Binary, Op::kAnd},
    {"BitwiseAnd", Binary, Op::kAnd},
    {"BitwiseOr", Binary, Op::kOr},
    {"BitwiseXor", Binary, Op::kXor},
    {"Div", Binary, Op::kDivide},
    {"Mul", Binary, Op::kMultiply},
    {"Or", Binary, Op::kOr},
    {"Sub", Binary, Op::kSubtract},
    {"Xor", Binary, Op::kXor},
    {"Max", Fold, Op::kMaximum},
    {"Min", Fold, Op::kMinimum},
    {"Sum", Fold, Op::kAdd},
    {"Mean", ImportMean, Op::kAdd},
    {"Mod", ImportMod},
    {"Pow", ImportPow},
    {"BitShift", ImportBitShift},

    {"Equal", [](OpImporter& op) -> Exprs { return {op[0] == op[1]}; }},
    {"Greater", [](OpImporter& op) -> Exprs { return {op[0] > op[1]}; }},
    {"GreaterOrEqual", [](OpImporter& op) -> Exprs { return {op[0] >= op[1]}; }},
    {"Less", [](OpImporter& op) -> Exprs { return {op[0] < op[1]}; }},
    {"LessOrEqual", [](OpImporter& op) -> Exprs { return {op[0] <= op[1]}; }},
    {"Where", ImportWhere},
    {"Clip", ImportClip},

    {"Cast", [](OpImporter& op) -> Exprs { return {Cast(op, op.Type("to"))}; }},
    {"CastLike", [](OpImporter& op) -> Exprs { return {Cast(op, op[1].type())}; }},
    {"BitCast", ImportBitCast},
    {"Dropout", ImportDropout},
};

}  // namespace

Expr SaturatingCast(Expr x, ElementType type) {
  const Expr wide = x.Convert(x.type() == kF64 ? kF64 : kF32);
  if (IsInteger(type)) return wide.Convert(type);
  const auto value_of = [&](uint64_t bits) {
    // The largest finite value comes right before infinity.
    const bool infinite = Info(type).specials == Specials::kIeee;
    return Tensor::ScalarFromBits(type, infinite ? bits - 1 : bits).number(0);
  };
  return Clamp(wide, value_of(LowestBits(type)), value_of(HighestBits(type))).Convert(type);
}

absl::Span<const OpRule> ElementwiseRules() { return kRules; }

}  // namespace braze::onnx
