// What is checked of every op, and the checks that rules share.
#include "compiler/ir/shape_rules.h"

#include <algorithm>
#include <cstdlib>
#include <variant>

#include "absl/strings/str_join.h"
#include "runtime/status.h"

namespace braze {
namespace {

bool MayHaveRegions(const Node& node) {
  switch (node.op) {
    case Op::kScatter:
    case Op::kSort:
    case Op::kAllReduce:
    case Op::kReduceScatter:
    case Op::kManual:
    case Op::kSelectAndScatter:
    case Op::kOneDnnMatMul:
    case Op::kOneDnnConvolution: return true;
    default: return node.kind() == OpKind::kReduce || node.kind() == OpKind::kControl;
  }
}

bool MayHaveTokens(const Node& node) {
  return node.kind() == OpKind::kControl || node.op == Op::kParameter || node.op == Op::kConstant ||
         node.op == Op::kCopy || node.op == Op::kOptimizationBarrier ||
         node.op == Op::kCustomCall || node.op == Op::kManual;
}

absl::Status CheckResults(const Node& node, const Shapes& shapes) {
  for (const Shape& shape : shapes) {
    if (absl::Status valid = shape.Validate(); !valid.ok()) {
      return InvalidArgument("has a bad result: ", valid.message());
    }
    if (shape.type == ElementType::kToken && (shape.rank() != 0 || !MayHaveTokens(node))) {
      return InvalidArgument("cannot give ", shape);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckForm(const Node& node) {
  const int arity = Info(node.op).arity;
  if (arity != kVariadic && std::ssize(node.operands) != arity) {
    return InvalidArgument("takes ", arity, arity == 1 ? " operand" : " operands", ", not ",
                           node.operands.size());
  }
  for (Value operand : node.operands) {
    if (!operand) return InvalidArgument("lacks an operand");
    if (operand.type() == ElementType::kToken && !MayHaveTokens(node)) {
      return InvalidArgument("cannot take a token");
    }
  }
  if (!node.regions.empty() && !MayHaveRegions(node)) return InvalidArgument("takes no region");
  if (std::ranges::find(node.regions, nullptr) != node.regions.end()) {
    return InvalidArgument("lacks a region");
  }
  return CheckResults(node, node.shapes);
}

struct Rule {
  bool (*has_attributes)(const Attributes&);
  shape_rule::Result (*infer)(const Node&);
};

template <typename Attrs>
bool Holds(const Attributes& attributes) {
  return std::holds_alternative<Attrs>(attributes);
}

constexpr Rule kRules[] = {
#define BRAZE_OP(id, text, arity, kind, flags, cost, attributes, rule) \
  {Holds<attributes>, shape_rule::rule},
    BRAZE_OPS(BRAZE_OP)
#undef BRAZE_OP
};

shape_rule::Result ApplyRule(const Node& node) {
  const Rule& rule = kRules[static_cast<int>(node.op)];
  if (!rule.has_attributes(node.attributes)) return InvalidArgument("lacks its attributes");
  BRAZE_RETURN_IF_ERROR(CheckForm(node));
  shape_rule::Result shapes = rule.infer(node);
  if (shapes.ok()) BRAZE_RETURN_IF_ERROR(CheckResults(node, *shapes));
  return shapes;
}

uint8_t TypeFlag(ElementType type) {
  if (IsInteger(type)) return kInts;
  if (IsFloat(type)) return kFloats;
  if (IsComplex(type)) return kComplexes;
  return type == ElementType::kPred ? kPreds : kNoFlags;
}

}  // namespace

absl::StatusOr<Shapes> InferShapes(const Node& node) {
  shape_rule::Result shapes = ApplyRule(node);
  if (shapes.ok()) return shapes;
  return absl::Status(shapes.status().code(),
                      absl::StrCat(node.op, " ", shapes.status().message()));
}

absl::StatusOr<Shapes> CheckShapes(const Node& node) {
  absl::StatusOr<Shapes> shapes = InferShapes(node);
  if (!shapes.ok() || node.shapes.empty() || node.shapes == *shapes) return shapes;
  return InvalidArgument(node.op, " gives ", ShapesToString(*shapes), ", but is declared as ",
                         ShapesToString(node.shapes));
}

Shapes ShapesOf(ValueSpan values) {
  Shapes shapes;
  shapes.reserve(values.size());
  for (Value value : values) shapes.push_back(value.shape());
  return shapes;
}

std::string ShapesToString(absl::Span<const Shape> shapes) {
  if (shapes.size() == 1) return shapes[0].ToString();
  return absl::StrCat("(", absl::StrJoin(shapes, ", "), ")");
}

namespace shape_rule {

std::string Braced(DimSpan values) { return absl::StrCat("{", absl::StrJoin(values, ","), "}"); }

absl::Status ExpectOperands(const Node& node, size_t at_least) {
  if (node.operands.size() >= at_least) return absl::OkStatus();
  return InvalidArgument("takes ", at_least, " or more operands, not ", node.operands.size());
}

absl::Status ExpectRegions(const Node& node, size_t count) {
  if (node.regions.size() == count) return absl::OkStatus();
  return InvalidArgument("takes ", count, count == 1 ? " region" : " regions", ", not ",
                         node.regions.size());
}

absl::Status ExpectDeclared(const Node& node, size_t count) {
  if (node.shapes.size() == count) return absl::OkStatus();
  return InvalidArgument("must declare ", count, count == 1 ? " result" : " results", ", not ",
                         node.shapes.size());
}

absl::Status ExpectShape(std::string_view what, const Shape& shape, const Shape& expected) {
  if (shape == expected) return absl::OkStatus();
  return InvalidArgument("needs ", expected, " as its ", what, ", not ", shape);
}

absl::Status ExpectType(const Shape& shape, uint8_t types) {
  if ((TypeFlag(shape.type) & types) != 0) return absl::OkStatus();
  std::vector<std::string_view> kinds;
  if ((types & kPreds) != 0) kinds.emplace_back("pred");
  if ((types & kInts) != 0) kinds.emplace_back("integer");
  if ((types & kFloats) != 0) kinds.emplace_back("floating-point");
  if ((types & kComplexes) != 0) kinds.emplace_back("complex");
  return InvalidArgument("needs ", absl::StrJoin(kinds, " or "), " elements, not ", shape);
}

absl::Status ExpectSameDims(ValueSpan values) {
  for (Value value : values) {
    if (value.dims() != values[0].dims()) {
      return InvalidArgument("takes ", values[0].shape(), " and ", value.shape(),
                             "; their dimensions must match");
    }
  }
  return absl::OkStatus();
}

absl::Status ExpectOnePerAxis(std::string_view what, size_t count, const Shape& shape) {
  if (count == shape.dims.size()) return absl::OkStatus();
  return InvalidArgument("has ", count, " ", what, " for ", shape, ", which has rank ",
                         shape.rank());
}

absl::Status ExpectAxes(std::string_view what, DimSpan axes, const Shape& shape) {
  uint64_t seen = 0;
  static_assert(kMaxRank <= 64);
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= shape.rank()) {
      return InvalidArgument("has ", what, " ", Braced(axes), ", but ", shape, " has no dimension ",
                             axis);
    }
    if ((seen >> axis & 1) != 0) {
      return InvalidArgument("has ", what, " ", Braced(axes), ", which name ", axis, " twice");
    }
    seen |= uint64_t{1} << axis;
  }
  return absl::OkStatus();
}

absl::Status ExpectSignature(std::string_view what, const Graph& region,
                             absl::Span<const Shape> parameters, absl::Span<const Shape> results) {
  if (!std::ranges::equal(region.parameters(), parameters, {}, &Value::shape)) {
    return InvalidArgument("passes ", ShapesToString(parameters), " to its ", what,
                           ", which takes ", ShapesToString(ShapesOf(region.parameters())));
  }
  if (!std::ranges::equal(region.results(), results, {}, &Value::shape)) {
    return InvalidArgument("needs ", ShapesToString(results), " from its ", what, ", which gives ",
                           ShapesToString(ShapesOf(region.results())));
  }
  return absl::OkStatus();
}

absl::Status ExpectCombiner(const Graph& region, ValueSpan inputs) {
  Shapes scalars;
  for (int side = 0; side < 2; ++side) {
    for (Value input : inputs) scalars.push_back({input.type(), {}});
  }
  return ExpectSignature("combiner", region, scalars,
                         absl::MakeConstSpan(scalars).first(inputs.size()));
}

absl::StatusOr<int64_t> Dilated(int64_t extent, int64_t gap) {
  if (gap > kMaxExtent / std::max<int64_t>(extent - 1, 1)) {
    return InvalidArgument("spreads ", extent, " elements ", gap, " apart, which is too far");
  }
  return extent == 0 ? 0 : extent + (extent - 1) * gap;
}

absl::StatusOr<Dims> WindowPositions(const Window& window, DimSpan extents) {
  if (window.size() != extents.size()) {
    return InvalidArgument("has a window of ", window.size(), " dimensions, but needs one of ",
                           extents.size());
  }
  Dims positions;
  for (const WindowAxis& axis : window) {
    if (axis.size < 0 || std::min({axis.stride, axis.base_dilation, axis.window_dilation}) < 1) {
      return InvalidArgument("needs a positive size, stride and dilations in window dimension ",
                             positions.size());
    }
    if (std::max({axis.size, axis.stride, axis.pad_low, axis.pad_high}) > kMaxExtent ||
        std::min(axis.pad_low, axis.pad_high) < -kMaxExtent) {
      return InvalidArgument("has too large a size, stride or padding in window dimension ",
                             positions.size());
    }
    const int64_t extent = extents[positions.size()];
    BRAZE_RETURN_IF_ERROR(Dilated(extent, axis.base_dilation - 1).status());
    BRAZE_RETURN_IF_ERROR(Dilated(axis.size, axis.window_dilation - 1).status());
    positions.push_back(axis.Positions(extent));
  }
  Shape footprint{ElementType::kPred, {}};
  for (const WindowAxis& axis : window) footprint.dims.push_back(axis.size);
  if (!footprint.Validate().ok()) return InvalidArgument("has too large a window");
  return positions;
}

}  // namespace shape_rule
}  // namespace braze
