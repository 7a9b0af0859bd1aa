#include "compiler/plan/kernel_draft.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "runtime/cpu.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

// LLVM's time grows faster than a function's size, and small kernels are more often shared.
constexpr int64_t kMostKernelCode = 1500;
// A loop is worth more: its carries stay in registers.
constexpr int64_t kMostLoopCode = 20000;
// In generated code a carry that is rewritten in full is copied back after each trip.
constexpr int64_t kMostCopiedCarryBytes = 8192;
constexpr int64_t kSmallShare = 16;
// Two thirds of a 48 KB first-level cache.
constexpr int64_t kTileBytes = 32 << 10;
// Rows that share more than the cache holds should be enough to hide its way from the next level.
constexpr int64_t kRowsToHideReloads = 48;

// The leading factors of `dims` whose product is `rows`.
Dims RowFactors(DimSpan dims, int64_t rows) {
  Dims factors;
  for (int64_t extent : dims) {
    if (rows == 1) break;
    if (extent == 1) continue;
    factors.push_back(rows % extent == 0 ? extent : rows);
    rows /= factors.back();
  }
  return factors;
}

// The largest divisor of `rows` that is a product of leading axes and a factor of the next.
int64_t RowsAlongAxes(DimSpan dims, int64_t rows) {
  int64_t whole = 1;
  for (int64_t extent : dims) {
    if (rows % extent != 0) return whole * std::gcd(rows, extent);
    whole *= extent;
    rows /= extent;
  }
  return whole;
}

// What makes one size of tile better than another.
struct TileModel {
  Tiling tiling;
  double ideal_rows;
  // Of the fusion with the shortest rows.
  int64_t row_elements;
  double row_nanoseconds;
  int threads;
  // Whether the rows have much in common to read.
  bool shares_operands;
  bool is_single;

  // The time, relative to a perfect tiling's.
  double Slowdown(int64_t rows) const {
    constexpr double kCallNanoseconds = 15;
    // A last tile that is shorter doubles the code.
    constexpr double kShortTilePenalty = 1.15;
    const auto waste = [](int64_t amount, int64_t unit) {
      return static_cast<double>(RoundUp(amount, unit)) / static_cast<double>(amount);
    };
    const auto size = static_cast<double>(rows);
    const double distance = std::log2(size / ideal_rows);
    double slowdown = 1 + kCallNanoseconds / (size * row_nanoseconds) + 0.01 * std::abs(distance) +
                      0.05 * std::max(distance, 0.0);
    // Sums in the lanes want whole vectors, and best four at a time; products want several rows.
    slowdown +=
        0.01 * (waste(rows * row_elements, 16) - 1) + (rows * row_elements % 64 == 0 ? 0 : 0.01);
    // Kernels with equal tiles are compiled once, whatever the length of a sequence.
    if (!std::has_single_bit(static_cast<uint64_t>(rows))) slowdown += 0.01;
    if (shares_operands) slowdown += 0.5 * (waste(rows, 4) - 1) + 0.1 * std::max(-distance, 0.0);
    if (is_single) slowdown += 0.2 * (waste(rows * row_elements, 16) - 1);
    if (tiling.parallel) {
      const int64_t longest = CeilDiv(tiling.outer * CeilDiv(tiling.span, rows), threads) * rows;
      slowdown *= static_cast<double>(longest * threads) / static_cast<double>(tiling.total_rows());
    }
    return tiling.span % rows == 0 ? slowdown : slowdown * kShortTilePenalty;
  }
};

int64_t BestRows(const TileModel& model) {
  constexpr int64_t kMostTrialDivisors = 4096;
  const int64_t span = model.tiling.span;
  std::vector<int64_t> candidates;
  for (int64_t divisor = 1; divisor <= kMostTrialDivisors && divisor * divisor <= span; ++divisor) {
    if (span % divisor == 0) candidates.insert(candidates.end(), {divisor, span / divisor});
  }
  for (const int64_t multiple : {1, 4, 16, 64}) {
    candidates.push_back(
        std::min(span, RoundUp(static_cast<int64_t>(std::ceil(model.ideal_rows)), multiple)));
  }
  return std::ranges::min(candidates, {}, [&](int64_t rows) { return model.Slowdown(rows); });
}

}  // namespace

