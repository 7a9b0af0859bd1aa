#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "compiler/plan/library_dot.h"
#include "passes/expand/complex_math.h"
#include "passes/expand/expand.h"
#include "passes/expand/formulas.h"
#include "runtime/status.h"

namespace braze {
namespace expand {
namespace {

bool IsComplexValue(Value value) { return IsComplex(value.type()); }

bool TouchesComplex(const Node& node) {
  return std::ranges::any_of(node.operands, IsComplexValue) ||
         std::ranges::any_of(node.results(), IsComplexValue);
}

// How complex values enter and leave a graph.
enum class Boundary : uint8_t {
  kInterleaved,
  // Each as its real part and then its imaginary part.
  kParts,
  // The same for a comparator, whose parameters come in pairs that must stay together.
  kPairedParts,
};

// Rebuilds one graph. A complex value has its parts, its interleaved form or both, and gets the
// other when someone first asks for it.
class GraphSplitter {
 public:
  explicit GraphSplitter(const Graph& graph)
      : graph_(graph), b_(graph.name()), forms_(graph.value_count()) {}

  const absl::Status& status() const { return b_.status(); }

  void AddParameters(Boundary boundary) {
    const ValueSpan parameters = graph_.parameters();
    const size_t group = boundary == Boundary::kPairedParts ? 2 : 1;
    for (size_t first = 0; first < parameters.size(); first += group) {
      const bool splits = boundary != Boundary::kInterleaved && IsComplexValue(parameters[first]);
      for (const auto part : {&Complex::re, &Complex::im}) {
        for (const Value old : parameters.subspan(first, group)) {
          b_.set_origin(old.node->origin);
          if (splits) {
            forms_[old.id()].parts.*part = Lift(b_.Parameter(PartShape(old.shape())));
          } else if (part == &Complex::re) {
            forms_[old.id()].whole = b_.Parameter(old.shape());
          }
        }
      }
    }
  }

  // `regions` are the node's, already split.
  void Add(const Node& node, std::vector<GraphPtr> regions) {
    b_.set_origin(node.origin);
    if (!TouchesComplex(node) || node.op == Op::kManual) return Keep(node, std::move(regions));
    if (node.kind() == OpKind::kMap) return AddMap(node);
    if (KeepsPartsApart(node)) return AddForEachPart(node);
    if (node.kind() == OpKind::kContract && !RunsOnBlas(node)) return AddContraction(node);
    if (node.op == Op::kCumulative) return AddScan(node);
    if (!regions.empty() || node.op == Op::kSort || node.op == Op::kOptimizationBarrier) {
      return AddVariadic(node, std::move(regions));
    }
    if (node.op == Op::kIota) {
      const Expr re = Lift(b_.Iota(PartShape(node.shape()), node.attrs<AxisAttrs>().axis));
      return Set(node.result(), {re, re.Like(0)});
    }
    Keep(node, {});
    if (const std::optional<Tensor> splat = SplatOf(node.result())) {
      const auto part = [&](int index) {
        const Tensor scalar = Tensor::ScalarFromBits(RealType(splat->type()), splat->bits(index));
        return Lift(b_.Splat(scalar, node.shape().dims));
      };
      Set(node.result(), {part(0), part(1)});
    }
  }

  absl::StatusOr<GraphPtr> Finish(Boundary boundary) && {
    const Values results =
        boundary == Boundary::kInterleaved ? Wholes(graph_.results()) : Flatten(graph_.results());
    return std::move(b_).Build(results);
  }

 private:
  struct Forms {
    // All that a real value has.
    Value whole;
    Complex parts;
  };

  static Shape PartShape(const Shape& shape) { return shape.WithType(RealType(shape.type)); }

  // Copies and sums.
  static bool KeepsPartsApart(const Node& node) {
    if (node.kind() == OpKind::kView || node.op == Op::kDynamicUpdateSlice) return true;
    return (node.kind() == OpKind::kReduce || node.op == Op::kScatter) &&
           node.result_count() == 1 && MatchMonoid(*node.regions[0]) == Op::kAdd;
  }

  Expr Lift(Value value) { return {&b_, value}; }

  void Set(Value old, const Complex& z) {
    forms_[old.id()].parts = {Lift(b_.BroadcastScalar(z.re, old.dims())),
                              Lift(b_.BroadcastScalar(z.im, old.dims()))};
  }

  Value Whole(Value old) {
    auto& [whole, parts] = forms_[old.id()];
    if (!whole) whole = b_.Bitcast(Stack(b_, {parts.re, parts.im}, old.rank()), old.type());
    return whole;
  }

