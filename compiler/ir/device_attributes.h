// The attributes of the ops that span several devices. Devices are numbered from 0 in the order of
// the program's own assignment: replica by replica, and in each the partitions.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/shape.h"

namespace braze {

inline constexpr int64_t kMaxDevices = 4096;

// How an array is cut into equal tiles, and which of them each device holds.
struct Sharding {
  // How many tiles there are along each axis.
  Dims counts;
  // For each device, its tile's row-major index. Negative where the tile is in another process.
  Dims tiles;
  // The axes that propagation may cut further.
  Dims open_axes;

  Shape TileOf(Shape whole) const {
    for (size_t axis = 0; axis < counts.size(); ++axis) whole.dims[axis] /= counts[axis];
    return whole;
  }
  Shape WholeOf(Shape tile) const {
    for (size_t axis = 0; axis < counts.size(); ++axis) tile.dims[axis] *= counts[axis];
    return tile;
  }
  bool operator==(const Sharding&) const = default;
};

// Gives its operand. It is a hint for the shardings of the results, and moves nothing.
struct ShardingAttrs {
  Sharding sharding;
  bool operator==(const ShardingAttrs&) const = default;
};

// Runs its region once for each device, on that device's tiles of the operands. Of the devices that
// give the same tile of a result, the first counts. Collectives and device ids belong in the
// region; outside one, there is a single device.
struct ManualAttrs {
  int64_t replicas = 1;
  int64_t partitions = 1;
  // Those that run, ascending. Others would only repeat their work, or are in another process.
  Dims devices;
  std::vector<Sharding> operands, results;
  // (result, operand): the result overwrites the operand, whose tiles no two devices share.
  std::vector<std::pair<int64_t, int64_t>> aliases;

  int64_t device_count() const { return replicas * partitions; }
  bool operator==(const ManualAttrs&) const = default;
};

// Each group of devices exchanges among its members, in their order. No groups means one of all.
//   all-reduce            combines the members' operands through its region, from the left.
//   reduce-scatter        the same, but member i gets only part i along `axis`.
//   all-gather            joins the members' operands along `axis`.
//   all-to-all            member i gets part i along `axis` of each member's operand, joined there.
//   collective-broadcast  gives the first member's operand.
//   collective-permute    its groups are (source, target) pairs.
// A device that the last two send nothing gets zeros.
struct CollectiveAttrs {
  std::vector<Dims> groups;
  int64_t axis = 0;
  bool operator==(const CollectiveAttrs&) const = default;
};

}  // namespace braze
