#include "passes/onednn/factors.h"

#include "compiler/ir/strided_view.h"
#include "passes/onednn/operand_view.h"
#include "runtime/onednn/library.h"
#include "runtime/onednn/strided_copy.h"

namespace braze {
namespace {

using enum ElementType;

// The 8-bit type that holds `type`.
std::optional<ElementType> AsByte(ElementType type) {
  if (Holds(kS8, type)) return kS8;
  if (type == kU8) return kU8;
  return std::nullopt;
}

}  // namespace

std::optional<Factors> ChooseFactors(Builder& b, Value lhs, Value rhs, ElementType result,
                                     FactorRules rules) {
  if (!IsInteger(result) && !Holds(kF32, result)) return std::nullopt;
  if (result == kPred || IsComplex(lhs.type()) || IsComplex(rhs.type())) return std::nullopt;
  const Value narrow_lhs = Unwidened(b, lhs);
  const Value narrow_rhs = Unwidened(b, rhs);
  const std::optional<ElementType> lhs_byte = AsByte(narrow_lhs.type());
  const std::optional<ElementType> rhs_byte = AsByte(narrow_rhs.type());
  const bool bytes = lhs_byte && rhs_byte;
  if (IsInteger(result) && !bytes) return std::nullopt;

  Factors factors{.whole_type = IsFloat(result) ? result : kS32,
                  .sum_type = IsFloat(result) ? kF32 : result};
  const bool use_int8 = bytes && rhs_byte == kS8 && rules.int8_kernels && HasExactInt8();
  if (IsInteger(result)) {
    factors.exact_depth = ExactDepth(*lhs_byte, *rhs_byte);
  } else if (use_int8) {
    factors.exact_depth = kDepthWithinS32;
  }
  if (use_int8) {
    factors.lhs = b.Convert(narrow_lhs, *lhs_byte);
    factors.rhs = b.Convert(narrow_rhs, kS8);
    factors.accumulator = kS32;
    return factors;
  }

  const bool fits_bf16 = Holds(kBF16, narrow_lhs.type()) && Holds(kBF16, narrow_rhs.type());
  const ElementType type =
      rules.bf16_kernels && HasNativeBf16() && (fits_bf16 || rules.allow_bf16) ? kBF16 : kF32;
  factors.lhs = lhs.type() == type ? lhs : b.Convert(narrow_lhs, type);
  // Packing converts the rhs, a panel at a time or once for all calls.
  factors.rhs = ConvertsWhileCopying(narrow_rhs.type()) ? narrow_rhs : b.Convert(narrow_rhs, type);
  if (type == kBF16) factors.rhs = UnroundedWeights(b, factors.rhs);
  return factors;
}

}  // namespace braze
