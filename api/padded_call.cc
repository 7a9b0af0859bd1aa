#include "api/padded_call.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

// Less than this is copied in about the time of a fork and join.
constexpr int64_t kLeastParallelBytes = 128 << 10;

// Copies the corner that two arrays of one rank have in common, and zeroes the rest of the
// destination, so that no earlier run shows in the padding.
class CornerCopy {
 public:
  CornerCopy(Tensor from, Tensor to) : from_(std::move(from)), to_(std::move(to)) {
    const DimSpan a = from_.shape().dims;
    const DimSpan b = to_.shape().dims;
    last_ = std::max<int64_t>(std::ssize(a) - 1, 0);
    while (last_ > 0 && a[last_] == b[last_]) --last_;
    from_row_ = Product(a.subspan(last_)) * ByteWidth(to_.type());
    to_row_ = Product(b.subspan(last_)) * ByteWidth(to_.type());
  }

  int64_t bytes() const { return to_.shape().bytes(); }

  void Run(int64_t part, int64_t parts) const {
    const int64_t rows = to_row_ == 0 ? 0 : bytes() / to_row_;
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row) {
      int64_t source = 0;
      int64_t common = std::min(from_row_, to_row_);
      for (int64_t axis = last_ - 1, rest = row, stride = from_row_; axis >= 0; --axis) {
        const int64_t position = rest % to_.shape().dims[axis];
        rest /= to_.shape().dims[axis];
        if (position >= from_.shape().dims[axis]) common = 0;
        source += position * stride;
        stride *= from_.shape().dims[axis];
      }
      std::byte* destination = to_.data() + row * to_row_;
      if (common != 0) std::memcpy(destination, from_.data() + source, common);
      std::memset(destination + common, 0, to_row_ - common);
    }
  }

 private:
  Tensor from_, to_;
  // A row begins at the last axis on which the two differ.
  int64_t last_, from_row_, to_row_;
};

// Each thread takes the same part of every array, as the kernels that read them tend to.
void RunAll(const std::vector<CornerCopy>& copies, int threads) {
  int64_t bytes = 0;
  for (const CornerCopy& copy : copies) bytes += copy.bytes();
  const int64_t parts = std::clamp<int64_t>(bytes / kLeastParallelBytes, 1, threads);
  ParallelFor(threads, parts, [&](int64_t part, int) {
    for (const CornerCopy& copy : copies) copy.Run(part, parts);
  });
}

class PaddedCall final : public Routine {
 public:
  PaddedCall(std::vector<Shape> shapes, std::shared_ptr<const Executable> padded,
             std::vector<Tensor> numbers)
      : shapes_(std::move(shapes)), padded_(std::move(padded)), numbers_(std::move(numbers)) {}

  absl::Status Run(const Invocation& call) const override {
    const size_t inputs = padded_->parameters().size() - numbers_.size();
    const auto given = [&](size_t buffer) {
      return Tensor::Borrow(shapes_[buffer], call.buffers[buffer]);
    };
    std::vector<Tensor> arguments;
    std::vector<CornerCopy> copies;
    for (size_t i = 0; i < inputs; ++i) {
      const Parameter& parameter = padded_->parameters()[i];
      if (parameter.shape == shapes_[i] && !parameter.donated) {
        arguments.push_back(given(i));
        continue;
      }
      BRAZE_ASSIGN_OR_RETURN(arguments.emplace_back(), Tensor::Allocate(parameter.shape));
      copies.emplace_back(given(i), arguments.back());
    }
    RunAll(copies, call.threads);
    arguments.insert(arguments.end(), numbers_.begin(), numbers_.end());

    std::vector<Tensor> results(padded_->results().size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (padded_->results()[i].shape == shapes_[inputs + i]) results[i] = given(inputs + i);
    }
    BRAZE_RETURN_IF_ERROR(padded_->Run(arguments, absl::MakeSpan(results), call.options));

    copies.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].shape() != shapes_[inputs + i])
        copies.emplace_back(results[i], given(inputs + i));
    }
    RunAll(copies, call.threads);
    return absl::OkStatus();
  }

  std::string Describe() const override { return "run on padded arrays"; }

 private:
  // Of the arguments, and then of the results.
  std::vector<Shape> shapes_;
  std::shared_ptr<const Executable> padded_;
  std::vector<Tensor> numbers_;
};

}  // namespace

std::shared_ptr<const Executable> MakePaddedCall(const Graph& original,
                                                 std::shared_ptr<const Executable> padded,
                                                 std::vector<Tensor> numbers) {
  Plan plan;
  plan.threads = padded->plan().threads;
  CallStep step;
  std::vector<Shape> shapes;
  const auto add = [&](Buffer::Kind kind, int64_t position, const Shape& shape) {
    step.slots.push_back(static_cast<Slot>(plan.buffers.size()));
    plan.buffers.push_back({kind, position, shape.bytes()});
    shapes.push_back(shape);
  };
  for (const Value parameter : original.parameters()) {
    const int64_t position = std::ssize(plan.parameters);
    add(Buffer::Kind::kParameter, position, parameter.shape());
    plan.parameters.push_back({padded->parameters()[position].name, parameter.shape()});
  }
  for (const Value result : original.results()) {
    add(Buffer::Kind::kResult, std::ssize(plan.results), result.shape());
    plan.results.push_back({result.shape()});
  }
  step.routine =
      std::make_shared<PaddedCall>(std::move(shapes), std::move(padded), std::move(numbers));
  plan.steps.emplace_back(std::move(step));
  return std::make_shared<const Executable>(std::move(plan));
}

}  // namespace braze
