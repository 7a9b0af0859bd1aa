// The commands and their flags. Only cli.cc includes CLI11, which is slow to compile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "api/cli/job.h"
#include "api/inspect/formats.h"

namespace braze::cli {

struct RunFlags {
  std::string output;
  std::string expect;
  double tolerance = 1e-4;
  bool json = false;
};
absl::Status RunCommand(const Job& job, const RunFlags& flags);

absl::Status CompileCommand(const Job& job, const std::string& model, const std::string& output);

struct OptFlags {
  // Empty for the whole pipeline.
  std::vector<std::string> passes;
};
absl::Status OptCommand(const Job& job, const OptFlags& flags);

struct BenchFlags {
  double seconds = 1;
  bool json = false;
};
absl::Status BenchCommand(const Job& job, const BenchFlags& flags);

struct ReportFlags {
  bool json = false;
  // Files to write.
  std::string html, dot, trace;
  double seconds = 1;
  size_t top = kUsualRows;
};
absl::Status ExplainCommand(const Job& job, const ReportFlags& flags);
absl::Status ProfileCommand(const Job& job, const ReportFlags& flags);

struct CheckFlags {
  std::string reference;
  std::optional<double> tolerance;
  bool json = false;
};
absl::Status CheckCommand(const Job& job, const CheckFlags& flags);

}  // namespace braze::cli
