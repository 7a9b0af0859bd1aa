// Questions about the attributes of oneDNN nodes, mostly about their views.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ir/onednn_attributes.h"

namespace braze {

// All of a row-major array.
StridedView WholeArray(DimSpan dims);

// The view whose axis i is `axes[i]` of `view`. Any axes left out have extent 1.
StridedView PickAxes(StridedView view, DimSpan axes);

// The same elements in the same order under other `dims`, if strides can express that.
std::optional<StridedView> Reshaped(StridedView view, DimSpan dims);

// Whether the elements follow one another in row-major order.
bool IsRowMajor(const StridedView& view);

// The axes from the one with the largest stride to the one with the smallest.
Dims AxesByStride(const StridedView& view);

// The elements between the first and the last in memory, both included, whatever the indices.
int64_t Span(const StridedView& view);

// Whether oneDNN reads the matrices in the last two axes where they lie, as its lhs.
bool HasReadableMatrices(const StridedView& view);

// Whether Winograd's algorithm, with tiles of this side, can compute the convolution.
inline constexpr int64_t kWinogradTile = 4;
bool FitsWinograd(const OneDnnAttrs& attrs, ElementType lhs);

// Whether a prologue can make the rhs by panels: it is one whole matrix of `shape`, either
// transposed or at least a panel wide.
inline constexpr int64_t kProloguePanel = 64;
bool FitsPrologue(const StridedView& rhs, const Shape& shape);

// How many products of two 8-bit types are sure to sum to at most 2^24. Beyond that f32 is not
// exact, and oneDNN passes even integer sums through f32.
int64_t ExactDepth(ElementType lhs, ElementType rhs);
// A sum that is wanted as a float may be rounded, and only must not overflow.
inline constexpr int64_t kDepthWithinS32 = 65536;

}  // namespace braze
