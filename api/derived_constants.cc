#include "api/derived_constants.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "api/compile.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "passes/simplify/simplify.h"
#include "runtime/mapped_file.h"
#include "runtime/status.h"

namespace braze {
namespace {

// Less work costs a run about as much as reading its result would.
constexpr int64_t kLeastElements = 16384;
// Keeps the search for equal formulas linear.
constexpr int kLongestChain = 64;

struct Derivation {
  // Of the constants behind a node.
  int64_t source_bytes = 0;
  int chain = 0;
  bool has_work = false;
};

// Whoever reads the result does these as it goes, when it packs weights too.
bool IsFree(const Node& node) {
  return node.op == Op::kConvert || node.kind() == OpKind::kSource ||
         (node.kind() == OpKind::kView && node.op != Op::kConcatenate);
}

std::optional<Derivation> Derive(const Node& node,
                                 const std::vector<std::optional<Derivation>>& known) {
  if (node.op == Op::kConstant)
    return Derivation{node.attrs<ConstantAttrs>().literal.shape().bytes()};
  // A few rows of a table differ from one shape to the next.
  const bool picks_rows =
      node.op == Op::kGather ||
      (node.op == Op::kSlice && 8 * node.shape().size() < node.operands[0].shape().size());
  if (picks_rows || node.op == Op::kParameter || node.kind() > OpKind::kContract ||
      node.result_count() != 1) {
    return std::nullopt;
  }
  Derivation result;
  for (const Value operand : node.operands) {
    const std::optional<Derivation>& own = known[operand.node->id];
    if (!own || own->chain == kLongestChain) return std::nullopt;
    result.source_bytes = node.op == Op::kConcatenate
                              ? std::min(result.source_bytes + own->source_bytes, kMaxArrayBytes)
                              : std::max(result.source_bytes, own->source_bytes);
    result.chain = std::max(result.chain, own->chain + 1);
    result.has_work |=
        own->has_work ||
        (!IsFree(node) && std::min(operand.shape().size(), own->source_bytes) >= kLeastElements);
  }
  return result;
}

// The last nodes that are worth computing ahead.
std::vector<const Node*> FindRoots(const Graph& graph) {
  std::vector<std::optional<Derivation>> derivations;
  for (const Node& node : graph.nodes()) derivations.push_back(Derive(node, derivations));
  std::vector<bool> read(graph.nodes().size());
  for (const Value result : graph.results()) read[result.node->id] = true;
  std::vector<const Node*> roots;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const std::optional<Derivation>& derived = derivations[node->id];
    if (derived && !read[node->id]) continue;
    if (derived && derived->has_work && !IsFree(*node) &&
        node->shape().bytes() <= derived->source_bytes) {
      roots.push_back(&*node);
      continue;
    }
    for (const Value operand : node->operands) read[operand.node->id] = true;
  }
  return roots;
}

Value CopyWithOperands(const Node& node, Builder& b,
                       absl::flat_hash_map<const Node*, Value>& copies) {
  if (const auto found = copies.find(&node); found != copies.end()) return found->second;
  Values operands;
  for (const Value operand : node.operands)
    operands.push_back(CopyWithOperands(*operand.node, b, copies));
  return copies[&node] = b.Clone(node, operands)[0];
}

absl::StatusOr<GraphPtr> FormulaOf(const Node& root) {
  Builder b("formula");
  absl::flat_hash_map<const Node*, Value> copies;
  const Value result = CopyWithOperands(root, b, copies);
  return std::move(b).Build({result});
}

const Tensor& LargestConstant(const Graph& formula) {
  const auto bytes = [](const Node& node) {
    return node.op == Op::kConstant ? node.attrs<ConstantAttrs>().literal.shape().bytes() : -1;
  };
  return std::ranges::max_element(formula.nodes(), {}, bytes)->attrs<ConstantAttrs>().literal;
}

absl::StatusOr<std::vector<Tensor>> Compute(absl::Span<const GraphPtr> formulas,
                                            CompileOptions options) {
  Builder b("derived_constants");
  Values results;
  for (const GraphPtr& formula : formulas) results.push_back(b.Inline(*formula, {})[0]);
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr all, std::move(b).Build(results));
  options.dump_directory.clear();
  options.name.clear();
  options.inspect = nullptr;
  BRAZE_ASSIGN_OR_RETURN(const auto executable, Compile({all}, options));
  return executable->Run({});
}

}  // namespace

absl::StatusOr<Module> DerivedConstants::Fold(Module module, const CompileOptions& options) {
  if (std::ranges::count(options.disabled_passes, kFoldConstants) != 0) return module;
  BRAZE_ASSIGN_OR_RETURN(module.entry, ForEachStepGraph(module.entry, [&](const GraphPtr& graph) {
                           return FoldGraph(graph, options);
                         }));
  return module;
}

std::shared_ptr<Storage> DerivedConstants::Find(const Graph& formula) const {
  for (auto [it, end] = entries_.equal_range(LargestConstant(formula).data()); it != end; ++it) {
    std::shared_ptr<Storage> result = it->second.result.lock();
    if (result != nullptr && SameStructure(*it->second.formula, formula)) return result;
  }
  return nullptr;
}

absl::StatusOr<GraphPtr> DerivedConstants::FoldGraph(const GraphPtr& graph,
                                                     const CompileOptions& options) {
  const std::vector<const Node*> roots = FindRoots(*graph);
  if (roots.empty()) return graph;
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.result.expired(); });
  std::vector<std::shared_ptr<Storage>> results(graph->nodes().size());
  std::vector<GraphPtr> missing;
  std::vector<int> missing_ids;
  for (const Node* root : roots) {
    BRAZE_ASSIGN_OR_RETURN(GraphPtr formula, FormulaOf(*root));
    if ((results[root->id] = Find(*formula)) != nullptr) continue;
    missing.push_back(std::move(formula));
    missing_ids.push_back(root->id);
  }
  if (!missing.empty()) {
    BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> computed, Compute(missing, options));
    for (size_t i = 0; i < missing.size(); ++i) {
      const Tensor& source = LargestConstant(*missing[i]);
      ReleaseMappedPages(source.data(), source.shape().bytes());
      computed[i].storage()->set_stability(Storage::Stability::kConstant);
      results[missing_ids[i]] = computed[i].storage();
      entries_.emplace(source.data(), Entry{missing[i], computed[i].storage()});
    }
  }
  return TransformShallow(graph,
                          [&](Builder& b, const Node& node, ValueSpan) -> std::optional<Values> {
                            if (results[node.id] == nullptr) return std::nullopt;
                            return Values{b.Constant({node.shape(), results[node.id]})};
                          });
}

}  // namespace braze
