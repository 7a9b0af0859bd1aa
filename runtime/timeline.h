// Where the runs of one executable spend their time. Any number of threads may add to it.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "runtime/tensor.h"

namespace braze {

// Times are in nanoseconds. Steps are numbered in preorder, a loop's condition before its body.
class Timeline {
 public:
  // Stands for a whole run among the steps.
  static constexpr int kRun = -1;

  struct Tally {
    int64_t calls = 0;
    int64_t total = 0;
    // The times of the latest calls, in no order.
    std::vector<int64_t> latest;

    int64_t Median() const;
  };

  struct Event {
    int step = 0;
    // Tells the calling threads apart.
    int thread = 0;
    int64_t start = 0;
    int64_t end = 0;
  };

  struct Record {
    Tally runs;
    std::vector<Tally> steps;
    // The earliest ones, as far as there was room.
    std::vector<Event> events;
  };

  static int64_t Now();

  explicit Timeline(size_t steps) { record_.steps.resize(steps); }

  // Begins a run, and gives the time.
  int64_t Start(absl::Span<const Tensor> arguments);
  // Notes a call that began at `start` and has just ended.
  void Add(int step, int64_t start, bool is_nested);

  Record Read() const;
  void Clear();

  // Asks for copies of the next run's arguments, which arguments() gives afterwards.
  void KeepArguments();
  std::optional<std::vector<Tensor>> arguments() const;

 private:
  mutable std::mutex mutex_;
  Record record_;
  bool is_tracing_ = true;
  bool wants_arguments_ = false;
  std::optional<std::vector<Tensor>> arguments_;
};

}  // namespace braze
