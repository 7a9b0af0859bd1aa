#include "api/inspect/inspected_program.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze {

absl::StatusOr<InspectedProgram> InspectedProgram::Create(const Program& program,
                                                          absl::Span<const Shape> shapes,
                                                          bool keep_arguments) {
  InspectedProgram own;
  ProgramOptions options = program.options();
  options.compile.inspect = [keep_arguments, all = own.inspections_](const auto& inspection) {
    if (keep_arguments) inspection->timeline->KeepArguments();
    all->push_back(inspection);
  };
  BRAZE_ASSIGN_OR_RETURN(own.program_, Program::Create(program.model(), std::move(options)));
  auto executable = own.program_->Specialize(shapes);
  if (absl::IsFailedPrecondition(executable.status())) return own;
  BRAZE_ASSIGN_OR_RETURN(own.executable_, std::move(executable));
  return own;
}

absl::Status InspectedProgram::Call(absl::Span<const Tensor> arguments,
                                    const RunOptions& options) const {
  if (runs_in_stages()) return program_->Run(arguments, options).status();
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> copies, executable_->CopyDonated(arguments));
  std::vector<Tensor> results(executable_->results().size());
  return executable_->Run(copies, absl::MakeSpan(results), options);
}

absl::StatusOr<Profile> InspectedProgram::Measure(absl::Span<const Tensor> arguments,
                                                  double seconds, const RunOptions& options) const {
  constexpr int kWarmUpCalls = 2;
  constexpr int64_t kFewestCalls = 3;
  Progress progress("profiling");
  for (int call = 0; call < kWarmUpCalls; ++call) BRAZE_RETURN_IF_ERROR(Call(arguments, options));
  for (const auto& inspection : *inspections_) inspection->timeline->Clear();
  const auto elapsed = [start = Timeline::Now()] {
    return 1e-9 * static_cast<double>(Timeline::Now() - start);
  };
  int64_t calls = 0;
  while (calls < kFewestCalls || elapsed() < seconds) {
    progress.Advance(absl::StrCat("call ", ++calls));
    if (options.interrupt) BRAZE_RETURN_IF_ERROR(options.interrupt());
    BRAZE_RETURN_IF_ERROR(Call(arguments, options));
  }
  const double whole_call = elapsed() / static_cast<double>(calls);
  progress.Advance("the machine");
  BRAZE_ASSIGN_OR_RETURN(Profile profile, Profile::Read(*inspections_, calls));
  if (runs_in_stages()) profile.between_stages = whole_call - profile.Total();
  return profile;
}

}  // namespace braze
