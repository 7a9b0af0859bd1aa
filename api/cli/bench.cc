#include <algorithm>
#include <chrono>
#include <cstring>

#include "absl/strings/str_format.h"
#include "api/cli/commands.h"
#include "api/cli/replicas.h"
#include "nlohmann/json.hpp"
#include "runtime/onednn/library.h"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

constexpr size_t kFewestCalls = 5;
constexpr size_t kMostCalls = 1'000'000;

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A call overwrites its donated arguments, so it gets copies, made before the clock starts.
absl::StatusOr<double> TimeCall(const Program& program, const Executable* executable,
                                std::vector<Tensor> arguments) {
  if (executable != nullptr) {
    BRAZE_ASSIGN_OR_RETURN(arguments, executable->CopyDonated(arguments));
  }
  const Stopwatch stopwatch;
  const absl::StatusOr<std::vector<Tensor>> results =
      executable != nullptr ? executable->Run(arguments) : program.Run(arguments);
  const double milliseconds = stopwatch.milliseconds();
  if (!results.ok()) return results.status();
  return milliseconds;
}

// Times are in milliseconds.
struct Measurement {
  double read = 0;
  double compile = 0;
  // Whether `compile` only linked the code of a saved model.
  bool saved_code = false;
  double first_call = 0;
  // Ascending.
  std::vector<double> calls;
  int threads = 0;
  int64_t arena_bytes = 0;
  PrimitiveCacheCounts cache;

  double Percentile(int percent) const { return calls[((calls.size() - 1) * percent + 50) / 100]; }
};

absl::StatusOr<Measurement> Measure(const Job& job, double seconds) {
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> arguments, job.Arguments());
  const Progress progress("timing");
  const Stopwatch compiling;
  BRAZE_ASSIGN_OR_RETURN(const auto executable, job.Compile());
  Measurement m{.read = job.read_milliseconds,
                .compile = compiling.milliseconds(),
                .saved_code = job.HasSavedCode(),
                .threads = job.program->options().compile.threads,
                .arena_bytes = executable != nullptr ? executable->plan().arena_bytes : 0};
  BRAZE_ASSIGN_OR_RETURN(m.first_call, TimeCall(*job.program, executable.get(), arguments));
  for (const Stopwatch running;;) {
    const bool wants_more =
        m.calls.size() < kFewestCalls ||
        (m.calls.size() < kMostCalls && running.milliseconds() < 1000 * seconds);
    BRAZE_ASSIGN_OR_RETURN(const bool goes_on, AgreeOn(wants_more, job.program->options().compile));
    if (!goes_on) break;
    BRAZE_ASSIGN_OR_RETURN(m.calls.emplace_back(),
                           TimeCall(*job.program, executable.get(), arguments));
  }
  std::ranges::sort(m.calls);
  m.cache = GetPrimitiveCacheCounts();
  return m;
}

std::string Duration(double milliseconds) {
  if (milliseconds < 1) return absl::StrFormat("%.4g us", milliseconds * 1000);
  if (milliseconds < 1000) return absl::StrFormat("%.4g ms", milliseconds);
  return absl::StrFormat("%.4g s", milliseconds / 1000);
}

void PrintTable(const Measurement& m) {
  absl::PrintF("read        %s\n", Duration(m.read));
  absl::PrintF("%-12s%s\n", m.saved_code ? "link" : "compile", Duration(m.compile));
  absl::PrintF("first call  %s\n", Duration(m.first_call));
  absl::PrintF("median      %s over %d calls\n", Duration(m.Percentile(50)), m.calls.size());
  absl::PrintF("spread      min %s, p10 %s, p90 %s, max %s\n", Duration(m.Percentile(0)),
               Duration(m.Percentile(10)), Duration(m.Percentile(90)), Duration(m.Percentile(100)));
  absl::PrintF("threads     %d\n", m.threads);
  absl::PrintF("arena       %d bytes\n", m.arena_bytes);
  absl::PrintF("primitives  %d cached: %d hits, %d misses, %d evictions\n", m.cache.size,
               m.cache.hits, m.cache.misses, m.cache.evictions);
}

void PrintJson(const Measurement& m) {
  const nlohmann::ordered_json report = {
      {"read_ms", m.read},
      {"compile_ms", m.compile},
      {"saved_code", m.saved_code},
      {"first_call_ms", m.first_call},
      {"median_ms", m.Percentile(50)},
      {"min_ms", m.Percentile(0)},
      {"p10_ms", m.Percentile(10)},
      {"p90_ms", m.Percentile(90)},
      {"max_ms", m.Percentile(100)},
      {"calls", m.calls.size()},
      {"threads", m.threads},
      {"arena_bytes", m.arena_bytes},
      {"primitive_cache",
       {{"size", m.cache.size},
        {"hits", m.cache.hits},
        {"misses", m.cache.misses},
        {"evictions", m.cache.evictions}}},
  };
  absl::PrintF("%s\n", report.dump(2));
}

}  // namespace

absl::Status BenchCommand(const Job& job, const BenchFlags& flags) {
  BRAZE_ASSIGN_OR_RETURN(const Measurement measurement, Measure(job, flags.seconds));
  if (job.program->options().compile.process != 0) return absl::OkStatus();
  (flags.json ? PrintJson : PrintTable)(measurement);
  return absl::OkStatus();
}

}  // namespace braze::cli
