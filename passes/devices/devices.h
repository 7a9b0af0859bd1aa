// The passes for programs that run on several devices.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// Decides the open axes of the module's parameter and result shardings. A cut spreads from axis to
// corresponding axis, forwards and backwards, as it does in XLA's partitioner.
// Each of `mesh_axes` is a sharding of rank 1; the outcome uses only whole ones, as JAX requires.
Module PropagateShardings(Module module, absl::Span<const Sharding> mesh_axes);

// In one process, takes sums over all devices out of manual nodes, with the work after them that
// would be the same on each device.
absl::StatusOr<GraphPtr> ShareUniformWork(const GraphPtr& graph, const CompileOptions& options);

// Leaves manual nodes that run this process's devices on stacks of tiles.
// All else computes whole arrays, which are gathered from other processes if need be.
absl::StatusOr<Module> PlaceShards(const Module& module, const CompileOptions& options);

// For a graph that runs on each of `devices`. Leaves collectives that name their groups, work on
// the first axis, and if they reduce, sum a type of 32 or 64 bits. One device needs none. Sharding
// hints go too.
absl::StatusOr<GraphPtr> ExpandCollectives(const GraphPtr& graph, int64_t devices);

}  // namespace braze
