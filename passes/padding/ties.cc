#include "passes/padding/ties.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/queries.h"

namespace braze::padding {
namespace {

class Tier {
 public:
  Tier(Frame& frame, AxisClasses& classes, Sightings& sightings, std::vector<ReshapeGroup>& merges)
      : frame_(frame), classes_(classes), sightings_(sightings), merges_(merges) {}

  void Run() {
    for (const Node& node : frame_.graph->nodes()) {
      if (Visit(node)) continue;
      for (const Value operand : node.operands) Pin(operand, AllAxes(operand.rank()));
      for (const Value result : node.results()) Pin(result, AllAxes(result.rank()));
    }
  }

  // The op reads or makes positions along these axes.
  void Use(Value value, DimSpan axes) {
    for (const int64_t axis : axes) classes_[frame_.Id(value, axis)].positional = true;
  }

 private:
  void Pin(Value value, DimSpan axes) {
    for (const int64_t axis : axes) classes_[frame_.Id(value, axis)].pinned = true;
  }

  // The op treats all positions along these axes alike, and keeps them apart.
  void Carry(Value a, int64_t a_axis, Value b, int64_t b_axis) {
    classes_.Unite(frame_.Id(a, a_axis), frame_.Id(b, b_axis));
  }
  void Carry(Value a, DimSpan a_axes, Value b, DimSpan b_axes) {
    for (size_t i = 0; i < a_axes.size(); ++i) Carry(a, a_axes[i], b, b_axes[i]);
  }
  void CarryAll(Value a, Value b) {
    for (int64_t axis = 0; axis < a.rank(); ++axis) Carry(a, axis, b, axis);
  }

  // Carries the axes that are `untouched`, and uses the others on both sides.
  void CarryWhere(Value a, Value b, absl::FunctionRef<bool(int64_t)> untouched) {
    for (int64_t axis = 0; axis < a.rank(); ++axis) {
      if (untouched(axis)) {
        Carry(a, axis, b, axis);
      } else {
        Use(a, {axis});
        Use(b, {axis});
      }
    }
  }

  // A window either spans its operand's axis and is padded with it, or keeps its size.
  void Window(Value operand, DimSpan operand_axes, Value window, DimSpan window_axes) {
    for (size_t i = 0; i < operand_axes.size(); ++i) {
      if (operand.dims()[operand_axes[i]] == window.dims()[window_axes[i]]) {
        Carry(operand, operand_axes[i], window, window_axes[i]);
      } else {
        Use(operand, {operand_axes[i]});
        Pin(window, {window_axes[i]});
      }
    }
  }

