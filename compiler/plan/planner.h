// From a module that has been through all passes to a plan that is ready to run.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "runtime/plan.h"

namespace braze {

struct Sequence;

// Sees the tasks from which a plan's steps were made, and the finished plan.
using PlanObserver = std::function<void(const Sequence& main, const Plan& plan)>;

absl::StatusOr<Plan> MakePlan(const Module& module, const CompileOptions& options,
                              const PlanObserver& observe = nullptr);

}  // namespace braze