  Complex Parts(Value old) {
    auto& [whole, parts] = forms_[old.id()];
    if (!IsComplexValue(old)) return {Lift(whole), Lift(b_.Splat(old.type(), 0, old.dims()))};
    if (!parts.re.value) {
      const Value reals = b_.Bitcast(whole, RealType(old.type()));
      const auto part = [&](int index) {
        return Lift(b_.Reshape(b_.SliceAxis(reals, old.rank(), index, index + 1), old.dims()));
      };
      parts = {part(0), part(1)};
    }
    return parts;
  }

  Complex PartsAs(Value old, ElementType type) {
    const Complex z = Parts(old);
    const Expr im = IsComplexValue(old) ? z.im.Convert(RealType(type))
                                        : Lift(b_.Splat(RealType(type), 0, old.dims()));
    return {z.re.Convert(RealType(type)), im};
  }

  Values Wholes(ValueSpan olds) {
    Values wholes;
    for (const Value old : olds) wholes.push_back(Whole(old));
    return wholes;
  }

  Values Flatten(ValueSpan olds) {
    Values values;
    for (const Value old : olds) {
      values.push_back(IsComplexValue(old) ? Parts(old).re : Whole(old));
      if (IsComplexValue(old)) values.push_back(Parts(old).im);
    }
    return values;
  }

  void Keep(const Node& node, std::vector<GraphPtr> regions) {
    const Values results = b_.Clone(node, Wholes(node.operands), std::move(regions));
    for (const Value old : node.results()) forms_[old.id()].whole = results[old.index];
  }

  void AddMap(const Node& node) {
    const auto operand = [&](int index) { return Parts(node.operands[index]); };
    const Value result = node.result();
    Value& real_result = forms_[result.id()].whole;
    switch (node.op) {
      case Op::kReal: real_result = operand(0).re; break;
      case Op::kImag: real_result = operand(0).im; break;
      case Op::kAbs: real_result = Modulus(operand(0)); break;
      case Op::kCompare:
        real_result = Compare(node.attrs<CompareAttrs>(), operand(0), operand(1));
        break;
      case Op::kComplex: return Set(result, {operand(0).re, operand(1).re});
      case Op::kSelect: return Set(result, Select(operand(0).re, operand(1), operand(2)));
      case Op::kClamp:
        return Set(result,
                   Map(Op::kMinimum, Map(Op::kMaximum, operand(1), operand(0)), operand(2)));
      case Op::kConvert:
        if (IsComplexValue(result)) return Set(result, PartsAs(node.operands[0], result.type()));
        real_result = operand(0).re.Convert(result.type());
        break;
      default: return Set(result, Map(node.op, operand(0), Parts(node.operands.back())));
    }
  }

  Complex Map(Op op, const Complex& z, const Complex& w) {
    const std::optional<Complex> result = ComplexMap(op, z, w);
    if (!result) b_.Fail(Unimplemented(op, " does not take complex numbers"));
    return result.value_or(z);
  }

  void AddForEachPart(const Node& node) {
    const Shape shape = PartShape(node.shape());
    const auto build = [&](Expr Complex::* part) {
      Values operands;
      for (const Value old : node.operands) {
        operands.push_back(IsComplexValue(old) ? Parts(old).*part : Whole(old));
      }
      std::vector<GraphPtr> regions;
      if (!node.regions.empty()) regions.push_back(BinaryRegion(Op::kAdd, shape.type));
      return Lift(b_.Add(node.op, operands, node.attributes, {shape}, std::move(regions))[0]);
    };
    // A reshape between two library calls should stay free.
    const Value whole = forms_[node.operands[0].id()].whole;
    if (node.op == Op::kReshape && whole) {
      const Value reals = b_.Reshape(b_.Bitcast(whole, shape.type), Concat(shape.dims, {2}));
      forms_[node.result().id()].whole = b_.Bitcast(reals, whole.type());
    }
    Set(node.result(), {build(&Complex::re), build(&Complex::im)});
  }

  void AddVariadic(const Node& node, std::vector<GraphPtr> regions) {
    const Values results =
        b_.Add(node.op, Flatten(node.operands), node.attributes, {}, std::move(regions));
    if (!status().ok()) return;
    const Value* next = results.data();
    for (const Value old : node.results()) {
      if (IsComplexValue(old)) {
        Set(old, {Lift(next[0]), Lift(next[1])});
        next += 2;
      } else {
        forms_[old.id()].whole = *next++;
      }
    }
  }

  void AddContraction(const Node& node) {
    const Shape shape = PartShape(node.shape());
    const Complex z = PartsAs(node.operands[0], shape.type);
    const Complex w = PartsAs(node.operands[1], shape.type);
    const auto product = [&](Value x, Value y) {
      return Lift(b_.Add(node.op, {x, y}, node.attributes, {shape})[0]);
    };
    if (!IsComplex(node.shape().type)) {
      forms_[node.result().id()].whole = product(z.re, w.re);
      return;
    }
    Set(node.result(),
        {product(z.re, w.re) - product(z.im, w.im), product(z.re, w.im) + product(z.im, w.re)});
  }

