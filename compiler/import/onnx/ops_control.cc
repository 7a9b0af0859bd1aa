// If and Loop become the IR's conditional and loop where their shapes allow. Failing that, what is
// known decides the branch or unrolls the loop; and the rest is left to the host.
#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/import/onnx/op_importer.h"
#include "compiler/import/onnx/tensors.h"
#include "compiler/ir/control_flow.h"

namespace braze::onnx {
namespace {

using enum ElementType;

// Whatever goes wrong in a region may be no error once the host runs it: the branch is perhaps
// never taken, or the loop's shapes change.
template <typename Function>
auto Attempt(Function function) -> std::optional<decltype(function())> {
  try {
    return function();
  } catch (const Refusal&) {
    return std::nullopt;
  } catch (const Postponed&) {
    return std::nullopt;
  }
}

Symbol SymbolOf(Expr x) { return {Form::kTensor, {x}}; }

Expr TensorOf(const Symbol& symbol) {
  Require(symbol.form == Form::kTensor, "needs a tensor, not a sequence or an empty optional");
  return symbol.items[0];
}

std::optional<int64_t> KnownNumber(Scope& scope, Expr x) {
  const std::optional<Tensor> known = scope.Known(Reshape(x, {}));
  return known ? std::optional(ToInts(*known)[0]) : std::nullopt;
}

struct Region {
  GraphPtr graph;
  Values arguments;
};

Region ImportBranch(Scope& parent, const GraphDef& branch) {
  Scope scope(parent, "branch");
  Values results;
  for (const Symbol& output : scope.Inline(branch, {})) results.push_back(TensorOf(output));
  const Values arguments = scope.arguments();
  return {Checked(std::move(scope).Finish(results)), arguments};
}

Exprs ImportIf(OpImporter& op) {
  const GraphDef& then_branch = op.node().Subgraph("then_branch");
  const GraphDef& else_branch = op.node().Subgraph("else_branch");
  const Expr condition = op.ScalarAt(0);
  // A stage follows a flag among its inputs, such as whether a decoder has a cache yet.
  const std::optional<Tensor> given = op.scope().Given(op[0]);
  if (const std::optional<int64_t> known =
          given ? ToInts(*given)[0] : KnownNumber(op.scope(), condition)) {
    return op.Give(op.scope().Inline(*known != 0 ? then_branch : else_branch, {}));
  }
  const auto no = Attempt([&] { return ImportBranch(op.scope(), else_branch); });
  const auto yes =
      no ? Attempt([&] { return ImportBranch(op.scope(), then_branch); }) : std::nullopt;
  if (!yes || !std::ranges::equal(no->graph->results(), yes->graph->results(), {}, &Value::shape,
                                  &Value::shape)) {
    throw Postponed{.to_host = true};
  }
  Exprs outputs;
  for (const Value result : AddConditional(op.b(), condition.Convert(kS32), {no->graph, yes->graph},
                                           {no->arguments, yes->arguments})) {
    outputs.push_back(Wrap(op.b(), result));
  }
  return outputs;
}

// The node takes (trips, condition, carried...), and its body (trip, condition, carried...). The
// body gives (condition, carried..., rows...), and the node (carried..., stacked rows...).
class LoopImporter {
 public:
  explicit LoopImporter(OpImporter& op) : op_(op), body_(op.node().Subgraph("body")) {
    Require(
        op.size() >= 2 && body_.inputs.size() == op.size() && body_.outputs.size() >= op.size() - 1,
        "its inputs do not match those of its body");
    carried_ = op.size() - 2;
    stacked_ = body_.outputs.size() - 1 - carried_;
    proceed_ = op.Has(1) ? op[1] : op.Scalar(kPred, 1);
    // Stacked rows need their number.
    if (op.Has(0)) trips_ = stacked_ > 0 ? op.KnownInt(0) : KnownNumber(op.scope(), op[0]);
  }

  Exprs Import() {
    const std::optional<Loop> loop = Attempt([&] { return ImportRegions(); });
    if (!loop) return op_.Give(Unroll());
    const Values finals =
        AddWhile(op_.b(), loop->body.arguments, loop->condition, loop->body.graph);
    Exprs outputs;
    for (const int64_t position : loop->outputs) outputs.push_back(Wrap(op_.b(), finals[position]));
    return outputs;
  }

 private:
  struct Loop {
    GraphPtr condition;
    Region body;
    // Among the operands, of which the first is the trip and the second the condition.
    Dims outputs;
  };

