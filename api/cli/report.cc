// `braze explain` and `braze profile`.
#include <cstdio>

#include "api/cli/commands.h"
#include "api/inspect/formats.h"
#include "api/inspect/inspected_program.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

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

}  // namespace

absl::Status ExplainCommand(const Job& job, const ReportFlags& flags) {
  BRAZE_ASSIGN_OR_RETURN(const auto program, InspectedProgram::Create(*job.program, job.shapes));
  if (program.runs_in_stages()) {
    BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, job.Arguments());
    BRAZE_RETURN_IF_ERROR(program.Call(arguments));
  }
  return Write(Profile::Explain(program.inspections()), flags);
}

absl::Status ProfileCommand(const Job& job, const ReportFlags& flags) {
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, job.Arguments());
  BRAZE_ASSIGN_OR_RETURN(const auto program, InspectedProgram::Create(*job.program, job.shapes));
  BRAZE_ASSIGN_OR_RETURN(const Profile profile, program.Measure(arguments, flags.seconds));
  return Write(profile, flags);
}

}  // namespace braze::cli
