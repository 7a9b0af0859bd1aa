// Packs blocks with known lifetimes into one range of addresses.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace braze {

struct ArenaBlock {
  int64_t bytes = 0;
  // It is in use at both times and between them.
  int64_t first = 0;
  int64_t last = 0;
  int64_t offset = 0;
};

// Sets the offsets, which are multiples of kBufferAlignment, and returns the total size.
int64_t PackArena(absl::Span<ArenaBlock> blocks);

// The same for blocks of which each thread writes its share. While that takes little memory, a
// block takes the place only of one of its size, so that no thread writes where another's cache is.
int64_t PackSharedArena(absl::Span<ArenaBlock> blocks);

}  // namespace braze
