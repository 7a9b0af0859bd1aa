#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/inspect/formats.h"
#include "api/inspect/wording.h"

namespace braze {
namespace {

constexpr size_t kLineLength = 120;
constexpr size_t kLabelWidth = 12;

std::string Describe(const Work& work) {
  return absl::StrCat(work.is_lower_bound ? "at least " : "", Amount(work.flops, "FLOP"), ", ",
                      Amount(work.bytes, "B"));
}

// "dot h1", but "dot" where the line already has the name, or there is no text to find it in.
std::string Mention(const SourceOp& op) {
  const std::string& name = op.origin.name;
  const bool is_news = !name.empty() && !op.origin.place.empty() && name != Name(op.op) &&
                       !op.Line().ends_with(name + "'");
  return absl::StrCat(op.op, is_news ? " " : "", is_news ? name : "");
}

std::string Cite(const SourceOp& op) {
  return op.Line().empty() ? Mention(op) : absl::StrCat(Mention(op), " (", op.Line(), ")");
}

// Counts equal items, and keeps the order of first appearance.
std::vector<std::string> Condense(const std::vector<std::string>& items) {
  absl::flat_hash_map<std::string_view, int> counts;
  for (const std::string& item : items) ++counts[item];
  std::vector<std::string> condensed;
  for (const std::string& item : items) {
    const int count = std::exchange(counts[item], 0);
    if (count > 0) condensed.push_back(count == 1 ? item : absl::StrCat(item, " x", count));
  }
  return condensed;
}

class Explainer {
 public:
  Explainer(const Report& report, std::string& text) : report_(report), text_(text) {}

  void Run() {
    Summarize();
    std::vector<size_t> depths;
    for (const StepReport& step : report_.steps) {
      depths.push_back(step.parent ? depths[*step.parent] + 1 : 0);
      indent_.assign(4 * depths.back(), ' ');
      Explain(depths.size() - 1, step);
    }
    if (!report_.unfused_adds.empty()) text_ += "\nnot fused\n";
    for (const auto& [product, add, reason] : report_.unfused_adds) {
      absl::StrAppend(&text_, "  ", Cite(report_.ops[add]), " in step ", report_.ops[add].steps[0],
                      ", after ", Cite(report_.ops[product]), ":\n    ", reason, "\n");
    }
  }

 private:
  void Summarize() {
    int64_t packable = 0;
    for (const StepReport& step : report_.steps) {
      if (step.packing == StepReport::Packing::kOnceIfUnchanging) packable += step.packed_bytes;
    }
    const auto bytes = [](int64_t count) { return Amount(static_cast<double>(count), "B"); };
    const auto ops = std::ranges::count_if(
        report_.ops, [](const SourceOp& op) { return op.op != Op::kParameter; });
    absl::StrAppend(&text_, report_.name, ": ", Count(ops, "op"), " in ",
                    Count(std::ssize(report_.steps), "step"), ", on ",
                    Count(report_.threads, "thread"), "\n");
    Field("work", Describe(report_.work));
    Field("arena", bytes(report_.arena_bytes));
    Field("constants", bytes(report_.constant_bytes));
    Field("packed", absl::StrCat(bytes(report_.packed_bytes), " of weights",
                                 packable == 0 ? ""
                                               : absl::StrCat(", and ", bytes(packable),
                                                              " more if arguments are frozen")));
    if (const int64_t adds = report_.fused_adds + std::ssize(report_.unfused_adds); adds > 0) {
      Field("fused", absl::StrCat(report_.fused_adds, " of ", Count(adds, "add"),
                                  " after a matmul or a convolution"));
    }
  }

  void Explain(size_t id, const StepReport& step) {
    absl::StrAppend(&text_, "\n", indent_, "step ", id, step.parent ? " (" + step.region + ")" : "",
                    ": ", Title(report_, step), step.has_steps() ? "" : " -> " + step.shape, "\n");
    if (!step.has_steps()) {
      Field("runs", step.routine);
      Field("work", Describe(step.work));
    }
    if (!step.implementation.empty()) {
      Field("oneDNN", step.implementation);
      List("post-ops", "",
           step.post_ops.empty() ? std::vector<std::string>{"none"} : step.post_ops);
      List("epilogue", "", Condense(step.epilogue));
      List("prologue", "", Condense(step.prologue));
    }
    if (step.packed_bytes > 0) {
      Field("weights", absl::StrCat(Amount(static_cast<double>(step.packed_bytes), "B"),
                                    ", packed ", Name(step.packing)));
    }
    for (const std::string& note : step.notes) Field("note", note);
    ListSources(step);
  }

  void ListSources(const StepReport& step) {
    std::vector<std::string_view> lines;
    absl::flat_hash_map<std::string_view, std::vector<std::string>> mentions;
    for (const int id : step.ops) {
      const SourceOp& op = report_.ops[id];
      if (!mentions.contains(op.Line())) lines.push_back(op.Line());
      mentions[op.Line()].push_back(Mention(op));
    }
    std::string_view label = "source";
    for (const std::string_view line : lines) {
      List(std::exchange(label, ""), line.empty() ? "" : absl::StrCat(line, "  "),
           Condense(mentions[line]));
    }
  }

  void Field(std::string_view label, std::string_view value) {
    absl::StrAppendFormat(&text_, "%s  %-*s%s\n", indent_, kLabelWidth - 2, label, value);
  }

  void List(std::string_view label, std::string line, const std::vector<std::string>& items) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0 && indent_.size() + kLabelWidth + line.size() + items[i].size() >= kLineLength) {
        Field(std::exchange(label, ""), std::exchange(line, "    "));
      } else if (i > 0) {
        line += ' ';
      }
      absl::StrAppend(&line, items[i], i + 1 < items.size() ? "," : "");
    }
    if (!items.empty()) Field(label, line);
  }

  const Report& report_;
  std::string& text_;
  std::string indent_;
};

}  // namespace

std::string ToExplanation(const Profile& profile) {
  std::string text;
  for (const ProgramProfile& program : profile.programs) {
    if (!text.empty()) text += "\n\n";
    Explainer(program.report(), text).Run();
  }
  return text;
}

}  // namespace braze
