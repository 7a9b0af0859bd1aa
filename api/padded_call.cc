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
  explicit PaddedCall(Padding padding) : padding_(std::move(padding)) {}

  const Padding& padding() const { return padding_; }

  absl::Status Run(const Invocation& call) const override {
    const auto& numbers = padding_.numbers;
    const Executable& padded = *padding_.padded;
    const size_t inputs = padding_.parameters.size();
    const auto given = [&](size_t buffer) {
      return Tensor::Borrow(
          buffer < inputs ? padding_.parameters[buffer] : padding_.results[buffer - inputs],
          call.buffers[buffer]);
    };
    std::vector<Tensor> arguments;
    std::vector<CornerCopy> copies;
    for (size_t i = 0; i < inputs; ++i) {
      const Parameter& parameter = padded.parameters()[i];
      if (parameter.shape == padding_.parameters[i] && !parameter.donated) {
        arguments.push_back(given(i));
        continue;
      }
      BRAZE_ASSIGN_OR_RETURN(arguments.emplace_back(), Tensor::Allocate(parameter.shape));
      copies.emplace_back(given(i), arguments.back());
    }
    RunAll(copies, call.threads);
    arguments.insert(arguments.end(), numbers.begin(), numbers.end());

    std::vector<Tensor> results(padded.results().size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (padded.results()[i].shape == padding_.results[i]) results[i] = given(inputs + i);
    }
    BRAZE_RETURN_IF_ERROR(padded.Run(arguments, absl::MakeSpan(results), call.options));

    copies.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].shape() != padding_.results[i])
        copies.emplace_back(results[i], given(inputs + i));
    }
    RunAll(copies, call.threads);
    return absl::OkStatus();
  }

  std::string Describe() const override { return "run on padded arrays"; }

 private:
  Padding padding_;
};

}  // namespace

std::shared_ptr<const Executable> MakePaddedCall(Padding padding) {
  Plan plan;
  plan.threads = padding.padded->plan().threads;
  CallStep step;
  const auto add = [&](Buffer::Kind kind, int64_t position, const Shape& shape) {
    step.slots.push_back(static_cast<Slot>(plan.buffers.size()));
    plan.buffers.push_back({kind, position, shape.bytes()});
  };
  for (const Shape& shape : padding.parameters) {
    const int64_t position = std::ssize(plan.parameters);
    add(Buffer::Kind::kParameter, position, shape);
    plan.parameters.push_back({padding.padded->parameters()[position].name, shape});
  }
  for (const Shape& shape : padding.results) {
    add(Buffer::Kind::kResult, std::ssize(plan.results), shape);
    plan.results.push_back({shape});
  }
  step.routine = std::make_shared<PaddedCall>(std::move(padding));
  plan.steps.emplace_back(std::move(step));
  return std::make_shared<const Executable>(std::move(plan));
}

const Padding* PaddingOf(const Executable& executable) {
  const auto& steps = executable.plan().steps;
  const auto* step = steps.size() == 1 ? std::get_if<CallStep>(&steps.front()) : nullptr;
  const auto* call =
      step != nullptr ? dynamic_cast<const PaddedCall*>(step->routine.get()) : nullptr;
  return call != nullptr ? &call->padding() : nullptr;
}

}  // namespace braze
