#include <cstdio>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "api/cli/commands.h"
#include "api/save.h"
#include "runtime/status.h"

namespace braze::cli {

absl::Status CompileCommand(const Job& job, const std::string& model, const std::string& output) {
  const Program& program = *job.program;
  const auto& file = program.model().file();
  if (std::error_code error; file == nullptr && std::filesystem::equivalent(model, output, error)) {
    return InvalidArgument(output, " is the model itself; name another file, such as model.braze");
  }
  const size_t frozen_before = file != nullptr ? file->portable().frozen.size() : 0;
  if (job.random && program.options().frozen.size() > frozen_before) {
    absl::FPrintF(stderr, "no inputs given: freezing random weights with seed %d\n",
                  program.options().compile.seed);
  }
  BRAZE_ASSIGN_OR_RETURN(const auto executable, job.Compile());
  if (executable == nullptr) {
    // Only a run tells the shapes of the stages.
    BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, job.Arguments());
    BRAZE_RETURN_IF_ERROR(program.Run(arguments).status());
  }
  return Save(program, output);
}

}  // namespace braze::cli
