// How far one array is from another.
#pragma once

#include <cstdint>

#include "runtime/tensor.h"

namespace braze {

// An element's error is relative to its expected magnitude plus the array's typical one, and at
// most 1. Unequal integers, and NaN or infinity on one side alone, have the error 1.
struct Difference {
  double largest = 0;
  double mean = 0;
  // Where the largest is, as Tensor::number counts.
  int64_t worst = 0;
};

// The two have one shape.
Difference Measure(const Tensor& actual, const Tensor& expected);

// Whether it is a float array with no finite element.
bool IsAllSpecial(const Tensor& tensor);

}  // namespace braze
