// Whole arrays and stacks of their tiles. A stack is the tiles, in their order, joined along the
// first axis, so each lies in one piece.
#pragma once

#include <cstdint>

#include "compiler/ir/builder.h"

namespace braze {

// Each of `devices` has the whole array.
Sharding Replicated(int64_t rank, int64_t devices);

// These give their operand back where only the first axis is cut.
Value StackTiles(Builder& b, Value whole, const Sharding& sharding);
Value UnstackTiles(Builder& b, Value stack, const Sharding& sharding);

// The sharding of a stack of all tiles.
Sharding OfStack(const Sharding& sharding);
// The sharding of a stack of the tiles that `devices` hold. Other devices get none.
Sharding OfStack(const Sharding& sharding, DimSpan devices);
// Those tiles, ascending.
Dims TilesHeldBy(const Sharding& sharding, DimSpan devices);

}  // namespace braze
