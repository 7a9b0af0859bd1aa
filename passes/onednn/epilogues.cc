// Builds the fused nodes for the groups that epilogue_groups.h finds.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/queries.h"
#include "compiler/ir/strided_view.h"
#include "compiler/ir/ties.h"
#include "compiler/ir/transform.h"
#include "compiler/ir/value_map.h"
#include "compiler/plan/onednn/tiling.h"
#include "passes/onednn/epilogue_groups.h"
#include "passes/onednn/operand_view.h"
#include "passes/onednn/passes.h"
#include "passes/onednn/regions.h"
#include "runtime/status.h"

namespace braze {
namespace {

using enum ElementType;

// A member that oneDNN could apply.
struct Step {
  PostOp post_op;
  // In the old graph.
  Value operand;
  Value result;
};

class Fuser {
 public:
  Fuser(const EpilogueGroups& groups, const EpilogueGroup& group, const CompileOptions& options)
      : groups_(groups),
        group_(group),
        options_(options),
        product_(*group.members[0]),
        attrs_(product_.attrs<OneDnnAttrs>()) {}

  // Adds the fused node, and binds the group's exports.
  absl::Status Fuse(Builder& b, ValueMap& values) const {
    const std::vector<Step> steps = ChooseSteps();
    const Value start = steps.empty() ? product_.result() : steps.back().result;
    Values operands = values[product_.operands];
    for (const Step& step : steps) {
      if (options_.remarks != nullptr) options_.remarks->Absorbed(product_, *step.result.node);
      const std::optional<Tensor> splat = SplatOf(step.operand);
      const Value operand = splat ? b.Constant(*splat) : values[step.operand];
      const bool tied = step.post_op.kind == PostOpKind::kSum;
      operands.push_back(tied ? b.Reshape(operand, start.dims()) : operand);
    }
    std::vector<GraphPtr> regions;
    const auto add_region = [&](const GraphPtr& graph, ValueSpan inputs) {
      regions.push_back(graph);
      for (const Value input : inputs) operands.push_back(values[input]);
    };
    const std::optional<Region> prologue = BuildPrologue(groups_, product_);
    if (prologue || group_.exports != Values{start}) {
      BRAZE_ASSIGN_OR_RETURN(const Region epilogue,
                             BuildEpilogue(groups_, group_, start, attrs_.accumulator));
      add_region(epilogue.graph, epilogue.inputs);
    }
    if (prologue) {
      operands[1] = values[prologue->inputs[0]];
      add_region(prologue->graph, ValueSpan(prologue->inputs).subspan(1));
    }
    Shapes shapes;
    for (const Value value : group_.exports) shapes.push_back(value.shape());
    const Values results = b.Add(product_.op, operands, WithSteps(steps), shapes, regions);
    BRAZE_RETURN_IF_ERROR(b.status());
    for (size_t i = 0; i < results.size(); ++i) values[group_.exports[i]] = results[i];
    return absl::OkStatus();
  }

 private:
  OneDnnAttrs WithSteps(const std::vector<Step>& steps) const {
    OneDnnAttrs attrs = attrs_;
    for (const Step& step : steps) attrs.post_ops.push_back(step.post_op);
    return attrs;
  }

  // A leading bias is always oneDNN's. Other steps are only if that spares us a kernel.
  std::vector<Step> ChooseSteps() const {
    constexpr size_t kMostSteps = 4;
    if (attrs_.accumulator != kF32 || product_.shape().type != kF32 ||
        attrs_.pass != ConvolutionPass::kForward) {
      return {};
    }
    std::vector<Step> steps;
    Value last = product_.result();
    for (const Node* member : absl::MakeConstSpan(group_.members).subspan(1)) {
      if (groups_.uses(last) != 1 || groups_.IsExported(last) || steps.size() == kMostSteps) break;
      if (member->op != Op::kReshape) {
        std::optional<Step> step = AsStep(*member, last, steps);
        if (!step) break;
        steps.push_back(*std::move(step));
      }
      last = member->result();
    }
    const size_t biases = !steps.empty() && steps[0].post_op.kind == PostOpKind::kBias ? 1 : 0;
    if (steps.size() > biases && !FinishFast(steps)) steps.resize(biases);
    return steps;
  }

  bool FinishFast(const std::vector<Step>& steps) const {
    if (product_.op != Op::kOneDnnMatMul || group_.exports != Values{steps.back().result})
      return false;
    const OneDnnAttrs attrs = WithSteps(steps);
    return IsFast(TileMatMul(
        {attrs, product_.operands[0].type(), product_.operands[1].type(), true, options_.threads}));
  }

