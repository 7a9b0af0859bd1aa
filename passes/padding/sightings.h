// How each node of a model looked when it was first imported. What differs later depends on the
// input shapes.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/graph.h"
#include "runtime/tensor.h"

namespace braze {

struct Sighting {
  // Tells the node from all others of the model.
  uint64_t key = 0;
  // Of its first result.
  Dims dims;
  // A slice's starts, or a pad's low and high amounts.
  Dims offsets;
  Tensor literal;
  // Of a custom call.
  std::string config;
};

Dims OffsetsOf(const Node& node);

// Nodes are known again by their origin. A sighting never changes, so a graph always gets the same
// answer. Thread-safe.
class Sightings {
 public:
  // By node id, recording the nodes that are new. Null for the model's own constants.
  std::vector<const Sighting*> OfEntry(const Graph& graph, uint64_t family);
  std::vector<const Sighting*> OfRegion(const Node& owner, const Sighting& seen, size_t region);

 private:
  std::vector<const Sighting*> Find(const Graph& graph, uint64_t context, bool is_entry);

  std::mutex mutex_;
  // By the key of a run of nodes with one origin.
  absl::flat_hash_map<uint64_t, std::vector<Sighting>> runs_;
};

}  // namespace braze
