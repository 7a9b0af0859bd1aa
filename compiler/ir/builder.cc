// Adding, copying and dropping nodes. builder_ops.cc has the shorthands for single ops.
#include "compiler/ir/builder.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/shape_rules.h"
#include "compiler/ir/value_map.h"
#include "runtime/status.h"

namespace braze {
namespace {

// What stands in for a node that could not be added. It has as many results as a caller may expect.
Node Placeholder(const Node& failed) {
  const bool has_operand = !failed.operands.empty() && failed.operands[0];
  const Shape fallback = has_operand ? failed.operands[0].shape() : Shape{};
  Node node{.shapes = failed.shapes};
  for (Shape& shape : node.shapes) {
    if (!shape.Validate().ok()) shape = fallback;
  }
  if (node.shapes.empty())
    node.shapes.assign(std::max<size_t>(failed.operands.size(), 3), fallback);
  return node;
}

bool SameShapes(ValueSpan a, ValueSpan b) {
  return std::ranges::equal(a, b, [](Value x, Value y) { return x && x.shape() == y.shape(); });
}

// Picks the results of branch `index` among those of all branches.
Values SelectBranch(Builder& b, const Node& conditional, ValueSpan operands, DimSpan dims) {
  Values results = b.InlineElementwise(*conditional.regions.back(), operands.subspan(1), dims);
  for (size_t branch = 0; branch + 1 < conditional.regions.size(); ++branch) {
    const Value taken = b.Compare(Direction::kEq, operands[0],
                                  b.Splat(ElementType::kS32, static_cast<double>(branch)));
    const Values own = b.InlineElementwise(*conditional.regions[branch], operands.subspan(1), dims);
    for (size_t i = 0; i < results.size(); ++i) results[i] = b.Select(taken, own[i], results[i]);
  }
  return results;
}

Values Placeholders(Builder& b, const Graph& graph) {
  if (graph.results().empty()) return {};
  return b.Add(Op::kParameter, {}, {}, ShapesOf(graph.results()));
}

}  // namespace

Builder::Builder(std::string name) : graph_(std::make_shared<Graph>()) {
  graph_->name_ = std::move(name);
}

void Builder::Fail(absl::Status error) { status_.Update(std::move(error)); }

Values Builder::Append(Node node) {
  Graph& graph = *graph_;
  Node& added = graph.nodes_.emplace_back(status_.ok() ? std::move(node) : Placeholder(node));
  added.id = static_cast<int>(graph.nodes_.size()) - 1;
  added.first_value_id = graph.value_count_;
  graph.value_count_ += added.result_count();
  graph.has_side_effect_ |= added.HasSideEffect();
  const bool is_parameter = added.op == Op::kParameter;
  graph.parameter_numbers_.push_back(is_parameter ? static_cast<int>(graph.parameters_.size())
                                                  : -1);
  if (is_parameter) graph.parameters_.push_back(added.result());
  return added.results();
}

Values Builder::Add(Op op, ValueSpan operands, Attributes attributes, Shapes shapes,
                    std::vector<GraphPtr> regions) {
  Node node{op,
            Values(operands.begin(), operands.end()),
            std::move(shapes),
            std::move(attributes),
            std::move(regions),
            origin_};
  if (status_.ok()) {
    absl::StatusOr<Shapes> inferred = CheckShapes(node);
    Fail(inferred.status());
    if (inferred.ok()) node.shapes = *std::move(inferred);
  }
  return Append(std::move(node));
}

Values Builder::Clone(const Node& node, ValueSpan operands) {
  return Clone(node, operands, node.regions);
}

Values Builder::Clone(const Node& node, ValueSpan operands, std::vector<GraphPtr> regions) {
  Node copy{node.op,
            Values(operands.begin(), operands.end()),
            node.shapes,
            node.attributes,
            std::move(regions),
            node.origin != nullptr ? node.origin : origin_};
  if (status_.ok() && (copy.regions != node.regions || !SameShapes(operands, node.operands))) {
    absl::StatusOr<Shapes> inferred = InferShapes(copy);
    Fail(inferred.status());
    if (inferred.ok()) copy.shapes = *std::move(inferred);
  }
  return Append(std::move(copy));
}

Values Builder::Inline(const Graph& graph, ValueSpan arguments) {
  if (status_.ok() && !SameShapes(arguments, graph.parameters())) {
    Fail(InvalidArgument("a call passes ", ShapesToString(ShapesOf(arguments)), " to ",
                         graph.name(), ", which takes ",
                         ShapesToString(ShapesOf(graph.parameters()))));
  }
  if (!status_.ok()) return Placeholders(*this, graph);
  ValueMap copies(graph, arguments);
  for (const Node& node : graph.nodes()) {
    if (node.op != Op::kParameter) copies.Set(node, Clone(node, copies[node.operands]));
  }
  return copies[graph.results()];
}

Values Builder::InlineElementwise(const Graph& graph, ValueSpan arguments, DimSpan dims) {
  const auto fits = [&](Value argument, Value parameter) {
    return parameter.rank() == 0 && argument.type() == parameter.type() &&
           (argument.rank() == 0 || DimSpan(argument.dims()) == dims);
  };
  if (!std::ranges::equal(arguments, graph.parameters(), fits)) {
    Fail(InvalidArgument("cannot apply ", graph.name(), ", which takes ",
                         ShapesToString(ShapesOf(graph.parameters())), ", to the elements of ",
                         ShapesToString(ShapesOf(arguments))));
  }
  if (!status_.ok()) return Placeholders(*this, graph);

  ValueMap copies(graph, arguments);
  const auto is_scalar = [](Value value) { return value.rank() == 0; };
  for (const Node& node : graph.nodes()) {
    if (node.op == Op::kParameter) continue;
    const Values operands = copies[node.operands];
    const bool on_scalars = std::ranges::all_of(node.operands, is_scalar) &&
                            std::ranges::all_of(node.results(), is_scalar);
    if (on_scalars && node.op == Op::kConditional && !node.HasSideEffect()) {
      copies.Set(node, SelectBranch(*this, node, operands, dims));
    } else if (SameShapes(operands, node.operands) || (on_scalars && node.kind() == OpKind::kMap)) {
      copies.Set(node, Clone(node, operands));
    } else if (on_scalars &&
               (node.kind() == OpKind::kView || node.op == Op::kOptimizationBarrier)) {
      copies.Set(node, operands);
    } else {
      Fail(Unimplemented(graph.name(), " is applied to each element, so it cannot use ", node.op));
      return Placeholders(*this, graph);
    }
  }
  Values results = copies[graph.results()];
  for (Value& result : results) result = BroadcastScalar(result, dims);
  return results;
}

absl::StatusOr<GraphPtr> Builder::Build(ValueSpan results) && {
  BRAZE_RETURN_IF_ERROR(status_);
  Graph& graph = *graph_;
  std::deque<Node>& nodes = graph.nodes_;
  graph.results_.assign(results.begin(), results.end());

  std::vector<bool> live(nodes.size());
  const auto mark = [&](ValueSpan values) {
    return std::ranges::all_of(values, [&](Value value) {
      const bool ours =
          value && value.node->id < std::ssize(nodes) && &nodes[value.node->id] == value.node;
      if (ours) live[value.node->id] = true;
      return ours;
    });
  };
  if (!mark(results)) return Internal("a result of ", graph.name_, " is not in that graph");
  size_t live_count = 0;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (node->op == Op::kParameter || node->HasSideEffect()) live[node->id] = true;
    if (!live[node->id]) continue;
    ++live_count;
    if (!mark(node->operands)) return Internal("an operand of ", node->op, " is in another graph");
  }
  if (live_count == nodes.size()) return std::move(graph_);

