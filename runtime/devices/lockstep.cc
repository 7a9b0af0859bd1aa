#include "runtime/devices/lockstep.h"

#include <algorithm>
#include <new>

#include "absl/strings/str_join.h"
#include "runtime/devices/network.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"
#include "runtime/tiled_kernel.h"

namespace braze {
namespace {

// Devices whose exchange is over wait so long for the others', in order to go on in one round.
constexpr int64_t kPatienceMicroseconds = 1000;

}  // namespace

Lockstep::Lockstep(const Plan& plan, const DeviceSet& devices, int threads)
    : plan_(plan), devices_(devices), threads_(threads), runner_of_(devices.processes.size()) {
  for (int64_t device : devices.local) {
    Runner& runner = runners_.emplace_back(threads);
    runner.shard = {device, static_cast<uint32_t>(device / devices.partitions),
                    static_cast<uint32_t>(device % devices.partitions)};
    runner.options = {.interrupt = [this] { return Interrupt(); }, .shard = &runner.shard};
    runner_of_[device] = &runner;
  }
}

absl::Status Lockstep::Run(const Hooks& hooks, const RunOptions& options) {
  options_ = &options;
  caller_ = std::this_thread::get_id();
  for (Runner& runner : runners_) runner.stage = Stage::kNew;
  absl::Status status = RunRounds(hooks);
  const Dims& processes = devices_.processes;
  if (!status.ok() && std::ranges::count(processes, processes[0]) != std::ssize(processes)) {
    network::Abandon();
  }
  return status;
}

absl::Status Lockstep::RunRounds(const Hooks& hooks) try {
  while (true) {
    ParallelTeams(
        devices_.parallel ? threads_ : 1, std::ssize(runners_),
        [&](int64_t position) { Fail(Proceed(position, hooks)); },
        [&] { Fail(PollInterrupt(runners_[0].options)); });
    BRAZE_RETURN_IF_ERROR(error_);
    if (std::ranges::count(runners_, Stage::kFinished, &Runner::stage) == std::ssize(runners_)) {
      return absl::OkStatus();
    }
    for (Runner& runner : runners_) {
      if (runner.stage != Stage::kWaiting || !HasGathered(runner)) continue;
      BRAZE_RETURN_IF_ERROR(runner.exchange.Start());
      exchanging_.push_back(&runner);
    }
    if (exchanging_.empty()) return Stuck();
    BRAZE_RETURN_IF_ERROR(AwaitExchanges());
  }
} catch (const std::bad_alloc&) {
  // Other processes must hear of this too, or they would wait for ever.
  return absl::ResourceExhaustedError("out of memory");
}

absl::Status Lockstep::Proceed(size_t position, const Hooks& hooks) {
  Runner& runner = runners_[position];
  if (runner.stage == Stage::kNew) {
    // Made on the thread that uses it, so that it shares no cache line with another's.
    if (runner.context == nullptr) {
      BRAZE_ASSIGN_OR_RETURN(runner.context, ExecutionContext::Create(plan_));
    }
    runner.options.user_context = options_->user_context;
    BRAZE_RETURN_IF_ERROR(runner.context->Start(
        [&](const Buffer& buffer) { return hooks.locate(position, buffer); }, runner.options));
  } else if (runner.stage != Stage::kReady) {
    return absl::OkStatus();
  }
  absl::Status status = runner.context->Resume();
  runner.stage = IsPause(status) ? Stage::kWaiting : Stage::kFinished;
  if (status.ok()) hooks.finish(position);
  return IsPause(status) ? absl::OkStatus() : std::move(status);
}

// Whether all local members of the leader's group wait for the same as it does. If so, they are
// now the members of its exchange.
bool Lockstep::HasGathered(Runner& leader) {
  const Collective* collective = leader.shard.collective;
  const Dims& group = *leader.shard.group;
  const auto is_absent = [&](int64_t device) {
    const Runner* member = runner_of_[device];
    if (member == nullptr) return false;
    const Collective* own = member->shard.collective;
    return member->stage != Stage::kWaiting || (own != collective && *own != *collective);
  };
  if (std::ranges::any_of(group, is_absent)) return false;
  std::vector<Exchange::Member>& members = leader.exchange.members();
  members.clear();
  for (int64_t device : group) {
    Runner* member = runner_of_[device];
    if (member != nullptr) member->stage = Stage::kExchanging;
    members.push_back({member == nullptr ? nullptr : &member->shard,
                       static_cast<int>(devices_.processes[device])});
  }
  return true;
}

// Returns once some device can go on. Another process may need that device's next collective before
// it gets to one that is still under way here.
absl::Status Lockstep::AwaitExchanges() {
  const size_t started = exchanging_.size();
  for (network::Backoff backoff;; backoff.Wait()) {
    for (size_t i = 0; i < exchanging_.size();) {
      Exchange& exchange = exchanging_[i]->exchange;
      BRAZE_ASSIGN_OR_RETURN(const bool done, exchange.Advance());
      if (!done) {
        ++i;
        continue;
      }
      for (const Exchange::Member& member : exchange.members()) {
        if (member.shard != nullptr) runner_of_[member.shard->device]->stage = Stage::kReady;
      }
      exchanging_.erase(exchanging_.begin() + static_cast<int64_t>(i));
    }
    if (exchanging_.empty() ||
        (exchanging_.size() < started && backoff.waited_microseconds() > kPatienceMicroseconds)) {
      return absl::OkStatus();
    }
    BRAZE_RETURN_IF_ERROR(PollInterrupt(*options_));
  }
}

absl::Status Lockstep::Stuck() const {
  const Shard& shard = std::ranges::find(runners_, Stage::kWaiting, &Runner::stage)->shard;
  return InvalidArgument("device ", shard.device, " waits in a collective of the devices {",
                         absl::StrJoin(*shard.group, ","), "} that not all of them reach; their ",
                         "loops and branches must take them to the same collectives");
}

// Only the calling thread may poll the host. The others stop once any device has failed.
absl::Status Lockstep::Interrupt() {
  if (options_->interrupt && std::this_thread::get_id() == caller_) Fail(options_->interrupt());
  const std::lock_guard lock(mutex_);
  return error_;
}

void Lockstep::Fail(const absl::Status& error) {
  if (error.ok()) return;
  const std::lock_guard lock(mutex_);
  error_.Update(error);
}

}  // namespace braze
