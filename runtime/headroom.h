// Guards libraries that abort or crash when an allocation fails. Braze's own failures are a Status
// or a std::bad_alloc, which the pool passes to its caller and each interface turns into an error.
#pragma once

#include <cstdint>

namespace braze {

// Throws std::bad_alloc unless the process could map this many more bytes now.
void RequireHeadroom(int64_t bytes);

}  // namespace braze
