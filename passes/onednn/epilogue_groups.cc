#include "passes/onednn/epilogue_groups.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/queries.h"
#include "runtime/cpu.h"

namespace braze {
namespace {

constexpr int kNoGroup = -1;
// Marks a view that has moved up to be ready for a group.
constexpr int kMoved = -2;

// Leaves room between the nodes' own positions for all that moves there.
constexpr int64_t kSpacing = int64_t{1} << 28;
constexpr int64_t kNever = std::numeric_limits<int64_t>::max() / 2;

// Keeps a kernel quick to compile.
constexpr size_t kMostMembers = 96;
constexpr int kDeepestView = 6;
// What it costs to store a value and load it again, in the op table's units.
int64_t CostOfStoring(const Shape& shape) { return shape.bytes() > L2CacheBytes() ? 48 : 12; }
constexpr int64_t kCostOfLoading = 3;

bool TakesEpilogue(const Node& node, Remarks* remarks) {
  if (node.op != Op::kOneDnnMatMul && node.op != Op::kOneDnnConvolution) return false;
  const auto& attrs = node.attrs<OneDnnAttrs>();
  if (attrs.pass != ConvolutionPass::kBackwardWeights)
    return node.regions.empty() && attrs.post_ops.empty();
  if (remarks != nullptr) remarks->TakesNoEpilogue(node, "it gives partial sums of a gradient");
  return false;
}

bool IsSmall(Value value) {
  return value.rank() == 0 || value.op() == Op::kBroadcast || SplatOf(value).has_value();
}

}  // namespace

EpilogueGroups::EpilogueGroups(const Graph& graph, Remarks* remarks)
    : graph_(graph),
      remarks_(remarks),
      uses_(CountUses(graph)),
      stored_(graph.value_count()),
      users_(graph.nodes().size()),
      positions_(graph.nodes().size()),
      group_of_(graph.nodes().size(), kNoGroup) {
  for (const Value result : graph.results()) stored_[result.id()] = true;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    positions_[node.id] = node.id * kSpacing;
    const OpKind kind = node.kind();
    const bool reads_memory = kind == OpKind::kView
                                  ? IsStored(node.result())
                                  : kind != OpKind::kMap && kind != OpKind::kReduce;
    for (const Value operand : node.operands) {
      users_[operand.node->id].push_back(&node);
      if (reads_memory) stored_[operand.id()] = true;
    }
  }
  // An op on two products goes to the later one, so that the earlier need not wait for it.
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (TakesEpilogue(node, remarks)) Grow(node);
  }
}

const EpilogueGroup* EpilogueGroups::GroupOf(const Node& node) const {
  return group_of_[node.id] < 0 ? nullptr : &groups_[group_of_[node.id]];
}

bool EpilogueGroups::IsExported(Value value) const {
  const EpilogueGroup* group = GroupOf(*value.node);
  return group != nullptr && std::ranges::count(group->exports, value) != 0;
}

bool EpilogueGroups::InNewestGroup(const Node& node) const {
  return group_of_[node.id] == std::ssize(groups_) - 1;
}

// For the newest group.
void EpilogueGroups::Refuse(const Node& user, std::string_view reason) const {
  if (remarks_ != nullptr) remarks_->Refused(*groups_.back().members[0], user, reason);
}

// The position from which `value` can be had, if the nodes added to `movable` move up to it.
int64_t EpilogueGroups::Latest(Value value, int depth, std::vector<const Node*>& movable) const {
  const Node& node = *value.node;
  if (InNewestGroup(node)) return kNever;
  const bool is_view = node.kind() == OpKind::kView && node.op != Op::kConcatenate;
  const bool moves = is_view || node.op == Op::kConstant || node.op == Op::kIota;
  if (!moves || depth == 0 || GroupOf(node) != nullptr) return positions_[node.id];
  movable.push_back(&node);
  int64_t latest = 0;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    latest = std::max(latest, Latest(node.operands[i], i == 0 ? depth - 1 : 0, movable));
  }
  return latest;
}

