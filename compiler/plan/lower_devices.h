// Turns the ops that span several devices into blueprints of routines.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "runtime/blueprint.h"
#include "runtime/plan.h"

namespace braze {

// For collectives, as place-shards leaves them, and device ids.
Blueprint LowerCollective(const Node& node);

// `body` is the plan of its region.
Blueprint LowerManual(const Node& node, Plan body, const CompileOptions& options);

}  // namespace braze
