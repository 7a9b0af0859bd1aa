// Finds attention, however it is spelled: batched products with a narrow side, one of which feeds
// another through elementwise ops and sums. They are better off in one kernel than as calls of a
// library, since the scores between them then never leave the cache.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/graph.h"

namespace braze {

// How a node's value comes from scores. It has as many elements as they, or is a statistic of them.
struct Lineage {
  // The dots that made them.
  absl::InlinedVector<const Node*, 2> sources;
  // The axes longer than 1, in the order in which the kernel should walk them: heads, then queries,
  // then keys.
  Dims order;
  // Whether a reduction lies on the way, as in a softmax.
  bool is_normalized = false;
  int steps = 0;
};

// All by node id.
struct Attention {
  std::vector<Lineage> lineages;
  std::vector<bool> is_part;
  // The parts whose results grow, or go through a softmax.
  std::vector<bool> makes_scores;
};

Attention FindAttention(const Graph& graph);

// The axes longer than 1.
Dims LongAxes(DimSpan dims);

// Where each of `axes` is in `among`, for those that are.
Dims Positions(DimSpan axes, DimSpan among);

// The order that walks the same elements of an array of `dims`, reshaped to `other`, if one does.
std::optional<Dims> ReshapedOrder(DimSpan dims, DimSpan order, DimSpan other);

// Whether a dot's scores are too many to keep for a backward pass.
bool AreLongScores(const Node& dot);

}  // namespace braze
