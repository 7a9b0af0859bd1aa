#include "runtime/thread_pool.h"

#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <optional>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "runtime/shape.h"

namespace braze {
namespace {

// Waking a sleeper takes about 50 us, so a worker waits that long several times over for the
// next step before it sleeps.
constexpr std::chrono::microseconds kSpinTime(300);
// A caller that has waited for 60 ms takes naps, which add under 2% to its wait.
constexpr int kSpinsBeforeNaps = 200;
constexpr int kNapMicroseconds = 1000;

// Spins until `done()`, for kSpinTime at most. Yields now and then, in case the thread that it
// waits for wants this very core.
template <typename Predicate>
bool SpinUntil(Predicate done) {
  std::chrono::steady_clock::time_point deadline;
  for (int round = 0;; ++round) {
    for (int spin = 0; spin < 512; ++spin) {
      if (done()) return true;
      _mm_pause();
    }
    const auto now = std::chrono::steady_clock::now();
    if (round == 0) deadline = now + kSpinTime;
    if (now > deadline) return false;
    sched_yield();
  }
}

// The workers that help one thread with its loops.
struct Team {
  int first = 1;
  int helpers = 0;
};

// Set while a thread runs a task of ParallelTeams, except inside that task's own loops.
thread_local const Team* own_team = nullptr;

// The first exception of a loop, such as std::bad_alloc. It waits here until no thread works on the
// loop any more, and is then thrown on the caller's.
class Failure {
 public:
  template <typename Work>
  void Guard(const Work& work) {
    try {
      work();
    } catch (const std::exception&) {
      if (!failed_.test_and_set(std::memory_order_relaxed)) first_ = std::current_exception();
    }
  }

  void Rethrow() const {
    if (first_) std::rethrow_exception(first_);
  }

 private:
  std::atomic_flag failed_;
  std::exception_ptr first_;
};

class Pool {
 public:
  static Pool& Get() {
    // A forked child has none of the threads, so it starts afresh.
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  using Body = absl::FunctionRef<void(int64_t, int)>;
  using Idle = absl::FunctionRef<void()>;

  bool TryRun(int threads, int64_t tasks, Body body) {
    if (const Team* team = std::exchange(own_team, nullptr)) {
      const absl::Cleanup restore = [team] { own_team = team; };
      Run({team->first, std::min(team->helpers, threads - 1)}, tasks, body, nullptr);
      return true;
    }
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const absl::Cleanup release = [this] { busy_.store(false, std::memory_order_release); };
    Run({1, Grow(threads) - 1}, tasks, body, nullptr);
    return true;
  }

  // The first workers lead the teams, and the others are their helpers.
  bool TryRunTeams(int threads, int64_t tasks, absl::FunctionRef<void(int64_t)> body, Idle idle) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const absl::Cleanup release = [this] { busy_.store(false, std::memory_order_release); };
    threads = Grow(threads);
    const int leaders = static_cast<int>(std::min<int64_t>(threads, tasks));
    const auto lead = [threads, leaders, body](int64_t task, int leader) {
      const auto first = [&](int team) { return leaders + (threads - leaders) * team / leaders; };
      const Team team = {first(leader), first(leader + 1) - first(leader)};
      own_team = team.helpers > 0 ? &team : nullptr;
      const absl::Cleanup leave = [] { own_team = nullptr; };
      body(task);
    };
    Run({1, leaders - 1}, tasks, lead, &idle);
    return true;
  }

 private:
  static constexpr int kBundleBits = 16;
  static constexpr int64_t kMostBundles = (1 << kBundleBits) - 1;

  struct Loop {
    Body body;
    int64_t tasks;
    // Tasks are taken this many at a time.
    int64_t bundle;
    Failure* failure;
  };

  // All that passes between the caller and one worker is in one cache line.
  struct alignas(128) Share {
    // The job and the range of bundles that are left, so a worker that is late takes nothing.
    std::atomic<uint64_t> state = 0;
    std::atomic<int32_t> unfinished = 0;
    std::atomic<int32_t> asleep = 0;
    std::optional<Loop> loop;
  };

