#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/ties.h"
#include "compiler/ir/transform.h"
#include "compiler/ir/value_map.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/inlining.h"
#include "runtime/status.h"

namespace braze {
namespace {

bool HasBranchingCombiner(const Node& node) {
  return (node.kind() == OpKind::kReduce || node.op == Op::kScatter) &&
         std::ranges::count(node.regions[0]->nodes(), Op::kConditional, &Node::op) > 0;
}

// Each lane may take another branch, so all are computed.
std::optional<Values> SelectAmongBranches(Builder& b, const Node& node, ValueSpan operands) {
  const Graph& combiner = *node.regions[0];
  Builder flat(combiner.name());
  Values parameters;
  for (Value parameter : combiner.parameters())
    parameters.push_back(flat.Parameter(parameter.shape()));
  const Values results = flat.InlineElementwise(combiner, parameters, {});
  const absl::StatusOr<GraphPtr> built = std::move(flat).Build(results);
  b.Fail(built.status());
  if (!built.ok()) return std::nullopt;
  return b.Clone(node, operands, {*built});
}

// Generated code applies a reducer to whole vectors, so it cannot branch or loop.
absl::Status CheckScalarRegions(const Node& node) {
  for (const GraphPtr& region : node.regions) {
    for (const Node& inner : region->nodes()) {
      const bool passes_through =
          inner.op == Op::kReshape || inner.op == Op::kBroadcast || inner.op == Op::kCopy;
      const bool is_elementwise =
          inner.op == Op::kParameter || inner.op == Op::kConstant || inner.kind() == OpKind::kMap;
      if ((is_elementwise || passes_through) && inner.shape().size() == 1) continue;
      return At(node.origin ? node.origin->Where() : "",
                Unimplemented("the region of ", node.op,
                              " must be elementwise on scalars, but has ", inner.op));
    }
  }
  return absl::OkStatus();
}

class LoopFuser {
 public:
  explicit LoopFuser(const Graph& graph)
      : graph_(graph), roles_(AssignRoles(graph)), b_(graph.name()), stored_(graph) {}

  absl::StatusOr<GraphPtr> Run() && {
    for (Value parameter : graph_.parameters()) {
      b_.set_origin(parameter.node->origin);
      stored_[parameter] = b_.Clone(*parameter.node, {})[0];
    }
    for (const Node& node : graph_.nodes()) {
      if (roles_[node.id] != Role::kOutside) BRAZE_RETURN_IF_ERROR(CheckScalarRegions(node));
      if (node.op == Op::kParameter || roles_[node.id] == Role::kInline) continue;
      stored_.Set(node, roles_[node.id] == Role::kRoot ? Fuse(node) : Keep(node));
    }
    return std::move(b_).Build(std::as_const(stored_)[graph_.results()]);
  }

 private:
  // A splat that is to be overwritten is filled anew for each user, which beats copying it.
  Value Overwritable(Value value) {
    const bool is_fill = IsFreeToRecompute(*value.node) && roles_[value.node->id] == Role::kRoot;
    return is_fill ? Fuse(*value.node)[0] : stored_[value];
  }

  Values Keep(const Node& node) {
    Values operands = std::as_const(stored_)[node.operands];
    for (int result = 0; result < node.result_count(); ++result) {
      if (const std::optional<int> tied = TiedOperand(node, result))
        operands[*tied] = Overwritable(node.operands[*tied]);
    }
    return b_.Clone(node, operands);
  }

  bool IsInline(const Node& node) const {
    return roles_[node.id] == Role::kInline || IsFreeToRecompute(node);
  }

  // Operands first. The order depends on the fusion alone, not on where in the graph its members
  // stand, so the fusions of equal layers are equal and share their code.
  std::vector<const Node*> Members(const Node& root, size_t targets) const {
    std::vector<const Node*> members;
    absl::flat_hash_set<const Node*> seen;
    std::vector<std::pair<const Node*, size_t>> path = {{&root, targets}};
    while (!path.empty()) {
      const auto [node, next] = path.back();
      if (next == node->operands.size()) {
        members.push_back(node);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const Node* operand = node->operands[next].node;
      if (IsInline(*operand) && seen.insert(operand).second) path.emplace_back(operand, 0);
    }
    return members;
  }

  // A target that is updated in place has a parameter to itself, even if the update reads it too.
  Values Fuse(const Node& root) {
    const size_t targets = root.kind() == OpKind::kInPlace ? root.shapes.size() : 0;
    Builder region("fused");
    Values arguments;
    const auto pass_in = [&](Value argument) {
      arguments.push_back(argument);
      return region.Parameter(argument.shape());
    };
    absl::flat_hash_map<Value, Value> inside;
    Values results;
    for (const Node* member : Members(root, targets)) {
      Values operands;
      for (Value operand : member->operands) {
        if (member == &root && operands.size() < targets) {
          operands.push_back(pass_in(Overwritable(operand)));
          continue;
        }
        Value& known = inside[operand];
        if (!known) known = pass_in(stored_[operand]);
        operands.push_back(known);
      }
      results = region.Clone(*member, operands);
      for (Value result : member->results()) inside[result] = results[result.index];
    }
    absl::StatusOr<GraphPtr> built = std::move(region).Build(results);
    if (!built.ok()) {
      b_.Fail(built.status());
      return root.results();
    }
    b_.set_origin(root.origin);
    return b_.Add(Op::kFusion, arguments, {}, root.shapes, {*std::move(built)});
  }

  const Graph& graph_;
  std::vector<Role> roles_;
  Builder b_;
  ValueMap stored_;
};

}  // namespace

absl::StatusOr<GraphPtr> FuseLoops(const GraphPtr& graph) {
  BRAZE_ASSIGN_OR_RETURN(const GraphPtr flat,
                         TransformWhere(graph, HasBranchingCombiner, SelectAmongBranches));
  return ForEachStepGraph(flat, [](const GraphPtr& steps) { return LoopFuser(*steps).Run(); });
}

}  // namespace braze
