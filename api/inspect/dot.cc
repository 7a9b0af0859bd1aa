#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "api/inspect/formats.h"
#include "api/inspect/wording.h"

namespace braze {
namespace {

// Graphviz expands both backslashes and HTML entities in a label, and refuses long strings.
std::string Escape(std::string_view text) {
  constexpr size_t kLongest = 1000;
  size_t length = std::min(text.size(), kLongest);
  while (length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return absl::StrReplaceAll(text.substr(0, length),
                             {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

void AppendProgram(const ProgramProfile& program, size_t number, std::string& text) {
  const Report& report = program.report();
  double slowest = 0;
  for (size_t id = 0; id < program.steps.size(); ++id) {
    if (!report.steps[id].has_steps()) slowest = std::max(slowest, program.steps[id].total);
  }
  absl::StrAppendFormat(&text, "subgraph cluster_%d {\nlabel=\"%s\"\n", number,
                        Escape(report.name));
  std::vector<int> open_ends;
  std::string edges;
  for (int id = 0; id < std::ssize(report.steps); ++id) {
    const StepReport& step = report.steps[id];
    if (step.has_steps()) {
      absl::StrAppendFormat(&text, "subgraph cluster_%d_%d {\nlabel=\"\"\n", number, id);
      open_ends.push_back(step.end);
    }
    std::string label = absl::StrCat(id, ": ", Escape(Title(report, step)), "\\n",
                                     Escape(step.shape), "\\n", Escape(ShortSource(report, step)));
    double heat = 0;
    if (slowest > 0) {
      absl::StrAppend(&label, "\\n", Duration(program.steps[id].total));
      if (!step.has_steps()) heat = std::sqrt(program.steps[id].total / slowest);
    }
    absl::StrAppendFormat(&text, "s%d_%d [label=\"%s\" fillcolor=\"0.04 %.3f 1\"]\n", number, id,
                          label, 0.8 * heat);
    for (const int input : step.inputs)
      absl::StrAppendFormat(&edges, "s%d_%d -> s%d_%d\n", number, input, number, id);
    for (; !open_ends.empty() && open_ends.back() == id + 1; open_ends.pop_back()) text += "}\n";
  }
  absl::StrAppend(&text, edges, "}\n");
}

}  // namespace

std::string ToDot(const Profile& profile) {
  std::string text =
      "digraph braze {\nfontname=\"sans-serif\"\n"
      "node [shape=box style=\"rounded,filled\" fontname=\"sans-serif\"]\n";
  for (size_t number = 0; number < profile.programs.size(); ++number)
    AppendProgram(profile.programs[number], number, text);
  return text + "}\n";
}

}  // namespace braze
