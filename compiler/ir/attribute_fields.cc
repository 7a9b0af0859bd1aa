// The text form of each attribute struct.
#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/ir/text_fields.h"

namespace braze {
namespace {

// {[0:4], [1:9:2]}
std::string PrintSlice(const SliceAttrs& slice) {
  std::vector<std::string> ranges;
  for (size_t axis = 0; axis < slice.starts.size(); ++axis) {
    const int64_t stride = slice.strides[axis];
    ranges.push_back(absl::StrCat("[", slice.starts[axis], ":", slice.limits[axis],
                                  stride == 1 ? "" : absl::StrCat(":", stride), "]"));
  }
  return absl::StrCat("{", absl::StrJoin(ranges, ", "), "}");
}

// Appends two numbers, and a third or else `usual`, to the three lists.
bool ParseTriple(std::string_view text, char separator, int64_t usual, Dims& first, Dims& second,
                 Dims& third) {
  Dims numbers;
  if (!SplitIntegers(text, separator, numbers) || numbers.size() / 2 != 1) return false;
  first.push_back(numbers[0]);
  second.push_back(numbers[1]);
  third.push_back(numbers.size() == 3 ? numbers[2] : usual);
  return true;
}

bool ParseSlice(std::string_view text, SliceAttrs& slice) {
  if (!absl::ConsumePrefix(&text, "{") || !absl::ConsumeSuffix(&text, "}")) return false;
  for (std::string_view range : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    range = absl::StripAsciiWhitespace(range);
    if (!absl::ConsumePrefix(&range, "[") || !absl::ConsumeSuffix(&range, "]") ||
        !ParseTriple(range, ':', 1, slice.starts, slice.limits, slice.strides)) {
      return false;
    }
  }
  return true;
}

// 1_1x0_2_1
std::string PrintPadding(const PadAttrs& pad) {
  std::string text;
  for (size_t axis = 0; axis < pad.low.size(); ++axis) {
    absl::StrAppend(&text, axis == 0 ? "" : "x", pad.low[axis], "_", pad.high[axis]);
    if (pad.interior[axis] != 0) absl::StrAppend(&text, "_", pad.interior[axis]);
  }
  return text;
}

bool ParsePadding(std::string_view text, PadAttrs& pad) {
  for (std::string_view axis : absl::StrSplit(text, 'x', absl::SkipEmpty())) {
    if (!ParseTriple(axis, '_', 0, pad.low, pad.high, pad.interior)) return false;
  }
  return true;
}

// The label of entry `index` in a list of convolution axes whose first two are `letters`.
char AxisLabel(std::string_view letters, size_t index) {
  return index < 2 ? letters[index] : static_cast<char>('0' + index - 2);
}

std::string PrintLabels(DimSpan axes, std::string_view letters) {
  std::string labels(axes.size(), '?');
  for (size_t i = 0; i < axes.size(); ++i) labels[axes[i]] = AxisLabel(letters, i);
  return labels;
}

bool ParseLabels(std::string_view labels, std::string_view letters, Dims& axes) {
  if (labels.size() > kMaxRank) return false;
  for (size_t i = 0; i < labels.size(); ++i) {
    const size_t axis = labels.find(AxisLabel(letters, i));
    if (axis == std::string_view::npos) return false;
    axes.push_back(static_cast<int64_t>(axis));
  }
  return true;
}

// b01f_01io->b01f
std::string PrintLabels(const ConvolutionAttrs& a) {
  return absl::StrCat(PrintLabels(a.input_axes, "bf"), "_", PrintLabels(a.kernel_axes, "oi"), "->",
                      PrintLabels(a.output_axes, "bf"));
}

bool ParseLabels(std::string_view text, ConvolutionAttrs& a) {
  using Halves = std::pair<std::string_view, std::string_view>;
  const Halves sides = absl::StrSplit(text, absl::MaxSplits("->", 1));
  const Halves operands = absl::StrSplit(sides.first, absl::MaxSplits('_', 1));
  return ParseLabels(operands.first, "bf", a.input_axes) &&
         ParseLabels(operands.second, "oi", a.kernel_axes) &&
         ParseLabels(sides.second, "bf", a.output_axes);
}

class Describer {
 public:
  Describer(Op op, TextFields& fields) : op_(op), f_(fields) {}

