#include "compiler/plan/kernel_signature.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "compiler/ir/queries.h"

namespace braze {

KernelSignature KernelSigner::Sign(const Task& kernel) {
  KernelSignature signature{.key = {kernel.tiling.outer, kernel.tiling.span, kernel.tiling.rows}};
  Describe(kernel.regions[0], signature);
  return signature;
}

void KernelSigner::Describe(const Sequence& sequence, KernelSignature& signature) {
  std::vector<int64_t>& key = signature.key;
  key.push_back(std::ssize(sequence.tasks));
  for (const Task& task : sequence.tasks) {
    key.insert(key.end(), {static_cast<int64_t>(task.kind), task.shares_nest, task.is_replicated,
                           task.accumulates, std::ssize(task.regions)});
    if (task.kind == Task::Kind::kCopy) {
      key.insert(key.end(), {static_cast<int64_t>(task.shape.type), task.shape.size()});
    } else {
      for (const GraphPtr& region : task.node->regions)
        key.push_back(reinterpret_cast<intptr_t>(Representative(*region)));
    }
    Describe(task.operands, signature);
    Describe(task.results, signature);
    for (const Sequence& region : task.regions) Describe(region, signature);
  }
  Describe(sequence.results, signature);
}

void KernelSigner::Describe(const BufferIds& buffers, KernelSignature& signature) const {
  signature.key.push_back(std::ssize(buffers));
  for (BufferId buffer : buffers) {
    const std::optional<int64_t> offset = scratch_.offsets[buffer];
    const auto number = std::ssize(signature.places);
    const auto [entry, is_new] = signature.places.try_emplace(
        buffer,
        codegen::KernelBuffer{offset.has_value(), offset.value_or(std::ssize(signature.table)),
                              number, scratch_.is_replicated[buffer]});
    if (is_new && !offset) signature.table.push_back(buffer);
    signature.key.insert(signature.key.end(), {entry->second.number, offset.value_or(-1)});
  }
}

const Graph* KernelSigner::Representative(const Graph& graph) {
  size_t hash = 0;
  for (const Node& node : graph.nodes()) {
    const std::optional<Tensor> splat =
        node.op == Op::kConstant ? SplatOf(node.result()) : std::nullopt;
    const auto* slice = std::get_if<SliceAttrs>(&node.attributes);
    hash = absl::HashOf(hash, node.op, node.shapes, splat ? splat->bits(0) : 0,
                        slice != nullptr ? slice->starts : Dims());
  }
  // Graphs that differ only in attributes that are not hashed are told apart up to a point.
  constexpr size_t kMostAlike = 8;
  std::vector<const Graph*>& alike = graphs_by_hash_[hash];
  const auto found =
      std::ranges::find_if(alike, [&](const Graph* other) { return SameStructure(*other, graph); });
  if (found != alike.end()) return *found;
  if (alike.size() < kMostAlike) alike.push_back(&graph);
  return &graph;
}

}  // namespace braze
