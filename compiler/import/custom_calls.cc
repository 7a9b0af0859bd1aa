#include "compiler/import/custom_calls.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "compiler/import/stablehlo/call_attributes.h"
#include "compiler/import/stablehlo/readers.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/shape_rules.h"
#include "runtime/element_bits.h"
#include "runtime/status.h"

namespace braze {
namespace {

constexpr ElementType kS32 = ElementType::kS32;

struct Call {
  Builder& b;
  ValueSpan operands;
  const CallSite& site;
  absl::Span<const GraphPtr> called;

  // LAPACK's options are letters.
  int64_t Integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const {
    const auto found = std::ranges::find(site.attributes, name, &CallAttribute::name);
    const auto* number =
        found == site.attributes.end() ? nullptr : std::get_if<NumericAttribute>(&found->value);
    if (number == nullptr || number->shape.rank() != 0 || IsFloat(RealType(number->shape.type))) {
      if (!fallback) b.Fail(InvalidArgument(site.target, " needs the integer '", name, "'"));
      return fallback.value_or(0);
    }
    uint64_t bits = 0;
    std::memcpy(&bits, number->bytes.data(), std::min(number->bytes.size(), sizeof(bits)));
    return DecodeInteger(number->shape.type, bits);
  }
};

Expr Diagonals(Builder& b, Value matrices) {
  Dims dims = matrices.dims();
  const int64_t columns = dims.back();
  dims.pop_back();
  const int64_t length = std::min(dims.back(), columns);
  dims.back() *= columns;
  const int64_t limit = length == 0 ? 0 : (length - 1) * (columns + 1) + 1;
  return {&b, b.SliceAxis(b.Reshape(matrices, dims), std::ssize(dims) - 1, 0, limit, columns + 1)};
}

// LAPACK's `info`: where the first failure is along the last axis, counted from 1, or else 0.
Value FirstFailure(Expr failed) {
  constexpr int32_t kNone = std::numeric_limits<int32_t>::max();
  Builder& b = *failed.builder;
  const int64_t axis = failed.shape().rank() - 1;
  const Expr position = failed.With(b.Iota(failed.shape().WithType(kS32), axis)) + 1;
  const Expr first = failed.With(b.Reduce(Op::kMinimum, Select(failed, position, kNone), {axis}));
  return Select(first == kNone, 0, first);
}

// LAPACK leaves the other triangle as it was. Our op fails throughout, so `info` is 0 or 1.
Values Potrf(const Call& call) {
  Builder& b = call.b;
  const Value a = call.operands[0];
  const bool lower = call.Integer("uplo") == 'L';
  const Value factor = b.Add(Op::kCholesky, {a}, CholeskyAttrs{lower})[0];
  if (!b.status().ok()) return {};
  const Expr row{&b, b.Iota(a.shape().WithType(kS32), a.rank() - 2)};
  const Expr column{&b, b.Iota(a.shape().WithType(kS32), a.rank() - 1)};
  const Expr diagonals = Diagonals(b, factor);
  return {b.Select(lower ? row >= column : row <= column, factor, a),
          FirstFailure(diagonals != diagonals)};  // NOLINT(misc-redundant-expression): NaN.
}

Values Getrf(const Call& call) {
  const Values lu = call.b.Add(Op::kLu, {call.operands[0]});
  if (!call.b.status().ok()) return {};
  return {lu[0], Expr{&call.b, lu[1]} + 1, FirstFailure(Diagonals(call.b, lu[0]) == 0)};
}

// (a, b), and in older exports a factor for b.
Values Trsm(const Call& call) {
  const int64_t transposition = call.Integer("trans_x");
  const SolveAttrs attrs{call.Integer("side") == 'L', call.Integer("uplo") == 'L',
                         call.Integer("diag") == 'U',
                         transposition == 'N'   ? Transposition::kNone
                         : transposition == 'T' ? Transposition::kTranspose
                                                : Transposition::kAdjoint};
  Value rhs = call.operands[1];
  if (call.operands.size() > 2) rhs = call.b.Map(Op::kMultiply, {rhs, call.operands[2]});
  return call.b.Add(Op::kTriangularSolve, {call.operands[0], rhs}, attrs);
}

Values TopK(const Call& call) {
  const Dims& dims = call.site.results[0].dims;
  return call.b.Add(Op::kTopK, {call.operands[0]},
                    TopKAttrs{dims.empty() ? 0 : dims.back(), call.Integer("largest", 1) != 0});
}

// Whether a comparator of (value, index) pairs puts the largest values first, if it is that simple.
std::optional<bool> PutsLargestFirst(const Graph& comparator) {
  if (comparator.results().size() != 1 || comparator.parameters().size() != 4) return std::nullopt;
  const Node& root = *comparator.results()[0].node;
  if (root.op != Op::kCompare ||
      ValueSpan(root.operands) != ValueSpan(comparator.parameters()).first(2)) {
    return std::nullopt;
  }
  const Direction direction = root.attrs<CompareAttrs>().direction;
  if (direction != Direction::kGt && direction != Direction::kLt) return std::nullopt;
  return direction == Direction::kGt;
}

// (inputs..., initial values...). The exact answer meets any target for recall.
Values ApproxTopK(const Call& call) {
  Builder& b = call.b;
  const ValueSpan inputs = call.operands.first(call.operands.size() / 2);
  const int64_t axis = call.Integer("reduction_dim");
  const Shape& result = call.site.results[0];
  if (call.called.size() != 1 || axis < 0 || axis >= std::min(result.rank(), inputs[0].rank())) {
    b.Fail(InvalidArgument("ApproxTopK needs a comparator and a dimension to reduce"));
    return {};
  }
  const int64_t k = result.dims[axis];
  const std::optional<bool> largest = PutsLargestFirst(*call.called[0]);
  if (largest && inputs.size() == 2 && inputs[1].op() == Op::kIota && inputs[1].type() == kS32 &&
      inputs[1].node->attrs<AxisAttrs>().axis == axis) {
    const Dims order = Concat(OtherAxes(inputs[0].rank(), {axis}), {axis});
    Values top = b.Add(Op::kTopK, {b.Transpose(inputs[0], order)}, TopKAttrs{k, *largest});
    for (Value& value : top) value = b.Transpose(value, InversePermutation(order));
    return top;
  }
  Values sorted = b.Add(Op::kSort, inputs, SortAttrs{axis}, {}, {call.called[0]});
  for (Value& value : sorted) value = b.SliceAxis(value, axis, 0, k);
  return sorted;
}

Values Identity(const Call& call) { return {call.operands.begin(), call.operands.end()}; }

// XLA's partitioner answers these by calling back into Python.
Values NeedsPartitioner(const Call& call) {
  call.b.Fail(Unimplemented(call.site.target, " needs a partitioner, and Braze has none; ",
                            "use shard_map, or inspect shardings outside jit"));
  return {};
}

Values Nothing(const Call& call) { return {}; }

Values Uninitialized(const Call& call) {
  return call.b.Add(Op::kUninitialized, {}, {}, {call.site.results[0]});
}

Values Lgamma(const Call& call) { return {call.b.Map(Op::kLgamma, call.operands)}; }

Values Digamma(const Call& call) { return {call.b.Map(Op::kDigamma, call.operands)}; }

struct KnownTarget {
  // LAPACK's letter for the element type is left out.
  std::string_view name;
  // At least.
  size_t operands, results;
  Values (*import)(const Call&);
};

constexpr KnownTarget kKnownTargets[] = {
    {"lapack_getrf_ffi", 1, 3, Getrf},
    {"lapack_potrf_ffi", 1, 2, Potrf},
    {"lapack_trsm_ffi", 2, 1, Trsm},
    {"cpu_digamma_ffi", 1, 1, Digamma},
    {"cpu_lgamma_ffi", 1, 1, Lgamma},
    {"ApproxTopK", 2, 1, ApproxTopK},
    {"TopK", 1, 2, TopK},
    {"mhlo.topk", 1, 2, TopK},
    {"AllocateBuffer", 0, 1, Uninitialized},
    {"dce_sink", 0, 0, Nothing},
    // Where and how a value is stored.
    {"CustomSPMDPartitioning", 0, 0, NeedsPartitioner},
    {"InspectSharding", 0, 0, NeedsPartitioner},
    {"LayoutConstraint", 0, 0, Identity},
    {"MoveToDevice", 0, 0, Identity},
    {"MoveToHost", 0, 0, Identity},
    {"SPMDFullToShardShape", 0, 0, Identity},
    {"SPMDShardToFullShape", 0, 0, Identity},
    {"Sharding", 0, 0, Identity},
    {"annotate_device_placement", 0, 0, Identity},
    {"xla.sdy.FuncResultSharding", 0, 0, Identity},
    {"xla.sdy.GlobalToLocalShape", 0, 0, Identity},
    {"xla.sdy.LocalToGlobalShape", 0, 0, Identity},
    {"xla.sdy.PropagationBarrier", 0, 0, Identity},
    {"xla.sdy.ShardingGroup", 0, 0, Nothing},
};

const KnownTarget* FindKnownTarget(std::string name) {
  constexpr std::string_view kLapack = "lapack_";
  if (name.starts_with(kLapack)) name.erase(kLapack.size(), 1);
  const auto* found = std::ranges::find(kKnownTargets, name, &KnownTarget::name);
  return found == std::end(kKnownTargets) ? nullptr : found;
}

// "mhlo.erf" and the like.
std::optional<Op> MapOpInDisguise(std::string_view target) {
  if (!absl::ConsumePrefix(&target, "mhlo.")) return std::nullopt;
  const std::optional<Op> op = ParseOp(absl::StrReplaceAll(target, {{"_", "-"}}));
  return op && Info(*op).kind == OpKind::kMap ? op : std::nullopt;
}

}  // namespace

Values ImportCustomCall(Builder& b, ValueSpan operands, CustomCallAttrs attrs,
                        absl::Span<const GraphPtr> called) {
  const CallSite& site = *attrs.site;
  Values results;
  if (const std::optional<Op> op = MapOpInDisguise(site.target)) {
    results = {b.Map(*op, operands)};
  } else if (const KnownTarget* known = FindKnownTarget(site.target); known == nullptr) {
    if (!called.empty()) {
      b.Fail(Unimplemented("the custom call ", site.target, " is given computations to call, ",
                           "which is not supported"));
    }
    return b.CustomCall(operands, std::move(attrs));
  } else if (operands.size() < known->operands || site.results.size() < known->results) {
    b.Fail(InvalidArgument(site.target, " lacks operands or results"));
  } else {
    results = known->import({b, operands, site, called});
  }
  if (b.status().ok() && !std::ranges::equal(results, site.results, {}, &Value::shape)) {
    b.Fail(InvalidArgument(site.target, " gives ", ShapesToString(ShapesOf(results)),
                           ", but is declared as ", ShapesToString(site.results)));
  }
  // After an error, the builder makes as many placeholders as the site has results.
  return b.status().ok() ? results : b.CustomCall(operands, std::move(attrs));
}

absl::StatusOr<CallAttributes> ParseCallAttributes(std::string_view dictionary) {
  mlir::Program program;
  program.file_name = "backend_config";
  BRAZE_ASSIGN_OR_RETURN(const mlir::Attribute* attribute,
                         mlir::ReadAttributeText(dictionary, program));
  const auto* entries = mlir::As<mlir::Dictionary>(attribute);
  if (entries == nullptr) return InvalidArgument("typed attributes must be a dictionary");
  return mlir::ToCallAttributes(*entries);
}

}  // namespace braze
