// The attributes of ops, and the operands and regions that go with them. Unless a comment says
// otherwise, an op means what StableHLO's specification says. What the result's shape already
// tells (a conversion's type, a dynamic slice's sizes) is not repeated here.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/device_attributes.h"
#include "compiler/ir/onednn_attributes.h"
#include "compiler/ir/window.h"
#include "runtime/custom_call.h"
#include "runtime/shape.h"
#include "runtime/tensor.h"

namespace braze {

// Notes on ops without attributes:
//   bitcast-convert  keeps the bit width. `bitcast` is StableHLO's op for all other cases.
//   conditional      (s32 index, arguments...), a region for each branch, each taking all
//   arguments. fusion           calls its region, which becomes one loop nest. lu               (a)
//   gives the packed factors and, as LAPACK's getrf does but counted from 0,
//                    s32[..., min(m, n)] pivots.
struct NoAttrs {
  bool operator==(const NoAttrs&) const = default;
};

// The literal has the node's shape, or rank 0 for a splat.
struct ConstantAttrs {
  Tensor literal;
  // By bits. Large literals are equal only if they share storage.
  bool operator==(const ConstantAttrs& other) const;
};

struct AxisAttrs {
  int64_t axis = 0;
  bool operator==(const AxisAttrs&) const = default;
};

// broadcast: the result axis of each operand axis, whose extent is the same or 1.
// transpose: the operand axis of each result axis.
// reduce:    (inputs..., initial values...), with a region over rank-0 (accumulators...,
// inputs...).
struct AxesAttrs {
  Dims axes;
  bool operator==(const AxesAttrs&) const = default;
};

struct PrecisionAttrs {
  int64_t exponent_bits = 0;
  int64_t mantissa_bits = 0;
  bool operator==(const PrecisionAttrs&) const = default;
};

enum class Direction : uint8_t { kEq, kNe, kGe, kGt, kLe, kLt };

struct CompareAttrs {
  Direction direction = Direction::kEq;
  bool total_order = false;
  bool operator==(const CompareAttrs&) const = default;
};

struct SliceAttrs {
  Dims starts, limits, strides;
  bool operator==(const SliceAttrs&) const = default;
};

struct PadAttrs {
  Dims low, high, interior;
  bool operator==(const PadAttrs&) const = default;
};

// Serves gather (operand, indices) and scatter (targets..., indices, updates...), whose dimension
// numbers mean the same under other names. A window's sizes follow from the shape of the gather's
// result or the scatter's updates; they are 1 on collapsed and batching axes.
struct GatherAttrs {
  Dims window_axes;     // offset_dims, update_window_dims
  Dims collapsed_axes;  // collapsed_slice_dims, inserted_window_dims
  Dims indexed_axes;    // start_index_map, scatter_dims_to_operand_dims
  Dims operand_batch_axes;
  Dims indices_batch_axes;
  int64_t index_vector_axis = 0;
  bool operator==(const GatherAttrs&) const = default;
};

// reduce-window:      operands and region as for reduce.
// select-and-scatter: (operand, source, initial value), with the regions select and scatter.
struct WindowAttrs {
  Window window;
  bool operator==(const WindowAttrs&) const = default;
};

// An inclusive scan. Region 0 is one op with an identity: see MatchMonoid.
struct CumulativeAttrs {
  int64_t axis = 0;
  bool reverse = false;
  bool operator==(const CumulativeAttrs&) const = default;
};

// The types of the operands and the result may all differ. Products and sums are taken in the
// result's type, or in f32 if that is a narrower float.
struct DotAttrs {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  // The user lets f32 operands be rounded to bf16.
  bool allow_bf16 = false;
  bool operator==(const DotAttrs&) const = default;
};

// Types as for dot. Each list of axes is a permutation.
struct ConvolutionAttrs {
  Window window;
  Dims input_axes;   // batch, feature, spatial...
  Dims kernel_axes;  // output feature, input feature, spatial...
  Dims output_axes;  // batch, feature, spatial...
  int64_t feature_groups = 1;
  int64_t batch_groups = 1;
  bool allow_bf16 = false;
  bool operator==(const ConvolutionAttrs&) const = default;
};

// (carried..., invariant...), with the regions condition and body. Both take all operands; the body
// returns the carried ones, and so does the node.
struct WhileAttrs {
  // The number of times that the body runs, where a pass has found it. The condition still holds.
  std::optional<int64_t> trip_count;
  bool operator==(const WhileAttrs&) const = default;
};

// Always stable. With a region, that is the comparator. Without one, the first `keys` operands are
// integers that are compared ascending and lexicographically.
struct SortAttrs {
  int64_t axis = 0;
  int64_t keys = 0;
  bool operator==(const SortAttrs&) const = default;
};

// Along the last axis, in the total order, ties to the lower index. Gives values and s32 indices.
struct TopKAttrs {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopKAttrs&) const = default;
};

enum class FftType : uint8_t { kFft, kIfft, kRfft, kIrfft };

struct FftAttrs {
  FftType type = FftType::kFft;
  Dims lengths;
  bool operator==(const FftAttrs&) const = default;
};

// The other triangle is zero. A matrix that is not positive definite gives NaN throughout its own.
struct CholeskyAttrs {
  bool lower = true;
  bool operator==(const CholeskyAttrs&) const = default;
};

enum class Transposition : uint8_t { kNone, kTranspose, kAdjoint };

struct SolveAttrs {
  bool left_side = true;
  bool lower = true;
  bool unit_diagonal = false;
  Transposition transpose_a = Transposition::kNone;
  bool operator==(const SolveAttrs&) const = default;
};

struct BatchNormAttrs {
  double epsilon = 0;
  int64_t feature_axis = 0;
  bool operator==(const BatchNormAttrs&) const = default;
};

enum class Distribution : uint8_t { kUniform, kNormal };

// (low, high) or (mean, deviation). Two rng nodes are never the same value.
struct RngAttrs {
  Distribution distribution = Distribution::kUniform;
  bool operator==(const RngAttrs&) const = default;
};

enum class RngAlgorithm : uint8_t { kDefault, kThreeFry, kPhilox };

// (state) gives (next state, bits).
struct RngBitsAttrs {
  RngAlgorithm algorithm = RngAlgorithm::kDefault;
  bool operator==(const RngBitsAttrs&) const = default;
};

// The node's operands and results are row-major as all values are: Builder::CustomCall transposes
// them to and from the layouts that `site` asks for.
struct CustomCallAttrs {
  std::shared_ptr<const CallSite> site;
  // (result, operand): the callee expects the two in one buffer.
  std::vector<std::pair<int64_t, int64_t>> aliases;
  bool has_side_effect = false;
  bool operator==(const CustomCallAttrs& other) const {
    return *site == *other.site && aliases == other.aliases &&
           has_side_effect == other.has_side_effect;
  }
};

using Attributes =
    std::variant<NoAttrs, ConstantAttrs, AxisAttrs, AxesAttrs, PrecisionAttrs, CompareAttrs,
                 SliceAttrs, PadAttrs, GatherAttrs, WindowAttrs, CumulativeAttrs, DotAttrs,
                 ConvolutionAttrs, OneDnnAttrs, WhileAttrs, SortAttrs, TopKAttrs, FftAttrs,
                 CholeskyAttrs, SolveAttrs, BatchNormAttrs, RngAttrs, RngBitsAttrs, CollectiveAttrs,
                 ShardingAttrs, ManualAttrs, CustomCallAttrs>;

}  // namespace braze
