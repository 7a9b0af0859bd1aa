#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/inspect/formats.h"
#include "api/inspect/wording.h"

namespace braze {
namespace {

constexpr size_t kMostGroups = 12;

using Row = std::vector<std::string>;

// The first `numbers` columns are set to the right.
std::string Align(const std::vector<Row>& rows, size_t numbers) {
  std::vector<int> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppendFormat(&line, "%*s  ", i < numbers ? widths[i] : -widths[i], row[i]);
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string Percent(double part, double whole) {
  return absl::StrFormat("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

std::string Calls(double calls) {
  return absl::StrFormat("%.*f", calls == std::floor(calls) ? 0 : 1, calls);
}

std::string Billions(double amount, const StepTime& time) {
  if (amount == 0 || time.median == 0 || time.work.is_lower_bound) return "-";
  const double rate = amount / time.median / 1e9;
  return absl::StrFormat("%.*f", rate < 10 ? 1 : 0, rate);
}

std::string Limit(const StepTime& time) {
  const std::optional<double> share = time.ShareOfLimit();
  if (!share) return "-";
  return absl::StrFormat("%.0f%% %s", 100 * *share, time.is_memory_bound ? "mem" : "fma");
}

Row Figures(const StepTime& time, double total) {
  return {Duration(time.total),
          Percent(time.total, total),
          Calls(time.calls),
          Duration(time.median),
          Billions(time.work.flops, time),
          Billions(time.work.bytes, time),
          Limit(time)};
}

Row Headings(const Row& more) {
  Row row = {"time", "share", "calls", "median", "GFLOP/s", "GB/s", "of limit"};
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

struct Entry {
  const ProgramProfile* program;
  size_t id;

  const StepReport& step() const { return program->report().steps[id]; }
  const StepTime& time() const { return program->steps[id]; }
};

std::string Header(const Profile& profile) {
  const MachineLimits& limits = *profile.limits;
  const std::string subject = profile.programs.size() == 1
                                  ? profile.programs[0].report().name
                                  : Count(std::ssize(profile.programs), "program");
  return absl::StrCat(
      subject, ": ", Duration(profile.Total()),
      profile.calls > 0 ? " a call, over " + Count(profile.calls, "call") : " in all",
      profile.between_stages > 0
          ? ", and " + Duration(profile.between_stages) + " between the stages"
          : "",
      "\nlimits of ", Count(limits.threads, "thread"), ": ", Amount(limits.flops, "FLOP/s"),
      " in f32, and from ", Amount(limits.bandwidths.begin()->second, "B/s"), " in cache to ",
      Amount(limits.bandwidths.rbegin()->second, "B/s"), " in memory\n");
}

std::string ProgramTable(const Profile& profile, size_t most) {
  std::vector<const ProgramProfile*> programs;
  for (const ProgramProfile& program : profile.programs) programs.push_back(&program);
  std::ranges::stable_sort(programs, std::greater(), [](auto* one) { return one->runs.total; });
  programs.resize(std::min(programs.size(), most));
  std::vector<Row> rows = {Headings({"program", "name"})};
  for (const ProgramProfile* program : programs) {
    Row& row = rows.emplace_back(Figures(program->runs, profile.Total()));
    row.insert(row.end(),
               {absl::StrCat(program - profile.programs.data()), program->report().name});
  }
  return Align(rows, 8);
}

std::string StepTable(const Profile& profile, const std::vector<Entry>& entries, size_t most) {
  const double total = profile.Total();
  std::vector<Row> rows = {Headings({"step", "what", "result", "source"})};
  double rest = 0;
  for (const Entry& entry : entries) {
    const StepReport& step = entry.step();
    if (rows.size() > most) {
      if (!step.has_steps()) rest += entry.time().total;
      continue;
    }
    const Report& report = entry.program->report();
    const std::string prefix = profile.programs.size() == 1
                                   ? ""
                                   : absl::StrCat(entry.program - profile.programs.data(), ".");
    Row& row = rows.emplace_back(Figures(entry.time(), total));
    std::string title = Title(report, step);
    if (step.has_steps()) {
      row[1] = "(" + row[1] + ")";
      absl::StrAppend(&title, ", with steps ", prefix, entry.id + 1, " to ", prefix, step.end - 1);
    }
    const size_t second_result = step.shape.find(", ");
    const std::string shape = second_result == std::string::npos
                                  ? step.shape
                                  : step.shape.substr(0, second_result) + ", ...";
    row.insert(row.end(),
               {absl::StrCat(prefix, entry.id), title, shape, ShortSource(report, step)});
  }
  if (entries.size() > most) {
    rows.push_back({Duration(rest), Percent(rest, total), "", "", "", "", "", "",
                    Count(std::ssize(entries) - std::ssize(rows) + 1, "more step")});
  }
  return Align(rows, 8);
}

// Steps whose key is empty are left out. One group alone would say nothing new.
std::string GroupTable(const Profile& profile, const std::vector<Entry>& entries,
                       const std::string& heading, std::string (*key)(const Entry&)) {
  std::map<std::string, std::pair<double, int>> groups;
  for (const Entry& entry : entries) {
    if (entry.step().has_steps()) continue;
    auto& [time, steps] = groups[key(entry)];
    time += entry.time().total;
    ++steps;
  }
  groups.erase("");
  if (groups.size() < 2) return "";
  std::vector<std::pair<std::string, std::pair<double, int>>> sorted(groups.begin(), groups.end());
  std::ranges::stable_sort(sorted, std::greater(), [](auto& group) { return group.second.first; });
  sorted.resize(std::min(sorted.size(), kMostGroups));
  std::vector<Row> rows = {{"time", "share", "steps", heading}};
  for (const auto& [name, sum] : sorted) {
    rows.push_back(
        {Duration(sum.first), Percent(sum.first, profile.Total()), absl::StrCat(sum.second), name});
  }
  return Align(rows, 3);
}

std::string KindOf(const Entry& entry) { return entry.step().kind; }

std::string LineOf(const Entry& entry) {
  const std::optional<int> op = entry.step().main_op;
  return op ? entry.program->report().ops[*op].origin.source : "";
}

}  // namespace

std::string ToTable(const Profile& profile, size_t rows) {
  std::vector<Entry> entries;
  for (const ProgramProfile& program : profile.programs) {
    for (size_t id = 0; id < program.steps.size(); ++id) {
      if (program.steps[id].calls > 0) entries.push_back({&program, id});
    }
  }
  std::ranges::stable_sort(entries, std::greater(), [](auto& entry) { return entry.time().total; });
  const size_t most_programs = rows == 0 ? profile.programs.size() : kMostGroups;
  return absl::StrCat(Header(profile),
                      profile.programs.size() > 1 ? ProgramTable(profile, most_programs) : "",
                      StepTable(profile, entries, rows == 0 ? entries.size() : rows),
                      GroupTable(profile, entries, "kind", KindOf),
                      GroupTable(profile, entries, "line of the main op", LineOf));
}

}  // namespace braze
