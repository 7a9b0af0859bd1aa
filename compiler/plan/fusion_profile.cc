#include "compiler/plan/fusion_profile.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/queries.h"

namespace braze {
namespace {

// Measured on Zen 5 with AVX-512, with data in L2.
constexpr double kNanosecondsPerVectorOp = 0.15;
constexpr double kNanosecondsPerByte = 0.012;
constexpr double kNanosecondsPerIndex = 0.7;

constexpr int64_t kLost = -1;

// For each result axis, the operand axis that has the same index, or kLost.
Dims SharedAxes(const Node& node, size_t position) {
  const Dims& dims = node.operands[position].dims();
  const int64_t rank = node.shape().rank();
  Dims shared = std::ssize(dims) == rank ? AllAxes(rank) : Dims(rank, kLost);
  const auto lose_where = [&](auto moves) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (moves(axis)) shared[axis] = kLost;
    }
  };
  switch (node.op) {
    case Op::kTranspose: return node.attrs<AxesAttrs>().axes;
    case Op::kBroadcast:
      shared.assign(rank, kLost);
      for (int64_t axis = 0; axis < std::ssize(dims); ++axis)
        shared[node.attrs<AxesAttrs>().axes[axis]] = axis;
      break;
    case Op::kReduce:
      if (!dims.empty()) return OtherAxes(std::ssize(dims), node.attrs<AxesAttrs>().axes);
      break;
    case Op::kReverse:
      lose_where([&](int64_t axis) { return Contains(node.attrs<AxesAttrs>().axes, axis); });
      break;
    case Op::kPad:
      lose_where([&](int64_t axis) {
        return node.attrs<PadAttrs>().low[axis] != 0 || node.attrs<PadAttrs>().interior[axis] != 0;
      });
      break;
    case Op::kReduceWindow:
      lose_where(
          [&](int64_t axis) { return node.attrs<WindowAttrs>().window[axis] != WindowAxis{}; });
      break;
    case Op::kCumulative:
      lose_where([&](int64_t axis) { return axis == node.attrs<CumulativeAttrs>().axis; });
      break;
    case Op::kGather: {
      const auto& attrs = node.attrs<GatherAttrs>();
      const Dims batch = OtherAxes(rank, attrs.window_axes);
      shared.assign(rank, kLost);
      for (int64_t k = 0; k < std::ssize(batch); ++k) {
        const int64_t axis = k + (k >= attrs.index_vector_axis ? 1 : 0);
        const auto found = std::ranges::find(attrs.indices_batch_axes, axis);
        if (position == 1) {
          shared[batch[k]] = axis;
        } else if (found != attrs.indices_batch_axes.end()) {
          shared[batch[k]] = attrs.operand_batch_axes[found - attrs.indices_batch_axes.begin()];
        }
      }
      break;
    }
    case Op::kScatter: shared.assign(rank, kLost); break;
    // Slices, concatenations and updates move only the axes whose extents change.
    default: break;
  }
  return shared;
}

// The product of the leading axes that a node's result and its operand have in common.
int64_t SharedRows(const Node& node, size_t position) {
  const Shape& operand = node.operands[position].shape();
  if (node.op == Op::kReshape || node.kind() == OpKind::kMap) return operand.size();
  const Dims shared = SharedAxes(node, position);
  int64_t rows = 1;
  int64_t next = 0;
  for (int64_t axis = 0; axis < node.shape().rank(); ++axis) {
    const int64_t extent = node.shape().dims[axis];
    if (extent == 1) continue;
    while (next < operand.rank() && operand.dims[next] == 1) ++next;
    if (shared[axis] != next || operand.dims[next] != extent) break;
    rows *= extent;
    ++next;
  }
  return rows;
}

// How many operand elements are evaluated for each of the node's.
double Fanin(const Node& node) {
  if (node.op == Op::kReduce) {
    return static_cast<double>(
        Product(Pick(node.operands[0].dims(), node.attrs<AxesAttrs>().axes)));
  }
  double fanin = 1;
  if (node.op == Op::kReduceWindow) {
    for (const WindowAxis& axis : node.attrs<WindowAttrs>().window)
      fanin *= static_cast<double>(axis.size);
  }
  return fanin;
}

