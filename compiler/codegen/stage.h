// Emits the loop nests that compute one tile of a fusion's results and store it.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/codegen/array.h"
#include "compiler/codegen/expression.h"
#include "compiler/codegen/tile.h"
#include "compiler/ir/graph.h"

namespace braze::codegen {

struct Stage {
  const Graph* region;
  std::vector<Array> operands;
  std::vector<Array> results;
  // See Task::accumulates.
  bool accumulates = false;

  const Node& root() const { return *region->results()[0].node; }
};

// Several stages share one nest. They have equal dimensions, no reductions and no in-place roots,
// and read each other's results element by element.
void EmitStages(IndexPool& pool, absl::Span<const Stage> stages, const Tile& tile);

// Arrays of up to this many vectors are computed without a loop, and so can stay in registers.
inline constexpr int64_t kAlwaysUnrolledVectors = 4;
// Up to this many, the cost model decides.
inline constexpr int64_t kMostUnrolledVectors = 24;

// The roots that are more than a value for each point.
void EmitScatter(IndexPool& pool, const Stage& stage, const Tile& tile);
void EmitCumulative(IndexPool& pool, const Stage& stage, const Tile& tile);

}  // namespace braze::codegen
