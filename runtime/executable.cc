#include "runtime/executable.h"

#include <utility>

#include "runtime/execution_context.h"
#include "runtime/status.h"

namespace braze {

Executable::Executable(Plan plan) : plan_(std::move(plan)) {}

Executable::~Executable() = default;

absl::Status Executable::Check(absl::Span<const Tensor> arguments,
                               absl::Span<const Tensor> results) const {
  if (arguments.size() != plan_.parameters.size()) {
    return InvalidArgument("the model takes ", plan_.parameters.size(), " inputs, but got ",
                           arguments.size());
  }
  if (results.size() != plan_.results.size()) {
    return InvalidArgument("the model gives ", plan_.results.size(), " results, but got room for ",
                           results.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = plan_.parameters[i];
    if (arguments[i].has_storage() && arguments[i].shape() == parameter.shape) continue;
    return InvalidArgument(
        "parameter ", i, " (", parameter.name, ") must be ", parameter.shape, ", but got ",
        arguments[i].has_storage() ? arguments[i].shape().ToString() : "nothing");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].has_storage() && results[i].shape() != plan_.results[i].shape) {
      return InvalidArgument("result ", i, " is ", plan_.results[i].shape, ", but got room for ",
                             results[i].shape());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<ExecutionContext>> Executable::TakeContext() const {
  {
    const std::lock_guard lock(mutex_);
    if (!idle_contexts_.empty()) {
      std::unique_ptr<ExecutionContext> context = std::move(idle_contexts_.back());
      idle_contexts_.pop_back();
      return context;
    }
  }
  return ExecutionContext::Create(plan_);
}

absl::Status Executable::Run(absl::Span<const Tensor> arguments, absl::Span<Tensor> results,
                             const RunOptions& options) const {
  BRAZE_RETURN_IF_ERROR(Check(arguments, results));
  if (plan_.guard) BRAZE_RETURN_IF_ERROR(plan_.guard());
  absl::InlinedVector<std::pair<Tensor, int>, 1> copy_outs;
  for (size_t i = 0; i < results.size(); ++i) {
    const Result& result = plan_.results[i];
    if (result.donor) {
      if (results[i].has_storage()) copy_outs.emplace_back(results[i], i);
      results[i] = arguments[*result.donor].Reinterpret(result.shape);
    } else if (!results[i].has_storage()) {
      BRAZE_ASSIGN_OR_RETURN(auto storage, Storage::Allocate(result.shape.bytes()));
      results[i] = Tensor(result.shape, std::move(storage));
    }
  }
  BRAZE_ASSIGN_OR_RETURN(std::unique_ptr<ExecutionContext> context, TakeContext());
  BRAZE_RETURN_IF_ERROR(context->Run(arguments, results, options));
  if (plan_.guard) BRAZE_RETURN_IF_ERROR(plan_.guard());
  for (auto& [given, i] : copy_outs) {
    std::copy_n(results[i].data(), given.shape().bytes(), given.data());
    results[i] = std::move(given);
  }
  const std::lock_guard lock(mutex_);
  idle_contexts_.push_back(std::move(context));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Executable::Run(absl::Span<const Tensor> arguments) const {
  std::vector<Tensor> results(plan_.results.size());
  BRAZE_RETURN_IF_ERROR(Run(arguments, absl::MakeSpan(results)));
  return results;
}

absl::StatusOr<std::vector<Tensor>> Executable::CopyDonated(
    absl::Span<const Tensor> arguments) const {
  std::vector<Tensor> copies(arguments.begin(), arguments.end());
  for (size_t i = 0; i < std::min(copies.size(), plan_.parameters.size()); ++i) {
    if (!plan_.parameters[i].donated) continue;
    BRAZE_ASSIGN_OR_RETURN(copies[i], Tensor::CopyOf(arguments[i].shape(), arguments[i].data()));
  }
  return copies;
}

}  // namespace braze
