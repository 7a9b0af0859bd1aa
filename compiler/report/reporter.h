// Watches one compilation and writes its report.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/plan/task.h"
#include "compiler/report/remarks.h"
#include "compiler/report/report.h"
#include "compiler/report/sources.h"
#include "runtime/plan.h"

namespace braze {

class Reporter {
 public:
  explicit Reporter(std::string_view name) { report_.name = Printable(name); }

  // Gives the module to compile in place of `module`. It differs in its origins alone.
  absl::StatusOr<Module> Start(Module module);
  // For the passes.
  Remarks* remarks() { return &remarks_; }
  // The plan's steps were made from `main`, one for each task.
  Report Finish(const Sequence& main, const Plan& plan);

 private:
  Sources sources_;
  Remarks remarks_;
  Report report_;
};

// The parts of Finish, in order.

// Fills in the steps, each with the ops that its nodes stand for.
void ListSteps(const Sequence& main, const Plan& plan, const Sources& sources, Report& report);
// Adds the ops that no node is left to show, and says which adds were not fused and why.
void TraceOps(const Remarks& remarks, const Sources& sources, Report& report);

}  // namespace braze
