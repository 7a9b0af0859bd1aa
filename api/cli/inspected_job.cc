#include "api/cli/inspected_job.h"

#include <utility>

#include "runtime/status.h"

namespace braze::cli {

absl::StatusOr<InspectedJob> InspectedJob::Create(const Job& job, bool keep_arguments) {
  const auto inspections = std::make_shared<Inspections>();
  ProgramOptions options = job.program->options();
  options.compile.inspect = [=](const std::shared_ptr<Inspection>& inspection) {
    if (keep_arguments) inspection->timeline->KeepArguments();
    inspections->push_back(inspection);
  };
  Job own = job;
  BRAZE_ASSIGN_OR_RETURN(own.program, Program::Create(job.program->model(), std::move(options)));
  BRAZE_ASSIGN_OR_RETURN(auto executable, own.Compile());
  return InspectedJob{own.program, std::move(executable), inspections};
}

absl::StatusOr<std::vector<Tensor>> InspectedJob::Call(absl::Span<const Tensor> arguments) const {
  if (executable == nullptr) return program->Run(arguments);
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> copies, executable->CopyDonated(arguments));
  return executable->Run(copies);
}

}  // namespace braze::cli