// The group takes one position: after all that it reads, and before all that reads it.
void EpilogueGroups::Grow(const Node& product) {
  EpilogueGroup& group = groups_.emplace_back();
  int64_t position = positions_[product.id];
  int64_t first_reader = kNever;
  std::vector<const Node*> views;
  std::set<int> candidates;
  const auto first_settled_user = [&](const Node& node) {
    int64_t first = kNever;
    for (const Node* user : users_[node.id]) {
      if (group_of_[user->id] != kNoGroup) first = std::min(first, positions_[user->id]);
    }
    return first;
  };
  const auto admit = [&](const Node& node) {
    first_reader = std::min(first_reader, first_settled_user(node));
    group_of_[node.id] = static_cast<int>(groups_.size()) - 1;
    group.members.push_back(&node);
    for (const Node* user : users_[node.id]) {
      if (group_of_[user->id] == kNoGroup) candidates.insert(user->id);
      if (group_of_[user->id] >= 0 && !InNewestGroup(*user))
        Refuse(*user, "reads two products, and is fused into the later one");
    }
  };

  admit(product);
  while (!candidates.empty() && group.members.size() < kMostMembers) {
    const Node& node = graph_.nodes()[candidates.extract(candidates.begin()).value()];
    const bool elementwise = (node.kind() == OpKind::kMap || node.op == Op::kReshape) &&
                             node.shape().size() == product.shape().size();
    int64_t needed = elementwise ? position : kNever;
    std::vector<const Node*> movable;
    for (const Value operand : node.operands) {
      if (!elementwise || InNewestGroup(*operand.node)) continue;
      needed = std::max(needed, Latest(operand, kDeepestView, movable) + 2);
    }
    if (needed >= std::min(first_reader, first_settled_user(node))) {
      Refuse(node, elementwise
                       ? "has an operand that is ready only after the product is first needed"
                   : node.kind() == OpKind::kReduce ? "adds up parts of the product first"
                                                    : "comes between them, and is not elementwise");
      first_reader = std::min(first_reader, positions_[node.id]);
      continue;
    }
    position = needed;
    views.insert(views.end(), movable.begin(), movable.end());
    admit(node);
  }
  for (const int id : candidates) Refuse(graph_.nodes()[id], "would make the epilogue too long");

  for (const Node* member : group.members) positions_[member->id] = position;
  for (const Node* view : views) {
    if (positions_[view->id] < position) continue;
    positions_[view->id] = position - 1;
    group_of_[view->id] = kMoved;
  }
  ChooseExports(group);
}

void EpilogueGroups::ChooseExports(EpilogueGroup& group) const {
  // A reshape is the same memory as its operand, so it passes its outside users on.
  absl::flat_hash_map<const Node*, int> inside_uses;
  for (const Node* member : std::views::reverse(group.members)) {
    if (member->op == Op::kReshape && inside_uses[member] != uses(member->result())) continue;
    for (const Value operand : member->operands) ++inside_uses[operand.node];
  }
  const int64_t cheap = CostOfStoring(group.members[0]->shape());
  // What it costs to compute each member from the exports before it.
  absl::flat_hash_map<const Node*, int64_t> costs;
  for (const Node* member : group.members) {
    int64_t cost = Info(member->op).cost;
    for (const Value operand : member->operands) {
      cost += InNewestGroup(*operand.node) ? costs[operand.node]
              : IsSmall(operand)           ? 0
                                           : kCostOfLoading;
    }
    if (member == group.members[0] || cost > cheap) cost = cheap + 1;
    const Value value = member->result();
    if (member->op != Op::kReshape && inside_uses[member] != uses(value) &&
        (IsStored(value) || cost > cheap)) {
      group.exports.push_back(value);
      cost = 0;
    } else if (member->op != Op::kReshape) {
      Refuse(*member, "costs less to compute in its readers, from a value that is stored anyway");
    }
    costs[member] = cost;
  }
}

std::vector<const Node*> EpilogueGroups::Schedule() const {
  std::vector<const Node*> nodes;
  for (const Node& node : graph_.nodes()) nodes.push_back(&node);
  std::ranges::stable_sort(nodes, {}, [&](const Node* node) { return positions_[node->id]; });
  return nodes;
}

}  // namespace braze