std::optional<FusionProfile> ProfileTask(const Task& task) {
  if (task.kind == Task::Kind::kFusion) return ProfileFusion(*task.node);
  if (task.kind == Task::Kind::kCopy) return ProfileCopy(task.shape);
  if (task.kind == Task::Kind::kCall || task.kind == Task::Kind::kKernel) return std::nullopt;
  FusionProfile profile{.operands = std::vector<OperandUse>(task.operands.size()),
                        .is_simple = false,
                        .code_size = 2};
  for (const Sequence& region : task.regions) {
    for (const Task& inner : region.tasks) {
      const std::optional<FusionProfile> part = ProfileTask(inner);
      if (!part) return std::nullopt;
      // On one thread too, a long step gains from tiling and loses nothing by a call.
      if (part->nanoseconds >= kMinParallelNanoseconds && Product(part->domain) > 1)
        return std::nullopt;
      profile.nanoseconds += part->nanoseconds;
      profile.code_size += part->code_size;
    }
  }
  if (task.kind == Task::Kind::kLoop) {
    profile.nanoseconds *= EstimatedTrips(*task.node);
    for (size_t i : MovedCarries(task)) {
      if (task.node->shapes[i].bytes() > kMostCopiedCarryBytes) return std::nullopt;
    }
  }
  return profile.code_size <= kMostLoopCode ? std::optional(profile) : std::nullopt;
}

int64_t KernelDraft::RowsWith(const Task& task, const FusionProfile& profile) const {
  int64_t rows = std::gcd(rows_, profile.alignment);
  for (size_t i = 0; i < task.operands.size(); ++i) {
    const auto use = uses_.find(task.operands[i]);
    if (use != uses_.end() && use->second.is_written)
      rows = std::gcd(rows, std::gcd(use->second.alignment, profile.operands[i].alignment));
  }
  for (BufferId result : task.results) {
    if (const auto use = uses_.find(result); use != uses_.end())
      rows = std::gcd(rows, std::gcd(use->second.alignment, profile.result_alignment));
  }
  for (int64_t before = 0; before != rows;) {
    before = rows;
    rows = RowsAlongAxes(profile.domain, rows);
    for (const Dims& domain : domains_) rows = RowsAlongAxes(domain, rows);
  }
  return rows;
}

bool KernelDraft::HasEnoughRows(int64_t rows) const {
  return rows > 1 && SharesOutEvenly(rows, plan_.threads);
}

// Coarser rows are worth it only while they fit the cache, and hardly at all to save a small read.
bool KernelDraft::FitsCache(const Task& task, const FusionProfile& profile, int64_t rows) const {
  if (rows != profile.alignment && profile.result_alignment == profile.alignment &&
      plan_.buffers[task.results[0]].bytes / rows > L2CacheBytes() / 2)
    return false;
  if (rows == rows_) return true;
  int64_t saved = 0;
  for (BufferId operand : task.operands)
    saved += uses_.contains(operand) ? plan_.buffers[operand].bytes : 0;
  const int64_t own = Traffic().own;
  return own / rows <= L2CacheBytes() / (saved * kSmallShare >= own ? 1 : 4);
}

bool KernelDraft::Accepts(const Task& task, const FusionProfile& profile) const {
  if (code_size_ + profile.code_size > kMostKernelCode) return false;
  const int64_t rows = RowsWith(task, profile);
  if (profile.accumulates) {
    const int64_t sums = profile.result_alignment;
    return (sums_ == 0 || sums_ == sums) && rows > sums && SharesOutEvenly(sums, plan_.threads) &&
           FitsCache(task, profile, rows);
  }
  if (HasEnoughRows(rows)) return FitsCache(task, profile, rows);
  const bool is_serial =
      Product(profile.domain) == 1 || profile.nanoseconds < kMinParallelNanoseconds;
  const bool stays_serial = longest_divisible_ < kMinParallelNanoseconds &&
                            (!HasEnoughRows(rows_) || nanoseconds_ < kMinParallelNanoseconds);
  return is_serial && stays_serial;
}

