// Dots become onednn-matmul nodes.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "compiler/report/remarks.h"
#include "passes/fusion/attention.h"
#include "passes/fusion/products.h"
#include "passes/onednn/factors.h"
#include "passes/onednn/matmul_form.h"
#include "passes/onednn/passes.h"
#include "passes/onednn/zero_points.h"
#include "runtime/cpu.h"
#include "runtime/status.h"

namespace braze {
namespace {

struct Extents {
  int64_t batch, rows, depth, columns;
};

Extents ExtentsOf(const Node& dot) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const Shape& lhs = dot.operands[0].shape();
  const int64_t depth = Product(Pick(lhs.dims, attrs.lhs_contracting));
  const int64_t batch = Product(Pick(lhs.dims, attrs.lhs_batch));
  return {batch, lhs.size() / batch / depth, depth, dot.operands[1].shape().size() / batch / depth};
}

bool AllowsBf16(const Node& dot, const CompileOptions& options) {
  return dot.attrs<DotAttrs>().allow_bf16 || options.precision == Precision::kBf16;
}

bool AreDequantized(Value weights) {
  while (weights.op() == Op::kReshape || weights.op() == Op::kTranspose)
    weights = weights.operand(0);
  return weights.op() == Op::kMultiply;
}

// Why other code should run the dot; empty if oneDNN suits it.
std::string_view Objection(const Node& dot, bool in_attention, const CompileOptions& options) {
  if (dot.operands[0].shape().empty() || dot.operands[1].shape().empty()) return "it has no terms";
  if (options.force_onednn) return "";
  if (in_attention) return "it is part of attention, whose scores generated code keeps in cache";
  if (HostIsa() == Isa::kBaseline) return "below AVX2, oneDNN has only reference code";
  const auto [batch, rows, depth, columns] = ExtentsOf(dot);
  // Generated loops won below these sizes on Zen 5: by 2 to 5 times at 8x128x64, 3x256x64, 64 of
  // 27x48x27, 512x4x512 and 4096x64x2. They have no bf16 or 8-bit instructions, though.
  const int64_t least = (batch == 1 && rows >= 4 ? 1 << 17 : 1 << 20) /
                        (ByteWidth(dot.operands[0].type()) < 4 ? 8 : 1);
  if (rows == 1) return "it has one row, for which generated loops are faster";
  if (IsFloat(dot.shape().type) && WalksWeightsByRows(dot) && AreDequantized(dot.operands[1]))
    return "it has few rows, and its weights would be transposed on every call";
  if (depth < 8) return "it sums under 8 terms, for which generated loops are faster";
  if (columns <= 8) return "it has at most 8 columns, for which generated loops are faster";
  // They won by 15 to 30% at 3136x24x144, 3136x144x24 and 12544x32x16.
  const bool is_thin = rows >= 2048 && std::min(depth, columns) <= 40 && depth * columns <= 8192;
  if (is_thin && dot.operands[0].type() == ElementType::kF32 && !AllowsBf16(dot, options))
    return "it is tall and thin, and generated loops overlap its stores with its arithmetic";
  return rows * columns < least / depth ? "it is so small that generated loops are faster" : "";
}

std::nullopt_t Decline(const Node& dot, std::string_view reason, const CompileOptions& options) {
  if (options.remarks != nullptr) options.remarks->TakesNoEpilogue(dot, reason);
  return std::nullopt;
}

// How many terms of the sum one product takes.
int64_t RunLength(const MatMulForm& form, const Factors& factors, int threads) {
  // A longer panel would not fit a worker's scratch memory, and a longer f32 sum would drift.
  constexpr int64_t kLongestRun = 16384;
  // A result this small has no tile for each thread, so they share out the terms.
  constexpr int64_t kElementsPerThread = 4096;
  constexpr int64_t kShortRun = 1024;
  const int64_t depth = form.lhs.view.dims.back();
  const bool small = Product(form.product.dims) <= kElementsPerThread * threads;
  const int64_t longest =
      std::min(factors.exact_depth, small && depth >= 4 * kShortRun ? kShortRun : kLongestRun);
  const int64_t runs = CeilDiv(depth, longest);
  return runs == 1 || depth % runs == 0 ? depth / runs : longest;
}

Value SumProducts(Builder& b, const MatMulForm& form, const Factors& factors, const Dims& dims,
                  int threads) {
  const auto multiply = [&](const MatMulForm& part, const Shape& shape) {
    return AddProduct(b, Op::kOneDnnMatMul, part.lhs, part.rhs,
                      {.product = part.product, .accumulator = factors.accumulator}, shape);
  };
  const int64_t depth = form.lhs.view.dims.back();
  const int64_t length = RunLength(form, factors, threads);
  if (length == depth) return multiply(form, {factors.whole_type, dims});

  // Large products are added one after another, in their epilogues. Small ones are made at once.
  constexpr int64_t kLargeProduct = 65536;
  constexpr int64_t kMostSeparateRuns = 64;
  const bool separate = Product(dims) >= kLargeProduct && depth / length <= kMostSeparateRuns;
  Value sum;
  for (int64_t first = 0; first < depth;) {
    const int64_t terms = std::min(length, depth - first);
    const int64_t runs = separate ? 1 : (depth - first) / terms;
    const Shape shape{factors.part_type(), runs == 1 ? dims : Concat({runs}, dims)};
    Value part = b.Convert(multiply(PartOfSum(form, first, runs, terms), shape), factors.sum_type);
    if (runs > 1) part = b.Reduce(Op::kAdd, part, {0});
    sum = sum ? b.Map(Op::kAdd, {sum, part}) : part;
    first += runs * terms;
  }
  return sum;
}

// What each lhs has been converted to, so that sibling products read one copy.
using ConvertedInputs = absl::flat_hash_map<std::pair<Value, ElementType>, Value>;

// The dot on new operands, transposed by `permutation`.
std::optional<Values> RewriteDot(Builder& b, const Node& dot, Values operands, DimSpan permutation,
                                 ConvertedInputs& converted, const CompileOptions& options) {
  DotAttrs attrs = dot.attrs<DotAttrs>();
  const Shape shape = dot.shape().WithDims(Pick(dot.shape().dims, permutation));
  Dims strides = Pick(RowMajorStrides(shape.dims), InversePermutation(permutation));

  // The operand whose axis is innermost in the result has to be the rhs.
  const int64_t lhs_begin = std::ssize(attrs.lhs_batch);
  const int64_t lhs_end = operands[0].rank() - std::ssize(attrs.lhs_contracting);
  for (int64_t axis = lhs_begin; axis < lhs_end; ++axis) {
    if (strides[axis] != 1 || dot.shape().dims[axis] == 1) continue;
    std::swap(operands[0], operands[1]);
    std::swap(attrs.lhs_batch, attrs.rhs_batch);
    std::swap(attrs.lhs_contracting, attrs.rhs_contracting);
    std::rotate(strides.begin() + lhs_begin, strides.begin() + lhs_end, strides.end());
    break;
  }

  const std::optional<Factors> factors =
      ChooseFactors(b, operands[0], operands[1], shape.type, {AllowsBf16(dot, options)});
  if (!factors) return Decline(dot, "oneDNN has no fast code for its types", options);
  const Value lhs =
      converted.try_emplace({operands[0], factors->lhs.type()}, factors->lhs).first->second;
  const std::optional<MatMulForm> form = FormMatMul(b, lhs, factors->rhs, attrs, strides);
  if (!form) return Decline(dot, "oneDNN has no fast code for its layout", options);
  return Values{
      b.Convert(SumProducts(b, *form, *factors, shape.dims, options.threads), shape.type)};
}

absl::StatusOr<GraphPtr> RewriteDotsOf(const GraphPtr& graph, const CompileOptions& options) {
  if (std::ranges::count(graph->nodes(), Op::kDot, &Node::op) == 0) return graph;
  const std::vector<int> uses = CountUses(*graph);
  const std::vector<bool> in_attention = FindAttention(*graph).is_part;
  // The new operands of rewritten dots, for a transpose that can take its dot's place.
  absl::flat_hash_map<const Node*, Values> rewritten;
  ConvertedInputs converted;
  return TransformShallow(
      graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        if (node.op == Op::kDot) {
          const std::string_view objection = Objection(node, in_attention[node.id], options);
          if (!objection.empty()) return Decline(node, objection, options);
          const Values& kept = rewritten[&node] = Values(operands.begin(), operands.end());
          return RewriteDot(b, node, kept, AllAxes(node.shape().rank()), converted, options);
        }
        if (node.op != Op::kTranspose || uses[node.operands[0].id()] != 1) return std::nullopt;
        const auto dot = rewritten.find(node.operands[0].node);
        if (dot == rewritten.end()) return std::nullopt;
        b.set_origin(dot->first->origin);
        auto result = RewriteDot(b, *dot->first, dot->second, node.attrs<AxesAttrs>().axes,
                                 converted, options);
        if (result && options.remarks != nullptr) options.remarks->Absorbed(*dot->first, node);
        return result;
      });
}

}  // namespace

absl::StatusOr<GraphPtr> RewriteDots(const GraphPtr& graph, const CompileOptions& options) {
  const auto is_quantized = [&](const Node& node) {
    return node.op == Op::kDot && IsInteger(node.shape().type) &&
           Objection(node, false, options).empty();
  };
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr split,
                         TransformWhere(graph, is_quantized, SplitZeroPoints));
  return ForEachStepGraph(split,
                          [&](const GraphPtr& step) { return RewriteDotsOf(step, options); });
}

}  // namespace braze
