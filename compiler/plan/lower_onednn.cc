// Turns onednn-matmul and onednn-convolution into routines.
#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/onednn_regions.h"
#include "compiler/ir/strided_view.h"
#include "compiler/ir/ties.h"
#include "compiler/plan/lowering.h"
#include "compiler/plan/onednn/tiling.h"
#include "runtime/status.h"

namespace braze {
namespace {

void AppendRange(std::vector<int>& buffers, size_t begin, size_t end) {
  for (size_t buffer = begin; buffer < end; ++buffer) buffers.push_back(static_cast<int>(buffer));
}

OperandAddress AddressOf(const Node& node, int operand, const StridedView& view,
                         size_t first_index) {
  const int64_t width = ByteWidth(node.operands[operand].type());
  OperandAddress address{.buffer = operand, .offset = view.offset * width};
  for (size_t i = 0; i < view.index_strides.size(); ++i) {
    address.indices.push_back({static_cast<int>(first_index + i),
                               node.operands[first_index + i].type(), view.index_strides[i] * width,
                               view.index_limits[i]});
  }
  return address;
}

// Whether `view` can be of weights. Slices that overlap would each keep a packed copy, and together
// many times their source.
bool MayStayTheSame(Value operand, const StridedView& view) {
  return Unaliased(operand).node->kind() == OpKind::kSource &&
         std::ranges::all_of(view.index_strides,
                             [&](int64_t stride) { return stride >= Span(view); });
}

// The node's region, or the conversion that stands in for one.
absl::StatusOr<GraphPtr> EpilogueOf(const Node& node) {
  if (!node.regions.empty()) return node.regions[0];
  Builder b("epilogue");
  const Value product = b.Parameter(node.shape().WithType(node.attrs<OneDnnAttrs>().accumulator));
  const Value result = b.Convert(product, node.shape().type);
  return std::move(b).Build({result});
}

// See EpilogueCompiler.
struct TileLayout {
  int64_t columns, stride, column_multiple;
};

TileLayout LayoutOf(const Tiling& tiling) {
  int64_t multiple = tiling.columns;
  for (const Tile& tile : tiling.grid.tiles) {
    multiple = std::gcd(multiple, std::gcd(tile.bounds.first_column, tile.bounds.columns));
  }
  return {tiling.columns, tiling.tile_stride, multiple};
}

absl::StatusOr<Epilogue> CompileEpilogue(const Node& node, const GraphPtr& graph,
                                         std::optional<int> product, const TileLayout& layout,
                                         EpilogueCompiler compile) {
  Epilogue epilogue;
  if (product && node.result_count() == 1) return epilogue;
  AppendRange(epilogue.buffers, node.attrs<OneDnnAttrs>().first_side_input(),
              EndOfSideInputs(node));
  Builder b(graph->name());
  Values parameters;
  for (const Value parameter : graph->parameters())
    parameters.push_back(b.Parameter(parameter.shape()));
  const Values all = b.Inline(*graph, parameters);
  Values generated;
  for (int index = 0; index < node.result_count(); ++index) {
    const int result = static_cast<int>(node.operands.size()) + index;
    if (result == product) continue;
    generated.push_back(all[index]);
    epilogue.buffers.push_back(result);
  }
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr rest, std::move(b).Build(generated));
  BRAZE_ASSIGN_OR_RETURN(epilogue.kernel,
                         compile(rest, layout.columns, layout.stride, layout.column_multiple));
  return epilogue;
}

// A prologue is compiled as an epilogue that ignores its tile.
absl::StatusOr<Prologue> CompilePrologue(const Node& node, EpilogueCompiler compile) {
  const StridedView& rhs = node.attrs<OneDnnAttrs>().rhs;
  const size_t depth_axis = rhs.dims.size() - 2;
  const int64_t depth = rhs.dims[depth_axis];
  const bool transposed = rhs.strides[depth_axis] == 1;
  Builder b("prologue");
  b.Parameter(RhsShape(node));
  Values parameters;
  for (const Value parameter : PrologueOf(node)->parameters()) {
    parameters.push_back(b.Parameter(parameter.shape()));
  }
  Value panels = b.Inline(*PrologueOf(node), parameters)[0];
  if (!transposed) {
    const int64_t width = rhs.dims.back();
    const int64_t count = CeilDiv(width, kProloguePanel);
    panels = b.Pad(b.Reshape(panels, {depth, width}), b.Splat(panels.type(), 0),
                   {{0, 0}, {0, count * kProloguePanel - width}, {0, 0}});
    panels = b.Transpose(b.Reshape(panels, {depth, count, kProloguePanel}), {1, 0, 2});
  }
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr graph, std::move(b).Build({panels}));

