// Prints what this machine can do at best on Braze's threads, as JSON.
#include <cstdio>

#include "runtime/peak_rates.h"
#include "runtime/thread_pool.h"

int main() {
  // Far more than any cache holds.
  constexpr int64_t kReadBytes = int64_t{1} << 30;
  constexpr double kSeconds = 0.15;
  const int threads = braze::DefaultThreadCount();
  const double flops = braze::MeasurePeakFlops(threads, kSeconds);
  const auto bandwidth = braze::MeasureReadBandwidth(threads, kReadBytes, kSeconds);
  if (!bandwidth.ok()) {
    std::fprintf(stderr, "%s\n", bandwidth.status().ToString().c_str());
    return 1;
  }
  std::printf(R"({"threads": %d, "flops_per_second": %.4g, "read_bytes_per_second": %.4g})"
              "\n",
              threads, flops, *bandwidth);
  return 0;
}
