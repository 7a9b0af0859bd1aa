#include "runtime/plan.h"

#include <algorithm>

#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze {

absl::Status BuildRoutines(Steps& steps, const CustomCallResolver& resolve, Routines& routines) {
  for (Step& step : steps) {
    if (auto* call = std::get_if<CallStep>(&step)) {
      auto routine = call->blueprint.Build(resolve);
      if (!routine.ok()) return At(call->origin, routine.status());
      routines.push_back(call->routine = *std::move(routine));
    } else if (auto* loop = std::get_if<LoopStep>(&step)) {
      BRAZE_RETURN_IF_ERROR(BuildRoutines(loop->condition, resolve, routines));
      BRAZE_RETURN_IF_ERROR(BuildRoutines(loop->body, resolve, routines));
    } else {
      for (Steps& branch : std::get<BranchStep>(step).branches) {
        BRAZE_RETURN_IF_ERROR(BuildRoutines(branch, resolve, routines));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status PrepareRoutines(const Routines& routines, int threads) {
  std::vector<absl::Status> statuses(routines.size());
  ParallelFor(std::min(threads, DefaultThreadCount()), std::ssize(routines),
              [&](int64_t i, int) { statuses[i] = routines[i]->Prepare(); });
  for (const absl::Status& status : statuses) BRAZE_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

}  // namespace braze
