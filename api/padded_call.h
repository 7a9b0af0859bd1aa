// Runs a padded graph's executable on arrays of the original shapes.
#pragma once

#include <memory>
#include <vector>

#include "runtime/executable.h"

namespace braze {

// How a call with certain shapes goes through a padded executable. See PaddedGraph.
struct Padding {
  // As the caller sees them.
  std::vector<Shape> parameters, results;
  std::vector<Tensor> numbers;
  std::shared_ptr<const Executable> padded;
};

// An executable that copies its arguments into their padded shapes, runs the padded executable on
// them and on the numbers, and copies the results out.
std::shared_ptr<const Executable> MakePaddedCall(Padding padding);
// Null unless MakePaddedCall made it.
const Padding* PaddingOf(const Executable& executable);

}  // namespace braze