  // False if the op takes no padding at all.
  bool Visit(const Node& node) {
    if (node.op == Op::kWhile || node.op == Op::kConditional) return VisitControl(node);
    if (node.shapes.empty()) return false;
    const Value y = node.result();
    const Value x = node.operands.empty() ? Value{} : node.operands[0];
    if (node.kind() == OpKind::kMap || node.op == Op::kCopy) {
      for (const Value operand : node.operands) CarryAll(operand, y);
      return true;
    }
    switch (node.op) {
      case Op::kParameter: return true;
      case Op::kConstant:
        if (!SplatOf(y)) Use(y, AllAxes(y.rank()));
        return true;
      case Op::kIota: Use(y, {node.attrs<AxisAttrs>().axis}); return true;
      case Op::kOptimizationBarrier:
        for (int i = 0; i < node.result_count(); ++i) CarryAll(node.operands[i], node.result(i));
        return true;
      case Op::kBroadcast:
        for (int64_t axis = 0; const int64_t target : node.attrs<AxesAttrs>().axes) {
          if (x.dims()[axis] == y.dims()[target]) Carry(x, axis, y, target);
          ++axis;
        }
        return true;
      case Op::kTranspose:
        Carry(x, node.attrs<AxesAttrs>().axes, y, AllAxes(y.rank()));
        return true;
      case Op::kReshape: return VisitReshape(node);
      case Op::kReverse:
        CarryAll(x, y);
        Use(x, node.attrs<AxesAttrs>().axes);
        return true;
      case Op::kSlice:
        CarryWhere(x, y, [&](int64_t axis) { return x.dims()[axis] == y.dims()[axis]; });
        return true;
      case Op::kPad:
        CarryWhere(x, y, [&, &pad = node.attrs<PadAttrs>()](int64_t axis) {
          return pad.low[axis] == 0 && pad.high[axis] == 0 && pad.interior[axis] == 0;
        });
        return true;
      case Op::kConcatenate:
        for (const Value part : node.operands)
          CarryWhere(part, y, [&](int64_t axis) { return axis != node.attrs<AxisAttrs>().axis; });
        return true;
      case Op::kDynamicSlice:
      case Op::kDynamicUpdateSlice: return VisitDynamicWindow(node);
      case Op::kGather:
      case Op::kScatter: return VisitIndexing(node);
      case Op::kReduce: return VisitReduce(node);
      case Op::kReduceWindow:
        for (int i = 0; i < node.result_count(); ++i) {
          CarryAll(node.operands[i], x);
          CarryAll(node.result(i), y);
        }
        CarryWhere(x, y, [&](int64_t axis) {
          return node.attrs<WindowAttrs>().window[axis] == WindowAxis{};
        });
        return true;
      case Op::kCumulative:
        CarryAll(x, y);
        Use(x, {node.attrs<CumulativeAttrs>().axis});
        return !IsComplex(x.type());
      case Op::kDot: return VisitDot(node);
      case Op::kConvolution: return VisitConvolution(node);
      case Op::kSort:
        for (int i = 0; i < node.result_count(); ++i) {
          CarryAll(node.operands[i], x);
          CarryAll(node.result(i), x);
        }
        Pin(x, {node.attrs<SortAttrs>().axis});
        return true;
      case Op::kTopK:
        CarryAll(node.result(1), y);
        Window(x, AllAxes(x.rank()), y, AllAxes(x.rank()));
        Use(x, {x.rank() - 1});
        return x.type() == ElementType::kF32 || IsInteger(x.type());
      case Op::kFft: {
        const int64_t lines = x.rank() - std::ssize(node.attrs<FftAttrs>().lengths);
        Carry(x, AllAxes(lines), y, AllAxes(lines));
        for (const Value side : {x, y}) Pin(side, OtherAxes(x.rank(), AllAxes(lines)));
        return true;
      }
      case Op::kCustomCall:
        if (IsIndexCheck(node)) Use(x, AllAxes(x.rank()));
        return IsIndexCheck(node);
      default: return false;
    }
  }

  bool VisitReshape(const Node& node) {
    for (ReshapeGroup& group : GroupsOf(frame_, node)) {
      if (group.from.size() == 1 && group.to.size() == 1) {
        classes_.Unite(group.from[0], group.to[0]);
        continue;
      }
      for (const AxisIds& side : {group.from, group.to}) {
        for (const int id : side) classes_[id].positional |= side.size() > 1;
      }
      if (group.from.size() == 1) std::swap(group.from, group.to);
      if (group.to.size() == 1) merges_.push_back(std::move(group));
    }
    return true;
  }

  bool VisitDynamicWindow(const Node& node) {
    const Value x = node.operands[0];
    const bool updates = node.op == Op::kDynamicUpdateSlice;
    if (updates) CarryAll(x, node.result());
    Window(x, AllAxes(x.rank()), updates ? node.operands[1] : node.result(), AllAxes(x.rank()));
    return x.rank() == 0 || IsIndexType(node.operands.back().type());
  }

  bool VisitIndexing(const Node& node) {
    const auto& attrs = node.attrs<GatherAttrs>();
    const bool scatters = node.op == Op::kScatter;
    const Value x = node.operands[0];
    const Value indices = node.operands[1];
    if (node.result_count() != 1 || attrs.indexed_axes.empty() || !IsIndexType(indices.type()))
      return false;
    const Value windows = scatters ? node.operands[2] : node.result();
    const Dims index_axes = IndexAxes(attrs, indices.rank());
    const Dims windowed = WindowedAxes(attrs, x.rank());
    Carry(indices, index_axes, windows, OtherAxes(windows.rank(), attrs.window_axes));
    Carry(x, attrs.operand_batch_axes, indices, attrs.indices_batch_axes);
    Pin(indices, OtherAxes(indices.rank(), index_axes));
    Window(x, windowed, windows, attrs.window_axes);
    Use(x, Concat(attrs.indexed_axes, attrs.collapsed_axes));
    if (!scatters) return true;
    CarryAll(x, node.result());
    Use(indices, index_axes);
    // A window that reaches past the true end would no longer be dropped.
    for (const int64_t axis : attrs.indexed_axes) {
      if (Contains(windowed, axis)) Pin(x, {axis});
    }
    return true;
  }

