#include "tests/passes/padding/padded_stream.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/compile.h"
#include "compiler/evaluator/evaluator.h"
#include "compiler/ir/queries.h"
#include "passes/padding/padding.h"
#include "runtime/status.h"
#include "tests/support/tensors.h"

namespace braze {
namespace {

// The corner that the two shapes share, with NaN or else 1 around it.
Tensor Refit(const Tensor& from, const Shape& shape) {
  Tensor to = Tensor::Allocate(shape).value();
  const uint64_t filler = Tensor::Scalar(shape.type, IsFloat(shape.type) ? NAN : 1).bits(0);
  const Dims strides = RowMajorStrides(from.shape().dims);
  Dims position(shape.rank());
  for (int64_t i = 0; i < shape.size(); ++i, Advance(position, shape.dims)) {
    const bool inside = std::ranges::equal(position, from.shape().dims, std::less());
    const int64_t source =
        std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
    to.set_bits(i, inside ? from.bits(source) : filler);
  }
  return to;
}

absl::Status CompareCorners(const absl::StatusOr<std::vector<Tensor>>& padded,
                            const std::vector<Tensor>& expected, double tolerance) {
  BRAZE_RETURN_IF_ERROR(padded.status());
  std::vector<Tensor> corners;
  for (const Tensor& result : expected)
    corners.push_back(Refit((*padded)[corners.size()], result.shape()));
  return CompareTensors(corners, expected, tolerance);
}

}  // namespace

absl::Status PaddedStream::Check(const Graph& graph, bool compiles) {
  const std::optional<PaddedGraph> padded = PadGraph(graph, sightings_);
  if (!padded) return absl::OkStatus();
  const Graph& counterpart = *padded->module.entry;
  const bool is_new = std::ranges::none_of(
      distinct_, [&](const GraphPtr& known) { return SameStructure(*known, counterpart); });
  if (is_new) distinct_.push_back(padded->module.entry);

  const std::vector<Tensor> given = RandomArguments(graph, ++padded_, {.integer_limit = 20});
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Tensor> expected, Evaluate(graph, given));
  std::vector<Tensor> arguments;
  for (const Tensor& argument : given)
    arguments.push_back(Refit(argument, counterpart.parameters()[arguments.size()].shape()));
  arguments.insert(arguments.end(), padded->numbers.begin(), padded->numbers.end());
  BRAZE_RETURN_IF_ERROR(
      At("evaluated", CompareCorners(Evaluate(counterpart, arguments), expected, 1e-6)));
  if (!compiles) return absl::OkStatus();
  BRAZE_ASSIGN_OR_RETURN(const auto executable,
                         Compile(padded->module, {.verify = true, .guard_pages = true}));
  return At("compiled", CompareCorners(executable->Run(arguments), expected, 1e-4));
}

}  // namespace braze
