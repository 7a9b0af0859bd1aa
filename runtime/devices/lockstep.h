// Runs one plan for several devices. In each round the pool's threads take every run as far as its
// next collective, and then carry out the collectives that whole groups have reached. No thread
// ever waits for a device, so any number of devices run on any number of threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/devices/exchange.h"
#include "runtime/devices/shard.h"
#include "runtime/devices/shards.h"
#include "runtime/execution_context.h"

namespace braze {

class Lockstep final : public RoutineState {
 public:
  // Both get the position of a device among those that run here, on the thread that runs it.
  struct Hooks {
    absl::FunctionRef<ExecutionContext::Place(size_t position, const Buffer& buffer)> locate;
    absl::FunctionRef<void(size_t position)> finish;
  };

  Lockstep(const Plan& plan, const DeviceSet& devices, int threads);

  // After an error it is fit for nothing.
  absl::Status Run(const Hooks& hooks, const RunOptions& options);

 private:
  enum class Stage : uint8_t { kNew, kReady, kWaiting, kExchanging, kFinished };

  struct alignas(128) Runner {
    explicit Runner(int threads) : exchange(threads) {}

    Shard shard;
    Stage stage = Stage::kNew;
    RunOptions options;
    std::unique_ptr<ExecutionContext> context;
    // In use while this is the first local member of its group.
    Exchange exchange;
  };

  absl::Status RunRounds(const Hooks& hooks);
  absl::Status Proceed(size_t position, const Hooks& hooks);
  bool HasGathered(Runner& leader);
  absl::Status AwaitExchanges();
  absl::Status Stuck() const;
  absl::Status Interrupt();
  void Fail(const absl::Status& error);

  const Plan& plan_;
  const DeviceSet& devices_;
  int threads_;
  std::deque<Runner> runners_;
  // By device; null for those that do not run here.
  std::vector<Runner*> runner_of_;
  // The leaders of the exchanges that are under way.
  std::vector<Runner*> exchanging_;

  const RunOptions* options_ = nullptr;
  std::thread::id caller_;
  std::mutex mutex_;
  absl::Status error_;
};

}  // namespace braze
