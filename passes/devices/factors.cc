#include "passes/devices/factors.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/queries.h"

namespace braze::devices {
namespace {

class FactorLister {
 public:
  explicit FactorLister(const Node& node) : node_(node), result_(std::ssize(node.operands)) {}

  std::vector<Factor> List() && {
    switch (node_.op) {
      case Op::kBroadcast:
      case Op::kTranspose: Permuted(); break;
      case Op::kReshape: Reshaped(); break;
      case Op::kReduce: Reduced(); break;
      case Op::kDot: Dot(); break;
      case Op::kConvolution: Convolution(); break;
      case Op::kGather: Indexed(1, result_, 1); break;
      case Op::kScatter: Indexed(node_.result_count(), result_ - 1, node_.result_count()); break;
      case Op::kDynamicSlice:
      case Op::kDynamicUpdateSlice:
      case Op::kFft:
      case Op::kTopK: Aligned(Rank(result_), /*equal_extents=*/true); break;
      case Op::kBitcast: Aligned(std::min(Rank(0), Rank(1))); break;
      case Op::kCholesky:
      case Op::kLu:
      case Op::kTriangularSolve: Aligned(Rank(0) - 2); break;
      case Op::kOptimizationBarrier: Paired(); break;
      case Op::kCustomCall: Batched(); break;
      case Op::kManual:
      case Op::kWhile:
      case Op::kConditional:
      case Op::kFusion:
      case Op::kRngBitGenerator: break;
      default: Aligned(Rank(result_));
    }
    return std::move(factors_);
  }

 private:
  int64_t Arrays() const { return result_ + node_.result_count(); }
  const Dims& DimsOf(int64_t array) const {
    return array < result_ ? node_.operands[array].dims() : node_.shapes[array - result_].dims;
  }
  int64_t Rank(int64_t array) const { return std::ssize(DimsOf(array)); }

  // The first `axes` of all arrays that have them.
  void Aligned(int64_t axes, bool equal_extents = false) {
    for (int64_t axis = 0; axis < axes; ++axis) {
      Factor& factor = factors_.emplace_back();
      for (int64_t array = 0; array < Arrays(); ++array) {
        if (Rank(array) >= axes &&
            (!equal_extents || DimsOf(array)[axis] == DimsOf(result_)[axis])) {
          factor.push_back({array, axis});
        }
      }
    }
  }

  void Paired() {
    for (int64_t array = 0; array < result_; ++array) {
      for (int64_t axis = 0; axis < Rank(array); ++axis)
        factors_.push_back({{array, axis}, {result_ + array, axis}});
    }
  }

  // LAPACK's calls work on each matrix of a batch. Column-major layouts keep those axes in front.
  void Batched() {
    const std::string& target = node_.attrs<CustomCallAttrs>().site->target;
    if (target.starts_with("lapack_") && result_ > 0) Aligned(Rank(0) - 2);
  }

  void Permuted() {
    const Dims& axes = node_.attrs<AxesAttrs>().axes;
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
      const auto [from, to] =
          node_.op == Op::kBroadcast ? std::pair(i, axes[i]) : std::pair(axes[i], i);
      if (DimsOf(0)[from] == DimsOf(1)[to]) factors_.push_back({{0, from}, {1, to}});
    }
  }

  void Reshaped() {
    const Dims& from = DimsOf(0);
    const Dims& to = DimsOf(1);
    if (node_.shape().empty()) return;
    for (int64_t i = 0, j = 0; i < Rank(0) && j < Rank(1);) {
      AxisRun in = {0, i, 1};
      AxisRun out = {1, j, 1};
      if (from[i] != to[j] && std::min(from[i], to[j]) == 1) {
        ++(from[i] == 1 ? i : j);
        continue;
      }
      for (int64_t a = from[i], b = to[j]; a != b;) {
        a < b ? (a *= from[i + in.length++]) : (b *= to[j + out.length++]);
      }
      factors_.push_back({in, out});
      i += in.length;
      j += out.length;
    }
  }

