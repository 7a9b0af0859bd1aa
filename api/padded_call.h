// Runs a padded graph's executable on arrays of the original shapes.
#pragma once

#include <memory>
#include <vector>

#include "compiler/ir/graph.h"
#include "runtime/executable.h"

namespace braze {

// An executable with the parameters and results of `original`. It copies arguments into their
// padded shapes, runs `padded` on them and on `numbers`, and copies the results out. See
// PaddedGraph.
std::shared_ptr<const Executable> MakePaddedCall(const Graph& original,
                                                 std::shared_ptr<const Executable> padded,
                                                 std::vector<Tensor> numbers);

}  // namespace braze
