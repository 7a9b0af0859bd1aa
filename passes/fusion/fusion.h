// The passes that turn what the libraries have not taken into fusions, each one loop nest. A `copy`
// tells them that a value belongs in memory.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// Long attention computes no scores for blocks of keys that a mask of iotas or constants hides.
absl::StatusOr<GraphPtr> SkipMaskedKeys(const GraphPtr& graph);

// Writes attention's products as loops, in a form that runs one tile of queries at a time.
absl::StatusOr<GraphPtr> AlignAttention(const GraphPtr& graph, const CompileOptions& options);

// A dot that no library takes becomes a sum over a broadcast product.
absl::StatusOr<GraphPtr> DotsToLoops(const GraphPtr& graph);

// Sums of narrow floats accumulate in f32. In bf16, a running count would stop at 256.
absl::StatusOr<GraphPtr> WidenSums(const GraphPtr& graph);

// Long reductions and scans go in two levels: for accuracy, for threads, and to read memory in
// order.
absl::StatusOr<GraphPtr> SplitReductions(const GraphPtr& graph);
// In its place: long f32 sums accumulate in f64, so that they still do not drift.
absl::StatusOr<GraphPtr> WidenLongSums(const GraphPtr& graph);

// Chooses between writing pieces in place and selecting among them: a concatenation of long
// pieces becomes updates, and an update of most of its target becomes a select.
absl::StatusOr<GraphPtr> PlacePieces(const GraphPtr& graph);

// Afterwards, outside fusions there are only sources, aliases, control flow and library calls.
absl::StatusOr<GraphPtr> FuseLoops(const GraphPtr& graph);
// In its place: a fusion for each op, with the views that it reads through.
absl::StatusOr<GraphPtr> SeparateOps(const GraphPtr& graph);

// Arrays of up to this many elements can stay in registers, where storing a value costs nothing.
inline constexpr int64_t kRegisterElements = 256;

}  // namespace braze
