#include "compiler/ir/strided_view.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace braze {

StridedView WholeArray(DimSpan dims) {
  return {.dims = Dims(dims.begin(), dims.end()), .strides = RowMajorStrides(dims)};
}

StridedView PickAxes(StridedView view, DimSpan axes) {
  view.dims = Pick(view.dims, axes);
  view.strides = Pick(view.strides, axes);
  return view;
}

std::optional<StridedView> Reshaped(StridedView view, DimSpan dims) {
  Dims strides(dims.size());
  // From the minor end, new axes are cut from a run of evenly spaced elements, and old axes join
  // the run whenever it is too short.
  int64_t run = 1;
  int64_t stride = 1;
  int64_t old = std::ssize(view.dims);
  for (int64_t axis = std::ssize(dims) - 1; axis >= 0; --axis) {
    while (run % dims[axis] != 0) {
      if (view.dims[--old] == 1) continue;
      if (run == 1) stride = view.strides[old];
      if (view.strides[old] != stride * run) return std::nullopt;
      run *= view.dims[old];
    }
    strides[axis] = stride;
    stride *= dims[axis];
    run /= dims[axis];
  }
  view.dims.assign(dims.begin(), dims.end());
  view.strides = strides;
  return view;
}

bool IsRowMajor(const StridedView& view) {
  const Dims dense = RowMajorStrides(view.dims);
  return std::ranges::all_of(AllAxes(std::ssize(dense)), [&](int64_t axis) {
    return view.dims[axis] == 1 || view.strides[axis] == dense[axis];
  });
}

Dims AxesByStride(const StridedView& view) {
  Dims axes = AllAxes(std::ssize(view.dims));
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int64_t axis) { return std::abs(view.strides[axis]); });
  return axes;
}

int64_t Span(const StridedView& view) {
  int64_t span = 1;
  for (size_t axis = 0; axis < view.dims.size(); ++axis) {
    span += (view.dims[axis] - 1) * std::abs(view.strides[axis]);
  }
  return span;
}

bool HasReadableMatrices(const StridedView& view) {
  const auto runs_along = [&](size_t minor, size_t major) {
    return (view.dims[minor] == 1 || view.strides[minor] == 1) &&
           (view.dims[major] == 1 || view.strides[major] >= view.dims[minor]);
  };
  const size_t last = view.dims.size() - 1;
  return runs_along(last, last - 1) || runs_along(last - 1, last);
}

bool FitsWinograd(const OneDnnAttrs& attrs, ElementType lhs) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.window_dilation == 1;
  };
  return lhs == ElementType::kF32 && attrs.pass == ConvolutionPass::kForward && attrs.groups == 1 &&
         attrs.window.size() == 2 && std::ranges::all_of(attrs.window, is_plain) &&
         attrs.lhs.dims.back() >= 16 && attrs.product.dims.back() >= 16;
}

bool FitsPrologue(const StridedView& rhs, const Shape& shape) {
  const int64_t last = std::ssize(rhs.dims) - 1;
  const int64_t depth = rhs.dims[last - 1];
  const int64_t columns = rhs.dims[last];
  // A view within bounds that has every element has no offset and no other strides.
  return depth > 1 && depth * columns == shape.size() && rhs.index_strides.empty() &&
         (IsRowMajor(PickAxes(rhs, {last, last - 1})) ||
          (IsRowMajor(PickAxes(rhs, {last - 1, last})) && columns >= kProloguePanel));
}

int64_t ExactDepth(ElementType lhs, ElementType rhs) {
  const auto magnitude_bits = [](ElementType type) { return IsSigned(type) ? 7 : 8; };
  return int64_t{1} << (24 - magnitude_bits(lhs) - magnitude_bits(rhs));
}

}  // namespace braze
