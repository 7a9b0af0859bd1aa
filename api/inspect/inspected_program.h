// A program compiled afresh, with a report on each of its executables.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/inspect/profile.h"
#include "api/program.h"

namespace braze {

// For one thread. No call changes its arguments, donated or not.
class InspectedProgram {
 public:
  // With `keep_arguments`, each executable's timeline keeps those of its first run.
  static absl::StatusOr<InspectedProgram> Create(const Program& program,
                                                 absl::Span<const Shape> shapes,
                                                 bool keep_arguments = false);

  // Stages are compiled only as a call reaches them.
  bool runs_in_stages() const { return executable_ == nullptr; }
  const Inspections& inspections() const { return *inspections_; }

  absl::Status Call(absl::Span<const Tensor> arguments, const RunOptions& options = {}) const;
  // Times calls for `seconds`, after those that pack weights.
  absl::StatusOr<Profile> Measure(absl::Span<const Tensor> arguments, double seconds,
                                  const RunOptions& options = {}) const;

 private:
  std::shared_ptr<const Program> program_;
  std::shared_ptr<const Executable> executable_;
  std::shared_ptr<Inspections> inspections_ = std::make_shared<Inspections>();
};

}  // namespace braze
