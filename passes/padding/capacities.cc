#include "passes/padding/capacities.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <map>

#include "compiler/ir/queries.h"

namespace braze::padding {
namespace {

// Work is counted in multiply-adds. Two Zen 5 cores do 180 a nanosecond, and in the time of these
// many they compute an element of a map, or copy one into or out of its padded form.
constexpr double kMapWork = 4;
constexpr double kCopyWork = 32;
// Padding in steps of s, at w for each unit, wastes s * w / 2 in a run and saves all but one in s
// compilations. With a compilation of 80 ms and four runs for each extent, the best s is
// sqrt(kBreakEven / w).
constexpr double kBreakEven = 8e9;
// Steps grow with the extent, so that a stream has few capacities however far it goes.
constexpr int64_t kStepsPerDoubling = 8;
// The largest first step.
constexpr int64_t kFirstStep = 16;
constexpr int64_t kFirstStepOfCache = 64;

// A parameter's position, its axis that grows, and that axis of the result.
struct Extension {
  int parameter, before, after;
};

class Chooser {
 public:
  Chooser(const Frame& entry, AxisClasses& classes, bool counts_rows)
      : entry_(entry), classes_(classes), counts_rows_(counts_rows) {}

  std::optional<std::vector<int>> Choose() && {
    for (const Value parameter : entry_.graph->parameters()) {
      for (const int id : entry_.Ids(parameter, AllAxes(parameter.rank()))) {
        if (classes_[id].padded()) given_[classes_[id].extent].push_back(id);
      }
    }
    if (given_.empty()) return std::nullopt;
    const double exact_work = work_ = Work(entry_, &AxisClass::extent);
    std::vector<int> caches;
    for (const auto& [parameter, before, after] : FindExtensions()) {
      Offer(before, Capacity(after, kFirstStepOfCache));
      caches.push_back(parameter);
    }
    for (const auto& [extent, ids] : given_) {
      for (const int id : ids) Capacity(id);
    }
    Derive(entry_);
    Finish(entry_);
    if (too_large_ || Work(entry_, &AxisClass::capacity) > 4 * exact_work + kBreakEven)
      return std::nullopt;
    std::ranges::sort(caches);
    caches.erase(std::unique(caches.begin(), caches.end()), caches.end());
    return caches;
  }

 private:
  // The results that append to a parameter along a padded axis, or lengthen it and then write to
  // it.
  std::vector<Extension> FindExtensions() {
    std::vector<Extension> extensions;
    for (Value longer : entry_.graph->results()) {
      if (longer.node->kind() == OpKind::kInPlace) longer = longer.operand(0);
      if (longer.op() == Op::kSelect) longer = longer.operand(1);
      if (longer.op() != Op::kConcatenate && longer.op() != Op::kPad) continue;
      const Value cache = longer.operand(0);
      for (int64_t axis = 0; cache.op() == Op::kParameter && axis < cache.rank(); ++axis) {
        const Extension extension{entry_.graph->ParameterNumber(*cache.node),
                                  entry_.Id(cache, axis), entry_.Id(longer, axis)};
        if (cache.dims()[axis] < longer.dims()[axis] && classes_[extension.before].padded() &&
            classes_[extension.after].padded()) {
          extensions.push_back(extension);
        }
      }
    }
    return extensions;
  }

  // Whether the dot's rows are one of the given extents, and few enough to stop after any of them.
  bool PaddingIsSkipped(const Frame& frame, const Node& dot) {
    constexpr int64_t kMostRows = 384;
    const std::optional<int64_t> axis =
        counts_rows_ ? CountedAxis(frame, classes_, dot) : std::nullopt;
    if (!axis) return false;
    const DimSpan dims = dot.operands[0].dims();
    const int64_t rows = dims[*axis];
    return rows == Product(dims.first(dims.size() - 1)) && rows <= kMostRows &&
           given_.contains(rows);
  }

  // Of the nodes that padding makes larger. Loops count as one trip.
  double Work(const Frame& frame, int64_t AxisClass::* measure) {
    double total = 0;
    bool padded = false;
    const auto size = [&](Value value, DimSpan axes) {
      double product = 1;
      for (const int64_t axis : axes) {
        const AxisClass& own = classes_[frame.Id(value, axis)];
        padded |= own.padded();
        product *= static_cast<double>(own.*measure);
      }
      return product;
    };
    const auto add = [&](Value value, double each) {
      const double work = each * size(value, AllAxes(value.rank()));
      if (std::exchange(padded, false)) total += work;
    };
    for (const Node& node : frame.graph->nodes()) {
      if (node.op == Op::kDot && PaddingIsSkipped(frame, node)) {
        add(node.result(), kMapWork);
      } else if (node.op == Op::kDot) {
        add(node.result(), size(node.operands[0], node.attrs<DotAttrs>().lhs_contracting));
      } else if (node.op == Op::kConvolution) {
        const DimSpan summed = DimSpan(node.attrs<ConvolutionAttrs>().kernel_axes).subspan(1);
        add(node.result(), size(node.operands[1], summed));
      } else if (node.kind() == OpKind::kMap) {
        add(node.result(), kMapWork);
      }
    }
    for (const auto& [node, regions] : frame.regions) {
      for (const Frame& region : regions) total += Work(region, measure);
    }
    if (&frame != &entry_) return total;
    for (const Value value : frame.graph->parameters()) add(value, kCopyWork);
    for (const Value value : frame.graph->results()) add(value, kCopyWork);
    return total;
  }

