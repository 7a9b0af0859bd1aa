// Foresees the shapes of calls that grow by equal steps, as those of text generation do.
#pragma once

#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "runtime/shape.h"

namespace braze {

// Thread-safe.
class ShapeTrend {
 public:
  // Takes the shapes of a call that no executable was ready for. If they continue a trend, gives
  // the next `count`, and expects the one after those.
  std::vector<std::vector<Shape>> Follow(absl::Span<const Shape> shapes, int count);

 private:
  std::mutex mutex_;
  // The extents of all inputs in a row, and how much they last grew.
  Dims last_, step_;
};

}  // namespace braze
