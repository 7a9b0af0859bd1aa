#include <algorithm>
#include <utility>

#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "passes/devices/devices.h"
#include "runtime/status.h"

namespace braze {
namespace {

// From here on, each member of a group combines only its own part of an all-reduce.
constexpr int64_t kLeastElementsToShare = 4096;

class Expander {
 public:
  Expander(Builder& b, const Node& node, int64_t devices)
      : b_(b), node_(node), groups_(node.attrs<CollectiveAttrs>().groups), devices_(devices) {
    if (groups_.empty() && node.op != Op::kCollectivePermute) groups_ = {AllAxes(devices)};
  }

  Value Expand(Value operand) {
    b_.Fail(Check(operand));
    if (!b_.status().ok() || node_.shape().empty()) return Zeros();
    if (node_.op == Op::kCollectivePermute || node_.op == Op::kCollectiveBroadcast) {
      if (groups_.empty()) return Zeros();
      return devices_ == 1 ? operand : Add(node_.op, operand);
    }
    if (std::ssize(groups_) == devices_) return operand;
    const Dims& dims = node_.shape().dims;
    switch (node_.op) {
      case Op::kAllReduce: return AllReduce(operand);
      case Op::kReduceScatter: return b_.Reshape(ReduceScatter(Parts(operand)), dims);
      case Op::kAllGather: return Joined(Gather(operand));
      default: return Joined(Add(Op::kAllToAll, Parts(operand)));
    }
  }

 private:
  int64_t members() const { return std::ssize(groups_[0]); }
  int64_t axis() const { return node_.attrs<CollectiveAttrs>().axis; }
  Value Zeros() { return b_.Splat(node_.shape().type, 0, node_.shape().dims); }

  absl::Status Check(Value operand) const {
    int64_t named = 0;
    for (const Dims& group : groups_) {
      named += std::ssize(group);
      if (std::ranges::max(group) < devices_) continue;
      return InvalidArgument(node_.op, " names device ", std::ranges::max(group),
                             ", but the program runs on ", devices_);
    }
    if (node_.op == Op::kCollectivePermute || node_.op == Op::kCollectiveBroadcast) {
      return absl::OkStatus();
    }
    if (named != devices_) {
      return InvalidArgument("the groups of ", node_.op, " name ", named, " of the ", devices_,
                             " devices; each must be in one");
    }
    if (node_.op == Op::kAllReduce) return absl::OkStatus();
    const auto [part, whole] = std::minmax(operand.dims()[axis()], node_.shape().dims[axis()]);
    if (node_.op == Op::kAllToAll ? whole % members() == 0 : part * members() == whole) {
      return absl::OkStatus();
    }
    return InvalidArgument(node_.op, " among ", members(), " devices cannot turn ", operand.shape(),
                           " into ", node_.shape());
  }

  Value Add(Op op, Value operand) {
    std::vector<GraphPtr> regions;
    if (op == Op::kAllReduce || op == Op::kReduceScatter)
      regions.push_back(BinaryRegion(Op::kAdd, operand.type()));
    return b_.Add(op, {operand}, CollectiveAttrs{groups_}, {}, std::move(regions))[0];
  }

  // The order of axes that brings the node's to the front.
  Dims ToFront(int64_t rank) const { return Concat({axis()}, OtherAxes(rank, {axis()})); }

  // The array cut along the node's axis, with a new first axis for the parts; and the reverse.
  Value Parts(Value whole) {
    Dims dims = whole.dims();
    dims[axis()] /= members();
    dims.insert(dims.begin() + axis(), members());
    return b_.Transpose(b_.Reshape(whole, dims), ToFront(std::ssize(dims)));
  }
  Value Joined(Value parts) {
    return b_.Reshape(b_.Transpose(parts, InversePermutation(ToFront(parts.rank()))),
                      node_.shape().dims);
  }

  Value Gather(Value part) {
    return Add(Op::kAllGather, b_.Reshape(part, Concat({1}, part.dims())));
  }

  bool IsSum() const { return MatchMonoid(*node_.regions[0]) == Op::kAdd; }

  Value Sum(Op op, Value operand) {
    const ElementType type = operand.type();
    if (IsComplex(type)) return b_.Bitcast(Add(op, b_.Bitcast(operand, RealType(type))), type);
    if (BitWidth(type) >= 32) return Add(op, operand);
    const ElementType wide = IsFloat(type) ? ElementType::kF32 : ElementType::kS32;
    return b_.Convert(Add(op, b_.Convert(operand, wide)), type);
  }

  // Combines along the first axis, in generated code.
  Value Fold(Value parts) {
    const Graph& combiner = *node_.regions[0];
    if (const std::optional<Op> monoid = MatchMonoid(combiner);
        monoid && !IsComplex(parts.type())) {
      return b_.Reduce(*monoid, parts, {0});
    }
    const Dims dims(parts.dims().begin() + 1, parts.dims().end());
    const auto part = [&](int64_t i) { return b_.Reshape(b_.SliceAxis(parts, 0, i, i + 1), dims); };
    Value folded = part(0);
    for (int64_t i = 1; i < members() && b_.status().ok(); ++i) {
      folded = b_.InlineElementwise(combiner, {folded, part(i)}, dims)[0];
    }
    return folded;
  }

  Value ReduceScatter(Value parts) {
    return IsSum() ? Sum(Op::kReduceScatter, parts) : Fold(Add(Op::kAllToAll, parts));
  }

  Value AllReduce(Value operand) {
    if (IsSum()) return Sum(Op::kAllReduce, operand);
    if (std::ranges::any_of(groups_, [&](const Dims& g) { return std::ssize(g) != members(); })) {
      b_.Fail(Unimplemented("an all-reduce among groups of different sizes must be a sum"));
      return operand;
    }
    const int64_t size = operand.shape().size();
    if (size < kLeastElementsToShare || size % members() != 0) return Fold(Gather(operand));
    const Value own = ReduceScatter(b_.Reshape(operand, {members(), size / members()}));
    return b_.Reshape(Gather(own), operand.dims());
  }

  Builder& b_;
  const Node& node_;
  std::vector<Dims> groups_;
  int64_t devices_;
};

}  // namespace

absl::StatusOr<GraphPtr> ExpandCollectives(const GraphPtr& graph, int64_t devices) {
  return TransformWhere(
      graph,
      [&](const Node& node) {
        return IsCollective(node.op) || node.op == Op::kShardingHint ||
               (IsDeviceId(node.op) && devices == 1);
      },
      [&](Builder& b, const Node& node, ValueSpan operands) -> Values {
        if (node.op == Op::kShardingHint) return {operands[0]};
        if (IsDeviceId(node.op)) return {b.Splat(ElementType::kU32, 0)};
        return {Expander(b, node, devices).Expand(operands[0])};
      });
}

}  // namespace braze
