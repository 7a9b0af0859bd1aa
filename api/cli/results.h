// Shows results to people, and compares them with expected ones.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "runtime/tensor.h"

namespace braze::cli {

// One line: the shape and the first elements, and for a longer array its range and mean.
std::string Summarize(const Tensor& tensor);

// Gives the largest difference, relative to the largest finite magnitude in `expected`, or an error
// that shows the worst element if that is above `tolerance`. Integers, booleans, NaN and infinities
// must match exactly.
absl::StatusOr<double> Compare(const Tensor& actual, const Tensor& expected, double tolerance);

// "at [0,3] expected 1 but got 2".
std::string DescribeMismatch(const Tensor& actual, const Tensor& expected, int64_t index);

}  // namespace braze::cli
