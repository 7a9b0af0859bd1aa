// The arithmetic of collectives.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "runtime/element_type.h"

namespace braze {

// Adds `bytes` of the sources' elements from `offset` on, from the first source to the last, and
// stores the sums in each target. A target may be one of the sources. `type` has 32 or 64 bits.
void SumRange(ElementType type, absl::Span<const std::byte* const> sources,
              absl::Span<std::byte* const> targets, int64_t offset, int64_t bytes);

}  // namespace braze
