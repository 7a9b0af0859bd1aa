// All that one run of an executable changes: the arena, the scratch memory, the routines' states
// and the table of buffer addresses.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/plan.h"
#include "runtime/workspace.h"

namespace braze {

class ExecutionContext {
 public:
  static absl::StatusOr<std::unique_ptr<ExecutionContext>> Create(const Plan& plan);

  explicit ExecutionContext(const Plan& plan) : plan_(plan) {}

  // The tensors fit the plan. After an error the context is fit for nothing.
  absl::Status Run(absl::Span<const Tensor> arguments, absl::Span<const Tensor> results,
                   const RunOptions& options);

  // Where a parameter or a result lies, and in which storage if that is an argument's.
  struct Place {
    void* address = nullptr;
    Storage* source = nullptr;
  };

  // The same in stages. Resume runs steps until the plan ends or a routine gives Pause().
  absl::Status Start(absl::FunctionRef<Place(const Buffer&)> locate, const RunOptions& options);
  absl::Status Resume();

 private:
  // Mirrors a Step.
  struct StepState {
    // As a Timeline counts.
    int number = 0;
    std::unique_ptr<RoutineState> routine;
    std::vector<std::vector<StepState>> regions;
    // For a loop, where the slots of its swaps were when it started.
    mutable std::vector<std::pair<Slot, void*>> homes;
    // For a loop, the storages that stand in for those of its weights while it runs.
    struct StandIn {
      Slot slot;
      Storage* original;
      std::shared_ptr<Storage> storage;
    };
    mutable std::vector<StandIn> stand_ins;
  };
  using States = std::vector<StepState>;

  absl::Status PlaceFixedBuffers();
  absl::Status PlaceArena();
  States MakeStates(const Steps& steps);
  absl::Status RunSteps(const Steps& steps, const States& states);
  absl::Status TimeSteps(const Steps& steps, const States& states);
  absl::Status RunStep(const Step& step, const StepState& state);
  absl::Status RunStep(const CallStep& step, const StepState& state);
  absl::Status RunStep(const LoopStep& step, const StepState& state);
  absl::Status RunStep(const BranchStep& step, const StepState& state);
  int64_t Recall();
  absl::Status Remember(absl::Status status, int64_t position);
  void EnterLoop(const LoopStep& step, const StepState& state);
  void LeaveLoop(const StepState& loop);

  const Plan& plan_;
  std::unique_ptr<WorkspaceClaim> workspace_;
  std::byte* arena_ = nullptr;
  std::vector<std::shared_ptr<Storage>> guarded_;
  // By slot.
  std::vector<void*> addresses_;
  std::vector<Storage*> sources_;
  // The slots of parameters and results, which each run sets.
  std::vector<Slot> external_slots_;
  States states_;
  int step_count_ = 0;
  // How far a paused run has got in each list of steps, loop and branch, innermost first.
  std::vector<int64_t> trail_;
  // The current call's.
  std::vector<void*> call_buffers_;
  std::vector<Storage*> call_sources_;
  std::byte* scratch_ = nullptr;
  int64_t scratch_stride_ = 0;
  const RunOptions* options_ = nullptr;
};

}  // namespace braze
