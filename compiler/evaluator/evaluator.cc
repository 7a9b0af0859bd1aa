#include "compiler/evaluator/evaluator.h"

#include <algorithm>
#include <cmath>

#include "compiler/evaluator/families.h"
#include "compiler/ir/queries.h"
#include "runtime/status.h"

namespace braze {
namespace evaluator {
namespace {

absl::Status CheckShapes(Tensors tensors, ValueSpan values) {
  if (tensors.size() != values.size()) {
    return InvalidArgument("expected ", values.size(), " arguments, but got ", tensors.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].has_storage() && !values[i].shape().empty()) {
      return InvalidArgument("argument ", i, " has no data");
    }
    if (tensors[i].shape() != values[i].shape()) {
      return InvalidArgument("argument ", i, " must be ", values[i].shape(), ", but is ",
                             tensors[i].shape());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> RunGraph(const Graph& graph, Tensors arguments, double& budget);

absl::StatusOr<std::vector<Tensor>> While(const Node& node, Tensors operands, double& budget) {
  std::vector<Tensor> state(operands.begin(), operands.end());
  while (true) {
    BRAZE_ASSIGN_OR_RETURN(const auto condition, RunGraph(*node.regions[0], state, budget));
    if (condition[0].bits(0) == 0) break;
    BRAZE_ASSIGN_OR_RETURN(const auto carried, RunGraph(*node.regions[1], state, budget));
    std::ranges::copy(carried, state.begin());
  }
  state.resize(node.result_count());
  return state;
}

absl::StatusOr<std::vector<Tensor>> Conditional(const Node& node, Tensors operands,
                                                double& budget) {
  const int64_t index = Get(operands[0], 0).index();
  const bool in_range = index >= 0 && index < std::ssize(node.regions);
  return RunGraph(in_range ? *node.regions[index] : *node.regions.back(), operands.subspan(1),
                  budget);
}

void MapAll(const Node& node, Tensors operands, const Tensor& result) {
  std::vector<Element> elements(operands.size());
  const int64_t size = result.shape().size();
  for (int64_t i = 0; i < size; ++i) {
    for (size_t k = 0; k < operands.size(); ++k) {
      elements[k] = Get(operands[k], operands[k].shape().rank() == 0 ? 0 : i);
    }
    Set(result, i, Map(node, elements));
  }
}

absl::Status Compute(const Node& node, Tensors in, Tensors out) {
  if (node.kind() == OpKind::kMap) {
    MapAll(node, in, out[0]);
    return absl::OkStatus();
  }
  switch (node.op) {
    case Op::kConstant: Fill(out[0], Get(node.attrs<ConstantAttrs>().literal, 0)); break;
    case Op::kUninitialized: Fill(out[0], {out[0].type(), 0}); break;
    case Op::kIota: Iota(node, out[0]); break;
    case Op::kBroadcast: Broadcast(node, in[0], out[0]); break;
    case Op::kTranspose: Transpose(node, in[0], out[0]); break;
    case Op::kReverse: Reverse(node, in[0], out[0]); break;
    case Op::kSlice: Slice(node, in[0], out[0]); break;
    case Op::kPad: Pad(node, in, out[0]); break;
    case Op::kConcatenate: Concatenate(node, in, out[0]); break;
    case Op::kBitcast: Bitcast(in[0], out[0]); break;
    case Op::kDynamicSlice: DynamicSlice(in, out[0]); break;
    case Op::kDynamicUpdateSlice: DynamicUpdateSlice(in, out[0]); break;
    case Op::kGather: Gather(node, in, out[0]); break;
    case Op::kScatter: return Scatter(node, in, out);
    case Op::kReduce: return Reduce(node, in, out);
    case Op::kReduceWindow: return ReduceWindow(node, in, out);
    case Op::kCumulative: return Cumulative(node, in[0], out[0]);
    case Op::kSelectAndScatter: return SelectAndScatter(node, in, out[0]);
    case Op::kDot: Dot(node.attrs<DotAttrs>(), in[0], in[1], out[0]); break;
    case Op::kConvolution: Convolution(node.attrs<ConvolutionAttrs>(), in[0], in[1], out[0]); break;
    case Op::kOneDnnMatMul:
    case Op::kOneDnnConvolution: return OneDnn(node, in, out);
    case Op::kSort: return Sort(node, in, out);
    case Op::kTopK: TopK(node, in[0], out); break;
    case Op::kFft: Fft(node, in[0], out[0]); break;
    case Op::kCholesky: Cholesky(node, in[0], out[0]); break;
    case Op::kTriangularSolve: TriangularSolve(node, in, out[0]); break;
    case Op::kLu: Lu(in[0], out); break;
    case Op::kBatchNormInference: BatchNormInference(node, in, out[0]); break;
    case Op::kBatchNormTraining: BatchNormTraining(node, in, out); break;
    case Op::kBatchNormGrad: BatchNormGrad(node, in, out); break;
    case Op::kRngBitGenerator: return RngBitGenerator(node, in[0], out);
    case Op::kManual: return Manual(node, in, out);
    default: return Unimplemented("the evaluator cannot run ", node.op);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Run(const Node& node, Tensors operands, double& budget) {
  if (IsCollective(node.op) || IsDeviceId(node.op)) return OnOneDevice(node, operands);
  switch (node.op) {
    case Op::kWhile: return While(node, operands, budget);
    case Op::kConditional: return Conditional(node, operands, budget);
    case Op::kFusion: return RunGraph(*node.regions[0], operands, budget);
    case Op::kCopy:
    case Op::kShardingHint:
    case Op::kOptimizationBarrier: return std::vector(operands.begin(), operands.end());
    case Op::kReshape: return std::vector{operands[0].Reinterpret(node.shape())};
    case Op::kConstant:
      if (const Tensor& literal = node.attrs<ConstantAttrs>().literal;
          literal.shape() == node.shape()) {
        return std::vector{literal};
      }
      break;
    default: break;
  }
  std::vector<Tensor> results;
  for (const Shape& shape : node.shapes) {
    BRAZE_ASSIGN_OR_RETURN(results.emplace_back(), Tensor::Allocate(shape));
  }
  if (node.op == Op::kCustomCall || !std::ranges::all_of(node.shapes, &Shape::empty)) {
    BRAZE_RETURN_IF_ERROR(
        At(node.origin ? node.origin->Where() : "", Compute(node, operands, results)));
  }
  return results;
}

// Roughly the elements that it visits, those of its steps aside.
double Cost(const Node& node) {
  constexpr double kOverhead = 10;
  if (node.kind() == OpKind::kControl || node.kind() == OpKind::kSource) return kOverhead;
  if (node.op == Op::kDot || node.op == Op::kConvolution)
    return kOverhead + static_cast<double>(MultiplyAdds(node));
  double elements = 0;
  for (const Shape& shape : node.shapes) elements += static_cast<double>(shape.size());
  if (node.kind() == OpKind::kMap || node.kind() == OpKind::kView) return kOverhead + elements;
  for (const Value operand : node.operands) elements += static_cast<double>(operand.shape().size());
  if (const auto* attrs = std::get_if<WindowAttrs>(&node.attributes)) {
    for (const WindowAxis& axis : attrs->window) elements *= static_cast<double>(axis.size);
  }
  // Transforms and factorizations take a sum for each element.
  if (node.kind() == OpKind::kOpaque) elements *= std::max(1.0, std::sqrt(elements));
  return kOverhead + elements;
}

absl::StatusOr<std::vector<Tensor>> RunGraph(const Graph& graph, Tensors arguments,
                                             double& budget) {
  BRAZE_RETURN_IF_ERROR(CheckShapes(arguments, graph.parameters()));
  std::vector<int> uses_left(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (Value operand : node.operands) ++uses_left[operand.id()];
  }
  for (Value result : graph.results()) ++uses_left[result.id()];

  std::vector<Tensor> values(graph.value_count());
  auto take = [&](ValueSpan wanted) {
    std::vector<Tensor> tensors;
    for (Value value : wanted) {
      tensors.push_back(values[value.id()]);
      if (--uses_left[value.id()] == 0) values[value.id()] = {};
    }
    return tensors;
  };
  for (const Node& node : graph.nodes()) {
    if (node.op == Op::kParameter) {
      values[node.first_value_id] = arguments[graph.ParameterNumber(node)];
      continue;
    }
    if ((budget -= Cost(node)) < 0) return absl::ResourceExhaustedError("too much to evaluate");
    BRAZE_ASSIGN_OR_RETURN(auto results, Run(node, take(node.operands), budget));
    std::ranges::move(results, values.begin() + node.first_value_id);
  }
  return take(graph.results());
}

}  // namespace
}  // namespace evaluator

absl::StatusOr<std::vector<Tensor>> EvaluateNode(const Node& node,
                                                 absl::Span<const Tensor> operands) {
  BRAZE_RETURN_IF_ERROR(evaluator::CheckShapes(operands, node.operands));
  double budget = HUGE_VAL;
  return evaluator::Run(node, operands, budget);
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, absl::Span<const Tensor> arguments,
                                             int64_t budget) {
  auto left = static_cast<double>(budget);
  return evaluator::RunGraph(graph, arguments, left);
}

}  // namespace braze
