// Makes a program err as a correct compiler may, to learn how far its results can move.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// Scales each value that docs/numerics.md leaves inexact by a factor near 1. The factor is a hash
// of the value, so equal values stay equal, and zeros, infinities and NaN stay what they are, but
// in a Fourier transform.
// Trials 2k and 2k + 1 err in opposite directions.
absl::StatusOr<Module> AddRoundingNoise(Module module, int trial, Precision precision);

// The spacing of a float type's values just above 1.
double Epsilon(ElementType type);

}  // namespace braze
