#include "api/jax/assignment.h"

#include <algorithm>

#include "compiler/devices/tiles.h"
#include "compiler/import/onnx/message.h"
#include "compiler/import/onnx/refusal.h"
#include "runtime/status.h"

namespace braze::jax {
namespace {

// Field numbers of XLA's compile_options.proto and xla_data.proto.
enum : uint8_t { kBuildOptions = 3, kDeviceAssignment = 9 };
enum : uint8_t { kReplicaCount = 1, kComputationCount = 2, kComputationDevices = 3, kIds = 1 };
enum : uint8_t { kType = 1, kTileCounts = 3, kTileDevices = 4, kLastAxisReplicates = 6 };
constexpr int kTiled = 3;

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string IntField(int number, int64_t value) { return Varint(number << 3) + Varint(value); }

std::string BytesField(int number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string ListField(int number, DimSpan values) {
  std::string packed;
  for (int64_t value : values) packed += Varint(value);
  return BytesField(number, packed);
}

// An empty one means replicated.
std::string ToOpSharding(const Sharding& sharding) {
  const int64_t tiles = Product(sharding.counts);
  if (tiles == 1) return "";
  Dims devices = AllAxes(std::ssize(sharding.tiles));
  std::ranges::stable_sort(devices, {}, [&](int64_t device) { return sharding.tiles[device]; });
  const int64_t holders = std::ssize(devices) / tiles;
  return IntField(kType, kTiled) +
         ListField(kTileCounts,
                   holders > 1 ? Concat(sharding.counts, {holders}) : sharding.counts) +
         ListField(kTileDevices, devices) + IntField(kLastAxisReplicates, holders > 1 ? 1 : 0);
}

}  // namespace

absl::StatusOr<Assignment> Assignment::Read(const PJRT_Client& client,
                                            std::string_view xla_options) {
  const auto read = [&] {
    Dims ids;
    const onnx::Message proto =
        onnx::Message(xla_options).Child(kBuildOptions).Child(kDeviceAssignment);
    for (const onnx::Message& partition : proto.Children(kComputationDevices)) {
      ids = Concat(ids, partition.Ints(kIds));
    }
    return ids;
  };
  BRAZE_ASSIGN_OR_RETURN(Dims ids, onnx::Catching(read));
  if (ids.empty()) ids = {client.local_devices[0]->id};
  Assignment assignment;
  assignment.client_ = &client;
  for (int position = 0; position < std::ssize(ids); ++position) {
    BRAZE_ASSIGN_OR_RETURN(PJRT_Device * device, client.Find(ids[position]));
    assignment.devices_.push_back(device);
    if (!device->is_local) continue;
    assignment.local_devices_.push_back(device);
    assignment.local_positions_.push_back(position);
    assignment.logical_ids_.push_back({.replica = 0, .partition = position});
  }
  if (!assignment.local_devices_.empty()) return assignment;
  return InvalidArgument("process ", client.process, " has none of this program's devices; only ",
                         "the processes that have one can compile and call it");
}

void Assignment::Describe(CompileOptions& options) const {
  if (local_devices_.size() == devices_.size()) return;
  options.process = client_->process;
  options.processes = client_->processes;
  for (const PJRT_Device* device : devices_) options.process_of_device.push_back(device->process);
}

std::string Assignment::Serialize() const {
  std::string proto =
      IntField(kReplicaCount, 1) + IntField(kComputationCount, std::ssize(devices_));
  for (const PJRT_Device* device : devices_)
    proto += BytesField(kComputationDevices, ListField(kIds, {device->id}));
  return proto;
}

Stacks::Stacks(const std::vector<Shape>& shapes, const std::vector<Sharding>& shardings,
               const Assignment& assignment) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Sharding own = shardings.empty() ? Replicated(shapes[i].rank(), 1)
                                           : OfStack(shardings[i], assignment.local_positions());
    Stack& stack =
        stacks.emplace_back(own.TileOf(shapes[i]), Pick(own.tiles, assignment.local_positions()));
    stack.holders.resize(Product(own.counts));
    for (int64_t device = std::ssize(stack.places); device-- > 0;)
      stack.holders[stack.places[device]] = device;
  }
  for (const Sharding& sharding : shardings) protos.push_back(ToOpSharding(sharding));
  for (const std::string& proto : protos)
    Give(proto, proto_data.emplace_back(), proto_sizes.emplace_back());
}

}  // namespace braze::jax
