#include <algorithm>
#include <cstdio>
#include <optional>

#include "absl/strings/str_format.h"
#include "api/cli/commands.h"
#include "api/cli/results.h"
#include "api/npy/npy.h"
#include "compiler/report/report.h"
#include "nlohmann/json.hpp"
#include "runtime/status.h"

namespace braze::cli {
namespace {

// Arrays go by the results' names or by "arr_N" where the file has those, and else by their order.
absl::StatusOr<std::vector<NpyArray>> ReadExpected(const std::string& path,
                                                   absl::Span<const ModelParameter> results) {
  BRAZE_ASSIGN_OR_RETURN(std::vector<NpyArray> arrays, ReadArrays(path));
  const auto positional = [](const NpyArray& array) { return array.name.starts_with("arr_"); };
  if (std::ranges::all_of(arrays, positional)) {
    std::ranges::sort(arrays, {}, [](const NpyArray& array) {
      return std::pair(array.name.size(), std::string_view(array.name));
    });
  }
  const auto position = [&](const NpyArray& array) {
    return std::ranges::find(results, array.name, &ModelParameter::name);
  };
  if (std::ranges::count(arrays, results.end(), position) == 0)
    std::ranges::sort(arrays, {}, position);
  return arrays;
}

// Gives the largest error.
absl::StatusOr<double> Expect(absl::Span<const Tensor> results, absl::Span<const NpyArray> expected,
                              const RunFlags& flags) {
  if (results.size() != expected.size()) {
    return InvalidArgument(flags.expect, " holds ", expected.size(), " arrays but the model has ",
                           results.size(), " results");
  }
  double largest_error = 0;
  int mismatches = 0;
  std::string details;
  for (size_t i = 0; i < results.size(); ++i) {
    const absl::StatusOr<Tensor> wanted = expected[i].As(results[i].type());
    const absl::StatusOr<double> error =
        wanted.ok() ? Compare(results[i], *wanted, flags.tolerance) : wanted.status();
    if (error.ok()) {
      largest_error = std::max(largest_error, *error);
    } else {
      ++mismatches;
      absl::StrAppend(&details, "\n  result ", i, ": ", error.status().message());
    }
  }
  if (mismatches > 0) {
    return InvalidArgument(mismatches, " of ", results.size(), " results differ from ",
                           flags.expect, details);
  }
  return largest_error;
}

void PrintText(absl::Span<const Tensor> results, absl::Span<const ModelParameter> declared) {
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string name =
        declared.empty() ? "" : absl::StrCat(" (", Printable(declared[i].name), ")");
    absl::PrintF("result %d%s: %s\n", i, name, Summarize(results[i]));
  }
}

void PrintJson(absl::Span<const Tensor> results, absl::Span<const ModelParameter> declared,
               const std::optional<absl::StatusOr<double>>& error) {
  nlohmann::ordered_json report = {{"results", nlohmann::ordered_json::array()}};
  for (size_t i = 0; i < results.size(); ++i) {
    report["results"].push_back(
        {{"name", declared.empty() ? PositionalName(i) : Printable(declared[i].name)},
         {"type", Name(results[i].type())},
         {"dims", std::vector(results[i].shape().dims.begin(), results[i].shape().dims.end())},
         {"summary", Summarize(results[i])}});
  }
  if (error) report["matches"] = error->ok();
  if (error && error->ok()) report["largest_error"] = **error;
  absl::PrintF("%s\n", report.dump(2));
}

}  // namespace

absl::Status RunCommand(const Job& job, const RunFlags& flags) {
  const std::vector<ModelParameter> declared = job.program->model().Describe().results;
  std::vector<NpyArray> expected;
  if (!flags.expect.empty()) {
    BRAZE_ASSIGN_OR_RETURN(expected, ReadExpected(flags.expect, declared));
  }
  BRAZE_RETURN_IF_ERROR(job.Compile().status());
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, job.Arguments());
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> results, job.program->Run(arguments));
  // All processes have all results, and the first reports them.
  if (job.program->options().compile.process != 0) return absl::OkStatus();
  if (!flags.output.empty()) BRAZE_RETURN_IF_ERROR(WriteArrays(flags.output, results));
  std::optional<absl::StatusOr<double>> error;
  if (!flags.expect.empty()) error = Expect(results, expected, flags);
  if (flags.json) {
    PrintJson(results, declared, error);
  } else {
    PrintText(results, declared);
    if (error && error->ok()) {
      absl::PrintF("results match %s: largest error %.3g, tolerance %g\n", flags.expect, **error,
                   flags.tolerance);
    }
  }
  return error ? error->status() : absl::OkStatus();
}

}  // namespace braze::cli
