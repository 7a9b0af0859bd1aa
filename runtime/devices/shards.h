// The routine of a manual node: it runs a plan once for each device, on that device's tiles.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/plan.h"
#include "runtime/routine.h"
#include "runtime/shape.h"

namespace braze {

struct DeviceSet {
  int64_t partitions = 1;
  // The process of each device.
  Dims processes;
  // The devices that run here. A group's members in this process all do, or none.
  Dims local;
  // Whether the work between two collectives is worth more than one thread.
  bool parallel = true;
};

struct ShardsDescription {
  DeviceSet devices;
  // Each array is a stack of tiles. These say which of them each local device has.
  std::vector<Dims> operand_tiles, result_tiles;
  // (result, operand) in one buffer. The body has that operand as a donated parameter.
  std::vector<std::pair<int64_t, int64_t>> aliases;
  int threads = 1;
};

// Buffers: the body's parameters, then its results. The body's routines are built here.
absl::StatusOr<std::shared_ptr<Routine>> MakeShards(const CustomCallResolver& resolve,
                                                    ShardsDescription description, Plan body);

}  // namespace braze
