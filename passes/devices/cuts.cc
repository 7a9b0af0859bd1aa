#include "passes/devices/cuts.h"

#include <algorithm>
#include <numeric>

namespace braze::devices {

Cut Cut::Coarser(int64_t fewer) const {
  if (fewer == 1) return {};
  Cut coarser = {fewer, parts};
  for (int64_t& part : coarser.parts) part /= count / fewer;
  return coarser;
}

Cut Cut::Within(int64_t fewer) const {
  if (fewer == count) return {};
  Cut within = {count / fewer, parts};
  for (int64_t& part : within.parts) part %= within.count;
  return within;
}

bool Cut::Refines(const Cut& other) const {
  return count % other.count == 0 && Coarser(other.count) == other;
}

Cut Nested(const Cut& major, const Cut& minor) {
  if (major.count == 1 || minor.count == 1) return major.count == 1 ? minor : major;
  Cut both = {major.count * minor.count, minor.parts};
  for (size_t device = 0; device < both.parts.size(); ++device) {
    both.parts[device] += major.parts[device] * minor.count;
  }
  return both;
}

Cut Reconciled(const Cut& a, const Cut& b) {
  if (a.Refines(b)) return a;
  if (b.Refines(a)) return b;
  const int64_t most = std::gcd(a.count, b.count);
  for (int64_t count = most; count > 1; --count) {
    if (most % count == 0 && a.Coarser(count) == b.Coarser(count)) return a.Coarser(count);
  }
  return {};
}

Cut Beside(const Cut& cut, const Cut& others) {
  if (others.count == 1) return cut;
  for (int64_t count = cut.count; count > 1; --count) {
    const int64_t devices = std::ssize(cut.parts);
    if (cut.count % count != 0 || devices % (count * others.count) != 0) continue;
    // Every tile must have as many holders.
    const Cut tiles = Nested(others, cut.Coarser(count));
    Dims holders(tiles.count);
    for (int64_t tile : tiles.parts) ++holders[tile];
    if (std::ranges::max(holders) == devices / tiles.count) return cut.Coarser(count);
  }
  return {};
}

std::vector<Cut> CutsOf(const Sharding& sharding) {
  std::vector<Cut> cuts;
  Cut rest = {Product(sharding.counts), sharding.tiles};
  for (int64_t count : sharding.counts) {
    cuts.push_back(rest.Coarser(count));
    rest = rest.Within(count);
  }
  return cuts;
}

Sharding ShardingOf(absl::Span<const Cut> cuts, int64_t devices) {
  Sharding sharding;
  Cut all;
  for (const Cut& cut : cuts) {
    sharding.counts.push_back(cut.count);
    all = Nested(all, cut);
  }
  sharding.tiles = all.count == 1 ? Dims(devices, 0) : all.parts;
  return sharding;
}

}  // namespace braze::devices
