#include "runtime/tiled_kernel.h"

#include <algorithm>
#include <atomic>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "runtime/shape.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

// Taking a task costs an atomic operation, so small tiles go in runs.
constexpr int64_t kTasksPerThread = 16;

// Only the calling thread may poll; the others follow what it found.
struct Interruption {
  const RunOptions& options;
  absl::Status status;
  std::atomic<bool> is_set = false;
};

struct PollingArguments : TileArguments {
  Interruption* interruption;
  bool may_poll;
};

bool Interrupted(TileArguments* arguments) {
  const auto* self = static_cast<PollingArguments*>(arguments);
  Interruption& interruption = *self->interruption;
  if (self->may_poll && interruption.status.ok()) {
    interruption.status = PollInterrupt(interruption.options);
    if (!interruption.status.ok()) interruption.is_set = true;
  }
  return interruption.is_set;
}

}  // namespace

absl::Status TiledKernel::Run(const Invocation& call) const {
  const KernelEntry entry = description_.code->entry;
  const int64_t tiles = description_.tiles;
  Interruption interruption{call.options};
  const auto run = [entry, buffers = call.buffers, scratch = call.scratch,
                    stride = call.scratch_stride,
                    &interruption](int64_t begin, int64_t end, int worker) {
    PollingArguments arguments{{begin, Interrupted}, &interruption, worker == 0};
    for (; arguments.tile < end; ++arguments.tile)
      entry(buffers, &arguments.tile, scratch + worker * stride);
  };
  if (description_.parallel) {
    const int64_t chain = description_.chain;
    const int64_t chains = tiles / chain;
    const int64_t tasks = std::min(chains, call.threads * kTasksPerThread);
    ParallelFor(call.threads, tasks, [run, chain, chains, tasks](int64_t task, int worker) {
      run(chains * task / tasks * chain, chains * (task + 1) / tasks * chain, worker);
    });
  } else {
    run(0, tiles, 0);
  }
  return std::move(interruption.status);
}

std::string TiledKernel::Describe() const {
  return absl::StrCat("generated kernel, ", description_.tiles,
                      description_.tiles == 1 ? " tile" : " tiles",
                      description_.parallel ? " in parallel" : "");
}

absl::Status PollInterrupt(const RunOptions& options) {
  constexpr int64_t kMillisecondsBetweenPolls = 50;
  thread_local int64_t next_poll = 0;
  if (!options.interrupt) return absl::OkStatus();
  // The coarse clock is cheap enough to read on every trip of a loop.
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (now < next_poll) return absl::OkStatus();
  next_poll = now + kMillisecondsBetweenPolls;
  return options.interrupt();
}

}  // namespace braze
