// Takes the zero points out of quantized contractions, which leaves a product of 8-bit integers:
// (x - a) . w is x . w - a * sum(w), exactly, since integers wrap.
#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace braze {

// The dot or convolution on `operands`, if they are 8-bit integers but for zero points, and at
// least one has one.
std::optional<Values> SplitZeroPoints(Builder& b, const Node& node, ValueSpan operands);

}  // namespace braze
