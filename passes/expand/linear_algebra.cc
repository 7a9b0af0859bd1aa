#include <algorithm>
#include <optional>

#include "compiler/ir/transform.h"
#include "compiler/plan/library_dot.h"
#include "passes/expand/expand.h"
#include "passes/expand/formulas.h"
#include "passes/expand/small_matrices.h"
#include "runtime/status.h"

namespace braze {
namespace expand {
namespace {

// A single library call compiles in a tenth of the time, so only repeated work is unrolled.
constexpr int64_t kMinUnrolledBatch = 8;

// Unrolled, a 12 by 12 Cholesky takes 0.13 us in a loop where OpenBLAS takes 0.38 us. Beyond these
// orders the gain falls below two and compiling takes over 50 ms.
bool ShouldUnroll(const Node& node, bool in_region) {
  // The right-hand side of a solve may have any size.
  const DimSpan dims = node.operands[0].dims();
  const int64_t order = std::max(dims[dims.size() - 2], dims.back());
  const bool is_batch = Product(dims.first(dims.size() - 2)) >= kMinUnrolledBatch;
  int64_t limit = node.op == Op::kCholesky ? 12 : 8;
  if (node.op == Op::kTriangularSolve && !is_batch) limit = 16;
  return (in_region || is_batch) && order <= (IsComplex(node.shape().type) ? limit / 2 : limit);
}

Value Cholesky(Builder& b, Value a, bool lower, bool unroll) {
  if (!lower) a = TransposeMatrices(b, a);
  const Value factor =
      unroll ? UnrolledLowerCholesky(b, a) : b.Add(Op::kCholesky, {a}, CholeskyAttrs{})[0];
  return lower ? factor : TransposeMatrices(b, factor);
}

Values Factorization(Builder& b, const Node& node, ValueSpan operands, bool unroll) {
  if (node.op == Op::kCholesky) {
    return {Cholesky(b, operands[0], node.attrs<CholeskyAttrs>().lower, unroll)};
  }
  if (!unroll) return b.Clone(node, operands);
  if (node.op == Op::kLu) return UnrolledLu(b, operands[0]);
  return {UnrolledTriangularSolve(b, operands[0], operands[1], node.attrs<SolveAttrs>())};
}

// Copies operands into [batch, free, contracting] order until BLAS can read the dot.
Value BlasDot(Builder& b, const Node& node, ValueSpan operands) {
  const ElementType type = node.shape().type;
  const auto reorder = [&](Value& operand, Dims& batch, Dims& contracting) {
    const Dims free = OtherAxes(operand.rank(), Concat(batch, contracting));
    const Dims order = Concat(batch, Concat(free, contracting));
    operand = b.Transpose(operand, order);
    batch = Pick(InversePermutation(order), batch);
    contracting = Pick(InversePermutation(order), contracting);
  };
  Value dot;
  for (int copied = 0; copied < 4; ++copied) {
    DotAttrs attrs = node.attrs<DotAttrs>();
    Value lhs = b.Convert(operands[0], type);
    Value rhs = b.Convert(operands[1], type);
    if ((copied & 1) != 0) reorder(lhs, attrs.lhs_batch, attrs.lhs_contracting);
    if ((copied & 2) != 0) reorder(rhs, attrs.rhs_batch, attrs.rhs_contracting);
    dot = b.Dot(lhs, rhs, attrs, type);
    if (RunsOnBlas(*dot.node)) break;
  }
  return dot;
}

bool IsLinearAlgebra(const Node& node) {
  if (node.op == Op::kDot) return SuitsBlas(node) && !RunsOnBlas(node);
  return (node.op == Op::kCholesky || node.op == Op::kTriangularSolve || node.op == Op::kLu) &&
         !node.shape().empty();
}

Values Rewrite(Builder& b, const Node& node, ValueSpan operands, bool unroll) {
  if (node.op == Op::kDot) return {BlasDot(b, node, operands)};
  Values wide;
  for (const Value operand : operands) {
    wide.push_back(b.Convert(operand, WorkingType(operand.type())));
  }
  Values results = Factorization(b, node, wide, unroll);
  results.resize(node.shapes.size());
  results[0] = b.Convert(results[0], node.shape().type);
  return results;
}

}  // namespace
}  // namespace expand

absl::StatusOr<GraphPtr> ExpandLinearAlgebra(const GraphPtr& graph) {
  // The walk ends with the entry, so counting its visits tells it from the regions.
  int64_t unvisited = 0;
  const auto count = [&](const GraphPtr& one) -> absl::StatusOr<GraphPtr> {
    ++unvisited;
    return one;
  };
  BRAZE_RETURN_IF_ERROR(ForEachGraph(graph, count).status());
  return ForEachGraph(graph, [&](const GraphPtr& one) -> absl::StatusOr<GraphPtr> {
    const bool in_region = --unvisited > 0;
    if (std::ranges::none_of(one->nodes(), expand::IsLinearAlgebra)) return one;
    return TransformShallow(
        one, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
          if (!expand::IsLinearAlgebra(node)) return std::nullopt;
          const bool unroll = node.op != Op::kDot && expand::ShouldUnroll(node, in_region);
          return expand::Rewrite(b, node, operands, unroll);
        });
  });
}

absl::StatusOr<GraphPtr> LinearAlgebraToLibrary(const GraphPtr& graph) {
  return TransformWhere(graph, expand::IsLinearAlgebra,
                        [](Builder& b, const Node& node, ValueSpan operands) {
                          return expand::Rewrite(b, node, operands, /*unroll=*/false);
                        });
}

}  // namespace braze
