// `braze explain` and `braze profile`.
#include <chrono>
#include <cstdio>

#include "api/cli/commands.h"
#include "api/cli/inspected_job.h"
#include "api/inspect/formats.h"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

constexpr int kWarmUpCalls = 2;
constexpr int64_t kFewestCalls = 3;

absl::Status Write(const Profile& profile, const ReportFlags& flags) {
  for (const auto& [path, format] : {std::pair(flags.html, &ToHtml), std::pair(flags.dot, &ToDot),
                                     std::pair(flags.trace, &ToTrace)}) {
    if (!path.empty()) BRAZE_RETURN_IF_ERROR(WriteText(path, format(profile)));
  }
  const std::string text = flags.json           ? ToJson(profile)
                           : profile.is_timed() ? ToTable(profile, flags.top)
                                                : ToExplanation(profile);
  std::fputs(text.c_str(), stdout);
  return absl::OkStatus();
}

absl::StatusOr<Profile> Measure(const Job& given, double seconds) {
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, given.Arguments());
  Progress progress("profiling");
  BRAZE_ASSIGN_OR_RETURN(const InspectedJob job, InspectedJob::Create(given));
  for (int call = 0; call < kWarmUpCalls; ++call)
    BRAZE_RETURN_IF_ERROR(job.Call(arguments).status());
  for (const auto& inspection : *job.inspections) inspection->timeline->Clear();
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  int64_t calls = 0;
  for (; calls < kFewestCalls || std::chrono::steady_clock::now() < end; ++calls) {
    progress.Advance(absl::StrCat("call ", calls + 1));
    BRAZE_RETURN_IF_ERROR(job.Call(arguments).status());
  }
  progress.Advance("the machine");
  return Profile::Read(*job.inspections, calls);
}

}  // namespace

absl::Status ExplainCommand(const Job& given, const ReportFlags& flags) {
  BRAZE_ASSIGN_OR_RETURN(const InspectedJob job, InspectedJob::Create(given));
  if (job.executable == nullptr) {
    BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, given.Arguments());
    BRAZE_RETURN_IF_ERROR(job.Call(arguments).status());
  }
  return Write(Profile::Explain(*job.inspections), flags);
}

absl::Status ProfileCommand(const Job& job, const ReportFlags& flags) {
  BRAZE_ASSIGN_OR_RETURN(const Profile profile, Measure(job, flags.seconds));
  return Write(profile, flags);
}

}  // namespace braze::cli
