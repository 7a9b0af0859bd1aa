#include "passes/padding/axes.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/ties.h"
#include "runtime/kernels/index_check.h"

namespace braze::padding {

int AxisClasses::Add(DimSpan dims) {
  const auto first = static_cast<int>(parents_.size());
  for (const int64_t extent : dims) {
    parents_.push_back(static_cast<int>(parents_.size()));
    classes_.push_back({extent});
  }
  return first;
}

int AxisClasses::Root(int id) {
  while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
  return id;
}

void AxisClasses::Unite(int a, int b) {
  const auto [root, child] = std::minmax({Root(a), Root(b)});
  if (classes_[root].extent <= 1) return;
  parents_[child] = root;
  classes_[root].varies |= classes_[child].varies;
  classes_[root].pinned |= classes_[child].pinned;
  classes_[root].positional |= classes_[child].positional;
}

Frame::Frame(const Graph& graph, std::vector<const Sighting*> sightings, AxisClasses& classes)
    : graph(&graph), sightings(std::move(sightings)) {
  first_ids.reserve(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (const Shape& shape : node.shapes) first_ids.push_back(classes.Add(shape.dims));
    const Sighting* seen = this->sightings[node.id];
    if (seen == nullptr || node.shapes.empty()) continue;
    const Dims& dims = node.shape().dims;
    for (int64_t axis = 0; axis < std::min(std::ssize(dims), std::ssize(seen->dims)); ++axis)
      classes[Id(node.result(), axis)].varies = dims[axis] != seen->dims[axis];
  }
}

AxisIds Frame::Ids(Value value, DimSpan axes) const {
  AxisIds ids;
  for (const int64_t axis : axes) ids.push_back(Id(value, axis));
  return ids;
}

absl::InlinedVector<ReshapeGroup, 4> GroupsOf(const Frame& frame, const Node& reshape) {
  absl::InlinedVector<ReshapeGroup, 4> groups;
  const Value from = reshape.operands[0];
  const Value to = reshape.result();
  if (to.shape().empty()) return groups;
  int64_t from_axis = 0, to_axis = 0, from_size = 1, to_size = 1;
  const auto take = [&](Value value, int64_t& axis, int64_t& size, AxisIds& ids) {
    while (value.dims()[axis] == 1) ++axis;
    size *= value.dims()[axis];
    ids.push_back(frame.Id(value, axis++));
  };
  for (const int64_t size = to.shape().size(); from_size < size || to_size < size;) {
    if (from_size == to_size) groups.emplace_back();
    if (from_size <= to_size) {
      take(from, from_axis, from_size, groups.back().from);
    } else {
      take(to, to_axis, to_size, groups.back().to);
    }
  }
  return groups;
}

Dims IndexAxes(const GatherAttrs& attrs, int64_t indices_rank) {
  Dims axes = AllAxes(indices_rank);
  if (attrs.index_vector_axis < indices_rank) axes.erase(axes.begin() + attrs.index_vector_axis);
  return axes;
}

Dims WindowedAxes(const GatherAttrs& attrs, int64_t operand_rank) {
  return OtherAxes(operand_rank, Concat(attrs.collapsed_axes, attrs.operand_batch_axes));
}

std::optional<int64_t> CountedAxis(const Frame& frame, AxisClasses& classes, const Node& dot) {
  // Smaller weights stay in cache, and their products are oneDNN's alone.
  constexpr int64_t kLeastWeights = 1 << 17;
  const auto& attrs = dot.attrs<DotAttrs>();
  const Value lhs = dot.operands[0];
  const Value rhs = Unaliased(dot.operands[1]);
  const Value weights = rhs.op() == Op::kTranspose ? rhs.operand(0) : rhs;
  if (lhs.type() != ElementType::kF32 || attrs.allow_bf16 || !attrs.lhs_batch.empty() ||
      attrs.lhs_contracting != Dims{lhs.rank() - 1} || weights.node->kind() != OpKind::kSource ||
      weights.shape().size() < kLeastWeights) {
    return std::nullopt;
  }
  int64_t axis = 0;
  while (axis < lhs.rank() - 1 && lhs.dims()[axis] == 1) ++axis;
  const AxisClass& rows = classes[frame.Id(lhs, axis)];
  if (axis == lhs.rank() - 1 || !rows.padded() || rows.interleaved) return std::nullopt;
  return axis;
}

bool IsIndexCheck(const Node& node) {
  return node.op == Op::kCustomCall && node.operands.size() == 1 &&
         node.attrs<CustomCallAttrs>().site->target == kIndexCheck &&
         IndexBounds(*node.attrs<CustomCallAttrs>().site).has_value();
}

}  // namespace braze::padding
