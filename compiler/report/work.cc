#include "compiler/report/work.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "compiler/ir/onednn_regions.h"
#include "compiler/ir/queries.h"

namespace braze {
namespace {

double Size(DimSpan dims) { return static_cast<double>(Product(dims)); }
double Size(const Shape& shape) { return Size(shape.dims); }

// Of a node that runs once.
struct NodeWork {
  double flops = 0;
  double weighted_flops = 0;
  // In elements, by operand and for each result.
  std::vector<double> reads;
  double writes = 0;

  void AddProducts(double count, ElementType type) {
    if (IsComplex(type)) count *= 4;
    flops += count;
    weighted_flops += count * ByteWidth(RealType(type)) / 4;
  }

  void AddMaps(const Node& node, double count) {
    if (node.kind() != OpKind::kMap || Info(node.op).cost == 0) return;
    flops += count;
    weighted_flops += count * Info(node.op).cost * (ByteWidth(node.shape().type) == 8 ? 2 : 1);
  }
};

// How many elements of its operand a node visits to make `made` of its own.
double Visits(const Node& node, size_t position, double made) {
  if (node.op == Op::kReduce) return made * Size(node.operands[0].shape()) / Size(node.shape());
  if (node.op == Op::kDynamicUpdateSlice && position == 0) return 0;
  if (node.op == Op::kReduceWindow) {
    for (const WindowAxis& axis : node.attrs<WindowAttrs>().window)
      made *= static_cast<double>(axis.size);
  }
  return made;
}

double Made(const Node& root) {
  if (root.op == Op::kScatter) return Size(root.operands.back().shape());
  return Size(root.op == Op::kDynamicUpdateSlice ? root.operands[1].shape() : root.shape());
}

// Adds the arithmetic of generated code, and gives the elements that it needs of each parameter.
std::vector<double> CountRegion(const Graph& region, NodeWork& work) {
  std::vector<double> needed(region.nodes().size());
  for (const Value result : region.results()) needed[result.node->id] = Made(*result.node);
  for (const Node& node : std::views::reverse(region.nodes())) {
    double& made = needed[node.id];
    if (node.kind() != OpKind::kInPlace) made = std::min(made, Size(node.shape()));
    work.AddMaps(node, made);
    for (const GraphPtr& combiner : node.regions) {
      for (const Node& inner : combiner->nodes()) work.AddMaps(inner, Visits(node, 0, made));
    }
    for (size_t i = 0; i < node.operands.size(); ++i)
      needed[node.operands[i].node->id] += Visits(node, i, made);
  }
  std::vector<double> reads;
  for (const Value parameter : region.parameters()) reads.push_back(needed[parameter.node->id]);
  return reads;
}

double ConvolutionFlops(const OneDnnAttrs& attrs) {
  using enum ConvolutionPass;
  const Dims& source = attrs.pass == kBackwardData ? attrs.product.dims : attrs.lhs.dims;
  const Dims& destination = attrs.pass == kForward        ? attrs.product.dims
                            : attrs.pass == kBackwardData ? attrs.lhs.dims
                                                          : attrs.rhs.dims;
  int64_t terms = source.back() / attrs.groups;
  for (const WindowAxis& axis : attrs.window) terms *= axis.size;
  return 2 * Size(destination) * static_cast<double>(terms);
}

void CountOneDnn(const Node& node, NodeWork& work) {
  const auto& attrs = node.attrs<OneDnnAttrs>();
  const Dims& dims = attrs.product.dims;
  work.AddProducts(node.op == Op::kOneDnnMatMul
                       ? 2 * Size(dims) * static_cast<double>(attrs.lhs.dims.back())
                       : ConvolutionFlops(attrs),
                   node.operands[0].type());
  work.reads[0] = std::min(work.reads[0], Size(attrs.lhs.dims));
  work.reads[1] = std::min(work.reads[1], Size(attrs.rhs.dims));
  if (const int64_t side = attrs.winograd_tile; side != 0) {
    const double growth = Size({side + 2, side + 2}) / 9;
    const double patches = Size({CeilDiv(dims[1], side), CeilDiv(dims[2], side)});
    work.weighted_flops *= growth * patches / Size({dims[1], dims[2]});
  }
  const double post_ops = Size(dims) * static_cast<double>(attrs.post_ops.size());
  work.flops += post_ops;
  work.weighted_flops += post_ops;
  if (!node.regions.empty()) {
    const std::vector<double> sides = CountRegion(*node.regions[0], work);
    std::copy(sides.begin() + 1, sides.end(), work.reads.data() + attrs.first_side_input());
  }
  if (const Graph* prologue = PrologueOf(node)) CountRegion(*prologue, work);
}

// The usual counts of the textbook algorithms.
double LibraryFlops(const Node& node) {
  if (node.operands.empty() || node.operands[0].rank() == 0) return 0;
  const Shape& first = node.operands[0].shape();
  const auto order = static_cast<double>(first.dims.back());
  switch (node.op) {
    case Op::kDot: return 2 * static_cast<double>(MultiplyAdds(node));
    case Op::kCholesky: return Size(first) * order / 3;
    case Op::kLu: return 2 * Size(first) * order / 3;
    case Op::kTriangularSolve: return Size(node.shape()) * order;
    default: return 0;
  }
}

NodeWork CountNode(const Node& node) {
  NodeWork work;
  if (node.op == Op::kFusion) {
    work.reads = CountRegion(*node.regions[0], work);
    work.writes = Made(*node.regions[0]->results()[0].node);
    return work;
  }
  for (const Value operand : node.operands) work.reads.push_back(Size(operand.shape()));
  work.writes = HUGE_VAL;
  if (std::holds_alternative<OneDnnAttrs>(node.attributes)) {
    CountOneDnn(node, work);
  } else if (node.op == Op::kFft) {
    const double points = std::min(Size(node.shape()), Size(node.operands[0].shape()));
    work.AddProducts(5 * points * std::log2(std::max(Size(node.attrs<FftAttrs>().lengths), 1.0)),
                     RealType(node.shape().type));
  } else if (const double flops = LibraryFlops(node); flops > 0) {
    work.AddProducts(flops, node.shape().type);
  }
  return work;
}

double Bytes(const Shape& shape, double elements) {
  return std::min(elements, Size(shape)) * ByteWidth(shape.type);
}

void Add(const Task& task, double times, TaskWork& sum) {
  if (task.kind == Task::Kind::kCopy) {
    sum.reads[task.operands[0]] += times * static_cast<double>(task.shape.bytes());
    sum.writes[task.results[0]] += times * static_cast<double>(task.shape.bytes());
  } else if (task.kind == Task::Kind::kFusion || task.kind == Task::Kind::kCall) {
    const Node& node = *task.node;
    const NodeWork own = CountNode(node);
    sum.work.flops += times * own.flops;
    sum.work.weighted_flops += times * own.weighted_flops;
    for (size_t i = 0; i < task.operands.size(); ++i)
      sum.reads[task.operands[i]] += times * Bytes(node.operands[i].shape(), own.reads[i]);
    for (size_t i = 0; i < task.results.size(); ++i)
      sum.writes[task.results[i]] += times * Bytes(node.shapes[i], own.writes);
    return;
  }
  // A loop of unknown length counts as one trip, and a branch as nothing.
  if (task.kind == Task::Kind::kLoop) {
    const std::optional<int64_t> trips = task.node->attrs<WhileAttrs>().trip_count;
    sum.work.is_lower_bound |= !trips;
    times *= static_cast<double>(trips.value_or(1));
  } else if (task.kind == Task::Kind::kBranch) {
    sum.work.is_lower_bound = true;
    times = 0;
  }
  for (const Sequence& region : task.regions) {
    for (const Task& inner : region.tasks) Add(inner, times, sum);
  }
}

}  // namespace

TaskWork CountWork(const Task& task) {
  TaskWork sum;
  Add(task, 1, sum);
  return sum;
}

}  // namespace braze
