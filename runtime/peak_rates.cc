#include "runtime/peak_rates.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "runtime/cpu.h"
#include "runtime/shape.h"
#include "runtime/status.h"
#include "runtime/storage.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

// Enough to hide the latency of two FMA units, and few enough for AVX2's 16 registers.
constexpr int kAccumulators = 12;
// One core fetches more from several places at once than from one.
constexpr int kStreams = 8;
// These keep a thread's trial far longer than a fork and join.
constexpr int64_t kSteps = 1'000'000;
constexpr int64_t kLeastBytesRead = 64 << 20;
constexpr int kFewestTrials = 3;

template <Isa kIsa>
struct Kernels {
  using Floats [[gnu::vector_size(VectorBytes(kIsa))]] = float;

  // Gives the operations done.
  [[gnu::always_inline]] static double MultiplyAdd() {
    volatile float opaque = 0.5;
    const Floats factor = Floats{} + opaque;
    Floats sums[kAccumulators];
    for (Floats& sum : sums) sum = Floats{} + opaque;
    for (int64_t step = 0; step < kSteps; ++step) {
#pragma unroll
      for (Floats& sum : sums) {
#pragma clang fp contract(fast)
        sum = sum * factor + factor;
      }
    }
    Keep(sums);
    return 2.0 * kSteps * kAccumulators * VectorBytes(kIsa) / sizeof(float);
  }

  // Gives the bytes read.
  [[gnu::always_inline]] static double Read(const std::byte* data, int64_t bytes, int64_t times) {
    const auto* vectors = reinterpret_cast<const Floats*>(data);
    const int64_t length = bytes / kStreams / VectorBytes(kIsa);
    Floats sums[kStreams] = {};
    for (int64_t time = 0; time < times; ++time) {
      for (int64_t i = 0; i < length; ++i) {
#pragma unroll
        for (int stream = 0; stream < kStreams; ++stream)
          sums[stream] += vectors[stream * length + i];
      }
    }
    Keep(sums);
    return static_cast<double>(times * length * kStreams * VectorBytes(kIsa));
  }

  template <int kCount>
  [[gnu::always_inline]] static void Keep(const Floats (&values)[kCount]) {
    for (const Floats& value : values) {
      [[maybe_unused]] const volatile Floats kept = value;
    }
  }
};

// Calls `body` with the kernels of the host's instruction set, compiled for that set.
template <typename Body>
[[gnu::target("avx512f")]] double WithAvx512(Body body) {
  [[clang::always_inline]] return body(Kernels<Isa::kAvx512>{});
}
template <typename Body>
[[gnu::target("avx2,fma")]] double WithAvx2(Body body) {
  [[clang::always_inline]] return body(Kernels<Isa::kAvx2>{});
}
template <typename Body>
double WithHostKernels(Body body) {
  if (HostIsa() == Isa::kAvx512) return WithAvx512(body);
  return HostIsa() == Isa::kAvx2 ? WithAvx2(body) : body(Kernels<Isa::kBaseline>{});
}

// Every thread does the same amount of `work`.
double BestRate(int threads, double seconds, absl::FunctionRef<double(int64_t)> work) {
  double best = 0;
  for (int trial = 0; trial < kFewestTrials || seconds > 0; ++trial) {
    std::atomic<double> total = 0;
    const auto start = std::chrono::steady_clock::now();
    ParallelFor(threads, threads, [&](int64_t task, int) { total += work(task); });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, total / taken.count());
    seconds -= taken.count();
  }
  return best;
}

}  // namespace

double MeasurePeakFlops(int threads, double seconds) {
  return BestRate(threads, seconds, [](int64_t) {
    return WithHostKernels([](auto kernels) { return kernels.MultiplyAdd(); });
  });
}

absl::StatusOr<double> MeasureReadBandwidth(int threads, int64_t bytes, double seconds) {
  // An odd number of lines in each stream, so that they fall in different cache sets.
  const int64_t lines = (bytes / threads / kStreams / kBufferAlignment) | 1;
  const int64_t share = lines * kStreams * kBufferAlignment;
  BRAZE_ASSIGN_OR_RETURN(const auto memory, Storage::Allocate(share * threads));
  ParallelFor(threads, threads,
              [&](int64_t task, int) { std::memset(memory->data() + task * share, 1, share); });
  return BestRate(threads, seconds, [&](int64_t task) {
    const std::byte* data = memory->data() + task * share;
    const int64_t times = CeilDiv(kLeastBytesRead, share);
    return WithHostKernels([&](auto kernels) { return kernels.Read(data, share, times); });
  });
}

}  // namespace braze
