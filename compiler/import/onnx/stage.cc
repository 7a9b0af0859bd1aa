#include "compiler/import/onnx/stage.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/value_map.h"

namespace braze::onnx {
namespace {

// A known value of this size is a shape, and later stages have to know it too.
constexpr int64_t kMostConstantElements = 64;

// The same graph, with only the parameters at `positions`, which it fills in.
GraphPtr DropUnusedParameters(const Graph& graph, std::vector<int>& positions) {
  const std::vector<int> uses = CountUses(graph);
  Builder b(graph.name());
  ValueMap copies(graph);
  for (const Node& node : graph.nodes()) {
    if (node.op != Op::kParameter) {
      copies.Set(node, b.Clone(node, copies[node.operands]));
    } else if (uses[node.result().id()] != 0) {
      positions.push_back(graph.ParameterNumber(node));
      b.set_origin(node.origin);
      copies[node.result()] = b.Parameter(node.shape());
      b.set_origin(nullptr);
    }
  }
  return Checked(std::move(b).Build(copies[graph.results()]));
}

class StageImporter {
 public:
  StageImporter(const ModelDef& model, const GraphDef& graph, const std::vector<bool>& done,
                const Environment& environment)
      : model_(model), graph_(graph), scope_(model, environment, graph.name) {
    stage_.before = stage_.after = done;
  }

  Stage Import() && {
    ImportNodes();
    // The host reads constants from the environment too.
    std::set<int> given;
    const auto give_if_constant = [&](const Slots& slots) {
      for (const int slot : slots) {
        if (slot != kAbsent && model_.slots[slot].is_constant()) given.insert(slot);
      }
    };
    if (stage_.is_last) give_if_constant(graph_.outputs);
    absl::flat_hash_set<int> read_on_host;
    for (const NodeDef* node : stage_.host_nodes) {
      give_if_constant(node->inputs);
      read_on_host.insert(node->reads.begin(), node->reads.end());
    }
    for (const int slot : defined_) {
      if (read_later_.contains(slot) || read_on_host.contains(slot)) given.insert(slot);
    }
    for (const int slot : given) Write(slot);
    for (const int slot : read_) {
      if (!read_later_.contains(slot)) stage_.dead.push_back(slot);
    }
    FinishGraph();
    return std::move(stage_);
  }

 private:
  void ImportNodes() {
    read_later_.insert(graph_.outputs.begin(), graph_.outputs.end());
    read_later_.insert(graph_.captures.begin(), graph_.captures.end());
    absl::flat_hash_set<int> missing;
    const NodeDef* first_postponed = nullptr;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (stage_.before[i]) continue;
      const NodeDef& node = graph_.nodes[i];
      const bool ready =
          std::ranges::none_of(node.reads, [&](int s) { return missing.contains(s); });
      bool imported = false;
      try {
        if (ready) scope_.Import(node);
        imported = stage_.after[i] = ready;
      } catch (const Postponed& postponed) {
        if (postponed.to_host) stage_.host_nodes.push_back(&node);
        stage_.after[i] = postponed.to_host;
        if (first_postponed == nullptr) first_postponed = &node;
      }
      for (const int slot : node.outputs) {
        if (slot == kAbsent) continue;
        if (imported) defined_.push_back(slot);
        if (!imported) missing.insert(slot);
      }
      if (stage_.after[i]) read_.insert(node.reads.begin(), node.reads.end());
      if (!stage_.after[i]) read_later_.insert(node.reads.begin(), node.reads.end());
    }
    stage_.is_last = first_postponed == nullptr;
    if (!stage_.is_last && stage_.after == stage_.before) {
      Refuse(Unimplemented(first_postponed->origin->place,
                           ": its shape depends on a computation over large constants"));
    }
  }

  Stage::Place PlaceOf(int parameter) const {
    const Scope::Binding binding = scope_.bindings()[parameter];
    return {scope_.assumptions()[binding.assumption].slot, binding.item};
  }

  void Write(int slot) {
    const Symbol symbol = scope_.Get(slot);
    Holder<Stage::Output> outputs{symbol.form};
    for (const Value value : symbol.items) {
      Stage::Output& output = outputs.items.emplace_back();
      const bool is_small = value.shape().size() <= kMostConstantElements;
      if (value.op() == Op::kParameter) {
        output.forwarded = PlaceOf(scope_.b().graph().ParameterNumber(*value.node));
      } else if (const auto known = is_small ? scope_.Known(value) : std::nullopt) {
        output.constant = *known;
      } else {
        output.result = static_cast<int>(results_.size());
        results_.push_back(value);
      }
    }
    stage_.writes.emplace_back(slot, std::move(outputs));
  }

  void FinishGraph() {
    stage_.assumptions = scope_.assumptions();
    std::vector<Stage::Place> places;
    for (int i = 0; i < std::ssize(scope_.bindings()); ++i) places.push_back(PlaceOf(i));
    const GraphPtr graph = Checked(std::move(scope_).Finish(results_));
    if (results_.empty() && !graph->has_side_effect()) return;
    std::vector<int> positions;
    stage_.graph = DropUnusedParameters(*graph, positions);
    for (const int position : positions) stage_.arguments.push_back(places[position]);
  }

  const ModelDef& model_;
  const GraphDef& graph_;
  Scope scope_;
  Stage stage_;
  std::vector<int> defined_;
  // By the nodes of this stage, and by those after it or outside the graph.
  absl::flat_hash_set<int> read_, read_later_;
  Values results_;
};

Module ImportOneGraph(const ModelDef& model, absl::Span<const Shape> shapes) {
  const GraphDef& graph = model.graph;
  Environment inputs;
  Scope scope(model, inputs, graph.name.empty() ? "main" : graph.name);
  for (size_t i = 0; i < shapes.size(); ++i) {
    inputs[graph.inputs[i]] = {{Form::kTensor, {Tensor(shapes[i], nullptr)}}};
    scope.b().set_origin(std::make_shared<const Origin>(Origin{model.inputs[i].name}));
    scope.Get(graph.inputs[i]);
  }
  scope.b().set_origin(nullptr);
  for (const NodeDef& node : graph.nodes) {
    try {
      scope.Import(node);
    } catch (const Postponed&) {
      Refuse(absl::FailedPreconditionError(
          absl::StrCat(node.origin->place,
                       " makes the model run in stages, so its inputs' shapes alone do not "
                       "give an executable")));
    }
  }
  Values results;
  for (const int slot : graph.outputs) {
    const Symbol output = scope.Get(slot);
    RequireSupported(output.form == Form::kTensor, "an output that is not a tensor");
    results.push_back(output.items[0]);
  }
  return {Checked(std::move(scope).Finish(results))};
}

}  // namespace

absl::StatusOr<Module> ImportWhole(const ModelDef& model, absl::Span<const Shape> shapes) {
  return Catching([&] { return ImportOneGraph(model, shapes); });
}

Stage ImportStage(const ModelDef& model, const GraphDef& graph, const std::vector<bool>& done,
                  const Environment& environment) {
  return StageImporter(model, graph, done, environment).Import();
}

}  // namespace braze::onnx