  const int64_t columns = transposed ? depth : kProloguePanel;
  Prologue prologue{{.buffers = {1}}, columns, columns * ByteWidth(RhsShape(node).type)};
  AppendRange(prologue.generator.buffers, EndOfSideInputs(node), node.operands.size());
  BRAZE_ASSIGN_OR_RETURN(prologue.generator.kernel, compile(graph, columns, columns, columns));
  return prologue;
}

}  // namespace

absl::StatusOr<Blueprint> LowerToOneDnn(const Node& node, const CompileOptions& options,
                                        EpilogueCompiler compile_epilogue) {
  const auto& attrs = node.attrs<OneDnnAttrs>();
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr epilogue, EpilogueOf(node));
  ContractionBuffers buffers{
      .lhs = AddressOf(node, 0, attrs.lhs, 2),
      .rhs = AddressOf(node, 1, attrs.rhs, 2 + attrs.lhs.index_strides.size()),
      .keep_packed = attrs.pass != ConvolutionPass::kBackwardWeights &&
                     MayStayTheSame(node.operands[1], attrs.rhs)};
  if (attrs.counts_rows) buffers.row_count = buffers.lhs.indices[0].buffer;
  AppendRange(buffers.post_ops, attrs.first_post_op_operand(), attrs.first_side_input());
  if (PrologueOf(node) != nullptr) {
    BRAZE_ASSIGN_OR_RETURN(buffers.prologue, CompilePrologue(node, compile_epilogue));
    buffers.keep_packed = false;
  }
  for (int index = 0; index < node.result_count(); ++index) {
    if (Unaliased(epilogue->results()[index]) == epilogue->parameters()[0]) {
      buffers.product = std::ssize(node.operands) + index;
    }
  }

  const TilingRequest request{attrs,
                              node.operands[0].type(),
                              RhsShape(node).type,
                              buffers.product.has_value(),
                              options.threads,
                              buffers.keep_packed,
                              buffers.prologue.has_value()};
  std::string name = absl::StrCat(node.op, " ", Shape{node.operands[0].type(), attrs.lhs.dims}, " ",
                                  Shape{request.rhs_type, attrs.rhs.dims});
  if (attrs.winograd_tile != 0) {
    WinogradPlan plan = TileWinograd(request);
    const int64_t features = plan.output.back();
    const TileLayout layout{features, buffers.product ? features : plan.block_stride(),
                            std::gcd(plan.Width(0), features)};
    BRAZE_ASSIGN_OR_RETURN(buffers.epilogue, CompileEpilogue(node, epilogue, buffers.product,
                                                             layout, compile_epilogue));
    return Blueprint::Of<MakeWinogradConvolution>(std::move(name), std::move(plan),
                                                  std::move(buffers));
  }
  Tiling tiling = node.op == Op::kOneDnnMatMul ? TileMatMul(request) : TileConvolution(request);
  BRAZE_ASSIGN_OR_RETURN(buffers.epilogue, CompileEpilogue(node, epilogue, buffers.product,
                                                           LayoutOf(tiling), compile_epilogue));
  return Blueprint::Of<MakeTiledContraction>(std::move(name), std::move(tiling.grid),
                                             std::move(buffers));
}

}  // namespace braze
