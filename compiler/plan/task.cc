#include "compiler/plan/task.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace braze {
namespace {

std::string Summary(const Task& task) {
  if (task.kind == Task::Kind::kCopy) return absl::StrCat(task.shape, " copy");
  std::string summary = absl::StrCat(absl::StrJoin(task.node->shapes, ", "), " ", task.node->op);
  if (task.kind != Task::Kind::kFusion) return summary;
  for (const Node& node : task.node->regions[0]->nodes()) {
    if (!node.operands.empty()) absl::StrAppend(&summary, " ", node.op);
  }
  return summary;
}

void Print(const Sequence& sequence, const std::string& indent, std::string& text) {
  for (const Task& task : sequence.tasks) {
    if (task.kind == Task::Kind::kKernel) {
      const Tiling& tiling = task.tiling;
      absl::StrAppend(&text, indent, "kernel, ", tiling.outer, " x ", tiling.span, " rows by ",
                      tiling.rows, tiling.parallel ? " in parallel\n" : "\n");
    } else {
      absl::StrAppend(&text, indent, task.shares_nest ? "+ " : "",
                      task.is_replicated ? "each: " : "", absl::StrJoin(task.results, " "),
                      task.accumulates ? " += " : " <- ", absl::StrJoin(task.operands, " "), ": ",
                      Summary(task), "\n");
    }
    for (const Sequence& region : task.regions) {
      Print(region, indent + "  ", text);
      if (!region.results.empty())
        absl::StrAppend(&text, indent, "  yield ", absl::StrJoin(region.results, " "), "\n");
    }
  }
}

void CollectWeights(const Task& task, absl::flat_hash_set<BufferId>& weights) {
  const auto* attrs =
      task.kind == Task::Kind::kCall ? std::get_if<OneDnnAttrs>(&task.node->attributes) : nullptr;
  if (attrs != nullptr && attrs->rhs.index_strides.empty()) weights.insert(task.operands[1]);
  for (const Sequence& region : task.regions) {
    for (const Task& inner : region.tasks) CollectWeights(inner, weights);
  }
}

void Rename(BufferIds& buffers, const BufferNames& names) {
  for (BufferId& buffer : buffers) {
    if (const auto found = names.find(buffer); found != names.end()) buffer = found->second;
  }
}

}  // namespace

void Rename(Task& task, const BufferNames& names) {
  Rename(task.operands, names);
  Rename(task.results, names);
  for (Sequence& region : task.regions) Rename(region, names);
}

void Rename(Sequence& sequence, const BufferNames& names) {
  Rename(sequence.results, names);
  for (Task& task : sequence.tasks) Rename(task, names);
}

// A carry's next value is another carry only if that one is later, or gets a computed value.
std::vector<size_t> MovedCarries(const Task& loop) {
  const BufferIds& next = loop.regions[1].results;
  std::vector<size_t> moved;
  for (size_t i = 0; i < next.size(); ++i) {
    if (next[i] != loop.results[i] && !loop.node->shapes[i].empty()) moved.push_back(i);
  }
  const absl::flat_hash_set<BufferId> carries(loop.results.begin(), loop.results.end());
  std::ranges::stable_partition(moved, [&](size_t i) { return carries.contains(next[i]); });
  return moved;
}

std::vector<BufferId> InvariantWeights(const Task& loop) {
  absl::flat_hash_set<BufferId> read;
  CollectWeights(loop, read);
  std::vector<BufferId> weights;
  for (size_t i = loop.results.size(); i < loop.operands.size(); ++i) {
    if (read.erase(loop.operands[i]) != 0) weights.push_back(loop.operands[i]);
  }
  return weights;
}

std::string ToString(const Sequence& sequence) {
  std::string text;
  Print(sequence, "", text);
  return text;
}

}  // namespace braze
