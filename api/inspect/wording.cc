#include "api/inspect/wording.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace braze {
namespace {

// Three digits do not reach 1000.
constexpr double kRoundsToThousand = 999.5;

struct FileLine {
  std::string_view file;
  int64_t line = 0;
};

// Reads "file:12" or "file:12:3".
std::optional<FileLine> ParseLine(std::string_view place) {
  std::optional<FileLine> parsed;
  for (int64_t number = 0; place.find(':') != place.npos;) {
    const size_t colon = place.rfind(':');
    if (!absl::SimpleAtoi(place.substr(colon + 1), &number)) break;
    place = place.substr(0, colon);
    parsed = {place, number};
  }
  return parsed;
}

std::string Ranges(const std::set<int64_t>& lines) {
  constexpr size_t kMostRanges = 4;
  std::vector<std::string> ranges;
  for (auto line = lines.begin(); line != lines.end();) {
    if (ranges.size() == kMostRanges) return absl::StrJoin(ranges, ",") + ",...";
    const int64_t first = *line;
    int64_t last = first;
    for (++line; line != lines.end() && *line - 1 == last; ++line) last = *line;
    ranges.push_back(first == last ? absl::StrCat(first) : absl::StrCat(first, "-", last));
  }
  return absl::StrJoin(ranges, ",");
}

}  // namespace

std::string Amount(double value, std::string_view unit) {
  std::string_view prefixes = " kMGTPE";
  while (value >= kRoundsToThousand && prefixes.size() > 1) {
    value /= 1000;
    prefixes.remove_prefix(1);
  }
  return absl::StrFormat("%.3g %s%s", value, prefixes[0] == ' ' ? "" : prefixes.substr(0, 1), unit);
}

std::string Duration(double seconds) {
  if (seconds * 1e9 < kRoundsToThousand) return absl::StrFormat("%.0f ns", seconds * 1e9);
  if (seconds * 1e6 < kRoundsToThousand) return absl::StrFormat("%.3g us", seconds * 1e6);
  if (seconds * 1e3 < kRoundsToThousand) return absl::StrFormat("%.3g ms", seconds * 1e3);
  return absl::StrFormat("%.2f s", seconds);
}

std::string Count(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Title(const Report& report, const StepReport& step) {
  constexpr size_t kMostNames = 3;
  std::vector<Op> ops, views;
  std::optional<Op> laid_out;
  for (const int id : step.ops) {
    const Op op = report.ops[id].op;
    const OpKind kind = Info(op).kind;
    const bool multiplies = step.kind == "devices" || std::ranges::binary_search(step.products, id);
    if (op == Op::kWhile || op == Op::kManual || Name(op) == step.kind || step.has_steps())
      continue;
    if (kind == OpKind::kContract && (!multiplies || !step.implementation.empty())) {
      if (!multiplies) laid_out = op;
      continue;
    }
    const bool is_view = kind == OpKind::kSource || (kind == OpKind::kView && Info(op).cost == 0);
    std::vector<Op>& list = is_view ? views : ops;
    if (std::ranges::count(list, op) == 0) list.push_back(op);
  }
  if (step.kind == Name(Op::kCustomCall)) return step.routine;
  if (ops.empty() && step.kind == "kernel") {
    if (laid_out) return absl::StrCat("kernel: layout for ", *laid_out);
    ops = views;
  }
  std::ranges::stable_sort(ops, std::greater(), [](Op op) {
    return std::tuple(Info(op).kind == OpKind::kContract, Info(op).kind > OpKind::kView,
                      Info(op).cost > 4);
  });
  std::string title = step.kind;
  if (step.trips) absl::StrAppend(&title, " of ", Count(*step.trips, "trip"));
  if (ops.empty()) return title;
  const bool is_cut = ops.size() > kMostNames;
  ops.resize(std::min(ops.size(), kMostNames));
  return absl::StrCat(title, step.implementation.empty() ? ": " : " + ", absl::StrJoin(ops, ", "),
                      is_cut ? ", ..." : "");
}

std::string ShortSource(const Report& report, const StepReport& step) {
  if (!step.main_op) return "";
  const SourceOp& main = report.ops[*step.main_op];
  const std::optional<FileLine> own = ParseLine(main.Line());
  if (!own) return main.origin.name.empty() ? main.Line() : main.origin.name;
  std::set<int64_t> lines;
  for (const int op : step.ops) {
    const std::optional<FileLine> other = ParseLine(report.ops[op].Line());
    if (other && other->file == own->file) lines.insert(other->line);
  }
  return absl::StrCat(own->file.substr(own->file.rfind('/') + 1), ":", Ranges(lines));
}

std::string_view Name(StepReport::Packing packing) {
  constexpr std::string_view kNames[] = {"never", "once", "once if frozen", "on each call"};
  return kNames[static_cast<int>(packing)];
}

}  // namespace braze