  void operator()(NoAttrs&) {}
  void operator()(ConstantAttrs&) {}
  void operator()(CustomCallAttrs&) {}
  void operator()(OneDnnAttrs& a) { DescribeOneDnn(op_, a, f_); }
  void operator()(ManualAttrs& a) { DescribeManual(a, f_); }
  void operator()(AxesAttrs& a) { f_.Required("dimensions", a.axes); }
  void operator()(WindowAttrs& a) { f_.Optional("window", a.window); }
  void operator()(CholeskyAttrs& a) { f_.Optional("lower", a.lower); }

  void operator()(AxisAttrs& a) {
    if (op_ == Op::kIota) {
      f_.Required("iota_dimension", a.axis);
    } else {
      OneDimension(a.axis);
    }
  }

  void operator()(PrecisionAttrs& a) {
    f_.Required("exponent_bits", a.exponent_bits);
    f_.Required("mantissa_bits", a.mantissa_bits);
  }

  void operator()(CompareAttrs& a) {
    f_.Choice("direction", a.direction, {"EQ", "NE", "GE", "GT", "LE", "LT"});
    // XLA has had two spellings.
    int type = a.total_order ? 1 : 0;
    int order = 0;
    f_.Choice("type", type, {"FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}, /*required=*/false);
    f_.Choice("order", order, {"PARTIAL", "TOTAL"}, /*required=*/false);
    a.total_order = type == 1 || order == 1;
  }

  void operator()(SliceAttrs& a) {
    f_.Field(
        "slice", true, [&] { return PrintSlice(a); },
        [&](std::string_view text) { return ParseSlice(text, a); });
  }

  void operator()(PadAttrs& a) {
    f_.Field(
        "padding", false, [&] { return PrintPadding(a); },
        [&](std::string_view text) { return ParsePadding(text, a); });
  }

  void operator()(GatherAttrs& a) {
    const bool gather = op_ == Op::kGather;
    f_.Required(gather ? "offset_dims" : "update_window_dims", a.window_axes);
    f_.Required(gather ? "collapsed_slice_dims" : "inserted_window_dims", a.collapsed_axes);
    f_.Required(gather ? "start_index_map" : "scatter_dims_to_operand_dims", a.indexed_axes);
    f_.Optional(gather ? "operand_batching_dims" : "input_batching_dims", a.operand_batch_axes);
    f_.Optional(gather ? "start_indices_batching_dims" : "scatter_indices_batching_dims",
                a.indices_batch_axes);
    f_.Required("index_vector_dim", a.index_vector_axis);
  }

  void operator()(CumulativeAttrs& a) {
    OneDimension(a.axis);
    f_.Optional("reverse", a.reverse);
  }

  void operator()(DotAttrs& a) {
    f_.Optional("lhs_batch_dims", a.lhs_batch);
    f_.Optional("lhs_contracting_dims", a.lhs_contracting);
    f_.Optional("rhs_batch_dims", a.rhs_batch);
    f_.Optional("rhs_contracting_dims", a.rhs_contracting);
    Algorithm(a.allow_bf16);
  }

  void operator()(ConvolutionAttrs& a) {
    f_.Optional("window", a.window);
    f_.Field(
        "dim_labels", true, [&] { return PrintLabels(a); },
        [&](std::string_view text) { return ParseLabels(text, a); });
    f_.Optional<int64_t>("feature_group_count", a.feature_groups, 1);
    f_.Optional<int64_t>("batch_group_count", a.batch_groups, 1);
    Algorithm(a.allow_bf16);
  }

  void operator()(WhileAttrs& a) {
    f_.Field(
        "trip_count", false, [&] { return a.trip_count ? ToText(*a.trip_count) : ""; },
        [&](std::string_view text) { return FromText(text, a.trip_count.emplace()); });
  }

  void operator()(SortAttrs& a) {
    OneDimension(a.axis);
    f_.Optional("keys", a.keys);
  }

  void operator()(TopKAttrs& a) {
    f_.Required("k", a.k);
    f_.Optional("largest", a.largest, true);
  }

  void operator()(FftAttrs& a) {
    f_.Choice("fft_type", a.type, {"FFT", "IFFT", "RFFT", "IRFFT"});
    f_.Required("fft_length", a.lengths);
  }

  void operator()(SolveAttrs& a) {
    f_.Optional("left_side", a.left_side);
    f_.Optional("lower", a.lower);
    f_.Optional("unit_diagonal", a.unit_diagonal);
    f_.Choice("transpose_a", a.transpose_a, {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"},
              /*required=*/false);
  }

  void operator()(BatchNormAttrs& a) {
    f_.Required("epsilon", a.epsilon);
    f_.Required("feature_index", a.feature_axis);
  }

  void operator()(RngAttrs& a) {
    f_.Choice("distribution", a.distribution, {"rng_uniform", "rng_normal"});
  }

  void operator()(RngBitsAttrs& a) {
    f_.Choice("algorithm", a.algorithm, {"rng_default", "rng_three_fry", "rng_philox"});
  }

  void operator()(CollectiveAttrs& a) {
    DescribeCollective(op_, a, f_);
    if (op_ == Op::kAllGather || op_ == Op::kReduceScatter || op_ == Op::kAllToAll) {
      OneDimension(a.axis);
    }
  }

  void operator()(ShardingAttrs& a) {
    f_.Required("counts", a.sharding.counts);
    f_.Required("tiles", a.sharding.tiles);
    f_.Optional("open", a.sharding.open_axes);
  }

 private:
  void OneDimension(int64_t& axis) {
    f_.Field(
        "dimensions", true, [&] { return ToText(Dims{axis}); },
        [&](std::string_view text) {
          Dims axes;
          if (!FromText(text, axes) || axes.size() != 1) return false;
          axis = axes[0];
          return true;
        });
  }

  // Every other algorithm is met by full precision.
  void Algorithm(bool& allow_bf16) {
    f_.Field(
        "algorithm", false, [&] { return std::string(allow_bf16 ? "dot_bf16_bf16_f32" : ""); },
        [&](std::string_view text) {
          allow_bf16 = text == "dot_bf16_bf16_f32" || text == "dot_bf16_bf16_bf16";
          return true;
        });
  }

  Op op_;
  TextFields& f_;
};

template <typename Attrs>
Attributes Make() {
  return Attrs{};
}

}  // namespace

Attributes DefaultAttributes(Op op) {
  static constexpr Attributes (*kMakers[])() = {
#define BRAZE_OP(id, text, arity, kind, flags, cost, attributes, rule) Make<attributes>,
      BRAZE_OPS(BRAZE_OP)
#undef BRAZE_OP
  };
  return kMakers[static_cast<int>(op)]();
}

void DescribeAttributes(Op op, Attributes& attributes, TextFields& fields) {
  std::visit(Describer(op, fields), attributes);
}

absl::Span<const std::string_view> RegionFields(Op op) {
  static constexpr std::string_view kLoop[] = {"condition", "body"};
  static constexpr std::string_view kSelectAndScatter[] = {"select", "scatter"};
  static constexpr std::string_view kBranches[] = {"branches"};
  static constexpr std::string_view kFusion[] = {"calls"};
  static constexpr std::string_view kOneDnn[] = {"epilogue", "prologue"};
  static constexpr std::string_view kApplied[] = {"to_apply"};
  switch (op) {
    case Op::kWhile: return kLoop;
    case Op::kSelectAndScatter: return kSelectAndScatter;
    case Op::kConditional: return kBranches;
    case Op::kFusion: return kFusion;
    case Op::kOneDnnMatMul:
    case Op::kOneDnnConvolution: return kOneDnn;
    default: return kApplied;
  }
}

}  // namespace braze