int64_t Cost(const Node& node) {
  int64_t cost = Info(node.op).cost;
  for (const GraphPtr& region : node.regions) {
    for (const Node& inner : region->nodes()) cost += Info(inner.op).cost;
  }
  return cost;
}

double Nanoseconds(const Node& node, double evaluations) {
  const Shape& shape = node.shape();
  const double width = ByteWidth(shape.type);
  if (node.op == Op::kParameter)
    return std::min(evaluations, static_cast<double>(shape.size())) * width * kNanosecondsPerByte;
  double time = evaluations * Fanin(node) * static_cast<double>(Cost(node)) * std::max(width, 4.0) /
                64 * kNanosecondsPerVectorOp;
  if (node.op == Op::kGather || node.op == Op::kScatter) {
    const Value indices = node.operands[node.result_count()];
    time +=
        std::min(evaluations, static_cast<double>(indices.shape().size())) * kNanosecondsPerIndex;
  }
  return time;
}

// The product of an update's leading axes that span the target, its axes of one element aside.
int64_t UpdatedRows(const Node& node) {
  const Dims& dims = node.operands[1].dims();
  int64_t rows = 1;
  for (size_t axis = 0;
       axis < dims.size() && (dims[axis] == 1 || dims[axis] == node.shape().dims[axis]); ++axis)
    rows *= dims[axis];
  return rows;
}

// The value whose elements the fusion's nest visits.
Value Visited(const Node& root) {
  if (root.op == Op::kScatter) return root.operands.back();
  return root.op == Op::kDynamicUpdateSlice ? root.operands[1] : root.result();
}

// Fills in the operands and the costs, given that `start` is evaluated for each element of
// `visited`.
void FollowReads(const Graph& region, const Node& start, const Shape& visited,
                 FusionProfile& profile) {
  struct Reach {
    int64_t alignment = 0;
    bool is_elementwise = true;
    double evaluations = 0;
  };
  std::vector<Reach> reach(region.nodes().size());
  reach[start.id] = {profile.alignment, true, static_cast<double>(visited.size())};
  profile.nanoseconds = static_cast<double>(visited.bytes()) * kNanosecondsPerByte;
  for (auto node = region.nodes().rbegin(); node != region.nodes().rend(); ++node) {
    if (node->id > start.id) continue;
    const Reach& own = reach[node->id];
    profile.nanoseconds += Nanoseconds(*node, own.evaluations);
    profile.code_size += Cost(*node) + 1;
    profile.is_simple &= node->kind() != OpKind::kReduce && node->kind() != OpKind::kInPlace;
    profile.multiplies_matrices |= node->op == Op::kReduce && IsOuterProduct(node->operands[0]);
    const bool keeps_order =
        node->kind() == OpKind::kMap || node->op == Op::kReshape || node->op == Op::kCopy;
    for (size_t position = 0; position < node->operands.size(); ++position) {
      const Value operand = node->operands[position];
      Reach& theirs = reach[operand.node->id];
      const int64_t shared = node->op == Op::kDynamicUpdateSlice ? operand.shape().size()
                                                                 : SharedRows(*node, position);
      theirs.alignment = std::gcd(theirs.alignment, std::gcd(own.alignment, shared));
      theirs.is_elementwise &=
          own.is_elementwise && keeps_order && operand.shape().size() == visited.size();
      theirs.evaluations =
          std::max(theirs.evaluations, operand.rank() == 0 ? 1 : own.evaluations * Fanin(*node));
    }
  }
  for (Value parameter : region.parameters()) {
    const Reach& own = reach[parameter.node->id];
    profile.operands.push_back({std::max<int64_t>(own.alignment, 1), own.is_elementwise});
  }
}

}  // namespace

FusionProfile ProfileFusion(const Node& fusion) {
  const Graph& region = *fusion.regions[0];
  const Node& root = *region.results()[0].node;
  const Shape& visited = Visited(root).shape();
  FusionProfile profile{.domain = visited.dims, .alignment = visited.size()};
  if (root.op == Op::kDynamicUpdateSlice) profile.alignment = UpdatedRows(root);
  if (root.op == Op::kCumulative) {
    profile.alignment = SharedRows(root, 0);
    profile.domain.erase(profile.domain.begin() + root.attrs<CumulativeAttrs>().axis);
  } else if (root.op == Op::kScatter) {
    const std::optional<int64_t> axis = IndependentScatterAxis(root);
    profile.alignment = 1;
    profile.domain = {axis ? visited.dims[*axis] : 1};
  }

  profile.result_alignment =
      root.op == Op::kDynamicUpdateSlice ? SharedRows(root, 1) : profile.alignment;

  FollowReads(region, root, visited, profile);
  if (root.op == Op::kDynamicUpdateSlice) {
    profile.operands[region.ParameterNumber(*root.operands[0].node)] = {profile.result_alignment,
                                                                        false};
  }
  return profile;
}

