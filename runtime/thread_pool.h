// The one pool of threads that serves oneDNN, library kernels and generated code.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace braze {

inline constexpr int kMaxThreads = 256;

// A fork and join costs 0.8 us on two Zen 5 cores, and moves data between their caches.
inline constexpr double kMinParallelNanoseconds = 5000;

// BRAZE_NUM_THREADS, or else the least of the affinity mask's size and the cgroup's quota.
int DefaultThreadCount();

// Calls `body(task, worker)` for every task below `tasks`, with `worker` below `threads` and
// unique among the calls that run at once. The caller is worker 0. Each worker starts on the same
// share of the tasks every time, so its data stays in its cache, and then helps the others. While
// another loop holds the pool, and inside `body`, the caller runs all tasks itself; so results
// must depend on `task` alone.
void ParallelFor(int threads, int64_t tasks, absl::FunctionRef<void(int64_t, int)> body);

// The same for long tasks that run parallel loops of their own. Where there are fewer tasks than
// threads, the spare threads are shared out among them for those loops. The caller runs `idle` now
// and then while it waits for the others.
void ParallelTeams(int threads, int64_t tasks, absl::FunctionRef<void(int64_t)> body,
                   absl::FunctionRef<void()> idle);

}  // namespace braze
