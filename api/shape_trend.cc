#include "api/shape_trend.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace braze {

std::vector<std::vector<Shape>> ShapeTrend::Follow(absl::Span<const Shape> shapes, int count) {
  Dims extents;
  for (const Shape& shape : shapes)
    extents.insert(extents.end(), shape.dims.begin(), shape.dims.end());
  const std::scoped_lock lock(mutex_);
  last_.resize(extents.size());
  Dims step(extents.size());
  std::ranges::transform(extents, last_, step.begin(), std::minus());
  last_ = std::move(extents);
  const bool continues = std::exchange(step_, step) == step &&
                         std::ranges::all_of(step, [](int64_t more) { return more >= 0; }) &&
                         std::ranges::any_of(step, [](int64_t more) { return more > 0; });
  std::vector<std::vector<Shape>> next(continues ? count : 0, {shapes.begin(), shapes.end()});
  for (std::vector<Shape>& each : next) {
    size_t i = 0;
    for (Shape& shape : each) {
      for (int64_t& extent : shape.dims) {
        extent = last_[i] += step[i];
        ++i;
      }
    }
  }
  return next;
}

}  // namespace braze