  Loop ImportRegions() const {
    Scope scope(op_.scope(), "body");
    const Expr trip = scope.Carry(op_.Scalar(kS64, 0));
    const Expr proceed = scope.Carry(Reshape(proceed_, {}));
    const Expr limit = scope.Carry(op_.Has(0) ? op_.ScalarAt(0) : op_.Scalar(kS64, 0));
    // The body runs only while the condition holds.
    std::vector<Symbol> inputs = {SymbolOf(trip), SymbolOf(Full(proceed, 1, proceed_.dims()))};
    for (size_t i = 0; i < carried_; ++i) inputs.push_back(SymbolOf(scope.Carry(op_[2 + i])));
    const std::vector<Symbol> outputs = scope.Inline(body_, inputs);
    const Expr next = Reshape(TensorOf(outputs[0]), {});
    const bool only_counts =
        KnownNumber(op_.scope(), proceed_) == 1 && KnownNumber(scope, next) == 1;
    Require(stacked_ == 0 || (only_counts && trips_), "the number of trips is data");

    std::vector<std::pair<Expr, Expr>> changes;
    for (size_t i = 0; i < carried_ + stacked_; ++i) {
      const Expr output = TensorOf(outputs[1 + i]);
      if (i < carried_) {
        changes.emplace_back(inputs[2 + i].items[0], output);
        continue;
      }
      const Shape shape =
          output.shape().WithDims(Concat({std::max<int64_t>(*trips_, 0)}, output.dims()));
      Check(shape.Validate());
      const Expr rows = scope.Carry(op_.b().Splat(shape.type, 0, shape.dims));
      changes.emplace_back(rows, WithRow(rows, trip, output));
    }
    Loop loop{.body = {.arguments = scope.arguments()}};
    const Graph& graph = scope.b().graph();
    Values results(graph.parameters().begin(), graph.parameters().end());
    results[0] = trip + 1;
    if (!only_counts) results[1] = next;
    for (const auto& [parameter, value] : changes) {
      Require(parameter.shape() == value.shape(), "a carried value changes its shape");
      loop.outputs.push_back(graph.ParameterNumber(*parameter.value.node));
      results[loop.outputs.back()] = value;
    }
    Require(limit.type() == kS64 && proceed.type() == kPred && next.type() == kPred,
            "has wrong types");
    loop.condition = Condition(loop.body.arguments, only_counts);
    loop.body.graph = Checked(std::move(scope).Finish(results));
    return loop;
  }

  GraphPtr Condition(ValueSpan operands, bool only_counts) const {
    Builder b("condition");
    Exprs state;
    for (const Value operand : operands) state.push_back({&b, b.Parameter(operand.shape())});
    Expr proceed = state[1];
    if (op_.Has(0)) {
      const Expr below = state[0] < (trips_ ? state[0].Like(*trips_) : state[2]);
      proceed = only_counts ? below : proceed & below;
    }
    return Checked(std::move(b).Build({proceed}));
  }

  // Each copy of the body knows its trip, and may have shapes of its own.
  std::vector<Symbol> Unroll() const {
    constexpr int64_t kMostUnrolledNodes = 2048;
    const int64_t most_trips = kMostUnrolledNodes / (std::ssize(body_.nodes) + 1);
    if (op_.Has(0) && !trips_) throw Postponed{.to_host = true};
    std::vector<Symbol> state = {{}, SymbolOf(proceed_)};
    for (size_t i = 0; i < carried_; ++i) state.push_back(op_.Any(2 + i));
    std::vector<Exprs> rows(stacked_);
    for (int64_t trip = 0; !trips_ || trip < *trips_; ++trip) {
      const std::optional<int64_t> proceed = KnownNumber(op_.scope(), TensorOf(state[1]));
      if (proceed == 0) break;
      if (!proceed || trip == most_trips) throw Postponed{.to_host = true};
      state[0] = SymbolOf(op_.Scalar(kS64, trip));
      const std::vector<Symbol> outputs = op_.scope().Inline(body_, state);
      std::copy_n(outputs.begin(), 1 + carried_, state.begin() + 1);
      for (size_t i = 0; i < stacked_; ++i) rows[i].push_back(TensorOf(outputs[1 + carried_ + i]));
    }
    state.erase(state.begin(), state.begin() + 2);
    for (const Exprs& each : rows) {
      if (each.empty()) throw Postponed{.to_host = true};
      state.push_back(SymbolOf(Stack(each, 0)));
    }
    return state;
  }

  OpImporter& op_;
  const GraphDef& body_;
  size_t carried_ = 0;
  size_t stacked_ = 0;
  Expr proceed_;
  std::optional<int64_t> trips_;
};

Exprs ImportLoop(OpImporter& op) { return LoopImporter(op).Import(); }

constexpr OpRule kRules[] = {
    {.name = "If", .import = ImportIf, .special = true},
    {.name = "Loop", .import = ImportLoop, .special = true},
};

}  // namespace

absl::Span<const OpRule> ControlRules() { return kRules; }

}  // namespace braze::onnx
