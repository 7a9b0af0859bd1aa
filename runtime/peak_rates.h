// Measures what this machine can do at best on Braze's threads.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"

namespace braze {

// Each gives the best rate, per second, of short trials that take about `seconds` together.

// Of f32 fused multiply-adds, which count as two.
double MeasurePeakFlops(int threads, double seconds);

// Of reading the same `bytes` again and again, so from the nearest cache that holds them.
absl::StatusOr<double> MeasureReadBandwidth(int threads, int64_t bytes, double seconds);

}  // namespace braze
