// The passes that turn rarer ops into those that generated code, oneDNN and the library routines
// run. They are declared in the order in which they must run: each may leave work for later ones.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// rng and rng-bit-generator become integer arithmetic.
absl::StatusOr<GraphPtr> ExpandRandom(const GraphPtr& graph, const CompileOptions& options);

// erf-inv, digamma, bessel-i1e, zeta, polygamma and next-after become formulas.
absl::StatusOr<GraphPtr> ExpandSpecialFunctions(const GraphPtr& graph);

absl::StatusOr<GraphPtr> ExpandBatchNorm(const GraphPtr& graph);

absl::StatusOr<GraphPtr> ExpandSelectAndScatter(const GraphPtr& graph);

// Leaves only the bitcasts that are aliases of memory: those between types of whole bytes.
absl::StatusOr<GraphPtr> ExpandBitcasts(const GraphPtr& graph);

// Unrolls small Cholesky, LU and triangular solves. Gives the others, and the dots that suit BLAS,
// the types and layouts that it takes.
absl::StatusOr<GraphPtr> ExpandLinearAlgebra(const GraphPtr& graph);
// In its place: the same, but that nothing is unrolled.
absl::StatusOr<GraphPtr> LinearAlgebraToLibrary(const GraphPtr& graph);

// Complex arrays become pairs of real ones. They stay interleaved only as parameters, constants,
// results, and the operands and results of library calls.
absl::StatusOr<GraphPtr> ExpandComplex(const GraphPtr& graph);

// Leaves sorts of the last axis by u32 and u64 keys, and top-k of 32- and 64-bit types.
absl::StatusOr<GraphPtr> ExpandSorts(const GraphPtr& graph);
// In its place: every comparator runs in a sorting network.
absl::StatusOr<GraphPtr> SortsToNetworks(const GraphPtr& graph);

// A complex splat becomes a fill with a pair of reals. It must follow the last constant folding.
absl::StatusOr<GraphPtr> ExpandComplexSplats(const GraphPtr& graph);

}  // namespace braze
