// Follows the ops of a program through its compilation.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/report/report.h"

namespace braze {

// Nodes keep their origin through every rewrite. So once each has an origin of its own, that tells
// which op any later node stands for.
class Sources {
 public:
  // A copy of `graph` with such origins. Its ops are appended to `ops`.
  absl::StatusOr<GraphPtr> Label(const Graph& graph, std::vector<SourceOp>& ops);

  std::optional<int> Find(const OriginPtr& origin) const;

 private:
  using Ids = std::vector<std::optional<int>>;
  struct Labelled {
    GraphPtr graph;
    // The ops that make its results.
    Ids results;
  };

  absl::StatusOr<Labelled> Label(const Graph& graph, const Ids& arguments,
                                 std::optional<int> parent, std::vector<SourceOp>& ops);

  absl::flat_hash_map<OriginPtr, int> ids_;
  // A region that several nodes share is labelled for the first, since copies could grow
  // exponentially.
  absl::flat_hash_map<const Graph*, Labelled> regions_;
};

}  // namespace braze
