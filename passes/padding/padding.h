// Maps a graph to one with rounded-up extents, which many input shapes have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"
#include "passes/padding/sightings.h"
#include "runtime/tensor.h"

namespace braze {

// Each array of the original graph lies in the leading corner of its counterpart here. Arguments
// have zeros beyond that corner. Other arrays may have anything, and it reaches no result's corner.
struct PaddedGraph {
  // Takes the original arguments and then `numbers`. It donates the arguments that a result
  // extends, as it does a cache of keys and values.
  Module module;
  // All that tells the original from others of similar size: extents, offsets and small constants.
  std::vector<Tensor> numbers;
};

struct PaddingOptions {
  // Graphs of one family are versions of each other.
  uint64_t family = 0;
  // Whether large f32 products by weights are told their true rows, which makes padding those
  // cheap.
  bool counts_rows = false;
};

// Pads the axes that differ from what `sightings` saw first in graphs of this family, and gives
// nothing if no parameter has one that can be padded. The sightings only decide what is shared: the
// outcome is derived from `graph` alone, and is right whatever they hold.
std::optional<PaddedGraph> PadGraph(const Graph& graph, Sightings& sightings,
                                    const PaddingOptions& options = {});

}  // namespace braze
