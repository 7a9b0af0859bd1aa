#include "api/inspect/difference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace braze {
namespace {

// Of real parts and imaginary parts.
int64_t Count(const Tensor& tensor) {
  return tensor.shape().empty() ? 0 : tensor.shape().bytes() / ByteWidth(RealType(tensor.type()));
}

double Number(const Tensor& tensor, int64_t index) {
  if (RealType(tensor.type()) != ElementType::kF32) return tensor.number(index);
  return reinterpret_cast<const float*>(tensor.data())[index];
}

// The median of the magnitudes that are neither zero nor special. The largest would let a mask's
// -1e30 hide every error.
double TypicalMagnitude(const Tensor& tensor) {
  constexpr int64_t kSamples = 100'000;
  std::vector<double> magnitudes;
  const int64_t count = Count(tensor);
  for (int64_t i = 0; i < count; i += (count / kSamples) | 1) {
    const double magnitude = std::abs(Number(tensor, i));
    if (magnitude > 0 && std::isfinite(magnitude)) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

double Error(double actual, double expected, double typical) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return 1;
  return std::fmin(1, std::abs(actual - expected) / (std::abs(expected) + typical));
}

}  // namespace

Difference Measure(const Tensor& actual, const Tensor& expected) {
  Difference difference;
  const int64_t count = Count(expected);
  if (count == 0 || std::memcmp(actual.data(), expected.data(), expected.shape().bytes()) == 0)
    return difference;
  const bool is_float = IsFloat(RealType(expected.type()));
  const double typical = is_float ? TypicalMagnitude(expected) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const double error = is_float ? Error(Number(actual, i), Number(expected, i), typical)
                                  : static_cast<double>(actual.bits(i) != expected.bits(i));
    difference.mean += error;
    if (error > difference.largest) difference = {error, difference.mean, i};
  }
  difference.mean /= static_cast<double>(count);
  return difference;
}

bool IsAllSpecial(const Tensor& tensor) {
  const int64_t count = IsFloat(RealType(tensor.type())) ? Count(tensor) : 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isfinite(Number(tensor, i))) return false;
  }
  return count > 0;
}

}  // namespace braze