  std::optional<Step> AsStep(const Node& member, Value last,
                             const std::vector<Step>& before) const {
    if (member.op != Op::kAdd && member.op != Op::kMultiply) return std::nullopt;
    const Value side = member.operands[member.operands[0] == last ? 1 : 0];
    std::optional<Step> step = Locate(side);
    if (!step) return std::nullopt;
    step->result = member.result();
    auto& [kind, strides] = step->post_op;
    const auto varying = std::ranges::count_if(strides, [](int64_t stride) { return stride != 0; });
    if (member.op == Op::kMultiply) {
      kind = PostOpKind::kScale;
      return varying == 0 ? step : std::nullopt;
    }
    if (before.empty() && varying == 1 && strides.back() == 1) {
      kind = PostOpKind::kBias;
      return step;
    }
    kind = PostOpKind::kBinaryAdd;
    if (SameStrides(strides, attrs_.product.strides)) {
      strides = attrs_.product.strides;
      const auto is_sum = [](const Step& s) { return s.post_op.kind == PostOpKind::kSum; };
      if (DiesHere(side) && std::ranges::none_of(before, is_sum)) kind = PostOpKind::kSum;
      return step;
    }
    // Within a matrix it may be a number, a row, a column, or laid out like the product.
    const size_t rows = strides.size() - 2;
    const bool is_line =
        strides[rows] >= 0 && strides.back() >= 0 && strides[rows] + strides.back() <= 1;
    const bool is_matrix = strides[rows] == attrs_.product.strides[rows] && strides.back() == 1;
    return is_line || is_matrix ? step : std::nullopt;
  }

  bool SameStrides(DimSpan a, DimSpan b) const {
    return std::ranges::all_of(AllAxes(std::ssize(a)), [&](int64_t axis) {
      return attrs_.product.dims[axis] == 1 || a[axis] == b[axis];
    });
  }

  // Whether nothing else reads the memory of `value`, and it is the program's own.
  bool DiesHere(Value value) const {
    while (value.op() == Op::kReshape && groups_.uses(value) == 1) value = value.operand(0);
    const OpKind kind = value.node->kind();
    return groups_.uses(value) == 1 && kind != OpKind::kSource && kind != OpKind::kView;
  }

  // The array that `side` repeats, and its strides along the product's axes.
  std::optional<Step> Locate(Value side) const {
    const Dims& dims = attrs_.product.dims;
    const Dims order = AxesByStride(attrs_.product);
    for (const auto& [base, view, indices] : ViewsOf(side)) {
      if (base.shape().size() == 1 || SplatOf(base))
        return Step{{.strides = Dims(dims.size(), 0)}, base};
      const bool computed_in_epilogue = base.shape().size() == Product(dims) &&
                                        IsRecomputed(groups_, Unaliased(base), Product(dims));
      const std::optional<StridedView> seen = Reshaped(view, Pick(dims, order));
      if (!seen || view.offset != 0 || !indices.empty() || computed_in_epilogue) continue;
      Dims strides = Pick(seen->strides, InversePermutation(order));
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] == 1) strides[axis] = 0;
      }
      return Step{{.strides = strides}, base};
    }
    return std::nullopt;
  }

  const EpilogueGroups& groups_;
  const EpilogueGroup& group_;
  const CompileOptions& options_;
  const Node& product_;
  const OneDnnAttrs& attrs_;
};

absl::StatusOr<GraphPtr> FuseEpiloguesOf(const GraphPtr& graph, const CompileOptions& options) {
  const auto is_product = [](const Node& node) {
    return node.op == Op::kOneDnnMatMul || node.op == Op::kOneDnnConvolution;
  };
  if (std::ranges::none_of(graph->nodes(), is_product)) return graph;
  const EpilogueGroups groups(*graph, options.remarks);
  Builder b(graph->name());
  ValueMap values(*graph);
  for (const Value parameter : graph->parameters())
    values[parameter] = b.Clone(*parameter.node, {})[0];
  for (const Node* node : groups.Schedule()) {
    if (node->op == Op::kParameter) continue;
    const EpilogueGroup* group = groups.GroupOf(*node);
    if (group != nullptr && group->members[0] == node && !group->exports.empty()) {
      b.set_origin(node->origin);
      BRAZE_RETURN_IF_ERROR(Fuser(groups, *group, options).Fuse(b, values));
      continue;
    }
    // Members that can be computed from the exports stay, for any users outside their group.
    const Values operands = values[node->operands];
    if (group != nullptr && (values[node->result()] || std::ranges::count(operands, Value()) != 0))
      continue;
    values.Set(*node, b.Clone(*node, operands));
  }
  return std::move(b).Build(values[graph->results()]);
}

}  // namespace

absl::StatusOr<GraphPtr> FuseEpilogues(const GraphPtr& graph, const CompileOptions& options) {
  return ForEachStepGraph(graph,
                          [&](const GraphPtr& step) { return FuseEpiloguesOf(step, options); });
}

}  // namespace braze
