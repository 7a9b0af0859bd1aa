// Which axes of a node's arrays are cut alike.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/graph.h"

namespace braze::devices {

// Consecutive axes of one array, seen as one. Arrays count through the operands and then the
// results.
struct AxisRun {
  int64_t array = 0;
  int64_t axis = 0;
  int64_t length = 1;
};

// Axes that correspond.
using Factor = absl::InlinedVector<AxisRun, 3>;

// None for control flow, and for ops that nothing is known of.
std::vector<Factor> FactorsOf(const Node& node);

}  // namespace braze::devices
