#include "runtime/timeline.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

namespace braze {
namespace {

constexpr int64_t kLatestCalls = 101;
// A trace of this many events is 10 MB of JSON.
constexpr size_t kMostEvents = 50'000;

int ThreadNumber() {
  static std::atomic<int> count = 0;
  thread_local const int number = count++;
  return number;
}

}  // namespace

int64_t Timeline::Tally::Median() const {
  if (latest.empty()) return 0;
  std::vector<int64_t> times = latest;
  const auto middle = times.begin() + (std::ssize(times) - 1) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

int64_t Timeline::Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t Timeline::Start(absl::Span<const Tensor> arguments) {
  const std::scoped_lock lock(mutex_);
  is_tracing_ = record_.events.size() < kMostEvents;
  if (!std::exchange(wants_arguments_, false)) return Now();
  std::vector<Tensor> copies;
  for (const Tensor& argument : arguments) {
    absl::StatusOr<Tensor> copy = Tensor::CopyOf(argument.shape(), argument.data());
    if (!copy.ok()) return Now();
    copies.push_back(*std::move(copy));
  }
  arguments_ = std::move(copies);
  return Now();
}

void Timeline::Add(int step, int64_t start, bool is_nested) {
  const int64_t end = Now();
  const std::scoped_lock lock(mutex_);
  Tally& tally = step == kRun ? record_.runs : record_.steps[step];
  if (tally.calls < kLatestCalls) tally.latest.emplace_back();
  tally.latest[tally.calls++ % kLatestCalls] = end - start;
  tally.total += end - start;
  // The run that fills the trace keeps its outer steps.
  if (is_tracing_ && (!is_nested || record_.events.size() < kMostEvents)) {
    record_.events.push_back({step, ThreadNumber(), start, end});
  }
}

Timeline::Record Timeline::Read() const {
  const std::scoped_lock lock(mutex_);
  return record_;
}

void Timeline::Clear() {
  const std::scoped_lock lock(mutex_);
  record_ = {.steps = std::vector<Tally>(record_.steps.size())};
}

void Timeline::KeepArguments() {
  const std::scoped_lock lock(mutex_);
  wants_arguments_ = true;
}

std::optional<std::vector<Tensor>> Timeline::arguments() const {
  const std::scoped_lock lock(mutex_);
  return arguments_;
}

}  // namespace braze