  // A job's number is serial but for its low bits, which hold its team.
  static uint32_t NextJob(uint32_t last, Team team) {
    return (last | (kMaxThreads * kMaxThreads - 1)) + 1 + team.first * kMaxThreads + team.helpers;
  }
  static Team TeamOf(uint32_t job) {
    return {static_cast<int>(job / kMaxThreads % kMaxThreads), static_cast<int>(job % kMaxThreads)};
  }
  static uint32_t JobOf(uint64_t state) { return state >> (2 * kBundleBits); }
  static uint64_t Pack(uint64_t job, uint64_t begin, uint64_t end) {
    return (job << kBundleBits | begin) << kBundleBits | end;
  }

  // Member 0 is the caller, which may be a worker whose own share is in use.
  Share& ShareOf(Team team, int member) {
    return member == 0 ? callers_shares_[team.first] : shares_[team.first + member - 1];
  }

  // Only long tasks come with `idle`.
  void Run(Team team, int64_t tasks, Body body, const Idle* idle) {
    const uint32_t job =
        NextJob(JobOf(ShareOf(team, 0).state.load(std::memory_order_relaxed)), team);
    const int members = team.helpers + 1;
    const int64_t bundle = CeilDiv(tasks, kMostBundles);
    const int64_t bundles = CeilDiv(tasks, bundle);
    Failure failure;
    for (int member = members - 1; member >= 0; --member) {
      Share& share = ShareOf(team, member);
      const int64_t begin = bundles * member / members;
      const int64_t end = bundles * (member + 1) / members;
      share.loop.emplace(body, tasks, bundle, &failure);
      share.unfinished.store(static_cast<int32_t>(end - begin), std::memory_order_relaxed);
      share.state.store(Pack(job, begin, end), std::memory_order_release);
      // Missing a worker that is just falling asleep costs the time of its tasks, and no more.
      if (idle != nullptr) std::atomic_thread_fence(std::memory_order_seq_cst);
      if (share.asleep.load(std::memory_order_relaxed) != 0 && share.asleep.exchange(0) != 0)
        share.asleep.notify_one();
    }
    Work(job, 0);
    // Waits for tasks, not workers: one that was descheduled before it took a task delays nobody.
    for (int member = 0; member < members; ++member) {
      const auto finished = [&share = ShareOf(team, member)] {
        return share.unfinished.load(std::memory_order_acquire) == 0;
      };
      for (int64_t spins = 0; !SpinUntil(finished); ++spins) {
        if (idle != nullptr) failure.Guard(*idle);
        spins < kSpinsBeforeNaps ? sched_yield() : usleep(kNapMicroseconds);
      }
    }
    failure.Rethrow();
  }

  // The owner takes from the front and helpers from the back. Negative when none is left.
  static int64_t Take(uint32_t job, Share& share, bool is_owner) {
    for (uint64_t seen = share.state.load(std::memory_order_relaxed);;) {
      const uint64_t begin = seen >> kBundleBits & kMostBundles;
      const uint64_t end = seen & kMostBundles;
      if (JobOf(seen) != job || begin == end) return -1;
      const uint64_t rest = is_owner ? Pack(job, begin + 1, end) : Pack(job, begin, end - 1);
      if (share.state.compare_exchange_weak(seen, rest, std::memory_order_acquire)) {
        return static_cast<int64_t>(is_owner ? begin : end - 1);
      }
    }
  }

  void Work(uint32_t job, int member) {
    const Team team = TeamOf(job);
    for (int offset = 0; offset <= team.helpers; ++offset) {
      Share& share = ShareOf(team, (member + offset) % (team.helpers + 1));
      int32_t done = 0;
      for (int64_t taken; (taken = Take(job, share, offset == 0)) >= 0; ++done) {
        const Loop loop = *share.loop;
        const int64_t end = std::min(loop.tasks, (taken + 1) * loop.bundle);
        loop.failure->Guard([&] {
          for (int64_t task = taken * loop.bundle; task < end; ++task) loop.body(task, member);
        });
      }
      if (done > 0) share.unfinished.fetch_sub(done, std::memory_order_release);
    }
  }

