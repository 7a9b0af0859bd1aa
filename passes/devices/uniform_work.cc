// What follows a sum over all devices is often the same on each, as an optimizer's update is. In
// one process it is done once, by all threads, in the same pass over memory as the sum.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/devices/replicas.h"
#include "compiler/devices/tiles.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "compiler/ir/value_map.h"
#include "passes/devices/devices.h"

namespace braze {
namespace {

// The sum is written out term by term.
constexpr size_t kMostTerms = 64;

bool IsReplicated(const Sharding& sharding) { return Product(sharding.counts) == 1; }

class UniformWork {
 public:
  explicit UniformWork(const Node& manual)
      : attrs_(manual.attrs<ManualAttrs>()),
        body_(*manual.regions[0]),
        moves_(body_.nodes().size()) {
    for (const Node& node : body_.nodes()) moves_[node.id] = IsUniform(node);
    for (size_t i = 0; i < attrs_.results.size(); ++i) {
      if (!IsReplicated(attrs_.results[i])) moves_[body_.results()[i].node->id] = false;
    }
    for (auto node = body_.nodes().rbegin(); node != body_.nodes().rend(); ++node) {
      if (moves_[node->id] && node->op != Op::kAllReduce) continue;
      for (Value operand : node->operands) moves_[operand.node->id] = false;
    }
  }

  bool MovesASum() const {
    return std::ranges::any_of(body_.nodes(), [&](const Node& node) {
      return node.op == Op::kAllReduce && moves_[node.id];
    });
  }

  Values Move(Builder& b, ValueSpan operands) && {
    ValueMap outside(body_, operands);
    const Values sums = AddRemainder(b, operands, outside);
    const Value* terms = sums.data();
    for (const Node& node : body_.nodes()) {
      if (!b.status().ok()) return {};
      if (node.op == Op::kConstant || (moves_[node.id] && node.op != Op::kParameter)) {
        outside.Set(node, node.op == Op::kAllReduce ? Values{Sum(b, *terms++, node.shape())}
                                                    : b.Clone(node, outside[node.operands]));
      }
    }
    Values results;
    for (Value result : body_.results()) {
      const bool is_kept = kept_results_.contains(results.size());
      results.push_back(is_kept ? kept_results_[results.size()] : outside[result]);
    }
    return results;
  }

 private:
  // The devices that run, in the order in which `node` sums over all of them, if it does.
  std::optional<Dims> TermsOf(const Node& node) const {
    const std::vector<Dims>& groups = node.attrs<CollectiveAttrs>().groups;
    if (MatchMonoid(*node.regions[0]) != Op::kAdd || BitWidth(node.shape().type) < 32)
      return std::nullopt;
    for (const Dims& group :
         groups.empty() ? std::vector{AllAxes(attrs_.device_count())} : groups) {
      if (group.size() <= kMostTerms && std::ranges::is_permutation(group, attrs_.devices))
        return group;
    }
    return std::nullopt;
  }

  // While this is asked, `moves_` says it of the earlier nodes.
  bool IsUniform(const Node& node) const {
    if (node.op == Op::kParameter)
      return IsReplicated(attrs_.operands[body_.ParameterNumber(node)]);
    if (node.op == Op::kAllReduce) return TermsOf(node).has_value();
    return !node.HasSideEffect() && !IsDeviceId(node.op) && node.op != Op::kCustomCall &&
           std::ranges::none_of(node.regions, [](const GraphPtr& r) { return IsPerDevice(*r); }) &&
           std::ranges::all_of(node.operands,
                               [&](Value operand) { return moves_[operand.node->id]; });
  }

  // Adds the manual node for all that stays, and tells `outside` what the rest needs of it. Gives
  // the terms of each sum that moves, one device's after the other's.
  Values AddRemainder(Builder& b, ValueSpan operands, ValueMap& outside) {
    Builder inner(body_.name());
    ValueMap copies(body_);
    for (Value parameter : body_.parameters())
      copies[parameter] = inner.Clone(*parameter.node, {})[0];
    ManualAttrs attrs = {attrs_.replicas, attrs_.partitions, attrs_.devices, attrs_.operands};
    Values given;
    const auto give = [&](Value value, Sharding sharding) {
      given.push_back(value);
      attrs.results.push_back(std::move(sharding));
      return given.size() - 1;
    };
    std::vector<size_t> terms;
    std::vector<std::pair<Value, size_t>> needed;
    std::vector<bool> is_needed(body_.value_count());
    for (const Node& node : body_.nodes()) {
      if (node.op == Op::kParameter) continue;
      if (!moves_[node.id]) {
        copies.Set(node, inner.Clone(node, copies[node.operands]));
      } else if (node.op == Op::kAllReduce) {
        const Value term = copies[node.operands[0]];
        terms.push_back(give(inner.Reshape(term, Concat({1}, term.dims())), ByTerm(node)));
      } else {
        for (Value operand : node.operands) {
          if (moves_[operand.node->id] || operand.op() == Op::kParameter ||
              operand.op() == Op::kConstant || is_needed[operand.id()])
            continue;
          is_needed[operand.id()] = true;
          needed.emplace_back(
              operand, give(copies[operand], Replicated(operand.rank(), attrs.device_count())));
        }
      }
    }
    std::vector<std::pair<size_t, size_t>> kept;
    for (size_t i = 0; i < attrs_.results.size(); ++i) {
      const Value result = body_.results()[i];
      if (!moves_[result.node->id]) kept.emplace_back(i, give(copies[result], attrs_.results[i]));
    }
    const absl::StatusOr<GraphPtr> region = std::move(inner).Build(given);
    b.Fail(region.status());
    const Values results =
        b.Add(Op::kManual, operands, std::move(attrs), {}, {region.value_or(nullptr)});
    if (!b.status().ok()) return {};
    for (const auto& [value, position] : needed) outside[value] = results[position];
    for (const auto& [result, position] : kept) kept_results_[result] = results[position];
    Values sums;
    for (size_t position : terms) sums.push_back(results[position]);
    return sums;
  }

  Sharding ByTerm(const Node& sum) const {
    Sharding sharding = Replicated(sum.shape().rank() + 1, attrs_.device_count());
    sharding.counts[0] = std::ssize(attrs_.devices);
    for (int64_t term = 0; int64_t device : TermsOf(sum).value_or(Dims()))
      sharding.tiles[device] = term++;
    return sharding;
  }

  // From the left, as the collective would.
  static Value Sum(Builder& b, Value terms, const Shape& shape) {
    const auto term = [&](int64_t i) {
      return b.Reshape(b.SliceAxis(terms, 0, i, i + 1), shape.dims);
    };
    Value sum = term(0);
    for (int64_t i = 1; i < terms.dims()[0]; ++i) sum = b.Map(Op::kAdd, {sum, term(i)});
    return sum;
  }

  const ManualAttrs& attrs_;
  const Graph& body_;
  // By node.
  std::vector<bool> moves_;
  absl::flat_hash_map<size_t, Value> kept_results_;
};

}  // namespace

absl::StatusOr<GraphPtr> ShareUniformWork(const GraphPtr& graph, const CompileOptions& options) {
  if (options.processes > 1) return graph;
  return TransformWhere(
      graph, [](const Node& node) { return node.op == Op::kManual; },
      [](Builder& b, const Node& node, ValueSpan operands) -> std::optional<Values> {
        UniformWork work(node);
        if (!work.MovesASum()) return std::nullopt;
        return std::move(work).Move(b, operands);
      });
}

}  // namespace braze
