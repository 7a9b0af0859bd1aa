// What the planner needs to know about a fusion: how it can be cut into rows, and what it costs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace braze {

struct OperandUse {
  // With the operand and the fusion's domain both cut into this many equal rows, or any divisor
  // of it, each row reads only its counterpart.
  int64_t alignment = 1;
  // Whether each element reads only its counterpart.
  bool is_elementwise = false;
};

struct FusionProfile {
  // The axes along which the work can be cut.
  Dims domain;
  // The most rows into which it can be cut along with other fusions.
  int64_t alignment = 1;
  // As OperandUse::alignment. It is less for an update of one slab of its target.
  int64_t result_alignment = 1;
  std::vector<OperandUse> operands;
  // No reduction, and nothing in place.
  bool is_simple = true;
  bool multiplies_matrices = false;
  // See ProfileAccumulation.
  bool accumulates = false;
  // On one core.
  double nanoseconds = 0;
  // Roughly, the instructions for one vector.
  int64_t code_size = 0;
};

FusionProfile ProfileFusion(const Node& fusion);
FusionProfile ProfileCopy(const Shape& shape);

// Whether these are the terms of a product of matrices, which reads both many times.
bool IsOuterProduct(Value terms);

// The root of a fusion, if it is a sum from zero over adjacent axes, which tiles can take in parts.
const Node* AccumulableSum(const Graph& region);
// The axes of that sum's terms, up to the last that is summed.
Dims TermDomain(const Node& sum);
// Of such a fusion, cut along those axes. Its result has a row for each separate sum.
std::optional<FusionProfile> ProfileAccumulation(const Node& fusion);

// An axis of a scatter's updates along which different positions never touch the same element.
std::optional<int64_t> IndependentScatterAxis(const Node& scatter);

double EstimatedTrips(const Node& loop);

}  // namespace braze
