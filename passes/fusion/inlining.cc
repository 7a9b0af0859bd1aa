#include "passes/fusion/inlining.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/ties.h"
#include "passes/fusion/fusion.h"

namespace braze {
namespace {

// Storing a vector and loading it again costs about this many instructions.
constexpr int64_t kCheap = 6;
constexpr int64_t kMostDuplicatedCost = 32;
constexpr size_t kMostAccesses = 32;
// Bounds on one fusion: the emitter recurses, and LLVM's time grows faster than the code.
constexpr int kMostDepth = 200;
constexpr int64_t kMostFusionCost = 800;

// How often a fusion evaluates each element of a value.
enum class Repetition : uint8_t {
  kOnce,
  // Several of its points read the element, but the code is hoisted out of their loop.
  kHoisted,
  kRepeated,
};

struct Access {
  // The fusion's root, and the views on the way from it.
  int root;
  int path;
  Repetition repetition;
  bool operator==(const Access&) const = default;
};

// What it costs to evaluate one element of a node, with the operands that are likely inline.
struct Estimate {
  int64_t cost = 0;
  bool reads_memory = false;
  // Only indexing and conversion.
  bool is_view = true;
};

bool IsGenerated(const Node& node) {
  const OpKind kind = node.kind();
  if (kind == OpKind::kSource) return IsFreeToRecompute(node) && !node.shape().empty();
  return (kind == OpKind::kMap || kind == OpKind::kView || kind == OpKind::kReduce ||
          kind == OpKind::kInPlace) &&
         !node.shape().empty() && !IsComplex(node.shape().type);
}

bool IsAlwaysRoot(const Node& node) {
  return node.kind() == OpKind::kInPlace || node.op == Op::kCumulative || node.op == Op::kCopy;
}

bool IsSlice(const Node& node) {
  return node.op == Op::kSlice || node.op == Op::kDynamicSlice || node.op == Op::kGather;
}

Repetition RepetitionOf(const Node& node, size_t position) {
  // A loop or a call that is there only for its side effect.
  if (node.shapes.empty()) return Repetition::kOnce;
  const int64_t size = node.operands[position].shape().size();
  const int64_t own_size = node.shape().size();
  if (size == 1)
    return own_size == 1 && node.kind() != OpKind::kReduce ? Repetition::kOnce
                                                           : Repetition::kHoisted;
  bool repeats = false;
  switch (node.op) {
    case Op::kBroadcast: repeats = own_size > size; break;
    case Op::kPad: repeats = own_size > 2 * size; break;
    case Op::kConcatenate: repeats = own_size > kRegisterElements; break;
    case Op::kGather:
      if (position == 1) return Repetition::kHoisted;
      repeats = 2 * own_size > size;
      break;
    // Its loops are mostly scalar.
    case Op::kScatter: return Repetition::kHoisted;
    case Op::kReduceWindow:
      repeats = std::ranges::any_of(node.attrs<WindowAttrs>().window,
                                    [](const WindowAxis& axis) { return axis.size > axis.stride; });
      break;
    default: break;
  }
  return repeats ? Repetition::kRepeated : Repetition::kOnce;
}

class RoleAssigner {
 public:
  explicit RoleAssigner(const Graph& graph)
      : graph_(graph),
        uses_(CountUses(graph)),
        facts_(graph.nodes().size()),
        roles_(graph.nodes().size()) {}

  std::vector<Role> Run() && {
    for (Value result : graph_.results()) facts_[result.node->id].must_be_stored = true;
    for (const Node& node : graph_.nodes()) NoteUses(node);
    for (const Node& node : graph_.nodes()) facts_[node.id].estimate = EstimateOf(node);
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) Decide(*node);
    return std::move(roles_);
  }

 private:
  struct Facts {
    bool must_be_stored = false;
    bool feeds_a_sum = false;
    // The first node that overwrites it.
    const Node* overwriter = nullptr;
    Estimate estimate;
    absl::InlinedVector<Access, 2> accesses;
    int depth = 0;
    // For a root.
    int64_t fusion_cost = 0;
  };

  void NoteUses(const Node& node) {
    for (Value operand : node.operands) {
      facts_[operand.node->id].must_be_stored |= !IsGenerated(node);
      facts_[operand.node->id].feeds_a_sum |=
          node.op == Op::kAdd || node.op == Op::kSubtract || node.op == Op::kReduce;
    }
    for (int result = 0; result < node.result_count(); ++result) {
      const std::optional<int> tied = TiedOperand(node, result);
      if (!tied) continue;
      facts_[node.operands[*tied].node->id].must_be_stored = true;
      const Node*& overwriter = facts_[Unaliased(node.operands[*tied]).node->id].overwriter;
      if (overwriter == nullptr) overwriter = &node;
    }
  }

  bool IsCheap(const Node& node) const {
    const Facts& facts = facts_[node.id];
    if (facts.estimate.is_view) return true;
    // In one fusion a sum would take the product unrounded, and its other users would disagree.
    if (node.op == Op::kMultiply && IsFloat(node.shape().type) && facts.feeds_a_sum &&
        uses_[node.first_value_id] > 1)
      return false;
    const int64_t size = node.shape().size();
    return node.kind() != OpKind::kReduce && facts.estimate.cost <= kCheap &&
           (size == 1 || size > kRegisterElements || !facts.estimate.reads_memory);
  }

