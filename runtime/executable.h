// A compiled program. It is immutable, and any number of threads may run it at once.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/plan.h"
#include "runtime/routine.h"
#include "runtime/tensor.h"

namespace braze {

class ExecutionContext;

class Executable {
 public:
  explicit Executable(Plan plan);
  ~Executable();

  const std::vector<Parameter>& parameters() const { return plan_.parameters; }
  const std::vector<Result>& results() const { return plan_.results; }
  const Plan& plan() const { return plan_; }

  // Writes each result into the tensor given for it, which must overlap no other, or allocates it
  // where that tensor has no storage. Donated arguments are overwritten, and a result that reuses
  // one (Result::donor) comes back in its storage.
  absl::Status Run(absl::Span<const Tensor> arguments, absl::Span<Tensor> results,
                   const RunOptions& options = {}) const;

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> arguments) const;

  // The arguments, with copies in place of those that a run would overwrite.
  absl::StatusOr<std::vector<Tensor>> CopyDonated(absl::Span<const Tensor> arguments) const;

 private:
  absl::Status Check(absl::Span<const Tensor> arguments, absl::Span<const Tensor> results) const;
  absl::StatusOr<std::unique_ptr<ExecutionContext>> TakeContext() const;

  Plan plan_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<ExecutionContext>> idle_contexts_;
};

}  // namespace braze
