#include "compiler/devices/mesh.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/device_attributes.h"
#include "runtime/status.h"

namespace braze {

absl::StatusOr<Mesh> Mesh::Create(std::vector<std::string> names, Dims sizes, Dims devices) {
  int64_t count = 1;
  for (int64_t size : sizes) {
    if (size < 1 || size > kMaxDevices / count) {
      return InvalidArgument("a mesh must have from 1 to ", kMaxDevices, " devices");
    }
    count *= size;
  }
  if (devices.empty()) devices = AllAxes(count);
  Dims sorted = devices;
  std::ranges::sort(sorted);
  if (sorted != AllAxes(count)) {
    return InvalidArgument("a mesh must name each of its ", count, " devices once");
  }
  Mesh mesh;
  mesh.names_ = std::move(names);
  mesh.sizes_ = std::move(sizes);
  mesh.devices_ = std::move(devices);
  return mesh;
}

absl::StatusOr<Mesh::Axis> Mesh::Find(std::string_view name, int64_t size_before,
                                      int64_t size) const {
  const size_t axis = std::ranges::find(names_, name) - names_.begin();
  if (axis == names_.size()) return InvalidArgument("the mesh has no axis '", name, "'");
  const int64_t whole = sizes_[axis];
  if (size == 0) size = whole;
  if (std::min(size_before, size) < 1 || whole % size_before != 0 ||
      whole / size_before % size != 0) {
    return InvalidArgument("the mesh axis '", name, "' has no such part");
  }
  return Axis{Product(DimSpan(sizes_).subspan(axis)) / size_before / size, size};
}

absl::StatusOr<Dims> Mesh::IndicesAlong(absl::Span<const Axis> axes) const {
  std::vector<Axis> sorted(axes.begin(), axes.end());
  std::erase_if(sorted, [](Axis axis) { return axis.size == 1; });
  std::ranges::sort(sorted, {}, &Axis::stride);
  const auto overlap = [](Axis minor, Axis major) {
    return major.stride % (minor.stride * minor.size) != 0;
  };
  if (std::ranges::adjacent_find(sorted, overlap) != sorted.end()) {
    return InvalidArgument("a mesh axis is used twice");
  }
  Dims indices(devices_.size());
  for (int64_t position = 0; position < size(); ++position) {
    int64_t& index = indices[devices_[position]];
    for (const auto& [stride, extent] : axes) index = index * extent + position / stride % extent;
  }
  return indices;
}

absl::StatusOr<std::vector<Dims>> Mesh::GroupsAlong(absl::Span<const Axis> axes) const {
  BRAZE_ASSIGN_OR_RETURN(const Dims indices, IndicesAlong(axes));
  const int64_t members = std::ranges::max(indices) + 1;
  std::map<int64_t, Dims> by_origin;
  for (int64_t position = 0; position < size(); ++position) {
    int64_t origin = position;
    for (const auto& [stride, extent] : axes) origin -= position / stride % extent * stride;
    const int64_t device = devices_[position];
    by_origin.try_emplace(origin, members).first->second[indices[device]] = device;
  }
  std::vector<Dims> groups;
  for (auto& [origin, group] : by_origin) groups.push_back(std::move(group));
  return groups;
}

absl::Status DeviceGrid::Validate() const {
  if (std::min(replicas, partitions) >= 1 && replicas <= kMaxDevices / partitions) {
    return absl::OkStatus();
  }
  return InvalidArgument("a program runs on 1 to ", kMaxDevices, " devices, not on ", replicas,
                         " replicas of ", partitions, " partitions");
}

GroupMode GroupModeOf(bool may_span_both, bool has_channel, bool uses_global_ids) {
  if (uses_global_ids) return GroupMode::kDevices;
  if (!has_channel) return GroupMode::kReplicas;
  return may_span_both ? GroupMode::kReplicasWithAllPartitions : GroupMode::kPartitions;
}

absl::StatusOr<std::vector<Dims>> ToDeviceGroups(std::vector<Dims> groups, GroupMode mode,
                                                 DeviceGrid grid) {
  // A program that does not tell its number of devices gets as many as its groups name.
  if (mode == GroupMode::kDevices || grid.size() == 1) return groups;
  const bool of_partitions = mode == GroupMode::kPartitions;
  const int64_t named = of_partitions ? grid.partitions : grid.replicas;
  if (groups.empty()) groups = {AllAxes(named)};
  int64_t count = 0;
  std::vector<Dims> device_groups;
  for (const Dims& group : groups) {
    for (int64_t other = 0; other < grid.size() / named; ++other) {
      if (other == 0 || mode != GroupMode::kReplicasWithAllPartitions) device_groups.emplace_back();
      for (int64_t number : group) {
        if (number < 0 || number >= named) {
          return InvalidArgument("there is no ", of_partitions ? "partition " : "replica ", number,
                                 " among the program's ", named);
        }
        // Pairs name a device twice at most.
        if (++count > 2 * grid.size()) return InvalidArgument("the groups overlap");
        device_groups.back().push_back(of_partitions ? other * named + number
                                                     : number * grid.partitions + other);
      }
    }
  }
  return device_groups;
}

}  // namespace braze