  bool VisitReduce(const Node& node) {
    const Value x = node.operands[0];
    const Dims& reduced = node.attrs<AxesAttrs>().axes;
    const Dims kept = OtherAxes(x.rank(), reduced);
    Use(x, reduced);
    for (int i = 0; i < node.result_count(); ++i) {
      CarryAll(node.operands[i], x);
      Carry(x, kept, node.result(i), AllAxes(std::ssize(kept)));
    }
    return true;
  }

  bool VisitDot(const Node& node) {
    const auto& attrs = node.attrs<DotAttrs>();
    const Value lhs = node.operands[0];
    const Value rhs = node.operands[1];
    Carry(lhs, attrs.lhs_batch, rhs, attrs.rhs_batch);
    Carry(lhs, attrs.lhs_contracting, rhs, attrs.rhs_contracting);
    Use(lhs, attrs.lhs_contracting);
    int64_t next = 0;
    const auto give = [&](Value operand, DimSpan axes) {
      for (const int64_t axis : axes) Carry(operand, axis, node.result(), next++);
    };
    give(lhs, attrs.lhs_batch);
    give(lhs, OtherAxes(lhs.rank(), Concat(attrs.lhs_batch, attrs.lhs_contracting)));
    give(rhs, OtherAxes(rhs.rank(), Concat(attrs.rhs_batch, attrs.rhs_contracting)));
    return true;
  }

  bool VisitConvolution(const Node& node) {
    const auto& attrs = node.attrs<ConvolutionAttrs>();
    if (attrs.batch_groups != 1) return false;
    Carry(node.operands[0], attrs.input_axes[0], node.result(), attrs.output_axes[0]);
    Pin(node.operands[1], attrs.kernel_axes);
    Pin(node.operands[0], {attrs.input_axes[1]});
    Pin(node.result(), {attrs.output_axes[1]});
    Use(node.operands[0], DimSpan(attrs.input_axes).subspan(2));
    Use(node.result(), DimSpan(attrs.output_axes).subspan(2));
    return true;
  }

  bool VisitControl(const Node& node) {
    const Sighting* seen = frame_.sightings[node.id];
    if (seen == nullptr) return false;
    const bool is_loop = node.op == Op::kWhile;
    std::vector<Frame>& regions = frame_.regions[node.id];
    for (size_t i = 0; i < node.regions.size(); ++i) {
      Frame& region =
          regions.emplace_back(*node.regions[i], sightings_.OfRegion(node, *seen, i), classes_);
      Tier(region, classes_, sightings_, merges_).Run();
      const auto carry = [&](ValueSpan outer, ValueSpan inner) {
        for (size_t k = 0; k < outer.size(); ++k) {
          for (int64_t axis = 0; axis < outer[k].rank(); ++axis)
            classes_.Unite(frame_.Id(outer[k], axis), region.Id(inner[k], axis));
        }
      };
      carry(ValueSpan(node.operands).subspan(is_loop ? 0 : 1), region.graph->parameters());
      if (!is_loop || i == 1) carry(node.results(), region.graph->results());
    }
    for (int i = 0; is_loop && i < node.result_count(); ++i)
      CarryAll(node.operands[i], node.result(i));
    return true;
  }

  static bool IsIndexType(ElementType type) {
    return type == ElementType::kS32 || type == ElementType::kS64;
  }

  Frame& frame_;
  AxisClasses& classes_;
  Sightings& sightings_;
  // Several axes, and the one that they are merged into or split from.
  std::vector<ReshapeGroup>& merges_;
};

// An axis that is split as it was merged gives the same axes back. One that has two ways of being
// split cannot keep its padding where it lies.
void TieFactors(const std::vector<ReshapeGroup>& merges, AxisClasses& classes) {
  const auto extent = [&](int id) { return classes[id].extent; };
  absl::flat_hash_map<int, const AxisIds*> factors;
  for (const auto& [parts, whole] : merges) {
    const AxisIds& first = *factors.try_emplace(classes.Root(whole[0]), &parts).first->second;
    if (std::ranges::equal(first, parts, {}, extent, extent)) {
      for (size_t i = 0; i < parts.size(); ++i) classes.Unite(first[i], parts[i]);
    } else {
      classes[whole[0]].positional = true;
    }
  }
}

}  // namespace

void TieAxes(Frame& entry, AxisClasses& classes, Sightings& sightings) {
  std::vector<ReshapeGroup> merges;
  Tier tier(entry, classes, sightings, merges);
  tier.Run();
  for (const Value value : entry.graph->parameters()) tier.Use(value, AllAxes(value.rank()));
  for (const Value value : entry.graph->results()) tier.Use(value, AllAxes(value.rank()));
  TieFactors(merges, classes);
}

}  // namespace braze::padding