  // Live nodes slide down over dead ones. Pointers are redirected first, while ids are the old
  // ones.
  std::vector<Node*> slots(nodes.size());
  auto slot = nodes.begin();
  for (const Node& node : nodes) {
    if (live[node.id]) slots[node.id] = &*slot++;
  }
  const auto redirect = [&](absl::Span<Value> values) {
    for (Value& value : values) value.node = slots[value.node->id];
  };
  redirect(absl::MakeSpan(graph.results_));
  redirect(absl::MakeSpan(graph.parameters_));
  for (Node& node : nodes) {
    if (live[node.id]) redirect(absl::MakeSpan(node.operands));
  }
  int count = 0;
  graph.value_count_ = 0;
  for (Node& node : nodes) {
    if (!live[node.id]) continue;
    Node& target = *slots[node.id];
    graph.parameter_numbers_[count] = graph.parameter_numbers_[node.id];
    if (&target != &node) target = std::move(node);
    target.id = count++;
    target.first_value_id = graph.value_count_;
    graph.value_count_ += target.result_count();
  }
  nodes.resize(count);
  graph.parameter_numbers_.resize(count);
  return std::move(graph_);
}

GraphPtr BinaryRegion(Op op, ElementType type) {
  // A model asks for the same few many times, in each import.
  thread_local absl::flat_hash_map<std::pair<Op, ElementType>, GraphPtr> regions;
  GraphPtr& region = regions[{op, type}];
  if (region != nullptr) return region;
  Builder b(absl::StrCat(op, "_", type));
  const Value lhs = b.Parameter({type, {}});
  const Value rhs = b.Parameter({type, {}});
  const Value result = b.Map(op, {lhs, rhs});
  // Where the op does not take the type, the node that is given the null region says so.
  return region = std::move(b).Build({result}).value_or(nullptr);
}

}  // namespace braze