  // cumulative takes one array, so any other scan than a sum doubles its reach in each of
  // log2(extent) steps.
  void AddScan(const Node& node) {
    const auto [axis, reverse] = node.attrs<CumulativeAttrs>();
    const int64_t extent = node.shape().dims[axis];
    const Op op = MatchMonoid(*node.regions[0]).value_or(Op::kAdd);
    Complex z = Parts(node.operands[0]);
    const auto slice = [&](int64_t start, int64_t limit) {
      return Complex{Lift(b_.SliceAxis(z.re, axis, start, limit)),
                     Lift(b_.SliceAxis(z.im, axis, start, limit))};
    };
    for (int64_t reach = 1; reach < extent; reach *= 2) {
      const Complex front = slice(0, extent - reach);
      const Complex back = slice(reach, extent);
      const Complex first = reverse ? Map(op, back, front) : slice(0, reach);
      const Complex second = reverse ? slice(extent - reach, extent) : Map(op, front, back);
      z = {Lift(b_.Concatenate({first.re, second.re}, axis)),
           Lift(b_.Concatenate({first.im, second.im}, axis))};
    }
    Set(node.result(), z);
  }

  const Graph& graph_;
  Builder b_;
  std::vector<Forms> forms_;
};

class ModuleSplitter {
 public:
  // Gives `graph` itself if neither it nor its regions hold anything complex.
  absl::StatusOr<GraphPtr> Split(const GraphPtr& graph, Boundary boundary) {
    if (const auto known = split_.find({graph.get(), boundary}); known != split_.end()) {
      return known->second;
    }
    bool changes = false;
    for (const Node& node : graph->nodes()) {
      BRAZE_ASSIGN_OR_RETURN(const std::vector<GraphPtr> regions, SplitRegions(node));
      changes |= regions != node.regions || TouchesComplex(node);
    }
    BRAZE_ASSIGN_OR_RETURN(GraphPtr split, changes ? Rebuild(*graph, boundary) : graph);
    return split_[{graph.get(), boundary}] = split;
  }

 private:
  absl::StatusOr<std::vector<GraphPtr>> SplitRegions(const Node& node) {
    std::vector<GraphPtr> regions = node.regions;
    if (node.op == Op::kManual) return regions;
    for (GraphPtr& region : regions) {
      BRAZE_ASSIGN_OR_RETURN(
          region, Split(region, node.op == Op::kSort ? Boundary::kPairedParts : Boundary::kParts));
    }
    return regions;
  }

  absl::StatusOr<GraphPtr> Rebuild(const Graph& graph, Boundary boundary) {
    GraphSplitter splitter(graph);
    splitter.AddParameters(boundary);
    for (const Node& node : graph.nodes()) {
      if (node.op == Op::kParameter) continue;
      BRAZE_ASSIGN_OR_RETURN(std::vector<GraphPtr> regions, SplitRegions(node));
      splitter.Add(node, std::move(regions));
      BRAZE_RETURN_IF_ERROR(
          At(node.origin != nullptr ? node.origin->Where() : "", splitter.status()));
    }
    return std::move(splitter).Finish(boundary);
  }

  absl::flat_hash_map<std::pair<const Graph*, Boundary>, GraphPtr> split_;
};

bool IsComplexSplat(const Node& node) {
  return node.op == Op::kConstant && IsComplex(node.shape().type) && node.shape().size() > 1 &&
         SplatOf(node.result()).has_value();
}

Values RewriteComplexSplat(Builder& b, const Node& node, ValueSpan operands) {
  const Shape& shape = node.shape();
  const Value pair =
      b.Constant(node.attrs<ConstantAttrs>().literal.Reinterpret({RealType(shape.type), {2}}));
  const Dims dims = Concat(shape.dims, {2});
  const std::optional<Tensor> both = SplatOf(pair);
  return {
      b.Bitcast(both ? b.Splat(*both, dims) : b.Broadcast(pair, dims, {shape.rank()}), shape.type)};
}

}  // namespace
}  // namespace expand

absl::StatusOr<GraphPtr> ExpandComplex(const GraphPtr& graph) {
  return expand::ModuleSplitter().Split(graph, expand::Boundary::kInterleaved);
}

absl::StatusOr<GraphPtr> ExpandComplexSplats(const GraphPtr& graph) {
  return TransformWhere(graph, expand::IsComplexSplat, expand::RewriteComplexSplat);
}

}  // namespace braze
