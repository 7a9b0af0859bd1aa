// The body of a manual node is compiled as a program of its own.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

// The process of each of `count` devices.
Dims ProcessesOfDevices(int64_t count, const CompileOptions& options);
// Those of them that are in `process`.
Dims DevicesIn(DimSpan processes, int64_t process);

// The operands that the node overwrites are its donations.
Module BodyOf(const Node& manual);
// It gets its share of the threads, and a folder of its own for dumps.
CompileOptions BodyOptions(const Node& manual, CompileOptions options);

}  // namespace braze
