#include "api/cli/results.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/element_bits.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

constexpr int64_t kMostShownWhole = 8;
constexpr int64_t kShownOfLongArray = 4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::complex<double> Element(const Tensor& tensor, int64_t index) {
  if (tensor.type() == ElementType::kF32) return reinterpret_cast<float*>(tensor.data())[index];
  if (!IsComplex(tensor.type())) return tensor.number(index);
  return {tensor.number(2 * index), tensor.number(2 * index + 1)};
}

double Magnitude(std::complex<double> z) {
  return z.imag() == 0 ? std::abs(z.real()) : std::abs(z);
}

std::string Format(const Tensor& tensor, int64_t index, int digits) {
  const ElementType type = tensor.type();
  if (type == ElementType::kPred) return tensor.bits(index) != 0 ? "true" : "false";
  if (IsSigned(type)) return absl::StrCat(DecodeInteger(type, tensor.bits(index)));
  if (IsUnsigned(type)) return absl::StrCat(tensor.bits(index));
  const std::complex<double> z = Element(tensor, index);
  if (IsFloat(type)) return absl::StrFormat("%.*g", digits, z.real());
  return absl::StrFormat("%.*g%+.*gi", digits, z.real(), digits, z.imag());
}

// Complex elements count by magnitude.
std::string Statistics(const Tensor& tensor) {
  const bool complex = IsComplex(tensor.type());
  const int64_t size = tensor.shape().size();
  double least = kInfinity, greatest = -kInfinity, sum = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double value = complex ? Magnitude(Element(tensor, i)) : Element(tensor, i).real();
    if (std::isnan(value)) {
      ++nans;
    } else {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      sum += value;
    }
  }
  if (nans == size) return "all NaN";
  return absl::StrCat(complex ? "magnitude: " : "", "min ", least, ", max ", greatest, ", mean ",
                      sum / static_cast<double>(size - nans),
                      nans > 0 ? absl::StrCat(", ", nans, " NaN") : "");
}

// Zero for the same special value, and infinite where only one is special or they are unlike.
double Difference(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  return std::isfinite(actual) && std::isfinite(expected) ? actual - expected : kInfinity;
}

double Distance(const Tensor& actual, const Tensor& expected, int64_t index) {
  if (!IsFloat(RealType(actual.type()))) {
    return actual.bits(index) == expected.bits(index) ? 0 : kInfinity;
  }
  const std::complex<double> a = Element(actual, index), e = Element(expected, index);
  return Magnitude({Difference(a.real(), e.real()), Difference(a.imag(), e.imag())});
}

Dims Coordinates(int64_t index, DimSpan dims) {
  Dims coordinates = RowMajorStrides(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    coordinates[axis] = index / coordinates[axis] % dims[axis];
  }
  return coordinates;
}

}  // namespace

std::string Summarize(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.empty()) return shape.ToString();
  const bool whole = shape.size() <= kMostShownWhole;
  std::string text = shape.ToString();
  for (int64_t i = 0; i < (whole ? shape.size() : kShownOfLongArray); ++i) {
    absl::StrAppend(&text, i == 0 ? " {" : ", ", Format(tensor, i, 6));
  }
  return text + (whole ? "}" : ", ...} " + Statistics(tensor));
}

std::string DescribeMismatch(const Tensor& actual, const Tensor& expected, int64_t index) {
  const int digits = RealType(actual.type()) == ElementType::kF64 ? 17 : 9;
  return absl::StrCat("at [", absl::StrJoin(Coordinates(index, actual.shape().dims), ","),
                      "] expected ", Format(expected, index, digits), " but got ",
                      Format(actual, index, digits));
}

absl::StatusOr<double> Compare(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Shape& shape = actual.shape();
  if (shape.type == ElementType::kToken && expected.shape().empty()) return 0;
  if (shape != expected.shape()) {
    return InvalidArgument("expected ", expected.shape(), " but got ", shape);
  }
  const int64_t size = shape.size();
  double scale = 0, largest = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double magnitude = Magnitude(Element(expected, i));
    if (std::isfinite(magnitude)) scale = std::max(scale, magnitude);
    if (const double distance = Distance(actual, expected, i); distance > largest) {
      largest = distance;
      worst = i;
    }
  }
  const double error = largest / (scale > 0 ? scale : 1);
  if (error <= tolerance && std::isfinite(largest)) return error;
  return InvalidArgument(
      DescribeMismatch(actual, expected, worst),
      std::isfinite(error) ? absl::StrFormat(": error %.3g, tolerance %g", error, tolerance) : "");
}

}  // namespace braze::cli
