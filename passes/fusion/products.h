// Writes a dot as a sum over a broadcast product, with its axes in any order.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/builder.h"

namespace braze {

// One axis of the product, by its position in each operand and in the result.
struct ProductAxis {
  static constexpr int64_t kAbsent = -1;
  int64_t lhs = kAbsent;
  int64_t rhs = kAbsent;
  int64_t result = kAbsent;

  bool is_summed() const { return result == kAbsent; }
};
using ProductAxes = std::vector<ProductAxis>;

// Those longer than 1: the result's in their order, and then the summed ones.
ProductAxes AxesOfDot(const Node& dot);

// Whether the dot has few rows, and its rhs lies transposed. Each row of the rhs then meets them
// all.
bool WalksWeightsByRows(const Node& dot);

// Exchanges the parts of the two operands.
ProductAxes Swapped(ProductAxes axes);

// The loops run in the order of `axes`, with vectors along the last, which should be the rhs's.
// The result has the axes that are not summed, in that order.
Value SumOfProducts(Builder& b, Value lhs, Value rhs, const ProductAxes& axes, ElementType type);

// The same where nothing is summed. The result has `dims`.
Value OuterProduct(Builder& b, Value lhs, Value rhs, const ProductAxes& axes, DimSpan dims);

// The axes `order` of the result of `dot`, which are all that are longer than 1.
Value DotInOrder(Builder& b, const Node& dot, ValueSpan operands, DimSpan order);

// The axes `order` of `value`, which are all that are longer than 1; and the way back.
Value Arranged(Builder& b, Value value, DimSpan order);
Value Restored(Builder& b, Value arranged, DimSpan order, DimSpan dims);

}  // namespace braze
