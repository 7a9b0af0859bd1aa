#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <new>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "runtime/copy.h"
#include "runtime/element_bits.h"
#include "runtime/executable.h"
#include "runtime/thread_pool.h"
#include "runtime/workspace.h"

namespace braze {
namespace {

bool RunsEachTaskOnce(int threads, int64_t tasks) {
  std::vector<int> runs(tasks);
  std::vector<std::atomic<int>> busy(threads);
  std::atomic<bool> clashed = false;
  ParallelFor(threads, tasks, [&](int64_t task, int worker) {
    if (busy.at(worker)++ != 0) clashed = true;
    ++runs[task];
    --busy[worker];
  });
  return !clashed && std::ranges::count(runs, 1) == tasks;
}

TEST(ThreadPoolTest, RunsEachTaskOnceForCallersThatCompete) {
  std::vector<std::jthread> callers;
  for (const int threads : {1, 2, 3, 16}) {
    callers.emplace_back([threads] {
      for (int64_t tasks = 0; tasks < 300; ++tasks) EXPECT_TRUE(RunsEachTaskOnce(threads, tasks));
      EXPECT_TRUE(RunsEachTaskOnce(threads, 200003));
    });
  }
}

TEST(ThreadPoolTest, ThrowsOnTheCallersThreadAndStaysUsable) {
  // The tasks wait for each other, so each gets a thread. Only teams are sure to wake a worker.
  const auto fail_on = [](int thrower) {
    std::atomic<int> started = 0;
    const auto task = [&](int64_t number) {
      for (++started; started < 2;) std::this_thread::yield();
      if (number == thrower) throw std::bad_alloc();
    };
    ParallelTeams(2, 2, task, [] {});
  };
  EXPECT_THROW(fail_on(0), std::bad_alloc);
  EXPECT_THROW(fail_on(1), std::bad_alloc);
  const auto nested = [](int64_t) {
    ParallelFor(2, 8, [](int64_t, int) { throw std::bad_alloc(); });
  };
  EXPECT_THROW(ParallelTeams(4, 2, nested, [] {}), std::bad_alloc);
  EXPECT_TRUE(RunsEachTaskOnce(4, 100));
}

TEST(ThreadPoolTest, WorksInAForkedChild) {
  ASSERT_TRUE(RunsEachTaskOnce(2, 100));
  const pid_t child = fork();
  if (child == 0) _exit(RunsEachTaskOnce(2, 100) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ElementBitsTest, EveryNarrowFloatSurvivesARoundTrip) {
  for (const TypeInfo& info : kTypeTable) {
    if (!IsFloat(info.type) || info.bits > 16) continue;
    for (uint64_t bits = 0; bits < uint64_t{1} << info.bits; ++bits) {
      const double value = DecodeFloat(info.type, bits);
      if (!std::isnan(value)) {
        ASSERT_EQ(EncodeFloat(info.type, value), bits) << info.name;
      }
    }
  }
}

TEST(ElementBitsTest, RoundsToEvenAndOverflowsAsEachFormatCan) {
  const auto rounded = [](ElementType type, double value) {
    return DecodeFloat(type, EncodeFloat(type, value));
  };
  EXPECT_EQ(rounded(ElementType::kBF16, 257), 256);
  EXPECT_EQ(rounded(ElementType::kBF16, 259), 260);
  EXPECT_EQ(rounded(ElementType::kF16, 65520), INFINITY);
  EXPECT_TRUE(std::isnan(rounded(ElementType::kF8E4M3FN, 480)));
  EXPECT_EQ(rounded(ElementType::kF4E2M1FN, -100), -6);
}

TEST(StorageTest, KeepsDerivedDataOnlyWhileTheBytesAreFixed) {
  const std::shared_ptr<Storage> storage = *Storage::Allocate(8);
  const Storage::Derivation derivation{std::make_shared<int>()};
  int derived = 0;
  const auto has_derived = [&] {
    return storage->Derived(derivation, [&] { return ++derived, *Storage::Allocate(8); }) !=
           nullptr;
  };
  EXPECT_FALSE(has_derived());
  storage->set_stability(Storage::Stability::kImmutable);
  EXPECT_FALSE(has_derived());
  EXPECT_TRUE(has_derived());
  EXPECT_TRUE(has_derived());
  EXPECT_EQ(derived, 1);
  storage->set_stability(Storage::Stability::kMutable);
  storage->set_stability(Storage::Stability::kConstant);
  EXPECT_TRUE(has_derived());
  EXPECT_EQ(derived, 2);
}

TEST(WorkspaceTest, RunsInTurnShareABlockAndRunsAtOnceDoNot) {
  WorkspaceClaim large(1 << 20);
  WorkspaceClaim small(1 << 18);
  std::byte* block = *large.Acquire();
  large.Release();
  EXPECT_EQ(*small.Acquire(), block);
  EXPECT_NE(*large.Acquire(), block);
}

TEST(ExecutableTest, NamesTheParameterThatDoesNotFit) {
  const Shape shape{ElementType::kF32, {}};
  const Executable identity(
      Plan{.parameters = {{"x", shape}},
           .results = {{shape}},
           .buffers = {{Buffer::Kind::kParameter, 0, 4}, {Buffer::Kind::kResult, 0, 4}},
           .steps = {CallStep{MakeCopy(4), {0, 1}}}});
  EXPECT_EQ((*identity.Run({Tensor::Scalar(ElementType::kF32, 3)}))[0].number(0), 3);
  EXPECT_EQ(identity.Run({Tensor::Scalar(ElementType::kS8, 3)}).status().message(),
            "parameter 0 (x) must be f32[], but got s8[]");
}

// A trip may take seconds.
TEST(ExecutableTest, OneTripOfALoopIsEnoughToInterruptIt) {
  const Executable loop(Plan{.steps = {LoopStep{.trip_count = 1}}});
  const RunOptions options{.interrupt = [] { return absl::CancelledError(); }};
  // A new thread has not polled lately.
  std::thread([&] { EXPECT_EQ(loop.Run({}, {}, options), absl::CancelledError()); }).join();
}

TEST(ThreadPoolTest, TeamsLendSpareThreadsToTheirOwnLoops) {
  // Each task's loop ends only once three threads are in it at the same time.
  for (int round = 0; round < 20; ++round) {
    std::vector<std::atomic<int>> arrived(2);
    std::atomic<int> workers = 0;
    const auto task = [&](int64_t team) {
      ParallelFor(3, 3, [&](int64_t, int worker) {
        workers += 1 << (4 * worker);
        for (++arrived[team]; arrived[team] < 3;) std::this_thread::yield();
      });
    };
    ParallelTeams(6, 2, task, [] {});
    EXPECT_EQ(workers, 0x222);
  }
}

}  // namespace
}  // namespace braze
