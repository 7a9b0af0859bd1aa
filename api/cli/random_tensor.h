// Inputs for a model when the user gives none.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/tensor.h"

namespace braze::cli {

// Values on which most models behave. Integers are small, so they serve as indices and loop
// bounds: of `integer_bits` bits. Floats are uniform around zero; matrices and kernels have a
// variance of one over their fan-in, so that a deep network neither overflows nor underflows. The
// values depend on the arguments alone.
absl::StatusOr<Tensor> RandomTensor(const Shape& shape, uint64_t seed, int stream,
                                    int integer_bits);

}  // namespace braze::cli
