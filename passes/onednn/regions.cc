#include "passes/onednn/regions.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/strided_view.h"
#include "runtime/status.h"

namespace braze {
namespace {

using enum ElementType;

// Whether the op's result moves only a little when its operands are not rounded first.
bool ToleratesExtraPrecision(Op op) {
  using enum Op;
  return std::ranges::count(
             std::array{kAdd, kSubtract, kMultiply, kDivide, kNegate, kAbs, kMaximum, kMinimum,
                        kClamp, kSelect, kExp, kTanh, kLogistic, kErf, kErfc},
             op) != 0;
}

// Values of the outer graph go in, and values of the region come out.
class RegionBuilder {
 public:
  RegionBuilder(const EpilogueGroups& groups, std::string name, int64_t size)
      : groups_(groups), size_(size), b_(std::move(name)) {}

  void AddProduct(Value start, ElementType accumulator) {
    const Value product = b_.Parameter(start.shape().WithType(accumulator));
    values_[start] = b_.Convert(product, start.type());
    if (accumulator == kF32 && (start.type() == kBF16 || start.type() == kF16)) {
      wide_[start] = product;
    }
  }

  void AddNode(const Node& node) {
    b_.set_origin(node.origin);
    const bool stays_wide =
        (node.op == Op::kReshape || ToleratesExtraPrecision(node.op)) &&
        std::ranges::any_of(node.operands, [&](Value operand) { return wide_.contains(operand); });
    Values operands;
    for (const Value operand : node.operands) {
      const bool widens = stays_wide && operand.type() != kPred;
      operands.push_back(!widens                   ? Get(operand)
                         : wide_.contains(operand) ? wide_[operand]
                                                   : b_.Convert(Get(operand), kF32));
    }
    const Shape shape = stays_wide ? node.shape().WithType(kF32) : node.shape();
    const Value result = b_.Add(node.op, operands, node.attributes, {shape})[0];
    if (stays_wide) wide_[node.result()] = result;
    values_[node.result()] = b_.Convert(result, node.shape().type);
  }

  absl::StatusOr<Region> Build(ValueSpan values) && {
    Values results;
    for (const Value value : values) results.push_back(Get(value));
    BRAZE_ASSIGN_OR_RETURN(GraphPtr graph, std::move(b_).Build(results));
    return Region{std::move(graph), inputs_};
  }

 private:
  static constexpr int kDeepestSide = 24;

  Value Get(Value value, int depth = kDeepestSide) {
    if (const auto known = values_.find(value); known != values_.end()) return known->second;
    if (depth == 0 || !IsRecomputed(groups_, value, size_)) {
      inputs_.push_back(value);
      return values_[value] = b_.Parameter(value.shape());
    }
    Values operands;
    for (const Value operand : value.node->operands) operands.push_back(Get(operand, depth - 1));
    return values_[value] = b_.Clone(*value.node, operands)[0];
  }

  const EpilogueGroups& groups_;
  int64_t size_;
  Builder b_;
  absl::flat_hash_map<Value, Value> values_;
  // Narrow floats that are still in the accumulator's precision.
  absl::flat_hash_map<Value, Value> wide_;
  Values inputs_;
};

// The members after `start` that an export depends on.
std::vector<const Node*> KeptAfter(const EpilogueGroup& group, Value start) {
  std::vector<const Node*> kept;
  Values needed = group.exports;
  for (auto member = group.members.rbegin(); *member != start.node; ++member) {
    if (std::ranges::count(needed, (*member)->result()) == 0) continue;
    kept.insert(kept.begin(), *member);
    needed.insert(needed.end(), (*member)->operands.begin(), (*member)->operands.end());
  }
  return kept;
}

}  // namespace

bool IsRecomputed(const EpilogueGroups& groups, Value value, int64_t size) {
  constexpr int kCheapMap = 4;
  const Node& node = *value.node;
  switch (node.op) {
    case Op::kIota:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kSlice:
    case Op::kDynamicSlice: return true;
    case Op::kConstant: return SplatOf(value).has_value();
    case Op::kTranspose: return node.attrs<AxesAttrs>().axes.back() == value.rank() - 1;
    default: break;
  }
  // Bytes that hold two weights each are widened before they are broadcast.
  if (node.op == Op::kConvert && node.operands[0].type() == kU8 && 2 * value.shape().size() == size)
    return true;
  if (node.kind() != OpKind::kMap || value.shape().size() != size || groups.IsStored(value) ||
      groups.IsExported(value)) {
    return false;
  }
  // Its own group has already judged that it is not worth storing.
  if (groups.GroupOf(node) != nullptr) return true;
  if (Info(node.op).cost > kCheapMap) return false;
  const auto is_array = [](Value operand) { return operand.rank() > 0 && !SplatOf(operand); };
  return groups.uses(value) == 1 || std::ranges::count_if(node.operands, is_array) == 1;
}

absl::StatusOr<Region> BuildEpilogue(const EpilogueGroups& groups, const EpilogueGroup& group,
                                     Value start, ElementType accumulator) {
  RegionBuilder region(groups, "epilogue", start.shape().size());
  region.AddProduct(start, accumulator);
  for (const Node* member : KeptAfter(group, start)) region.AddNode(*member);
  return std::move(region).Build(group.exports);
}

std::optional<Region> BuildPrologue(const EpilogueGroups& groups, const Node& product) {
  const Value rhs = product.operands[1];
  if (product.op != Op::kOneDnnMatMul || rhs.node->kind() != OpKind::kMap ||
      groups.uses(rhs) != 1 || groups.IsExported(rhs) ||
      !FitsPrologue(product.attrs<OneDnnAttrs>().rhs, rhs.shape())) {
    return std::nullopt;
  }
  RegionBuilder builder(groups, "prologue", rhs.shape().size());
  builder.AddNode(*rhs.node);
  absl::StatusOr<Region> region = std::move(builder).Build({rhs});
  if (!region.ok()) return std::nullopt;
  int width = 0;
  for (const Value input : region->inputs) {
    // Two 4-bit weights may share a byte.
    if (2 * input.shape().size() >= rhs.shape().size()) width += ByteWidth(input.type());
  }
  if (width == 0 || width >= ByteWidth(rhs.type())) return std::nullopt;
  return *std::move(region);
}

}  // namespace braze
