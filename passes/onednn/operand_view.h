// Sees a value that views have made as a strided part of what they were made from.
#pragma once

#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/graph.h"

namespace braze {

struct OperandView {
  Value base;
  StridedView view;
  // One for each of the view's index strides.
  Values indices;
};

// The ways to see `value`, from the one that looks through the most views to `value` itself.
std::vector<OperandView> ViewsOf(Value value);

// `value` in the narrowest type that it was widened from without loss, views notwithstanding.
Value Unwidened(Builder& b, Value value);

// Likewise the f32 parameter or constant that it was rounded from to bf16, if it was.
Value UnroundedWeights(Builder& b, Value value);

// Adds a oneDNN node that has neither post-ops nor an epilogue yet.
Value AddProduct(Builder& b, Op op, const OperandView& lhs, const OperandView& rhs,
                 OneDnnAttrs attrs, const Shape& shape);

// Whether every value of `narrow` is one of `wide`.
bool Holds(ElementType wide, ElementType narrow);

}  // namespace braze
