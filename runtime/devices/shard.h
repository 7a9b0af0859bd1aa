// What one device's run and the loop that drives all of them know of each other.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/devices/collective.h"

namespace braze {

struct Shard {
  int64_t device = 0;
  uint32_t replica = 0;
  uint32_t partition = 0;

  // A collective leaves these and pauses the run.
  const Collective* collective = nullptr;
  const Dims* group = nullptr;
  const std::byte* operand = nullptr;
  std::byte* result = nullptr;
};

}  // namespace braze
