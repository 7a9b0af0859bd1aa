#include "api/inspect/check.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "api/cli/commands.h"
#include "api/cli/results.h"
#include "api/inspect/inspected_program.h"
#include "nlohmann/json.hpp"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

using Reference = CheckOptions::Reference;

// With a mean error beyond this allowed, agreement says little.
constexpr double kLooseTolerance = 0.1;

// What is judged is the executable that `run` uses, so a saved model's own code too.
absl::StatusOr<Verdict> CheckWhole(const Job& job, const Executable& executable,
                                   absl::Span<const Tensor> arguments,
                                   const CheckOptions& options) {
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> copies, executable.CopyDonated(arguments));
  BRAZE_ASSIGN_OR_RETURN(std::vector<Tensor> actual, executable.Run(copies));
  BRAZE_ASSIGN_OR_RETURN(const Module module, job.program->Import(job.shapes));
  return Check(module, arguments, options, std::move(actual));
}

// One for each stage, on the arguments that a run gives it.
absl::StatusOr<std::vector<Verdict>> Judge(const Job& job, const CheckOptions& options) {
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, job.Arguments());
  BRAZE_ASSIGN_OR_RETURN(const auto executable, job.Compile());
  const Progress progress("checking");
  std::vector<Verdict> verdicts;
  if (executable != nullptr) {
    BRAZE_ASSIGN_OR_RETURN(verdicts.emplace_back(),
                           CheckWhole(job, *executable, arguments, options));
    return verdicts;
  }
  BRAZE_ASSIGN_OR_RETURN(const auto staged, InspectedProgram::Create(*job.program, job.shapes,
                                                                     /*keep_arguments=*/true));
  BRAZE_RETURN_IF_ERROR(staged.Call(arguments));
  Progress stages("stage", std::ssize(staged.inspections()));
  for (const auto& stage : staged.inspections()) {
    stages.Advance();
    const std::optional<std::vector<Tensor>> own = stage->timeline->arguments();
    if (!own) return absl::ResourceExhaustedError("out of memory for the arguments of a stage");
    BRAZE_ASSIGN_OR_RETURN(verdicts.emplace_back(), Check(stage->module, *own, options));
  }
  return verdicts;
}

std::string_view Caveat(const ResultCheck& result) {
  if (IsAllSpecial(result.expected)) return "no element is finite; try other inputs";
  if (result.allowed.mean > kLooseTolerance) return "this tolerance could hide a fault";
  return "";
}

void PrintText(const Verdict& verdict) {
  absl::PrintF("reference: %s\n", verdict.reference == Reference::kEvaluator
                                      ? "the evaluator"
                                      : "the program compiled with every optional pass off");
  for (size_t i = 0; i < verdict.results.size(); ++i) {
    const ResultCheck& result = verdict.results[i];
    absl::PrintF("result %d: %v %s: largest error %.2g (allowed %.2g), mean %.2g (allowed %.2g)\n",
                 i, result.expected.shape(), result.agrees() ? "agrees" : "DIFFERS",
                 result.found.largest, result.allowed.largest, result.found.mean,
                 result.allowed.mean);
    if (!result.agrees()) {
      const int64_t index = result.found.worst / (IsComplex(result.actual.type()) ? 2 : 1);
      absl::PrintF("  %s\n", DescribeMismatch(result.actual, result.expected, index));
    } else if (!Caveat(result).empty()) {
      absl::PrintF("  %s\n", Caveat(result));
    }
  }
}

void PrintJson(const std::vector<Verdict>& verdicts) {
  using Json = nlohmann::ordered_json;
  Json programs = Json::array();
  for (const Verdict& verdict : verdicts) {
    Json results = Json::array();
    for (const ResultCheck& result : verdict.results) {
      results.push_back({{"shape", result.expected.shape().ToString()},
                         {"agrees", result.agrees()},
                         {"largest_error", result.found.largest},
                         {"largest_allowed", result.allowed.largest},
                         {"mean_error", result.found.mean},
                         {"mean_allowed", result.allowed.mean},
                         {"caveat", Caveat(result)}});
    }
    programs.push_back(
        {{"reference", verdict.reference == Reference::kEvaluator ? "evaluator" : "compiled"},
         {"first_pass", verdict.culprit ? Json(Pipeline()[*verdict.culprit].name) : Json()},
         {"results", std::move(results)}});
  }
  const bool agrees = std::ranges::all_of(verdicts, &Verdict::agrees);
  absl::PrintF("%s\n", Json{{"agrees", agrees}, {"programs", std::move(programs)}}.dump(2));
}

absl::Status Blame(const Verdict& verdict) {
  if (verdict.agrees()) return absl::OkStatus();
  if (!verdict.culprit) {
    return Internal("no pass changes the result: the difference comes from the plan, the machine ",
                    "code or weights that were folded ahead");
  }
  const Pass& pass = Pipeline()[*verdict.culprit];
  return Internal("the first pass that changes the result is ", pass.name, " (",
                  *verdict.culprit + 1, " of ", Pipeline().size(), ")",
                  pass.optional ? "; --disable leaves it out" : "");
}

}  // namespace

absl::Status CheckCommand(const Job& job, const CheckFlags& flags) {
  const Reference reference = flags.reference == "evaluator"  ? Reference::kEvaluator
                              : flags.reference == "compiled" ? Reference::kCompiled
                                                              : Reference::kAuto;
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Verdict> verdicts,
                         Judge(job, {job.program->options().compile, reference, flags.tolerance}));
  absl::Status status;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const std::string stage = verdicts.size() > 1 ? absl::StrCat("stage ", i) : "";
    status.Update(At(stage, Blame(verdicts[i])));
    if (flags.json) continue;
    absl::PrintF("%s%s", stage, stage.empty() ? "" : ", ");
    PrintText(verdicts[i]);
  }
  if (flags.json) {
    PrintJson(verdicts);
  } else if (status.ok()) {
    absl::PrintF("the optimized program agrees with the unoptimized one\n");
  }
  return status;
}

}  // namespace braze::cli
