// Foresees the shapes of later calls where they vary with one number, such as the length of a
// sentence or of a growing cache.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "runtime/shape.h"

namespace braze {

// Thread-safe.
class ShapeTrend {
 public:
  // Takes the shapes of a call that are new. If they lie on one line with the last two, gives the
  // others in their block of `count` along it.
  std::vector<std::vector<Shape>> Follow(absl::Span<const Shape> shapes, int64_t count);

 private:
  std::mutex mutex_;
  // The extents of all inputs in a row. They have moved by multiples of `stride_` times
  // `direction_`.
  Dims last_, direction_;
  int64_t stride_ = 0;
};

}  // namespace braze
