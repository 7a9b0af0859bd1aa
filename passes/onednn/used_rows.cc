#include "passes/onednn/used_rows.h"

#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/strided_view.h"
#include "compiler/ir/ties.h"
#include "compiler/ir/transform.h"
#include "passes/onednn/passes.h"

namespace braze {
namespace {

constexpr std::string_view kTarget = "braze.used_rows";

bool IsHint(const Node& node) {
  if (node.op != Op::kCustomCall) return false;
  const CallSite& site = *node.attrs<CustomCallAttrs>().site;
  return site.target == kTarget && node.operands.size() == 2 && node.operands[0].rank() > 0 &&
         node.shapes == Shapes{node.operands[0].shape()} &&
         node.operands[1].shape() == Shape{ElementType::kS32, {}};
}

// Whether the rows of its one product are those of a hint.
bool FollowsHint(const Node& node) {
  if (node.op != Op::kOneDnnMatMul) return false;
  const Value hint = Unaliased(node.operands[0]);
  const auto& attrs = node.attrs<OneDnnAttrs>();
  const StridedView& lhs = attrs.lhs;
  return IsHint(*hint.node) && IsRowMajor(lhs) && IsRowMajor(attrs.product) && lhs.offset == 0 &&
         lhs.index_strides.empty() && lhs.dims.back() == hint.dims().back() &&
         Product(DimSpan(lhs.dims).last(2)) == hint.shape().size();
}

}  // namespace

Value WithUsedRows(Builder& b, Value x, Value count) {
  const CallSite site{.target = std::string(kTarget),
                      .operands = {x.shape(), count.shape()},
                      .results = {x.shape()}};
  return b.CustomCall({x, count}, {std::make_shared<const CallSite>(site)})[0];
}

absl::StatusOr<GraphPtr> SkipUnusedRows(const GraphPtr& graph) {
  const auto wanted = [](const Node& node) { return IsHint(node) || FollowsHint(node); };
  absl::flat_hash_map<const Node*, Value> counts;
  return TransformWhere(graph, wanted, [&](Builder& b, const Node& node, ValueSpan operands) {
    if (IsHint(node)) {
      counts[&node] = operands[1];
      return std::optional(Values{operands[0]});
    }
    OneDnnAttrs attrs = node.attrs<OneDnnAttrs>();
    attrs.counts_rows = true;
    attrs.lhs.index_strides = attrs.lhs.index_limits = {0};
    Values counted(operands.begin(), operands.end());
    counted.insert(counted.begin() + 2, counts.at(Unaliased(node.operands[0]).node));
    return std::optional(b.Add(node.op, counted, std::move(attrs), node.shapes, node.regions));
  });
}

}  // namespace braze
