#include "compiler/devices/tiles.h"

#include <algorithm>

namespace braze {
namespace {

bool IsStack(const Sharding& sharding) {
  return sharding.counts.empty() || sharding.counts[0] == Product(sharding.counts);
}

// The whole with each cut axis split in two, and the order that puts all the counts first.
struct Grid {
  Grid(const Sharding& sharding, const Shape& tile) {
    Dims inner;
    for (int64_t axis = 0; axis < tile.rank(); ++axis) {
      if (sharding.counts[axis] > 1) {
        order.push_back(std::ssize(dims));
        dims.push_back(sharding.counts[axis]);
      }
      inner.push_back(std::ssize(dims));
      dims.push_back(tile.dims[axis]);
    }
    order = Concat(order, inner);
  }

  Dims dims;
  Dims order;
};

}  // namespace

Sharding Replicated(int64_t rank, int64_t devices) { return {Dims(rank, 1), Dims(devices, 0)}; }

Value StackTiles(Builder& b, Value whole, const Sharding& sharding) {
  if (IsStack(sharding)) return whole;
  const Shape tile = sharding.TileOf(whole.shape());
  const Grid grid(sharding, tile);
  return b.Reshape(b.Transpose(b.Reshape(whole, grid.dims), grid.order),
                   OfStack(sharding).WholeOf(tile).dims);
}

Value UnstackTiles(Builder& b, Value stack, const Sharding& sharding) {
  if (IsStack(sharding)) return stack;
  const Shape tile = OfStack(sharding).TileOf(stack.shape());
  const Grid grid(sharding, tile);
  return b.Reshape(
      b.Transpose(b.Reshape(stack, Pick(grid.dims, grid.order)), InversePermutation(grid.order)),
      sharding.WholeOf(tile).dims);
}

Sharding OfStack(const Sharding& sharding) {
  Sharding stack = {Dims(sharding.counts.size(), 1), sharding.tiles};
  if (!stack.counts.empty()) stack.counts[0] = Product(sharding.counts);
  return stack;
}

Sharding OfStack(const Sharding& sharding, DimSpan devices) {
  const Dims held = TilesHeldBy(sharding, devices);
  Sharding stack = {Dims(sharding.counts.size(), 1), Dims(sharding.tiles.size(), -1)};
  if (!stack.counts.empty()) stack.counts[0] = std::ssize(held);
  for (int64_t device : devices) {
    stack.tiles[device] = std::ranges::lower_bound(held, sharding.tiles[device]) - held.begin();
  }
  return stack;
}

Dims TilesHeldBy(const Sharding& sharding, DimSpan devices) {
  Dims held = Pick(sharding.tiles, devices);
  std::ranges::sort(held);
  held.erase(std::ranges::unique(held).begin(), held.end());
  return held;
}

}  // namespace braze
