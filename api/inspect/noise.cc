#include "api/inspect/noise.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/builder.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "runtime/status.h"

namespace braze {
namespace {

using enum ElementType;

// In epsilons. The error of a sum grows with its length, and Winograd's is the largest.
constexpr double kProductNoise = 1;
constexpr double kFunctionNoise = 4;
constexpr double kSumNoise = 16;
constexpr double kConvolutionNoise = 64;
// From this cost on, a map is a math function.
constexpr int kFunctionCost = 12;

bool IsInexact(Value value) { return IsFloat(RealType(value.type())) && !value.shape().empty(); }

bool AllowsBf16(const Node& node) {
  if (const auto* dot = std::get_if<DotAttrs>(&node.attributes)) return dot->allow_bf16;
  const auto* convolution = std::get_if<ConvolutionAttrs>(&node.attributes);
  return convolution != nullptr && convolution->allow_bf16;
}

// For the terms of whatever sums.
double OperandNoise(const Node& node) {
  switch (node.op) {
    case Op::kConvolution: return kConvolutionNoise;
    case Op::kDot:
    case Op::kFft:
    case Op::kCholesky:
    case Op::kTriangularSolve:
    case Op::kLu:
    case Op::kSelectAndScatter:
    case Op::kBatchNormInference:
    case Op::kBatchNormTraining:
    case Op::kBatchNormGrad: return kSumNoise;
    default: break;
  }
  if (node.kind() != OpKind::kReduce && node.op != Op::kScatter) return 0;
  const std::optional<Op> monoid = MatchMonoid(*node.regions[0]);
  return monoid == Op::kAdd || monoid == Op::kMultiply ? kSumNoise : 0;
}

double ResultNoise(const Node& node) {
  if (node.op == Op::kMultiply || node.kind() == OpKind::kContract) return kProductNoise;
  if (node.op == Op::kDivide && IsComplex(node.shape().type)) return kFunctionNoise;
  const bool is_exact = node.op == Op::kRemainder || node.op == Op::kNextAfter;
  const bool is_function = node.kind() == OpKind::kMap && Info(node.op).cost >= kFunctionCost;
  return is_function && !is_exact ? kFunctionNoise : 0;
}

class Noise {
 public:
  Noise(int trial, Precision precision) : trial_(trial), precision_(precision) {}

  std::optional<Values> operator()(Builder& b, const Node& node, ValueSpan given) const {
    const double before = OperandNoise(node), after = ResultNoise(node);
    if (before == 0 && after == 0) return std::nullopt;
    Values operands(given.begin(), given.end());
    const bool contracts = node.kind() == OpKind::kContract;
    const bool rounds = contracts && (precision_ == Precision::kBf16 || AllowsBf16(node));
    if (before > 0) {
      Value& terms = node.op == Op::kScatter ? operands.back() : operands[0];
      terms = Shake(b, terms, before, rounds && terms.type() == kF32 ? Epsilon(kBF16) : 0);
    }
    Values results = b.Clone(node, operands);
    if (after > 0) results[0] = Shake(b, results[0], after, 0);
    if (node.op == Op::kFft && IsInexact(results[0])) results[0] = Blur(b, results[0]);
    return results;
  }

 private:
  // Narrow types compute in f32, so they err by one rounding of their own.
  Value Shake(Builder& b, Value value, double epsilons, double least) const {
    if (!IsInexact(value)) return value;
    const ElementType type = value.type();
    if (IsComplex(type)) {
      return b.Map(Op::kComplex, {Shake(b, b.Map(Op::kReal, {value}), epsilons, least),
                                  Shake(b, b.Map(Op::kImag, {value}), epsilons, least)});
    }
    const ElementType wide = type == kF64 ? kF64 : kF32;
    const double amplitude = std::max({epsilons * Epsilon(wide), Epsilon(type), least});
    const Value factor =
        b.Map(Op::kAdd, {Error(b, b.Convert(value, wide), amplitude), b.Splat(wide, 1)});
    return b.Convert(b.Map(Op::kMultiply, {b.Convert(value, wide), factor}), type);
  }

  // A transform errs in proportion to its largest element, even where the answer is zero.
  Value Blur(Builder& b, Value value) const {
    const ElementType type = RealType(value.type());
    const Value magnitudes = b.Map(Op::kAbs, {value});
    const Value finite = b.Select(b.Map(Op::kIsFinite, {magnitudes}), magnitudes, b.Splat(type, 0));
    const Value peak = b.Reduce(Op::kMaximum, finite, AllAxes(value.rank()));
    const auto blur = [&](Value part) {
      const Value error = Error(b, b.Map(Op::kAdd, {part, peak}), Epsilon(type));
      return b.Map(Op::kAdd, {part, b.Map(Op::kMultiply, {error, peak})});
    };
    if (!IsComplex(value.type())) return blur(value);
    return b.Map(Op::kComplex, {blur(b.Map(Op::kReal, {value})), blur(b.Map(Op::kImag, {value}))});
  }

  // A number within `amplitude` of zero for each element, in its type.
  Value Error(Builder& b, Value value, double amplitude) const {
    const double scale = (trial_ % 2 == 0 ? 0x1p-31 : -0x1p-31) * amplitude;
    return b.Map(Op::kMultiply,
                 {b.Convert(Hash(b, value), value.type()), b.Splat(value.type(), scale)});
  }

  // Any s32.
  Value Hash(Builder& b, Value value) const {
    const int pair = trial_ / 2;
    Value bits = b.Bitcast(b.Convert(value, kF32), kU32);
    bits = b.Map(Op::kMultiply, {bits, b.Splat(kU32, 0x9E3779B1U + 0x01234568U * pair)});
    bits = b.Map(Op::kXor, {bits, b.Map(Op::kShiftRightLogical, {bits, b.Splat(kU32, 15)})});
    return b.Bitcast(b.Map(Op::kMultiply, {bits, b.Splat(kU32, 0x85EBCA6BU)}), kS32);
  }

  int trial_;
  Precision precision_;
};

}  // namespace

absl::StatusOr<Module> AddRoundingNoise(Module module, int trial, Precision precision) {
  const Noise noise(trial, precision);
  BRAZE_ASSIGN_OR_RETURN(module.entry, ForEachStepGraph(module.entry, [&](const GraphPtr& graph) {
                           return TransformShallow(graph, noise);
                         }));
  return module;
}

double Epsilon(ElementType type) { return std::ldexp(1.0, -Info(type).mantissa_bits); }

}  // namespace braze
