// Pads the versions of one graph, and checks each against the evaluator's results for the original.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "compiler/ir/graph.h"
#include "passes/padding/sightings.h"

namespace braze {

class PaddedStream {
 public:
  // The padding of float arguments is NaN, so that none of it can reach a result unnoticed. With
  // `compiles`, generated code runs the padded graph too.
  absl::Status Check(const Graph& graph, bool compiles);

  int padded() const { return padded_; }
  int distinct() const { return static_cast<int>(distinct_.size()); }

 private:
  Sightings sightings_;
  int padded_ = 0;
  std::vector<GraphPtr> distinct_;
};

}  // namespace braze
