#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "compiler/plan/library_dot.h"
#include "compiler/plan/lowering.h"
#include "runtime/kernels/fft.h"
#include "runtime/kernels/gemm.h"
#include "runtime/kernels/index_check.h"
#include "runtime/kernels/linalg.h"
#include "runtime/kernels/sort.h"
#include "runtime/kernels/top_k.h"
#include "runtime/status.h"

namespace braze {
namespace {

using BlueprintOr = absl::StatusOr<Blueprint>;

absl::Status NotExpanded(const Node& node) {
  return Internal("the passes left ", node.op, " of ", node.operands[0].shape(),
                  " in a form that no library routine runs");
}

// The product of all extents but the last `trailing`.
int64_t BatchSize(const Shape& shape, size_t trailing) {
  return Product(DimSpan(shape.dims).first(shape.dims.size() - trailing));
}

BlueprintOr LowerSort(const Node& node, int threads) {
  const auto& attrs = node.attrs<SortAttrs>();
  if (!node.regions.empty() || attrs.axis != node.shape().rank() - 1) return NotExpanded(node);
  SortDescriptor sort = {.rows = BatchSize(node.shape(), 1),
                         .length = node.shape().dims.back(),
                         .keys = static_cast<int>(attrs.keys)};
  for (const Shape& shape : node.shapes) {
    const bool is_key = sort.widths.size() < sort.keys;
    const int width = ByteWidth(shape.type);
    if (is_key ? !IsUnsigned(shape.type) || width < 4 : width > 8) return NotExpanded(node);
    sort.widths.push_back(width);
  }
  return Blueprint::Of<MakeSort>(std::move(sort), threads);
}

BlueprintOr LowerTopK(const Node& node, int threads) {
  const auto& attrs = node.attrs<TopKAttrs>();
  const Shape& shape = node.operands[0].shape();
  if (BitWidth(shape.type) < 32 || IsComplex(shape.type)) return NotExpanded(node);
  return Blueprint::Of<MakeTopK>(
      TopKDescriptor{shape.type, BatchSize(shape, 1), shape.dims.back(), attrs.k, attrs.largest},
      threads);
}

BlueprintOr LowerFft(const Node& node, int threads) {
  const auto& [type, lengths] = node.attrs<FftAttrs>();
  if (std::ranges::max(lengths) > kMaxFftLength) {
    return Unimplemented("fft of ", node.operands[0].shape(), " exceeds the limit of ",
                         kMaxFftLength, " elements along one dimension");
  }
  return Blueprint::Of<MakeFft>(
      FftDescriptor{.precision = RealType(node.shape().type),
                    .batch = BatchSize(node.shape(), lengths.size()),
                    .lengths = lengths,
                    .inverse = type == FftType::kIfft || type == FftType::kIrfft,
                    .real = type == FftType::kRfft || type == FftType::kIrfft},
      threads);
}

Reading ReadingOf(Transposition transposition) {
  if (transposition == Transposition::kNone) return Reading::kPlain;
  return transposition == Transposition::kTranspose ? Reading::kTransposed : Reading::kAdjoint;
}

BlueprintOr LowerLinearAlgebra(const Node& node, int threads) {
  const Shape& shape = node.shape();
  const MatrixBatch batch = {shape.type, BatchSize(shape, 2), shape.dims[shape.rank() - 2],
                             shape.dims.back()};
  if (BitWidth(shape.type) < 32) return NotExpanded(node);
  if (batch.rows > kMaxBlasExtent || batch.columns > kMaxBlasExtent) {
    return Unimplemented(node.op, " of ", shape, " exceeds the limit of ", kMaxBlasExtent,
                         " rows or columns");
  }
  if (node.op == Op::kLu) return Blueprint::Of<MakeLu>(batch, threads);
  if (node.op == Op::kCholesky) {
    if (!node.attrs<CholeskyAttrs>().lower) return NotExpanded(node);
    return Blueprint::Of<MakeCholesky>(batch, threads);
  }
  const auto& attrs = node.attrs<SolveAttrs>();
  return Blueprint::Of<MakeTriangularSolve>(
      batch,
      TriangularSystem{attrs.left_side, attrs.lower, attrs.unit_diagonal,
                       ReadingOf(attrs.transpose_a)},
      threads);
}

BlueprintOr LowerDot(const Node& node, int threads) {
  const std::optional<GemmDescriptor> gemm = AsGemm(node);
  if (!gemm) return NotExpanded(node);
  return Blueprint::Of<MakeGemm>(*gemm, threads);
}

absl::StatusOr<std::shared_ptr<Routine>> MakeCustomCall(const CustomCallResolver& resolve,
                                                        const CallSite& site) {
  if (site.target == kIndexCheck) return MakeIndexCheck(site);
  if (!resolve) return Unimplemented("unknown custom call \"", site.target, "\"");
  return resolve(site);
}

BlueprintOr Lower(const Node& node, const CompileOptions& options) {
  switch (node.op) {
    case Op::kSort: return LowerSort(node, options.threads);
    case Op::kTopK: return LowerTopK(node, options.threads);
    case Op::kFft: return LowerFft(node, options.threads);
    case Op::kCholesky:
    case Op::kTriangularSolve:
    case Op::kLu: return LowerLinearAlgebra(node, options.threads);
    case Op::kDot: return LowerDot(node, options.threads);
    case Op::kCustomCall: return Blueprint::Of<MakeCustomCall>(*node.attrs<CustomCallAttrs>().site);
    default: return Internal("no library routine runs ", node.op);
  }
}

}  // namespace

BlueprintOr LowerToLibrary(const Node& node, const CompileOptions& options) {
  BlueprintOr blueprint = Lower(node, options);
  return blueprint.ok() ? std::move(blueprint) : AtOrigin(node, blueprint.status());
}

absl::Status AtOrigin(const Node& node, const absl::Status& error) {
  if (node.origin == nullptr) return error;
  const Origin& origin = *node.origin;
  absl::Status placed = At(origin.Where(), error);
  if (origin.place.empty() || origin.source.empty()) return placed;
  return {placed.code(), absl::StrCat(placed.message(), " (from ", origin.source, ")")};
}

}  // namespace braze
