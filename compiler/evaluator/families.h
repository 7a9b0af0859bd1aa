// The ops, by the file that evaluates them. The caller allocates the results, and at least one of
// them has elements.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/evaluator/element.h"
#include "compiler/ir/graph.h"

namespace braze::evaluator {

using Tensors = absl::Span<const Tensor>;

// The row-major offset of `position` in an array of `dims`.
inline int64_t Offset(DimSpan position, DimSpan dims) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) offset = offset * dims[axis] + position[axis];
  return offset;
}

// Visits every position in row-major order, with its offset.
inline void ForEachPosition(DimSpan dims, absl::FunctionRef<void(const Dims&, int64_t)> visit) {
  Dims position(dims.size(), 0);
  const int64_t size = Product(dims);
  for (int64_t offset = 0; offset < size; ++offset, Advance(position, dims)) {
    visit(position, offset);
  }
}

// Visits the offset of the first element of every line along `axis`.
inline void ForEachLine(DimSpan dims, int64_t axis, absl::FunctionRef<void(int64_t)> visit) {
  Dims others(dims.begin(), dims.end());
  others[axis] = 1;
  ForEachPosition(others, [&](const Dims& position, int64_t) { visit(Offset(position, dims)); });
}

// The coordinate under element `tap` of a window at `position`, or -1 on padding and holes.
inline int64_t UnderWindow(const WindowAxis& window, int64_t position, int64_t tap,
                           int64_t extent) {
  const int64_t dilated = position * window.stride + tap * window.window_dilation - window.pad_low;
  if (dilated < 0 || dilated % window.base_dilation != 0) return -1;
  return dilated / window.base_dilation < extent ? dilated / window.base_dilation : -1;
}

// maps.cc
Element Map(const Node& node, absl::Span<const Element> operands);

// views.cc
void Iota(const Node& node, const Tensor& result);
void Broadcast(const Node& node, const Tensor& operand, const Tensor& result);
void Transpose(const Node& node, const Tensor& operand, const Tensor& result);
void Reverse(const Node& node, const Tensor& operand, const Tensor& result);
void Slice(const Node& node, const Tensor& operand, const Tensor& result);
void Pad(const Node& node, Tensors operands, const Tensor& result);
void Concatenate(const Node& node, Tensors operands, const Tensor& result);
void Bitcast(const Tensor& operand, const Tensor& result);
void Copy(const Tensor& operand, const Tensor& result);

// indexing.cc
void DynamicSlice(Tensors operands, const Tensor& result);
void DynamicUpdateSlice(Tensors operands, const Tensor& result);
void Gather(const Node& node, Tensors operands, const Tensor& result);
absl::Status Scatter(const Node& node, Tensors operands, Tensors results);

// reductions.cc
absl::Status Reduce(const Node& node, Tensors operands, Tensors results);
absl::Status ReduceWindow(const Node& node, Tensors operands, Tensors results);
absl::Status Cumulative(const Node& node, const Tensor& operand, const Tensor& result);
absl::Status SelectAndScatter(const Node& node, Tensors operands, const Tensor& result);

// contractions.cc
void Dot(const DotAttrs& attrs, const Tensor& lhs, const Tensor& rhs, const Tensor& result);
void Convolution(const ConvolutionAttrs& attrs, const Tensor& input, const Tensor& kernel,
                 const Tensor& result);

// onednn.cc
absl::Status OneDnn(const Node& node, Tensors operands, Tensors results);

// sorting.cc
absl::Status Sort(const Node& node, Tensors operands, Tensors results);
void TopK(const Node& node, const Tensor& operand, Tensors results);

// linear_algebra.cc
void Fft(const Node& node, const Tensor& operand, const Tensor& result);
void Cholesky(const Node& node, const Tensor& operand, const Tensor& result);
void TriangularSolve(const Node& node, Tensors operands, const Tensor& result);
void Lu(const Tensor& operand, Tensors results);

// batch_norm.cc
void BatchNormInference(const Node& node, Tensors operands, const Tensor& result);
void BatchNormTraining(const Node& node, Tensors operands, Tensors results);
void BatchNormGrad(const Node& node, Tensors operands, Tensors results);

// devices.cc
absl::Status Manual(const Node& node, Tensors operands, Tensors results);
// A collective or a device id outside a manual node.
absl::StatusOr<std::vector<Tensor>> OnOneDevice(const Node& node, Tensors operands);

// random_bits.cc
absl::Status RngBitGenerator(const Node& node, const Tensor& state, Tensors results);

}  // namespace braze::evaluator