  void Reduced() {
    const Dims kept = OtherAxes(Rank(0), node_.attrs<AxesAttrs>().axes);
    for (int64_t axis = 0; axis < Rank(0); ++axis) {
      Factor& factor = factors_.emplace_back();
      const int64_t position = std::ranges::find(kept, axis) - kept.begin();
      for (int64_t input = 0; input < node_.result_count(); ++input) {
        factor.push_back({input, axis});
        if (position < std::ssize(kept)) factor.push_back({result_ + input, position});
      }
    }
  }

  void Dot() {
    const auto& a = node_.attrs<DotAttrs>();
    int64_t next = 0;
    for (size_t i = 0; i < a.lhs_batch.size(); ++i)
      factors_.push_back({{0, a.lhs_batch[i]}, {1, a.rhs_batch[i]}, {2, next++}});
    for (int64_t axis : OtherAxes(Rank(0), Concat(a.lhs_batch, a.lhs_contracting)))
      factors_.push_back({{0, axis}, {2, next++}});
    for (int64_t axis : OtherAxes(Rank(1), Concat(a.rhs_batch, a.rhs_contracting)))
      factors_.push_back({{1, axis}, {2, next++}});
    for (size_t i = 0; i < a.lhs_contracting.size(); ++i)
      factors_.push_back({{0, a.lhs_contracting[i]}, {1, a.rhs_contracting[i]}});
  }

  void Convolution() {
    const auto& a = node_.attrs<ConvolutionAttrs>();
    for (int64_t i = 0; i < Rank(0); ++i) {
      if (i != 1) factors_.push_back({{0, a.input_axes[i]}, {2, a.output_axes[i]}});
    }
    factors_.push_back({{1, a.kernel_axes[0]}, {2, a.output_axes[1]}});
    if (a.feature_groups > 1) {
      factors_.back().push_back({0, a.input_axes[1]});
    } else {
      factors_.push_back({{0, a.input_axes[1]}, {1, a.kernel_axes[1]}});
    }
  }

  // `windows` is a gather's result or a scatter's last updates. The first `operands` are indexed.
  void Indexed(int64_t indices, int64_t windows, int64_t operands) {
    const auto& a = node_.attrs<GatherAttrs>();
    for (int64_t axis = 0; axis < Rank(0); ++axis) {
      Factor& factor = factors_.emplace_back();
      for (int64_t array = 0; array < operands; ++array) {
        factor.push_back({array, axis});
        if (node_.op == Op::kScatter) factor.push_back({result_ + array, axis});
      }
    }
    const Dims spanned = OtherAxes(Rank(0), Concat(a.collapsed_axes, a.operand_batch_axes));
    for (size_t i = 0; i < spanned.size(); ++i) {
      if (DimsOf(0)[spanned[i]] == DimsOf(windows)[a.window_axes[i]])
        factors_[spanned[i]].push_back({windows, a.window_axes[i]});
    }
    const Dims batches = OtherAxes(Rank(windows), a.window_axes);
    for (size_t i = 0; int64_t axis : OtherAxes(Rank(indices), {a.index_vector_axis})) {
      const size_t shared =
          std::ranges::find(a.indices_batch_axes, axis) - a.indices_batch_axes.begin();
      Factor& factor = shared < a.operand_batch_axes.size() ? factors_[a.operand_batch_axes[shared]]
                                                            : factors_.emplace_back();
      factor.insert(factor.end(), {{indices, axis}, {windows, batches[i++]}});
    }
  }

  const Node& node_;
  // The number of the first result among the arrays.
  int64_t result_;
  std::vector<Factor> factors_;
};

}  // namespace

std::vector<Factor> FactorsOf(const Node& node) {
  if (node.operands.empty() || node.shapes.empty()) return {};
  return FactorLister(node).List();
}

}  // namespace braze::devices
