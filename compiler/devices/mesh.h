// The ways in which XLA and StableHLO name devices, and what they mean in ours.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/shape.h"

namespace braze {

// Devices in a grid with named axes.
class Mesh {
 public:
  // An axis or a part of one. A device's index on it is position / stride % size.
  struct Axis {
    int64_t stride = 1;
    int64_t size = 1;
    bool operator==(const Axis&) const = default;
  };

  // `devices` fill the grid in row-major order; if there are none, 0, 1, ... do.
  static absl::StatusOr<Mesh> Create(std::vector<std::string> names, Dims sizes, Dims devices = {});

  int64_t size() const { return std::ssize(devices_); }
  const std::vector<std::string>& names() const { return names_; }

  // With a `size`, the part of that size after a major part of `size_before`.
  absl::StatusOr<Axis> Find(std::string_view name, int64_t size_before = 1, int64_t size = 0) const;
  // For each device its index in the grid that `axes` span. They must not overlap.
  absl::StatusOr<Dims> IndicesAlong(absl::Span<const Axis> axes) const;
  // The devices that differ only along `axes`, each group in the order of those indices.
  absl::StatusOr<std::vector<Dims>> GroupsAlong(absl::Span<const Axis> axes) const;

 private:
  std::vector<std::string> names_;
  Dims sizes_;
  Dims devices_;
};

// How many replicas there are, and how many partitions in each.
struct DeviceGrid {
  int64_t replicas = 1;
  int64_t partitions = 1;

  int64_t size() const { return replicas * partitions; }
  absl::Status Validate() const;
};

// What the numbers in a collective's groups stand for.
enum class GroupMode : uint8_t { kReplicas, kPartitions, kReplicasWithAllPartitions, kDevices };

// For all-reduce, reduce-scatter and all-gather, `may_span_both`.
GroupMode GroupModeOf(bool may_span_both, bool has_channel, bool uses_global_ids);

// The same groups in device numbers.
absl::StatusOr<std::vector<Dims>> ToDeviceGroups(std::vector<Dims> groups, GroupMode mode,
                                                 DeviceGrid grid);

}  // namespace braze
