#include "runtime/devices/collective.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/devices/shard.h"

namespace braze {
namespace {

class CollectiveCall final : public Routine {
 public:
  explicit CollectiveCall(Collective collective) : collective_(std::move(collective)) {
    for (const Dims& group : collective_.groups) {
      group_of_.resize(std::max(std::ssize(group_of_), std::ranges::max(group) + 1));
      for (int64_t device : group) group_of_[device] = &group;
    }
  }

  absl::Status Run(const Invocation& call) const override {
    Shard& shard = *call.options.shard;
    shard.group = shard.device < std::ssize(group_of_) ? group_of_[shard.device] : nullptr;
    if (shard.group == nullptr) {
      std::memset(call.buffers[1], 0, collective_.part_bytes);
      return absl::OkStatus();
    }
    shard.collective = &collective_;
    shard.operand = call.Buffer<std::byte>(0);
    shard.result = call.Buffer<std::byte>(1);
    return Pause();
  }

  std::string Describe() const override {
    constexpr std::string_view kNames[] = {"all-reduce", "reduce-scatter", "all-gather",
                                           "all-to-all", "send"};
    return absl::StrCat(kNames[static_cast<int>(collective_.kind)], " in parts of ",
                        collective_.part_bytes, " bytes");
  }

 private:
  Collective collective_;
  std::vector<const Dims*> group_of_;
};

class DeviceId final : public Routine {
 public:
  explicit DeviceId(bool of_replica) : of_replica_(of_replica) {}

  absl::Status Run(const Invocation& call) const override {
    const Shard& shard = *call.options.shard;
    *call.Buffer<uint32_t>(0) = of_replica_ ? shard.replica : shard.partition;
    return absl::OkStatus();
  }

  std::string Describe() const override { return of_replica_ ? "replica id" : "partition id"; }

 private:
  bool of_replica_;
};

}  // namespace

std::shared_ptr<Routine> MakeCollective(Collective collective) {
  return std::make_shared<CollectiveCall>(std::move(collective));
}

std::shared_ptr<Routine> MakeDeviceId(bool of_replica) {
  return std::make_shared<DeviceId>(of_replica);
}

}  // namespace braze
