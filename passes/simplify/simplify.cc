#include "passes/simplify/simplify.h"

#include <algorithm>

#include "compiler/ir/transform.h"
#include "passes/rewrite/engine.h"
#include "passes/simplify/families.h"
#include "runtime/status.h"

namespace braze {
namespace rewrite {
namespace {

template <bool kFolding, bool kLoops>
const RuleSet& RulesOnce() {
  static const RuleSet* const kRules = [] {
    auto* rules = new RuleSet;
    // First, since the others would only rearrange the constants.
    if (kFolding) AddFoldingRules(*rules);
    for (auto* add : {AddBroadcastRules, AddAlgebraRules, AddConversionRules, AddSelectionRules,
                      AddViewRules, AddSliceRules, AddIndexingRules, AddAccumulationRules,
                      AddReductionRules, AddContractionRules, AddConditionalRules}) {
      add(*rules);
    }
    if (kLoops) AddLoopRules(*rules);
    if (kLoops) AddHoistingRules(*rules);
    return rules;
  }();
  return *kRules;
}

}  // namespace

const RuleSet& SimplificationRules(bool folding, bool loops) {
  if (folding) return loops ? RulesOnce<true, true>() : RulesOnce<true, false>();
  return loops ? RulesOnce<false, true>() : RulesOnce<false, false>();
}

}  // namespace rewrite

namespace {

bool Folds(const CompileOptions& options) {
  return std::ranges::count(options.disabled_passes, kFoldConstants) == 0;
}

}  // namespace

absl::StatusOr<GraphPtr> FoldConstants(const GraphPtr& graph) {
  static const rewrite::RuleSet* const kRules = [] {
    auto* rules = new rewrite::RuleSet;
    rewrite::AddFoldingRules(*rules);
    return rules;
  }();
  return rewrite::ApplyRules(graph, *kRules);
}

absl::StatusOr<GraphPtr> Simplify(const GraphPtr& graph, const CompileOptions& options) {
  return rewrite::ApplyRules(graph, rewrite::SimplificationRules(Folds(options), /*loops=*/false));
}

absl::StatusOr<GraphPtr> SimplifyLoops(const GraphPtr& graph, const CompileOptions& options) {
  const auto is_control = [](const Node& node) { return node.kind() == OpKind::kControl; };
  if (std::ranges::none_of(graph->nodes(), is_control)) return graph;
  return rewrite::ApplyRules(graph, rewrite::SimplificationRules(Folds(options), /*loops=*/true));
}

absl::StatusOr<GraphPtr> RemoveBarriers(const GraphPtr& graph) {
  return TransformWhere(
      graph, [](const Node& node) { return node.op == Op::kOptimizationBarrier; },
      [](Builder&, const Node&, ValueSpan operands) {
        return Values(operands.begin(), operands.end());
      });
}

absl::StatusOr<GraphPtr> BarriersToCopies(const GraphPtr& graph) {
  const auto copy = [](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
    if (node.op != Op::kOptimizationBarrier) return std::nullopt;
    Values copies;
    for (const Value value : operands) {
      const bool can_copy = !value.shape().empty() && !IsComplex(value.type());
      copies.push_back(can_copy ? b.Add(Op::kCopy, {value})[0] : value);
    }
    return copies;
  };
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr copied, ForEachStepGraph(graph, [&](const GraphPtr& one) {
                           return TransformShallow(one, copy);
                         }));
  return RemoveBarriers(copied);
}

}  // namespace braze
