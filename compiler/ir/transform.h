// Makes a new graph from an old one, node by node. Most passes are one call of this.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/graph.h"

namespace braze {

// Gives the values that replace the results of `node`, in the same shapes, or nothing to keep it.
// `node` is in the old graph and `operands` are in the new one. The builder has the node's origin.
using NodeRewrite =
    absl::FunctionRef<std::optional<Values>(Builder& b, const Node& node, ValueSpan operands)>;

using GraphRewrite = absl::FunctionRef<absl::StatusOr<GraphPtr>(const GraphPtr& graph)>;

// Rewrites the nodes of `graph` but not those of its regions. Parameters are always kept.
absl::StatusOr<GraphPtr> TransformShallow(const GraphPtr& graph, NodeRewrite rewrite);

// Applies `rewrite` to every region, innermost first, and then to `graph`. A shared region is
// rewritten once. The body of a manual node is a program of its own, and is left alone.
absl::StatusOr<GraphPtr> ForEachGraph(const GraphPtr& graph, GraphRewrite rewrite);

// The same for the graphs that run as steps: `graph` and the regions of loops and conditionals.
absl::StatusOr<GraphPtr> ForEachStepGraph(const GraphPtr& graph, GraphRewrite rewrite);

// Rewrites the nodes of `graph` and of all its regions.
absl::StatusOr<GraphPtr> Transform(const GraphPtr& graph, NodeRewrite rewrite);

// The same, but gives `graph` itself, at the cost of a scan, where no node is `wanted`; and calls
// `rewrite` on wanted nodes alone.
absl::StatusOr<GraphPtr> TransformWhere(const GraphPtr& graph,
                                        absl::FunctionRef<bool(const Node&)> wanted,
                                        NodeRewrite rewrite);

}  // namespace braze
