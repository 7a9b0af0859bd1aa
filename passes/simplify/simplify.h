// The passes that make a program smaller or cheaper while it keeps its values.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// Folding and simplification feed each other, so they share one visit of the graph. Disabling this
// pass stops the others from folding too.
inline constexpr std::string_view kFoldConstants = "fold-constants";

// Evaluates ops on small constants.
absl::StatusOr<GraphPtr> FoldConstants(const GraphPtr& graph);

// Algebra, views, indexing, reductions and conditionals; also merges equal nodes.
absl::StatusOr<GraphPtr> Simplify(const GraphPtr& graph, const CompileOptions& options);

// Counts, trims, unrolls and hoists from loops, and simplifies what that uncovers.
absl::StatusOr<GraphPtr> SimplifyLoops(const GraphPtr& graph, const CompileOptions& options);

// Afterwards only parameters, constants, control flow, custom calls and ops that have yet to be
// expanded touch an array without elements.
absl::StatusOr<GraphPtr> RemoveEmptyArrays(const GraphPtr& graph);

absl::StatusOr<GraphPtr> RemoveBarriers(const GraphPtr& graph);
// In its place: what passes a barrier is stored, so that nothing is fused across it.
absl::StatusOr<GraphPtr> BarriersToCopies(const GraphPtr& graph);

}  // namespace braze
