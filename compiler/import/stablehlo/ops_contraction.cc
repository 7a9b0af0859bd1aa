// Dots and convolutions.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "compiler/import/stablehlo/op_importer.h"

namespace braze::mlir {
namespace {

bool AlgorithmHas(OpImporter& op, std::string_view field, ElementType wanted) {
  const auto* type = As<const Type*>(op.Attr(field));
  return type != nullptr && (*type)->kind == Type::Kind::kElement && (*type)->shape.type == wanted;
}

// Every other algorithm is served by computing exactly.
bool AllowsBf16(OpImporter& op) {
  return AlgorithmHas(op, "lhs_precision_type", ElementType::kBF16) &&
         AlgorithmHas(op, "rhs_precision_type", ElementType::kBF16) &&
         op.Int("num_primitive_operations", 1) == 1;
}

DotAttrs DotAxes(OpImporter& op) {
  return {op.Ints("lhs_batching_dimensions"), op.Ints("rhs_batching_dimensions"),
          op.Ints("lhs_contracting_dimensions"), op.Ints("rhs_contracting_dimensions"),
          AllowsBf16(op)};
}

Values ImportDotGeneral(OpImporter& op) {
  const ElementType type = op.ResultElement();
  const bool widens = IsFloat(type) && AlgorithmHas(op, "accumulation_type", ElementType::kF64);
  const Value product = op.b().Dot(op[0], op[1], DotAxes(op), widens ? ElementType::kF64 : type);
  return {op.b().Convert(product, type)};
}

Values ImportDot(OpImporter& op) {
  return {op.b().Dot(op[0], op[1], {{}, {}, {op[0].rank() - 1}, {0}}, op.ResultElement())};
}

// An operand of an einsum, with a letter for each axis.
struct Lettered {
  Value value;
  std::string letters;

