#include "api/inspect/profile.h"

#include <algorithm>
#include <utility>

#include "runtime/peak_rates.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

absl::StatusOr<MachineLimits> MeasureLimits(int threads) {
  constexpr int64_t kSmallestSet = 16 << 10;
  constexpr int64_t kLargestSet = 256 << 20;
  MachineLimits limits{threads, MeasurePeakFlops(threads, 0.05)};
  // A smaller set is never slower.
  double fastest = 0;
  for (int64_t bytes = kLargestSet; bytes >= kSmallestSet; bytes /= 4) {
    BRAZE_ASSIGN_OR_RETURN(const double rate, MeasureReadBandwidth(threads, bytes, 0.01));
    limits.bandwidths[bytes] = fastest = std::max(fastest, rate);
  }
  return limits;
}

StepTime TimeOf(const Timeline::Tally& tally, double unit) {
  return {.calls = static_cast<double>(tally.calls) / unit,
          .total = 1e-9 * static_cast<double>(tally.total) / unit,
          .median = 1e-9 * static_cast<double>(tally.Median())};
}

// Temporaries may just have been written, but weights wait for a whole run or trip.
void SetLimit(const StepReport& step, const MachineLimits& limits, StepTime& time) {
  const double arithmetic = step.work.weighted_flops / limits.flops;
  const double passing_bytes = step.work.bytes - step.lasting_bytes;
  const double memory = passing_bytes / limits.Bandwidth(passing_bytes) +
                        step.lasting_bytes / limits.Bandwidth(step.reuse_distance);
  time.work = step.work;
  time.least = std::max(arithmetic, memory);
  time.is_memory_bound = memory > arithmetic;
}

void AddPart(const StepTime& part, StepTime& whole) {
  if (part.calls == 0 || whole.calls == 0) return;
  const double times = part.calls / whole.calls;
  if (times * part.least > whole.least) whole.is_memory_bound = part.is_memory_bound;
  whole.least += times * part.least;
  whole.work.flops += times * part.work.flops;
  whole.work.weighted_flops += times * part.work.weighted_flops;
  whole.work.bytes += times * part.work.bytes;
  whole.work.is_lower_bound |= part.work.is_lower_bound;
}

}  // namespace

double MachineLimits::Bandwidth(double working_set) const {
  const auto above = bandwidths.upper_bound(static_cast<int64_t>(working_set));
  return (above == bandwidths.begin() ? above : std::prev(above))->second;
}

std::optional<double> StepTime::ShareOfLimit() const {
  if (median == 0 || least == 0 || work.is_lower_bound) return std::nullopt;
  return least / median;
}

Profile Profile::Explain(const Inspections& inspections) {
  Profile profile;
  for (const auto& inspection : inspections) profile.programs.push_back({inspection});
  return profile;
}

absl::StatusOr<Profile> Profile::Read(const Inspections& inspections, int64_t calls) {
  Profile profile{.calls = calls};
  const auto unit = static_cast<double>(std::max<int64_t>(calls, 1));
  int threads = 1;
  for (const auto& inspection : inspections) {
    Timeline::Record record = inspection->timeline->Read();
    if (record.runs.calls == 0) continue;
    ProgramProfile program{inspection, TimeOf(record.runs, unit), {}, std::move(record.events)};
    for (const Timeline::Tally& tally : record.steps) program.steps.push_back(TimeOf(tally, unit));
    profile.programs.push_back(std::move(program));
    threads = std::max(threads, inspection->report.threads);
  }
  BRAZE_ASSIGN_OR_RETURN(profile.limits, MeasureLimits(std::min(threads, DefaultThreadCount())));
  for (ProgramProfile& program : profile.programs) {
    for (int64_t id = std::ssize(program.steps) - 1; id >= 0; --id) {
      const StepReport& step = program.report().steps[id];
      if (!step.has_steps()) SetLimit(step, *profile.limits, program.steps[id]);
      AddPart(program.steps[id], step.parent ? program.steps[*step.parent] : program.runs);
    }
  }
  return profile;
}

double Profile::Total() const {
  double total = 0;
  for (const ProgramProfile& program : programs) total += program.runs.total;
  return total;
}

}  // namespace braze
