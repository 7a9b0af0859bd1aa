#include "passes/padding/sightings.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace braze {
namespace {

Sighting Describe(const Node& node, uint64_t key) {
  Sighting seen{key, node.shapes.empty() ? Dims{} : node.shape().dims, OffsetsOf(node)};
  if (node.op == Op::kConstant) seen.literal = node.attrs<ConstantAttrs>().literal;
  if (node.op == Op::kCustomCall) seen.config = node.attrs<CustomCallAttrs>().site->config;
  return seen;
}

// An extent of 1 changes the nodes that an op is imported as, and each form is a run of its own.
uint64_t WithForm(uint64_t key, const Node& node) {
  if (node.shapes.empty()) return absl::HashOf(key, node.op);
  return absl::HashOf(key, node.op, node.shape().type, node.shape().rank());
}

}  // namespace

Dims OffsetsOf(const Node& node) {
  if (node.op == Op::kSlice) return node.attrs<SliceAttrs>().starts;
  if (node.op != Op::kPad) return {};
  return Concat(node.attrs<PadAttrs>().low, node.attrs<PadAttrs>().high);
}

std::vector<const Sighting*> Sightings::OfEntry(const Graph& graph, uint64_t family) {
  return Find(graph, family, true);
}

std::vector<const Sighting*> Sightings::OfRegion(const Node& owner, const Sighting& seen,
                                                 size_t region) {
  return Find(*owner.regions[region], absl::HashOf(seen.key, region), false);
}

std::vector<const Sighting*> Sightings::Find(const Graph& graph, uint64_t context, bool is_entry) {
  const std::deque<Node>& nodes = graph.nodes();
  std::vector<const Sighting*> found(nodes.size());
  absl::flat_hash_map<uint64_t, int> occurrences;
  const std::scoped_lock lock(mutex_);
  for (auto first = nodes.begin(), last = first; first != nodes.end(); first = last) {
    const Origin* origin = first->origin.get();
    const bool is_parameter = first->op == Op::kParameter;
    last = std::next(first);
    if (is_entry && origin == nullptr && first->op == Op::kConstant) continue;
    if (!is_parameter && (origin != nullptr || !is_entry)) {
      last = std::find_if(last, nodes.end(), [&](const Node& node) {
        return node.origin.get() != origin || node.op == Op::kParameter;
      });
    }
    uint64_t key = origin == nullptr ? context : absl::HashOf(context, origin->place, origin->name);
    for (auto node = first; node != last; ++node) key = WithForm(key, *node);
    key = absl::HashOf(key, occurrences[key]++);
    std::vector<Sighting>& run = runs_[key];
    if (run.empty()) {
      for (auto node = first; node != last; ++node)
        run.push_back(Describe(*node, absl::HashOf(key, run.size())));
    }
    for (int i = 0; i < std::min(std::ssize(run), last - first); ++i)
      found[first->id + i] = &run[i];
  }
  return found;
}

}  // namespace braze
