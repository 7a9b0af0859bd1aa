// The reference evaluator: slow, obvious, and the oracle of every test. It shares no arithmetic
// with generated code. Each op computes in a wider type and rounds its result once.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "runtime/tensor.h"

namespace braze {

inline constexpr int64_t kNoBudget = std::numeric_limits<int64_t>::max();

// The arguments are left unchanged. A result may share storage with an argument, a constant or
// another result. Custom calls and rng are Unimplemented. It gives up, with ResourceExhausted,
// rather than visit more than `budget` elements.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, absl::Span<const Tensor> arguments,
                                             int64_t budget = kNoBudget);

// The results of one node. The operands have exactly the shapes of the node's own.
absl::StatusOr<std::vector<Tensor>> EvaluateNode(const Node& node,
                                                 absl::Span<const Tensor> operands);

}  // namespace braze