  [[noreturn]] void Serve(int worker) {
    // A thread's state for exceptions is allocated on first use, and failing that is fatal.
    [[maybe_unused]] const volatile int exceptions = std::uncaught_exceptions();
    Share& share = shares_[worker];
    uint32_t last = 0;
    const auto has_news = [&] { return JobOf(share.state.load()) != last; };
    while (true) {
      if (!SpinUntil(has_news)) {
        share.asleep.store(1);
        if (!has_news()) share.asleep.wait(1);
        share.asleep.store(0);
      }
      last = JobOf(share.state.load(std::memory_order_acquire));
      if (last != 0) Work(last, worker - TeamOf(last).first + 1);
    }
  }

  // Returns how many of the `wanted` threads there are, the caller included.
  int Grow(int wanted) {
    if (wanted <= size_) return wanted;
    // Workers inherit the mask, which leaves asynchronous signals to the host's own threads.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const auto start = [](void* pool) -> void* {
      auto* self = static_cast<Pool*>(pool);
      self->Serve(self->started_.fetch_add(1) + 1);
    };
    for (pthread_t thread; size_ < wanted && pthread_create(&thread, nullptr, start, this) == 0;) {
      pthread_setname_np(thread, "braze-worker");
      pthread_detach(thread);
      ++size_;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return size_;
  }

  alignas(128) std::atomic<bool> busy_ = false;
  int size_ = 1;
  std::atomic<int> started_ = 0;
  // By worker, and by the first helper of the team.
  std::array<Share, kMaxThreads> shares_;
  std::array<Share, kMaxThreads> callers_shares_;
};

int64_t CgroupCpuQuota() {
  std::string quota;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  int64_t microseconds = 0;
  const bool limited = absl::SimpleAtoi(quota, &microseconds) && microseconds > 0 && period > 0;
  return limited ? CeilDiv(microseconds, period) : kMaxThreads;
}

int CoresOf(pid_t process) {
  cpu_set_t allowed;
  return sched_getaffinity(process, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

// As MPICH's and Open MPI's launchers tell it.
int RanksOnThisMachine() {
  for (const char* name : {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"}) {
    const char* text = std::getenv(name);
    if (int ranks = 0; text != nullptr && absl::SimpleAtoi(text, &ranks) && ranks > 0) return ranks;
  }
  return 1;
}

int CountThreads() {
  const char* setting = std::getenv("BRAZE_NUM_THREADS");
  if (int count = 0; setting != nullptr && absl::SimpleAtoi(setting, &count) && count > 0) {
    return std::min(count, kMaxThreads);
  }
  // A rank may be bound to its own cores already, so its share is one of all that init may use.
  const int ranks = RanksOnThisMachine();
  const int64_t machine = std::min<int64_t>(std::max(CoresOf(0), CoresOf(1)), CgroupCpuQuota());
  return static_cast<int>(
      std::clamp<int64_t>(machine / ranks, 1, std::min(CoresOf(0), kMaxThreads)));
}

}  // namespace

int DefaultThreadCount() {
  static const int count = CountThreads();
  return count;
}

void ParallelFor(int threads, int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) {
  threads = static_cast<int>(std::min<int64_t>({threads, tasks, kMaxThreads}));
  if (threads > 1 && Pool::Get().TryRun(threads, tasks, body)) return;
  for (int64_t task = 0; task < tasks; ++task) body(task, 0);
}

void ParallelTeams(int threads, int64_t tasks, absl::FunctionRef<void(int64_t)> body,
                   absl::FunctionRef<void()> idle) {
  threads = std::min(threads, kMaxThreads);
  if (threads > 1 && tasks > 1 && Pool::Get().TryRunTeams(threads, tasks, body, idle)) return;
  for (int64_t task = 0; task < tasks; ++task) body(task);
}

}  // namespace braze
