// The part of the work that one call of a kernel does.
#pragma once

#include <cstdint>

#include "compiler/codegen/index.h"
#include "compiler/codegen/point.h"

namespace braze::codegen {

// The `count` rows from `first` on, in span number `outer_index`: see Tiling.
struct Tile {
  int64_t outer = 1;
  int64_t span = 1;
  Index outer_index;
  Index first;
  int64_t count = 1;
  // How often the code for this tile runs.
  double runs = 1;
};

// A tile of an index space, as the dimensions of a loop nest.
class TileDomain {
 public:
  TileDomain(IndexPool& pool, DimSpan dims, const Tile& tile);

  const Dims& nest_dims() const { return nest_dims_; }
  // From the nest's indices to those of the index space.
  Points Translate(PointSpan points) const;

 private:
  IndexPool& pool_;
  Tile tile_;
  Dims dims_;
  // outer, span, and what a row consists of.
  Dims row_dims_;
  Dims nest_dims_;
};

}  // namespace braze::codegen
