// Reports of compilations, joined with the times of their runs and the limits of the machine.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/report/report.h"
#include "runtime/timeline.h"

namespace braze {

using Inspections = std::vector<std::shared_ptr<const Inspection>>;

// Per second.
struct MachineLimits {
  int threads = 1;
  double flops = 0;
  // Of reading, by the size of what is read again and again.
  std::map<int64_t, double> bandwidths;

  double Bandwidth(double working_set) const;
};

// Times are in seconds.
struct StepTime {
  // In the profile's unit, and with the steps in it.
  double calls = 0;
  double total = 0;
  // Of one call. A loop's or a branch's work is the mean.
  double median = 0;
  Work work;
  // The least time in which the machine could do that work, and what sets it.
  double least = 0;
  bool is_memory_bound = false;

  std::optional<double> ShareOfLimit() const;
};

struct ProgramProfile {
  std::shared_ptr<const Inspection> inspection;
  // The rest is empty unless the profile is timed.
  StepTime runs;
  std::vector<StepTime> steps;
  std::vector<Timeline::Event> events;

  const Report& report() const { return inspection->report; }
};

struct Profile {
  // With no times.
  static Profile Explain(const Inspections& inspections);
  // Leaves out the programs that never ran. Measuring the machine takes a quarter of a second.
  static absl::StatusOr<Profile> Read(const Inspections& inspections, int64_t calls = 0);

  bool is_timed() const { return limits.has_value(); }
  // Of all programs.
  double Total() const;

  std::vector<ProgramProfile> programs;
  std::optional<MachineLimits> limits;
  // Totals are means over this many calls of a model, or sums over a whole process if it is 0.
  int64_t calls = 0;
  // What a call spends between its stages.
  double between_stages = 0;
};

}  // namespace braze
