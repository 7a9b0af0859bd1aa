// The routines of a shard that concern the other devices. They run only under MakeShards.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/routine.h"
#include "runtime/shape.h"

namespace braze {

// Arrays are seen as bytes: one part, or a part for each member of a group.
struct Collective {
  enum class Kind : uint8_t {
    kAllReduce,      // Sums the members' one part.
    kReduceScatter,  // Member i gets the sum of each member's part i.
    kAllGather,      // Part j of the result is member j's one part.
    kAllToAll,       // Part j of member i's result is member j's part i.
    kSend,           // Each device gets the one part of its source, or zeros.
  };

  Kind kind = Kind::kAllReduce;
  // What is summed: 32 or 64 bits.
  ElementType type = ElementType::kF32;
  int64_t part_bytes = 0;
  // Devices that meet. Only kSend may leave some out.
  std::vector<Dims> groups;
  // For kSend, by device; negative or missing for none.
  Dims sources;

  bool operator==(const Collective&) const = default;
};

// Buffers: operand, result.
std::shared_ptr<Routine> MakeCollective(Collective collective);

// Buffers: a u32 for the device's replica or partition.
std::shared_ptr<Routine> MakeDeviceId(bool of_replica);

}  // namespace braze