  Estimate EstimateOf(const Node& node) const {
    constexpr Estimate kLoad = {.cost = 1, .reads_memory = true};
    const int64_t cost = Info(node.op).cost;
    Estimate estimate{.cost = cost,
                      .is_view = cost == 0 || node.op == Op::kConvert || node.op == Op::kIota};
    for (size_t position = 0; position < node.operands.size(); ++position) {
      const Node& operand = *node.operands[position].node;
      const Facts& facts = facts_[operand.id];
      const Repetition repetition = RepetitionOf(node, position);
      if (repetition == Repetition::kHoisted && operand.shape().size() == 1) continue;
      const bool is_stored = !IsGenerated(operand) || IsAlwaysRoot(operand) ||
                             operand.kind() == OpKind::kReduce ||
                             (facts.must_be_stored && !IsFreeToRecompute(operand)) ||
                             (repetition == Repetition::kRepeated
                                  ? !SurvivesRepetition(operand)
                                  : uses_[operand.first_value_id] > 1 && !IsCheap(operand));
      const Estimate& part = is_stored ? kLoad : facts.estimate;
      estimate = {std::min(estimate.cost + part.cost, kMostFusionCost),
                  estimate.reads_memory || part.reads_memory, estimate.is_view && part.is_view};
    }
    return estimate;
  }

  bool SurvivesRepetition(const Node& node) const {
    const Estimate& estimate = facts_[node.id].estimate;
    return estimate.is_view || (!estimate.reads_memory && IsCheap(node));
  }

  bool ShouldInline(const Node& node) const {
    const Facts& facts = facts_[node.id];
    if (facts.must_be_stored || IsAlwaysRoot(node) || facts.depth > kMostDepth ||
        facts.accesses.size() > kMostAccesses)
      return false;
    // A slice is taken before its source is overwritten, or all of the source would be copied.
    const Node* overwriter =
        IsSlice(node) ? facts_[Unaliased(node.operands[0]).node->id].overwriter : nullptr;
    for (const Access& access : facts.accesses) {
      if (overwriter != nullptr && access.root >= overwriter->id) return false;
      if (access.repetition == Repetition::kRepeated && !SurvivesRepetition(node)) return false;
      if (access.repetition != Repetition::kOnce && node.kind() == OpKind::kReduce) return false;
      if (facts_[access.root].fusion_cost > kMostFusionCost && !facts.estimate.is_view)
        return false;
    }
    const auto copies = std::ssize(facts.accesses);
    return copies == 1 || facts.estimate.is_view ||
           (IsCheap(node) && copies * facts.estimate.cost <= kMostDuplicatedCost);
  }

  void Decide(const Node& node) {
    Facts& facts = facts_[node.id];
    if (!IsGenerated(node)) return;
    if (IsFreeToRecompute(node)) {
      const bool is_one_element = node.op == Op::kConstant && node.shape().size() == 1;
      roles_[node.id] = !facts.must_be_stored ? Role::kInline
                        : is_one_element      ? Role::kOutside
                                              : Role::kRoot;
      return;
    }
    // However many read a broadcast, as all layers do a mask, what is stored is the smaller array.
    const Node& viewed = *Unaliased(node.result()).node;
    const bool repeats = viewed.op == Op::kBroadcast && !facts.must_be_stored &&
                         RepetitionOf(viewed, 0) == Repetition::kRepeated;
    if (ShouldInline(node) || (repeats && node.op == Op::kReshape)) {
      roles_[node.id] = Role::kInline;
    } else if (node.op == Op::kReshape) {
      facts_[node.operands[0].node->id].must_be_stored = true;
      return;
    } else if (repeats) {
      roles_[node.id] = Role::kInline;
      facts_[node.operands[0].node->id].must_be_stored = true;
      return;
    } else {
      roles_[node.id] = Role::kRoot;
      facts.accesses = {{node.id, 0, Repetition::kOnce}};
      facts.depth = 0;
    }
    for (const Access& access : facts.accesses) {
      facts_[access.root].fusion_cost += Info(node.op).cost;
      for (size_t position = 0; position < node.operands.size(); ++position)
        PassOn(node, position, access);
    }
  }

  void PassOn(const Node& node, size_t position, Access access) {
    const Value operand = node.operands[position];
    const Repetition repetition = RepetitionOf(node, position);
    access.repetition = std::max(access.repetition, repetition);
    if (operand.shape().size() == 1) {
      access = {access.root, 0, std::min(access.repetition, Repetition::kHoisted)};
    } else if (node.kind() != OpKind::kMap && node.op != Op::kCopy) {
      // The inputs of a reduction are all read at the same points.
      const size_t edge = node.kind() == OpKind::kReduce ? 0 : position;
      access.path =
          paths_.try_emplace({access.path, node.id, edge}, std::ssize(paths_) + 1).first->second;
    }
    Facts& facts = facts_[operand.node->id];
    facts.depth = std::max(
        facts.depth, facts_[node.id].depth + (node.kind() == OpKind::kReduce ? kMostDepth / 3 : 1));
    if (facts.accesses.size() <= kMostAccesses && std::ranges::count(facts.accesses, access) == 0)
      facts.accesses.push_back(access);
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<Facts> facts_;
  std::vector<Role> roles_;
  absl::flat_hash_map<std::tuple<int, int, size_t>, int> paths_;
};

}  // namespace

std::vector<Role> AssignRoles(const Graph& graph) { return RoleAssigner(graph).Run(); }

}  // namespace braze
