// Work that is the same on every trip moves in front of its loop.
#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/ir/value_map.h"
#include "passes/simplify/families.h"

namespace braze::rewrite {
namespace {

// An op that costs less than this is quicker to repeat than a large result is to load.
constexpr int kCheapCost = 8;
// An array of this size stays in the first-level cache, so loading it is cheaper than any op.
constexpr int64_t kSmallElements = 1024;

enum class Place : uint8_t {
  kVarying,
  // The same on each trip, but recomputed in the body.
  kRepeated,
  kHoisted,
};

// A loop may never end and a host function may fail, so those run only where they would have.
bool MayRunEarly(const Node& node, const Node& loop) {
  const bool risky =
      node.kind() == OpKind::kControl || node.op == Op::kCustomCall || node.op == Op::kManual;
  return !node.HasSideEffect() && (!risky || loop.attrs<WhileAttrs>().trip_count.value_or(0) > 0);
}

// Free views stay, so that a contraction still sees which weights it reads; only small transposes
// go. `inputs` counts the stored elements that the node is computed from.
bool WorthHoisting(const Node& node, int64_t inputs) {
  const int cost = Info(node.op).cost;
  if (node.kind() == OpKind::kSource || node.shapes.empty()) return false;
  if (node.kind() == OpKind::kView && cost == 0) {
    return node.op == Op::kTranspose && node.shape().size() <= kSmallElements;
  }
  const bool cheap =
      (node.kind() == OpKind::kMap || node.kind() == OpKind::kView) && cost < kCheapCost;
  return !cheap || node.shape().size() <= std::max(inputs, kSmallElements);
}

// By Node::id.
std::vector<Place> PlaceNodes(const Node& loop) {
  const Graph& body = *loop.regions[1];
  std::vector<Place> places(body.nodes().size(), Place::kVarying);
  std::vector<int64_t> stored(body.nodes().size());
  for (const Node& node : body.nodes()) {
    const auto varies = [&](Value operand) { return places[operand.node->id] == Place::kVarying; };
    const bool is_parameter = node.op == Op::kParameter;
    if ((is_parameter && body.ParameterNumber(node) < loop.result_count()) ||
        std::ranges::any_of(node.operands, varies) || !MayRunEarly(node, loop)) {
      continue;
    }
    int64_t inputs = 0;
    for (Value operand : node.operands) {
      inputs = std::min(inputs + stored[operand.node->id], kMaxArrayBytes);
    }
    const bool hoisted = WorthHoisting(node, inputs);
    places[node.id] = hoisted ? Place::kHoisted : Place::kRepeated;
    const auto* constant = std::get_if<ConstantAttrs>(&node.attributes);
    if (constant != nullptr) inputs = constant->literal.shape().size();
    stored[node.id] = hoisted || is_parameter ? node.shape().size() : inputs;
  }
  return places;
}

// `region` with a further parameter for each of `added`. Those replace the results of the nodes
// that `places`, if any are given, say are hoisted.
GraphPtr WithMoreParameters(Builder& outer, const Graph& region, ValueSpan added,
                            const std::vector<Place>& places) {
  Builder b(region.name());
  ValueMap copies(region);
  for (Value parameter : region.parameters()) copies[parameter] = b.Clone(*parameter.node, {})[0];
  Values parameters;
  for (Value value : added) {
    b.set_origin(value.node->origin);
    parameters.push_back(b.Parameter(value.shape()));
  }
  b.set_origin(nullptr);
  ValueSpan unassigned = parameters;
  for (const Node& node : region.nodes()) {
    if (!places.empty() && places[node.id] == Place::kHoisted) {
      copies.Set(node, unassigned);
      unassigned.remove_prefix(node.shapes.size());
    } else if (node.op != Op::kParameter) {
      copies.Set(node, b.Clone(node, copies[node.operands]));
    }
  }
  absl::StatusOr<GraphPtr> rebuilt = std::move(b).Build(copies[region.results()]);
  outer.Fail(rebuilt.status());
  return rebuilt.value_or(nullptr);
}

// Passes every hoisted value in. Those that only other hoisted nodes used are trimmed afterwards.
Replacement Hoist(const Match& m, Builder& b) {
  const Node& loop = m.root();
  const std::vector<Place> places = PlaceNodes(loop);
  if (std::ranges::count(places, Place::kHoisted) == 0) return std::nullopt;
  const Graph& body = *loop.regions[1];
  ValueMap outside(body, loop.operands);
  Values operands = loop.operands;
  for (const Node& node : body.nodes()) {
    if (node.op == Op::kParameter || places[node.id] == Place::kVarying) continue;
    const Values results = b.Clone(node, outside[node.operands]);
    outside.Set(node, results);
    if (places[node.id] == Place::kHoisted) {
      operands.insert(operands.end(), results.begin(), results.end());
    }
  }
  const ValueSpan added = ValueSpan(operands).subspan(loop.operands.size());
  return b.Clone(loop, operands,
                 {WithMoreParameters(b, *loop.regions[0], added, {}),
                  WithMoreParameters(b, body, added, places)});
}

}  // namespace

void AddHoistingRules(RuleSet& rules) {
  rules.Add("hoist-invariants", Is(Op::kWhile)).Build(Hoist);
}

}  // namespace braze::rewrite