  Dims Axes(std::string_view wanted) const {
    Dims axes;
    for (char letter : wanted) axes.push_back(static_cast<int64_t>(letters.find(letter)));
    return axes;
  }
};

// The letters of `all` that are in `others`, or that are not.
std::string Filter(std::string_view all, std::string_view others, bool present) {
  std::string kept;
  for (char letter : all) {
    if ((others.find(letter) != others.npos) == present) kept += letter;
  }
  return kept;
}

Lettered SumAllBut(Builder& b, const Lettered& term, std::string_view needed) {
  const Dims summed = term.Axes(Filter(term.letters, needed, false));
  if (summed.empty()) return term;
  return {b.Reduce(Op::kAdd, term.value, summed), Filter(term.letters, needed, true)};
}

Values ImportEinsum(OpImporter& op) {
  Builder& b = op.b();
  const std::pair<std::string, std::string> sides = absl::StrSplit(op.Text("einsum_config"), "->");
  const std::vector<std::string> inputs = absl::StrSplit(sides.first, ',');
  const std::string& output = sides.second;
  if (!op.Require(inputs.size() == op.operands().size(), "needs letters for each operand"))
    return {};
  std::vector<Lettered> terms;
  for (const std::string& letters : inputs) {
    const Lettered& term = terms.emplace_back(op[terms.size()], letters);
    if (!op.Require(std::ssize(letters) == term.value.rank() &&
                        std::ranges::all_of(letters, absl::ascii_isalpha) &&
                        term.Axes(letters) == AllAxes(term.value.rank()),
                    "needs a letter of its own for each dimension of ", term.value.shape())) {
      return {};
    }
  }
  Lettered result = SumAllBut(b, terms[0], terms.size() == 1 ? output : output + inputs[1]);
  if (terms.size() == 2) {
    const Lettered lhs = result;
    const Lettered rhs = SumAllBut(b, terms[1], output + inputs[0]);
    const std::string shared = Filter(lhs.letters, rhs.letters, true);
    const std::string batch = Filter(shared, output, true);
    const std::string summed = Filter(shared, output, false);
    result = {b.Dot(lhs.value, rhs.value,
                    {lhs.Axes(batch), rhs.Axes(batch), lhs.Axes(summed), rhs.Axes(summed)},
                    op.ResultElement()),
              batch + Filter(lhs.letters + rhs.letters, shared, false)};
  }
  return {b.Transpose(result.value, result.Axes(output))};
}

// `lhs` with a new first axis for the groups, and zero outside each group's stretch of `ragged`.
// The leading axes of `sizes` are `outer` of `lhs`.
Value SplitIntoGroups(Builder& b, Value lhs, int64_t ragged, Value sizes, DimSpan outer) {
  const int64_t group_axis = sizes.rank() - 1;
  const Expr ends{&b, b.Add(Op::kCumulative, {sizes}, CumulativeAttrs{group_axis}, {},
                            {BinaryRegion(Op::kAdd, sizes.type())})[0]};
  const Dims dims = Concat({sizes.dims().back()}, lhs.dims());
  Dims size_axes;
  for (int64_t axis : outer) size_axes.push_back(axis + 1);
  size_axes.push_back(0);
  const auto spread = [&](Value bounds) {
    return Expr{&b, b.Broadcast(b.Convert(bounds, ElementType::kS64), dims, size_axes)};
  };
  const Expr position{&b, b.Iota({ElementType::kS64, dims}, ragged + 1)};
  const Expr copies{&b, b.Broadcast(lhs, dims, OtherAxes(std::ssize(dims), {0}))};
  return Select((position >= spread(ends - ends.With(sizes))) & (position < spread(ends)), copies,
                0);
}

Values ImportRaggedDot(OpImporter& op) {
  Builder& b = op.b();
  DotAttrs attrs = DotAxes(op);
  const Dims ragged = op.Ints("lhs_ragged_dimensions");
  const Dims rhs_group = op.Ints("rhs_group_dimensions");
  const Value sizes = op[2];
  op.Require(ragged.size() == 1 && sizes.rank() > 0, "needs one ragged dimension and group sizes");
  op.RequireAxes(Concat(attrs.lhs_batch, attrs.lhs_contracting), op[0]);
  if (!op.RequireAxes(ragged, op[0])) return {};
  if (Contains(attrs.lhs_batch, ragged[0])) return ImportDotGeneral(op);

  const bool contracted = Contains(attrs.lhs_contracting, ragged[0]);
  const Dims peers = contracted
                         ? attrs.lhs_contracting
                         : OtherAxes(op[0].rank(), Concat(attrs.lhs_batch, attrs.lhs_contracting));
  Dims outer;
  if (sizes.rank() > 1) {
    outer = attrs.lhs_batch;
    outer.insert(outer.end(), peers.begin(), std::ranges::find(peers, ragged[0]));
  }
  const Value groups = SplitIntoGroups(b, op[0], ragged[0], sizes, outer);
  for (int64_t& axis : attrs.lhs_batch) ++axis;
  for (int64_t& axis : attrs.lhs_contracting) ++axis;
  if (!contracted) {
    attrs.lhs_contracting.push_back(0);
    attrs.rhs_contracting = Concat(attrs.rhs_contracting, rhs_group);
    return {b.Dot(groups, op[1], attrs, op.ResultElement())};
  }
  // The dot leaves the groups after the batch axes, and the op has them first.
  const Value product = b.Dot(groups, op[1], attrs, op.ResultElement());
  const int64_t axis = std::ssize(attrs.lhs_batch);
  return {b.Transpose(product, Concat({axis}, OtherAxes(product.rank(), {axis})))};
}

// dynamic_conv takes its padding as a third operand.
Values ImportConvolution(OpImporter& op) {
  const auto axes = [&](std::string_view first, std::string_view second, std::string_view spatial) {
    return Concat({op.Int(first), op.Int(second)}, op.Ints(spatial));
  };
  ConvolutionAttrs attrs{
      .input_axes =
          axes("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"),
      .kernel_axes = axes("kernel_output_feature_dimension", "kernel_input_feature_dimension",
                          "kernel_spatial_dimensions"),
      .output_axes =
          axes("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"),
      .feature_groups = op.Int("feature_group_count", 1),
      .batch_groups = op.Int("batch_group_count", 1)};
  if (!op.RequireAxes(attrs.kernel_axes, op[1])) return {};
  attrs.window = MakeWindow(
      op, {Pick(op[1].dims(), DimSpan(attrs.kernel_axes).subspan(2)), op.Ints("window_strides"),
           op.operands().size() == 2 ? op.Ints("padding") : op.KnownInts(op[2]),
           op.Ints("lhs_dilation"), op.Ints("rhs_dilation"), op.Ints("window_reversal")});
  return {op.b().Convolution(op[0], op[1], std::move(attrs), op.ResultElement())};
}

constexpr OpRule kRules[] = {
    {"stablehlo.convolution", ImportConvolution, 2},
    {"stablehlo.dot", ImportDot, 2},
    {"stablehlo.dot_general", ImportDotGeneral, 2},
    {"stablehlo.dynamic_conv", ImportConvolution, 3},
    {"stablehlo.einsum", ImportEinsum, 2},
    {"stablehlo.unary_einsum", ImportEinsum, 1},
    {"chlo.ragged_dot", ImportRaggedDot, 3},
};

}  // namespace

absl::Span<const OpRule> ContractionRules() { return kRules; }

}  // namespace braze::mlir
