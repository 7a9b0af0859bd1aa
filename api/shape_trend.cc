#include "api/shape_trend.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace braze {

std::vector<std::vector<Shape>> ShapeTrend::Follow(absl::Span<const Shape> shapes, int64_t count) {
  Dims extents;
  for (const Shape& shape : shapes)
    extents.insert(extents.end(), shape.dims.begin(), shape.dims.end());
  const std::scoped_lock lock(mutex_);
  last_.resize(extents.size());
  Dims direction(extents.size());
  std::ranges::transform(extents, last_, direction.begin(), std::minus());
  last_ = extents;
  const int64_t distance =
      std::reduce(direction.begin(), direction.end(), int64_t{0}, std::gcd<int64_t, int64_t>);
  if (distance == 0) return {};
  const bool shrinks = std::ranges::min(direction) < 0;
  for (int64_t& change : direction) change /= shrinks ? -distance : distance;
  const bool continues = std::exchange(direction_, direction) == direction;
  stride_ = continues ? std::gcd(stride_, distance) : distance;
  if (!continues || std::ranges::min(direction) < 0) return {};

  // Blocks end where the longest extent is round, as those that share a padded executable do.
  const int64_t longest = std::ranges::max(AllAxes(std::ssize(extents)), {}, [&](int64_t i) {
    return direction[i] > 0 ? extents[i] : -1;
  });
  const int64_t place = (extents[longest] - 1) / (direction[longest] * stride_) % count;
  std::vector<std::vector<Shape>> others;
  for (int64_t steps = -place; steps < count - place; ++steps) {
    if (steps == 0) continue;
    const auto* change = direction.begin();
    for (Shape& shape : others.emplace_back(shapes.begin(), shapes.end())) {
      for (int64_t& extent : shape.dims) extent += steps * stride_ * *change++;
    }
  }
  return others;
}

}  // namespace braze