bool IsOuterProduct(Value terms) {
  constexpr int64_t kLeastRereads = 8;
  return terms.op() == Op::kMultiply &&
         std::ranges::all_of(terms.node->operands, [&](Value factor) {
           return factor.op() == Op::kBroadcast &&
                  factor.operand(0).shape().size() * kLeastRereads <= terms.shape().size();
         });
}

const Node* AccumulableSum(const Graph& region) {
  const Value root = region.results()[0];
  const Node& sum = *(root.op() == Op::kCopy ? root.operand(0) : root).node;
  if (sum.op != Op::kReduce || MatchMonoid(*sum.regions[0]) != Op::kAdd ||
      BitWidth(sum.shape().type) < 32 || SplatNumber(sum.operands[1]) != 0)
    return nullptr;
  const Dims& axes = sum.attrs<AxesAttrs>().axes;
  return !axes.empty() && std::ranges::is_sorted(axes) && axes.back() - axes[0] < std::ssize(axes)
             ? &sum
             : nullptr;
}

Dims TermDomain(const Node& sum) {
  const Dims& dims = sum.operands[0].dims();
  return {dims.begin(), dims.begin() + sum.attrs<AxesAttrs>().axes.back() + 1};
}

std::optional<FusionProfile> ProfileAccumulation(const Node& fusion) {
  const Graph& region = *fusion.regions[0];
  const Node* sum = AccumulableSum(region);
  if (sum == nullptr) return std::nullopt;
  const Dims domain = TermDomain(*sum);
  FusionProfile profile{
      .domain = domain,
      .alignment = Product(domain),
      .result_alignment = Product(DimSpan(domain).first(sum->attrs<AxesAttrs>().axes[0])),
      .is_simple = false,
      .accumulates = true};
  FollowReads(region, *sum->operands[0].node, sum->operands[0].shape(), profile);
  profile.nanoseconds = ProfileFusion(fusion).nanoseconds;
  return profile;
}

FusionProfile ProfileCopy(const Shape& shape) {
  return {.domain = shape.dims,
          .alignment = shape.size(),
          .result_alignment = shape.size(),
          .operands = {{shape.size(), true}},
          .is_simple = false,
          .nanoseconds = 2 * static_cast<double>(shape.bytes()) * kNanosecondsPerByte,
          .code_size = 2};
}

std::optional<int64_t> IndependentScatterAxis(const Node& scatter) {
  const auto& attrs = scatter.attrs<GatherAttrs>();
  const Dims& dims = scatter.operands.back().dims();
  const Dims batch = OtherAxes(std::ssize(dims), attrs.window_axes);
  for (int64_t axis : attrs.indices_batch_axes) {
    const int64_t own = batch[axis - (axis > attrs.index_vector_axis ? 1 : 0)];
    if (dims[own] > 1) return own;
  }
  // Threads should not share the pairs of cache lines that are prefetched together.
  constexpr int64_t kLeastBytes = 256;
  const Dims windowed =
      OtherAxes(scatter.shape().rank(), Concat(attrs.collapsed_axes, attrs.operand_batch_axes));
  const Dims strides = RowMajorStrides(scatter.shape().dims);
  for (size_t k = 0; k < windowed.size(); ++k) {
    const int64_t extent = dims[attrs.window_axes[k]];
    if (extent > 1 && !Contains(attrs.indexed_axes, windowed[k]) &&
        extent * strides[windowed[k]] * ByteWidth(scatter.shape().type) >= kLeastBytes) {
      return attrs.window_axes[k];
    }
  }
  return std::nullopt;
}

double EstimatedTrips(const Node& loop) {
  constexpr int64_t kGuess = 100;
  return static_cast<double>(loop.attrs<WhileAttrs>().trip_count.value_or(kGuess));
}

}  // namespace braze
