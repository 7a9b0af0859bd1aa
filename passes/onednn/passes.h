// The passes that hand contractions to oneDNN, in the order in which they run.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// Leaves no convolution. Each becomes an onednn-convolution, a dot or elementwise ops, with its
// features innermost, and the ops between convolutions take that layout too.
absl::StatusOr<GraphPtr> RewriteConvolutions(const GraphPtr& graph, const CompileOptions& options);
// In its place: the same, but that each becomes a dot or elementwise ops.
absl::StatusOr<GraphPtr> ConvolutionsToLoops(const GraphPtr& graph, const CompileOptions& options);

// Turns dots into onednn-matmul nodes that read their operands where they lie, but leaves those
// that generated loops or BLAS do better.
absl::StatusOr<GraphPtr> RewriteDots(const GraphPtr& graph, const CompileOptions& options);

// Moves the elementwise ops after each oneDNN node into it, as post-ops and an epilogue, and those
// that widen its weights as a prologue.
absl::StatusOr<GraphPtr> FuseEpilogues(const GraphPtr& graph, const CompileOptions& options);

// Removes the hints of WithUsedRows, and hands their counts to the products that read them.
absl::StatusOr<GraphPtr> SkipUnusedRows(const GraphPtr& graph);

}  // namespace braze
