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

// The array that `value` rearranges, and then the nodes that lead from there to `value`.
std::vector<const Node*> ViewedThrough(Value value) {
  std::vector<const Node*> chain = {value.node};
  while (chain.size() < kLongestChain &&
         (chain.back()->op == Op::kTranspose || chain.back()->op == Op::kReshape)) {
    chain.push_back(chain.back()->operands[0].node);
  }
  std::ranges::reverse(chain);
  return chain;
}

// Which operand holds large f32 weights, if `node` multiplies one row by them and may round them.
// Such a product takes as long as reading them does. Others round them as they pack them.
std::optional<int> SideToRound(const Node& node, const CompileOptions& options) {
  if (node.op != Op::kDot) return std::nullopt;
  const auto& attrs = node.attrs<DotAttrs>();
  if (!attrs.allow_bf16 && options.precision != Precision::kBf16) return std::nullopt;
  const int64_t row =
      Product(Pick(node.operands[0].dims(), Concat(attrs.lhs_batch, attrs.lhs_contracting)));
  for (const int side : {1, 0}) {
    const Value weights = node.operands[side];
    if (node.operands[1 - side].shape().size() == row && weights.type() == ElementType::kF32 &&
        weights.shape().size() >= kLeastElements &&
        ViewedThrough(weights)[0]->op == Op::kConstant) {
      return side;
    }
  }
  return std::nullopt;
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
  for (const auto step : {&DerivedConstants::FoldGraph, &DerivedConstants::RoundWeights}) {
    const auto rewrite = [&](const GraphPtr& graph) { return (this->*step)(graph, options); };
    BRAZE_ASSIGN_OR_RETURN(module.entry, ForEachStepGraph(module.entry, rewrite));
  }
  return module;
}

std::shared_ptr<Storage> DerivedConstants::Find(const Graph& formula) const {
  for (auto [it, end] = entries_.equal_range(LargestConstant(formula).data()); it != end; ++it) {
    std::shared_ptr<Storage> result = it->second.result.lock();
    if (result != nullptr && SameStructure(*it->second.formula, formula)) return result;
  }
  return nullptr;
}

absl::StatusOr<std::vector<Tensor>> DerivedConstants::ResultsOf(
    const std::vector<GraphPtr>& formulas, const CompileOptions& options) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.result.expired(); });
  std::vector<Tensor> results(formulas.size());
  std::vector<GraphPtr> missing;
  std::vector<size_t> positions;
  for (size_t i = 0; i < formulas.size(); ++i) {
    if (const std::shared_ptr<Storage> known = Find(*formulas[i])) {
      results[i] = {formulas[i]->results()[0].shape(), known};
    } else {
      missing.push_back(formulas[i]);
      positions.push_back(i);
    }
  }
  if (missing.empty()) return results;
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> computed, Compute(missing, options));
  for (size_t i = 0; i < missing.size(); ++i) {
    const Tensor& source = LargestConstant(*missing[i]);
    ReleaseMappedPages(source.data(), source.shape().bytes());
    computed[i].storage()->set_stability(Storage::Stability::kConstant);
    results[positions[i]] = computed[i];
    entries_.emplace(source.data(), Entry{missing[i], computed[i].storage()});
  }
  return results;
}

absl::StatusOr<GraphPtr> DerivedConstants::FoldGraph(const GraphPtr& graph,
                                                     const CompileOptions& options) {
  const std::vector<const Node*> roots = FindRoots(*graph);
  if (roots.empty()) return graph;
  std::vector<GraphPtr> formulas;
  absl::flat_hash_map<const Node*, size_t> positions;
  for (const Node* root : roots) {
    positions[root] = formulas.size();
    BRAZE_ASSIGN_OR_RETURN(formulas.emplace_back(), FormulaOf(*root));
  }
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> results, ResultsOf(formulas, options));
  return TransformShallow(graph,
                          [&](Builder& b, const Node& node, ValueSpan) -> std::optional<Values> {
                            const auto root = positions.find(&node);
                            if (root == positions.end()) return std::nullopt;
                            return Values{b.Constant(results[root->second])};
                          });
}

// One matrix at a time, so that a mapped one leaves memory before the next is read.
absl::StatusOr<GraphPtr> DerivedConstants::RoundWeights(const GraphPtr& graph,
                                                        const CompileOptions& options) {
  const auto rounded = [&](const Node& constant) -> absl::StatusOr<Tensor> {
    Builder b("formula");
    const Value result = b.Convert(b.Clone(constant, {})[0], ElementType::kBF16);
    BRAZE_ASSIGN_OR_RETURN(const GraphPtr formula, std::move(b).Build({result}));
    BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> results, ResultsOf({formula}, options));
    return results[0];
  };
  const auto side_of = [&](const Node& node) { return SideToRound(node, options); };
  if (std::ranges::none_of(graph->nodes(), [&](const Node& n) { return side_of(n).has_value(); }))
    return graph;
  return TransformShallow(
      graph, [&](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        const std::optional<int> side = side_of(node);
        if (!side) return std::nullopt;
        const std::vector<const Node*> chain = ViewedThrough(node.operands[*side]);
        const absl::StatusOr<Tensor> narrow = rounded(*chain[0]);
        b.Fail(narrow.status());
        if (!narrow.ok()) return std::nullopt;
        Value weights = b.Convert(b.Constant(*narrow), ElementType::kF32);
        for (size_t i = 1; i < chain.size(); ++i) weights = b.Clone(*chain[i], {weights})[0];
        return b.Clone(node,
                       *side == 0 ? Values{weights, operands[1]} : Values{operands[0], weights});
      });
}

}  // namespace braze
