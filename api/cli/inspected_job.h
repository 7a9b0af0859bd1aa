// A job that is compiled afresh, with a report on each of its executables.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "api/cli/job.h"
#include "api/inspect/profile.h"

namespace braze::cli {

struct InspectedJob {
  // With `keep_arguments`, each executable's timeline keeps those of its first run.
  static absl::StatusOr<InspectedJob> Create(const Job& job, bool keep_arguments = false);

  // Leaves the arguments alone, donated or not.
  absl::StatusOr<std::vector<Tensor>> Call(absl::Span<const Tensor> arguments) const;

  std::shared_ptr<const Program> program;
  // Null if the model runs in stages. Calls then compile them, and add to `inspections`.
  std::shared_ptr<const Executable> executable;
  std::shared_ptr<Inspections> inspections;
};

}  // namespace braze::cli
