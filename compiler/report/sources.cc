#include "compiler/report/sources.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/value_map.h"
#include "runtime/status.h"

namespace braze {
namespace {

SourceOp Describe(const Node& node, const Origin& origin) {
  return {.op = node.op,
          .shape = absl::StrJoin(node.shapes, ", "),
          .origin = {Printable(origin.name), Printable(origin.place), Printable(origin.source)}};
}

}  // namespace

absl::StatusOr<GraphPtr> Sources::Label(const Graph& graph, std::vector<SourceOp>& ops) {
  BRAZE_ASSIGN_OR_RETURN(Labelled labelled, Label(graph, {}, std::nullopt, ops));
  return std::move(labelled.graph);
}

absl::StatusOr<Sources::Labelled> Sources::Label(const Graph& graph, const Ids& arguments,
                                                 std::optional<int> parent,
                                                 std::vector<SourceOp>& ops) {
  Builder b(graph.name());
  ValueMap copies(graph);
  Ids makers(graph.value_count());
  const auto makers_of = [&](ValueSpan values) {
    Ids ids;
    for (const Value value : values) ids.push_back(makers[value.id()]);
    return ids;
  };
  for (const Node& node : graph.nodes()) {
    if (node.op == Op::kConstant || (node.op == Op::kParameter && parent)) {
      if (node.op == Op::kParameter)
        makers[node.first_value_id] = arguments[graph.ParameterNumber(node)];
      b.set_origin(nullptr);
      copies.Set(node, b.Clone(node, {}));
      continue;
    }
    const int id = static_cast<int>(ops.size());
    const auto origin = std::make_shared<const Origin>(node.origin ? *node.origin : Origin{});
    ids_[origin] = id;
    Ids operands = makers_of(node.operands);
    SourceOp& op = ops.emplace_back(Describe(node, *origin));
    op.parent = parent;
    for (const std::optional<int> input : operands) {
      if (input) op.inputs.push_back(*input);
    }
    std::ranges::sort(op.inputs);
    op.inputs.erase(std::ranges::unique(op.inputs).begin(), op.inputs.end());
    std::fill_n(makers.begin() + node.first_value_id, node.result_count(), id);

    // Carries and a branch's arguments come from the op itself, and a loop's results from its body.
    std::vector<GraphPtr> regions = node.regions;
    if (node.op == Op::kWhile || node.op == Op::kConditional || node.op == Op::kManual) {
      const bool is_loop = node.op == Op::kWhile;
      std::fill_n(operands.begin(), is_loop ? node.shapes.size() : operands.size(), id);
      for (size_t i = 0; i < regions.size(); ++i) {
        const Graph* region = node.regions[i].get();
        if (!regions_.contains(region)) {
          operands.resize(std::max(operands.size(), region->parameters().size()));
          BRAZE_ASSIGN_OR_RETURN(Labelled inner, Label(*region, operands, id, ops));
          if (is_loop && i == 1)
            std::ranges::copy(inner.results, makers.begin() + node.first_value_id);
          regions_[region] = std::move(inner);
        }
        regions[i] = regions_[region].graph;
      }
    }
    b.set_origin(origin);
    copies.Set(node, b.Add(node.op, copies[node.operands], node.attributes, node.shapes, regions));
  }
  BRAZE_ASSIGN_OR_RETURN(GraphPtr labelled, std::move(b).Build(copies[graph.results()]));
  return Labelled{std::move(labelled), makers_of(graph.results())};
}

std::optional<int> Sources::Find(const OriginPtr& origin) const {
  const auto found = ids_.find(origin);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace braze
