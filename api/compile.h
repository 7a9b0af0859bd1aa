// Compiles a module for this machine.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "compiler/plan/planner.h"
#include "runtime/executable.h"

namespace braze {

absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Module& module,
                                                          const CompileOptions& options = {},
                                                          Use use = Use::kThousandsOfRuns);

}  // namespace braze
