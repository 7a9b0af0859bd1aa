#include "compiler/report/reporter.h"

#include <utility>

#include "runtime/status.h"

namespace braze {

absl::StatusOr<Module> Reporter::Start(Module module) {
  BRAZE_ASSIGN_OR_RETURN(module.entry, sources_.Label(*module.entry, report_.ops));
  return module;
}

Report Reporter::Finish(const Sequence& main, const Plan& plan) {
  report_.threads = plan.threads;
  report_.arena_bytes = plan.arena_bytes;
  for (const Tensor& constant : plan.constants) report_.constant_bytes += constant.shape().bytes();
  ListSteps(main, plan, sources_, report_);
  TraceOps(remarks_, sources_, report_);
  return std::move(report_);
}

}  // namespace braze
