// The shape rule of onednn-matmul and onednn-convolution. It admits only what their routines run.
#include <algorithm>
#include <array>

#include "absl/numeric/int128.h"
#include "compiler/ir/onednn_regions.h"
#include "compiler/ir/shape_rules.h"
#include "compiler/ir/strided_view.h"
#include "runtime/status.h"

namespace braze::shape_rule {
namespace {

using enum ElementType;

absl::Status Expect(bool condition, std::string_view complaint) {
  return condition ? absl::OkStatus() : InvalidArgument(complaint);
}

absl::Status ExpectWithin(std::string_view what, const StridedView& view, const Shape& array) {
  if (view.strides.size() != view.dims.size() ||
      view.index_limits.size() != view.index_strides.size() ||
      !Shape{array.type, view.dims}.Validate().ok() || Product(view.dims) == 0) {
    return InvalidArgument("has a malformed or empty ", what);
  }
  absl::int128 first = view.offset;
  absl::int128 last = view.offset;
  bool bounded = true;
  const auto reach = [&](int64_t steps, int64_t stride) {
    bounded &= steps >= 0 && steps <= kMaxExtent && stride >= -kMaxExtent && stride <= kMaxExtent;
    if (bounded) (stride < 0 ? first : last) += absl::int128(steps) * stride;
  };
  for (size_t i = 0; i < view.dims.size(); ++i) reach(view.dims[i] - 1, view.strides[i]);
  for (size_t i = 0; i < view.index_limits.size(); ++i) {
    reach(view.index_limits[i], view.index_strides[i]);
  }
  if (bounded && first >= 0 && last < array.size()) return absl::OkStatus();
  return InvalidArgument("has a ", what, " that reaches outside ", array);
}

absl::Status CheckTypes(const Node& node, const OneDnnAttrs& attrs, int64_t terms) {
  const ElementType lhs = node.operands[0].type();
  const ElementType rhs = RhsShape(node).type;
  if (attrs.accumulator == kS32 && (lhs == kS8 || lhs == kU8) && rhs == kS8) {
    return Expect(terms <= kDepthWithinS32 && attrs.post_ops.empty() &&
                      attrs.pass == ConvolutionPass::kForward,
                  "cannot compute this on integers");
  }
  if (attrs.accumulator == kF32 && (lhs == kF32 || lhs == kBF16) &&
      std::ranges::count(std::array{kF32, kBF16, kF16, kS8, kU8, kS4, kU4}, rhs) != 0) {
    return absl::OkStatus();
  }
  return InvalidArgument("cannot multiply ", lhs, " by ", rhs, " in ", attrs.accumulator);
}

absl::Status CheckMatMul(const Node& node, const OneDnnAttrs& attrs) {
  const Dims& product = attrs.product.dims;
  BRAZE_RETURN_IF_ERROR(Expect(product.size() >= 2 && attrs.lhs.dims.size() == product.size(),
                               "needs views of one rank, and at least two axes"));
  const size_t last = product.size() - 1;
  Dims lhs = product;
  Dims rhs = product;
  lhs[last] = rhs[last - 1] = attrs.lhs.dims[last];
  if (attrs.lhs.dims != lhs || attrs.rhs.dims != rhs) {
    return InvalidArgument("cannot make ", Braced(product), " from ", Braced(attrs.lhs.dims),
                           " and ", Braced(attrs.rhs.dims));
  }
  BRAZE_RETURN_IF_ERROR(Expect(HasReadableMatrices(attrs.lhs), "needs a stride of 1 in its lhs"));
  BRAZE_RETURN_IF_ERROR(Expect(product[last] == 1 || attrs.product.strides[last] == 1,
                               "needs a stride of 1 between the product's columns"));
  BRAZE_RETURN_IF_ERROR(
      Expect(PrologueOf(node) == nullptr || FitsPrologue(attrs.rhs, RhsShape(node)),
             "needs one whole matrix from its prologue"));
  return CheckTypes(node, attrs, lhs[last]);
}

absl::Status CheckConvolution(const Node& node, const OneDnnAttrs& attrs) {
  const bool makes_weights = attrs.pass == ConvolutionPass::kBackwardWeights;
  const bool backward = attrs.pass == ConvolutionPass::kBackwardData;
  const Dims& source = backward ? attrs.product.dims : attrs.lhs.dims;
  const Dims& destination = makes_weights ? attrs.rhs.dims
                            : backward    ? attrs.lhs.dims
                                          : attrs.product.dims;
  const size_t rank = attrs.window.size();
  BRAZE_RETURN_IF_ERROR(
      Expect(rank >= 1 && rank <= 3 && source.size() == rank + 2 &&
                 destination.size() == rank + 2 && attrs.groups >= 1 &&
                 source.back() % attrs.groups == 0 && destination.back() % attrs.groups == 0,
             "needs one to three spatial axes, and groups that divide the features"));
  BRAZE_ASSIGN_OR_RETURN(const Dims positions,
                         WindowPositions(attrs.window, DimSpan(source).subspan(1, rank)));
  Dims weights = {attrs.groups, destination.back() / attrs.groups, source.back() / attrs.groups};
  for (const WindowAxis& axis : attrs.window) {
    const int64_t span = (axis.size - 1) * axis.window_dilation + 1;
    BRAZE_RETURN_IF_ERROR(Expect(axis.base_dilation == 1 && !axis.reversed &&
                                     std::min(axis.pad_low, axis.pad_high) >= 0 &&
                                     std::max(axis.pad_low, axis.pad_high) < span,
                                 "has a window that oneDNN does not take"));
    weights.push_back(axis.size);
  }
  const int64_t terms = Product(DimSpan(weights).subspan(2));
  if (makes_weights) {
    const int64_t runs = attrs.product.dims.empty() ? 1 : attrs.product.dims[0];
    weights.insert(weights.begin(), CeilDiv(source[0], CeilDiv(source[0], runs)));
  }
  BRAZE_RETURN_IF_ERROR(
      Expect(destination == Concat(Concat({source[0]}, positions), {destination.back()}) &&
                 weights == (makes_weights ? attrs.product : attrs.rhs).dims,
             "has views that do not fit its window"));
  BRAZE_RETURN_IF_ERROR(
      Expect(IsRowMajor(attrs.lhs) && (makes_weights || IsRowMajor(attrs.product)),
             "needs row-major images"));
  BRAZE_RETURN_IF_ERROR(
      Expect(!makes_weights || (node.regions.empty() && node.shape().type == kF32),
             "takes no epilogue in the backward pass for weights"));
  BRAZE_RETURN_IF_ERROR(Expect(
      attrs.winograd_tile == 0 ||
          (attrs.winograd_tile == kWinogradTile && FitsWinograd(attrs, node.operands[0].type())),
      "cannot use Winograd's algorithm"));
  const bool only_bias = attrs.pass == ConvolutionPass::kForward && attrs.post_ops.size() == 1 &&
                         attrs.post_ops[0].kind == PostOpKind::kBias;
  BRAZE_RETURN_IF_ERROR(Expect(attrs.post_ops.empty() || only_bias, "takes no post-op but a bias"));
  return CheckTypes(node, attrs, terms);
}

absl::Status CheckPostOp(const Node& node, const OneDnnAttrs& attrs, size_t position) {
  const auto& [kind, strides] = attrs.post_ops[position];
  const Shape& operand = node.operands[attrs.first_post_op_operand() + position].shape();
  BRAZE_RETURN_IF_ERROR(ExpectWithin("post-op", {attrs.product.dims, strides}, operand));
  const auto varying = std::ranges::count_if(strides, [](int64_t stride) { return stride != 0; });
  bool fits = operand.type == kF32;
  switch (kind) {
    case PostOpKind::kBias: fits &= position == 0 && varying == 1 && strides.back() == 1; break;
    case PostOpKind::kScale: fits &= varying == 0; break;
    case PostOpKind::kSum:
      fits &= strides == attrs.product.strides && node.result_count() == 1 &&
              operand == node.shape() &&
              (node.regions.empty() ||
               node.regions[0]->results()[0] == node.regions[0]->parameters()[0]) &&
              std::ranges::count(attrs.post_ops, kind, &PostOp::kind) == 1;
      break;
    case PostOpKind::kBinaryAdd: break;
  }
  return fits ? absl::OkStatus()
              : InvalidArgument("cannot take ", operand, " for post-op ", position);
}

absl::Status CheckEpilogue(const Node& node, const OneDnnAttrs& attrs) {
  const ValueSpan sides =
      ValueSpan(node.operands).first(EndOfSideInputs(node)).subspan(attrs.first_side_input());
  if (node.regions.empty()) {
    return Expect(sides.empty() && node.result_count() == 1, "needs an epilogue");
  }
  const Graph& epilogue = *node.regions[0];
  Shapes parameters = ShapesOf(sides);
  parameters.insert(parameters.begin(), node.shape().WithType(attrs.accumulator));
  if (!epilogue.parameters().empty() &&
      epilogue.parameters()[0].shape().size() == node.shape().size()) {
    parameters[0].dims = epilogue.parameters()[0].dims();
  }
  return ExpectSignature("epilogue", epilogue, parameters, node.shapes);
}

absl::Status CheckPrologue(const Node& node, const OneDnnAttrs& attrs) {
  const Graph* prologue = PrologueOf(node);
  if (prologue == nullptr) return absl::OkStatus();
  BRAZE_RETURN_IF_ERROR(ExpectRegions(node, node.op == Op::kOneDnnMatMul ? 2 : 1));
  BRAZE_RETURN_IF_ERROR(Expect(!prologue->parameters().empty() && prologue->results().size() == 1,
                               "needs a prologue that takes its rhs and gives one array"));
  BRAZE_RETURN_IF_ERROR(
      ExpectOperands(node, attrs.first_side_input() + prologue->parameters().size() - 1));
  Shapes parameters = ShapesOf(ValueSpan(node.operands).subspan(EndOfSideInputs(node)));
  parameters.insert(parameters.begin(), node.operands[1].shape());
  return ExpectSignature("prologue", *prologue, parameters, {RhsShape(node)});
}

}  // namespace

Result OneDnn(const Node& node) {
  const auto& attrs = node.attrs<OneDnnAttrs>();
  BRAZE_RETURN_IF_ERROR(ExpectOperands(node, attrs.first_side_input()));
  BRAZE_RETURN_IF_ERROR(ExpectDeclared(node, std::max<size_t>(node.shapes.size(), 1)));
  BRAZE_RETURN_IF_ERROR(CheckPrologue(node, attrs));
  BRAZE_RETURN_IF_ERROR(ExpectWithin("view of its lhs", attrs.lhs, node.operands[0].shape()));
  BRAZE_RETURN_IF_ERROR(ExpectWithin("view of its rhs", attrs.rhs, RhsShape(node)));
  BRAZE_RETURN_IF_ERROR(ExpectWithin("view of its product", attrs.product, node.shape()));
  for (const Shape& shape : node.shapes) {
    BRAZE_RETURN_IF_ERROR(
        Expect(shape.size() == Product(attrs.product.dims) && attrs.product.index_strides.empty() &&
                   IsRowMajor(PickAxes(attrs.product, AxesByStride(attrs.product))),
               "has a product that does not fill its result"));
  }
  BRAZE_RETURN_IF_ERROR(Expect(!attrs.counts_rows || (attrs.lhs.index_strides == Dims{0} &&
                                                      node.operands[2].type() == ElementType::kS32),
                               "needs one s32 index of stride 0 to count its rows"));
  for (size_t i = 2; i < attrs.first_post_op_operand(); ++i) {
    BRAZE_RETURN_IF_ERROR(Expect(node.operands[i].rank() == 0 && IsInteger(node.operands[i].type()),
                                 "needs rank-0 integers for indices"));
  }
  BRAZE_RETURN_IF_ERROR(node.op == Op::kOneDnnMatMul ? CheckMatMul(node, attrs)
                                                     : CheckConvolution(node, attrs));
  BRAZE_RETURN_IF_ERROR(CheckEpilogue(node, attrs));
  for (size_t i = 0; i < attrs.post_ops.size(); ++i) {
    BRAZE_RETURN_IF_ERROR(CheckPostOp(node, attrs, i));
  }
  return node.shapes;
}

}  // namespace braze::shape_rule
