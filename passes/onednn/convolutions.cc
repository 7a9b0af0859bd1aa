// Chooses how each convolution is computed.
#include <algorithm>
#include <optional>

#include "compiler/ir/transform.h"
#include "compiler/report/remarks.h"
#include "passes/onednn/carried_layout.h"
#include "passes/onednn/convolution.h"
#include "passes/onednn/passes.h"
#include "passes/onednn/zero_points.h"
#include "runtime/status.h"

namespace braze {
namespace {

// From (batch, feature, spatial...) to (batch, spatial..., feature).
Dims FeaturesLast(Dims axes) {
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

Convolution Normalize(Builder& b, const Node& node, ValueSpan operands,
                      const CompileOptions& options) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  Value input = Permute(b, operands[0], FeaturesLast(attrs.input_axes));
  if (attrs.batch_groups > 1) {
    // Each group of images becomes a group of features.
    Dims dims = input.dims();
    dims[0] /= attrs.batch_groups;
    Dims order = OtherAxes(input.rank() + 1, {0});
    order.insert(order.end() - 1, 0);
    input = b.Transpose(b.Reshape(input, Concat({attrs.batch_groups}, dims)), order);
    dims.back() *= attrs.batch_groups;
    input = b.Reshape(input, dims);
  }
  const int64_t groups = attrs.feature_groups * attrs.batch_groups;
  Dims kernel_dims = Concat({groups}, Pick(operands[1].dims(), attrs.kernel_axes));
  kernel_dims[1] /= groups;
  Window window = attrs.window;
  Dims reversed;
  for (int64_t axis = 0; axis < std::ssize(window); ++axis) {
    if (std::exchange(window[axis].reversed, false)) reversed.push_back(axis + 3);
  }
  return {input,
          b.Reverse(b.Reshape(b.Transpose(operands[1], attrs.kernel_axes), kernel_dims), reversed),
          window, node.shape().WithDims(Pick(node.shape().dims, FeaturesLast(attrs.output_axes))),
          attrs.allow_bf16 || options.precision == Precision::kBf16};
}

// Whether the windows are a view of the input as it is, with no overlap and no holes.
bool IsPlainProduct(const Node& node) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  for (size_t axis = 0; axis < attrs.window.size(); ++axis) {
    const WindowAxis& window = attrs.window[axis];
    const bool one_position = node.shape().dims[attrs.output_axes[axis + 2]] == 1;
    if (window.base_dilation > 1 || (window.size > 1 && (!one_position || window.pad_low > 0))) {
      return false;
    }
  }
  return true;
}

// Any convolution can be read as a gradient with respect to weights. It is one, and is faster as
// one, if its window is the larger thing and what it sums over is not innermost.
bool LooksLikeWeightGradient(const Node& node) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const auto spatial = [](const Shape& shape, DimSpan axes) {
    return Product(Pick(shape.dims, axes.subspan(2)));
  };
  return attrs.batch_groups > 1 || (attrs.input_axes[1] < attrs.input_axes[0] &&
                                    4 * spatial(node.operands[1].shape(), attrs.kernel_axes) >=
                                        spatial(node.shape(), attrs.output_axes));
}

Value Compute(Builder& b, const Node& node, const Convolution& convolution, bool use_onednn,
              const CompileOptions& options) {
  // Each term of a shifted sum is code to compile.
  constexpr int64_t kMostShifts = 128;
  // oneDNN's vectors run across output features, and generated code's across pixels too.
  constexpr int64_t kFewFeatures = 4;
  const bool plain = IsPlainProduct(node);
  const bool can_shift = convolution.kernel.dims()[1] == 1 && convolution.terms() <= kMostShifts;
  const bool is_filter = convolution.window.size() == 1 && convolution.shape.dims.back() == 1 &&
                         convolution.input.dims().back() == 1;
  const bool prefers_loops = is_filter || (can_shift && convolution.groups() <= kFewFeatures);
  if (use_onednn && !plain && (!prefers_loops || options.force_onednn)) {
    if (const std::optional<Value> result = AsOneDnn(b, convolution, options)) return *result;
  }
  if (!can_shift || plain) return AsDot(b, convolution);
  if (options.remarks != nullptr) {
    options.remarks->TakesNoEpilogue(node, !use_onednn     ? "onednn-convolutions is disabled"
                                           : prefers_loops ? "it has too few features"
                                                           : "oneDNN has no fast code for it");
  }
  return AsShiftedSum(b, convolution);
}

absl::StatusOr<GraphPtr> RewriteConvolutionsOf(const GraphPtr& graph, bool use_onednn,
                                               const CompileOptions& options) {
  if (std::ranges::count(graph->nodes(), Op::kConvolution, &Node::op) == 0) return graph;
  CarriedLayout layout;
  return TransformShallow(
      graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        if (node.op != Op::kConvolution) return layout.MoveAhead(b, node, operands);
        if (node.shape().empty() || operands[0].shape().empty() || operands[1].shape().empty()) {
          return Values{b.Splat(node.shape().type, 0, node.shape().dims)};
        }
        const bool gradient = LooksLikeWeightGradient(node);
        if (use_onednn && gradient && !IsPlainProduct(node)) {
          if (const auto result = AsOneDnnWeightGradient(b, node, operands, options))
            return Values{*result};
        }
        const Value result =
            Compute(b, node, Normalize(b, node, operands, options), use_onednn, options);
        const Dims order =
            InversePermutation(FeaturesLast(node.attrs<ConvolutionAttrs>().output_axes));
        return Values{gradient ? b.Transpose(result, order) : layout.Restore(b, result, order)};
      });
}

}  // namespace

absl::StatusOr<GraphPtr> RewriteConvolutions(const GraphPtr& graph, const CompileOptions& options) {
  const auto is_quantized = [](const Node& node) {
    return node.op == Op::kConvolution && IsInteger(node.shape().type) &&
           !node.operands[0].shape().empty();
  };
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr split,
                         TransformWhere(graph, is_quantized, SplitZeroPoints));
  return ForEachGraph(
      split, [&](const GraphPtr& each) { return RewriteConvolutionsOf(each, true, options); });
}

absl::StatusOr<GraphPtr> ConvolutionsToLoops(const GraphPtr& graph, const CompileOptions& options) {
  return ForEachGraph(
      graph, [&](const GraphPtr& each) { return RewriteConvolutionsOf(each, false, options); });
}

}  // namespace braze