void KernelDraft::Add(const Task& task, const FusionProfile& profile) {
  rows_ = RowsWith(task, profile);
  const int64_t size = Product(profile.domain);
  if (members_++ == 0) {
    smallest_domain_ = size;
    is_scatter_ = task.kind == Task::Kind::kFusion &&
                  task.node->regions[0]->results()[0].op() == Op::kScatter;
  }
  for (size_t i = 0; i < task.operands.size(); ++i) {
    Use& use = uses_[task.operands[i]];
    use.alignment = std::gcd(use.alignment, profile.operands[i].alignment);
  }
  for (BufferId result : task.results) {
    Use& use = uses_[result];
    use = {std::gcd(use.alignment, profile.result_alignment), true};
  }
  if (std::ranges::count(domains_, profile.domain) == 0) domains_.push_back(profile.domain);
  if (profile.accumulates && sums_ == 0) {
    term_domain_ = profile.domain;
    sums_ = profile.result_alignment;
  }
  smallest_domain_ = std::min(smallest_domain_, size);
  multiplies_matrices_ |= profile.multiplies_matrices;
  code_size_ += profile.code_size;
  nanoseconds_ += profile.nanoseconds;
  if (size > 1) longest_divisible_ = std::max(longest_divisible_, profile.nanoseconds);
}

double KernelDraft::DesiredTiles() const {
  double tiles = 1;
  if (plan_.threads > 1 && nanoseconds_ >= kMinParallelNanoseconds) {
    const double per_thread =
        is_scatter_
            ? 1
            : std::clamp<double>(std::floor(nanoseconds_ / kMinParallelNanoseconds / plan_.threads),
                                 1, kTilesPerThread);
    tiles = std::min(per_thread * plan_.threads, 2 * nanoseconds_ / kMinParallelNanoseconds);
  }
  if (members_ == 1 && !multiplies_matrices_) return tiles;
  // A tile should fit L1, unless all its rows read something larger, which more rows read less
  // often.
  const auto [own, shared] = Traffic();
  double for_cache = static_cast<double>(own) /
                     static_cast<double>(std::clamp(shared, kTileBytes, L2CacheBytes() / 2));
  if (shared > L2CacheBytes() / 2)
    for_cache = std::min(for_cache, static_cast<double>(rows_) / kRowsToHideReloads);
  return std::max(tiles, for_cache);
}

KernelDraft::Bytes KernelDraft::Traffic() const {
  Bytes traffic;
  for (const auto& [buffer, use] : uses_) {
    const int64_t bytes = plan_.buffers[buffer].bytes;
    if (use.alignment % rows_ == 0) {
      traffic.own += bytes;
    } else {
      traffic.shared += bytes / std::gcd(use.alignment, rows_);
    }
  }
  return traffic;
}

Tiling KernelDraft::ChooseTiling() const {
  const double desired = DesiredTiles();
  // A task that reads nothing that the kernel writes may be cut anywhere.
  const bool is_alone = members_ == 1 && !repeats_;
  const Dims factors =
      RowFactors(sums_ > 0 ? term_domain_ : domains_[0], is_alone ? Product(domains_[0]) : rows_);
  if (desired < 2 || factors.empty()) return {};
  Tiling tiling{.span = factors[0],
                .parallel = plan_.threads > 1 && nanoseconds_ >= kMinParallelNanoseconds};
  for (size_t axis = 1; axis < factors.size() && static_cast<double>(tiling.total_rows()) < desired;
       ++axis) {
    tiling.outer *= tiling.span;
    tiling.span = factors[axis];
  }
  const auto rows = static_cast<double>(tiling.total_rows());
  tiling.rows = BestRows({.tiling = tiling,
                          .ideal_rows = std::max(1.0, rows / desired),
                          .row_elements = smallest_domain_ / tiling.total_rows(),
                          .row_nanoseconds = nanoseconds_ / rows,
                          .threads = plan_.threads,
                          .shares_operands = is_scatter_ || Traffic().shared > kTileBytes / 4,
                          .is_single = members_ == 1});
  if (CutsSums(tiling)) tiling.chain = tiling.tiles() / sums_;
  return tiling.tiles() == 1 ? Tiling{} : tiling;
}

}  // namespace braze
