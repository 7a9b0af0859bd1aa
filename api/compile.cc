#include "api/compile.h"

#include <utility>

#include "api/inspect/environment.h"
#include "compiler/report/reporter.h"
#include "passes/pipeline.h"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze {
namespace {

absl::StatusOr<std::shared_ptr<const Executable>> CompileInspected(const Module& module,
                                                                   CompileOptions options,
                                                                   Use use) {
  const std::string& name = options.name.empty() ? module.entry->name() : options.name;
  if (options.dump_directory.empty()) {
    BRAZE_ASSIGN_OR_RETURN(options.dump_directory, NewDumpFolder(name));
  }
  Reporter reporter(name);
  options.remarks = reporter.remarks();
  BRAZE_ASSIGN_OR_RETURN(const Module labelled, reporter.Start(module));
  BRAZE_ASSIGN_OR_RETURN(const Module optimized, RunPasses(labelled, Pipeline(), options));
  const auto inspection = std::make_shared<Inspection>(Inspection{.module = module});
  const auto finish = [&](const Sequence& main, const Plan& plan) {
    inspection->report = reporter.Finish(main, plan);
  };
  BRAZE_ASSIGN_OR_RETURN(Plan plan, MakePlan(optimized, options, finish, use));
  inspection->timeline = std::make_shared<Timeline>(inspection->report.steps.size());
  if (IsTimed(options)) plan.timeline = inspection->timeline;
  BRAZE_RETURN_IF_ERROR(Publish(inspection, options));
  return std::make_shared<const Executable>(std::move(plan));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Module& module,
                                                          const CompileOptions& options, Use use) {
  if (options.threads < 1 || options.threads > kMaxThreads) {
    return InvalidArgument("the thread count must be from 1 to ", kMaxThreads, ", not ",
                           options.threads);
  }
  if (options.isa > HostIsa())
    return InvalidArgument("this processor cannot run ", Name(options.isa));
  const Progress progress("compiling");
  if (IsInspected(options)) return CompileInspected(module, options, use);
  BRAZE_ASSIGN_OR_RETURN(const Module optimized, RunPasses(module, Pipeline(), options));
  BRAZE_ASSIGN_OR_RETURN(Plan plan, MakePlan(optimized, options, nullptr, use));
  return std::make_shared<const Executable>(std::move(plan));
}

}  // namespace braze