  int64_t Bucket(int64_t extent, int64_t first_step) {
    const auto [entry, is_new] = buckets_.try_emplace(extent);
    if (!is_new) return entry->second;
    const auto size = static_cast<double>(extent);
    const double best = std::sqrt(kBreakEven * size / std::max(work_, 1.0));
    const double step = std::clamp(best, std::max(size / kStepsPerDoubling, 1.0),
                                   std::max(size - 1, static_cast<double>(first_step)));
    entry->second = RoundUp(extent, static_cast<int64_t>(std::bit_floor<uint64_t>(step)));
    // The next axis is padded on top of this one.
    work_ *= static_cast<double>(entry->second) / size;
    return entry->second;
  }

  int64_t Capacity(int id, int64_t first_step = kFirstStep) {
    AxisClass& own = classes_[id];
    if (own.capacity == 0)
      own.capacity = own.padded() ? Bucket(own.extent, first_step) : own.extent;
    return own.capacity;
  }

  bool IsOpen(int id) { return classes_[id].padded() && classes_[id].capacity == 0; }

  void Offer(int id, int64_t capacity) {
    if (IsOpen(id) && capacity >= classes_[id].extent) classes_[id].capacity = capacity;
  }

  // An axis that an op makes from others gets the extent that the op would make from theirs.
  void Derive(const Frame& frame) {
    for (const Node& node : frame.graph->nodes()) {
      if (const auto regions = frame.regions.find(node.id); regions != frame.regions.end()) {
        for (const Frame& region : regions->second) Derive(region);
      } else if (node.op == Op::kReshape) {
        for (const ReshapeGroup& group : GroupsOf(frame, node)) DeriveReshaped(group);
      } else if (!node.shapes.empty()) {
        for (int64_t axis = 0; axis < node.shape().rank(); ++axis) {
          const int id = frame.Id(node.result(), axis);
          if (IsOpen(id)) Offer(id, Derived(frame, node, axis));
        }
      }
    }
  }

  void DeriveReshaped(const ReshapeGroup& group) {
    if (group.from.size() == 1 && group.to.size() == 1) return;
    int64_t size = 1;
    for (const int id : group.from) {
      too_large_ |= __builtin_mul_overflow(size, Capacity(id), &size);
      if (too_large_) return;
    }
    if (std::ranges::count_if(group.to, [&](int id) { return IsOpen(id); }) != 1) return;
    for (const int id : group.to) {
      if (!IsOpen(id)) size = CeilDiv(size, Capacity(id));
    }
    for (const int id : group.to) Offer(id, size);
    AxisClass& merged = classes_[group.to[0]];
    merged.interleaved = group.to.size() == 1 && !merged.positional &&
                         std::any_of(group.from.begin() + 1, group.from.end(),
                                     [&](int id) { return classes_[id].padded(); });
  }

  // 0 where the op does not tell.
  int64_t Derived(const Frame& frame, const Node& node, int64_t axis) {
    const auto source = [&](int64_t at) { return frame.Id(node.operands[0], at); };
    const auto across = [&](int id, const WindowAxis& window) {
      return classes_[id].padded() ? window.Positions(Capacity(id)) : 0;
    };
    switch (node.op) {
      case Op::kConcatenate: {
        if (axis != node.attrs<AxisAttrs>().axis) return 0;
        int64_t sum = 0;
        for (const Value part : node.operands) sum += Capacity(frame.Id(part, axis));
        return sum;
      }
      case Op::kSlice: {
        const int64_t stride = node.attrs<SliceAttrs>().strides[axis];
        const int64_t extent = node.operands[0].dims()[axis];
        const bool keeps_most = 2 * node.shape().dims[axis] > extent / stride;
        return keeps_most ? across(source(axis), {.stride = stride}) : 0;
      }
      case Op::kPad: {
        const auto& pad = node.attrs<PadAttrs>();
        const Sighting* seen = frame.sightings[node.id];
        if (seen == nullptr || seen->offsets != OffsetsOf(node)) return 0;
        return across(source(axis), {.pad_low = pad.low[axis],
                                     .pad_high = pad.high[axis],
                                     .base_dilation = pad.interior[axis] + 1});
      }
      case Op::kReduceWindow: return across(source(axis), node.attrs<WindowAttrs>().window[axis]);
      case Op::kConvolution: {
        const auto& attrs = node.attrs<ConvolutionAttrs>();
        const int64_t role = InversePermutation(attrs.output_axes)[axis];
        return role < 2 ? 0 : across(source(attrs.input_axes[role]), attrs.window[role - 2]);
      }
      default: return 0;
    }
  }

  // Positions in a padded array are computed in s32.
  void Finish(const Frame& frame) {
    for (const Node& node : frame.graph->nodes()) {
      for (const Value value : node.results()) {
        double size = 1;
        bool padded = false;
        for (int64_t axis = 0; axis < value.rank(); ++axis) {
          size *= static_cast<double>(std::max<int64_t>(Capacity(frame.Id(value, axis)), 1));
          padded |= classes_[frame.Id(value, axis)].padded();
        }
        too_large_ |= padded && size > std::numeric_limits<int32_t>::max();
      }
    }
    for (const auto& [node, regions] : frame.regions) {
      for (const Frame& region : regions) Finish(region);
    }
  }

  const Frame& entry_;
  AxisClasses& classes_;
  bool counts_rows_;
  // The parameters' padded axes, the longest first.
  std::map<int64_t, AxisIds, std::greater<>> given_;
  double work_ = 0;
  // Equal extents get equal capacities.
  std::map<int64_t, int64_t> buckets_;
  bool too_large_ = false;
};

}  // namespace

std::optional<std::vector<int>> ChooseCapacities(const Frame& entry, AxisClasses& classes,
                                                 bool counts_rows) {
  return Chooser(entry, classes, counts_rows).Choose();
}

}  // namespace braze::padding
