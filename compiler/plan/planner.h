// From a module that has been through all passes to a plan that is ready to run.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "runtime/plan.h"

namespace braze {

struct Sequence;

// Sees the tasks from which a plan's steps were made, and the finished plan.
using PlanObserver = std::function<void(const Sequence& main, const Plan& plan)>;

// How often a plan is expected to run. Longer code must win back the time that it takes to compile.
enum class Use : uint8_t { kThousandsOfRuns, kTensOfRuns };

absl::StatusOr<Plan> MakePlan(const Module& module, const CompileOptions& options,
                              const PlanObserver& observe = nullptr,
                              Use use = Use::kThousandsOfRuns);

}  // namespace braze
