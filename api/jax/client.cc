#include "api/jax/client.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/strings/str_join.h"
#include "api/jax/host.h"
#include "api/jax/saved.h"
#include "api/version.h"
#include "runtime/devices/network.h"
#include "runtime/status.h"

absl::StatusOr<PJRT_Device*> PJRT_Client::Find(int64_t id) const {
  const auto found = std::ranges::lower_bound(devices, id, {}, &PJRT_Device::id);
  if (found == devices.end() || (*found)->id != id)
    return braze::InvalidArgument("there is no device ", id);
  return *found;
}

namespace braze::jax {
namespace {

// JAX picks its lowerings by this name, and those for the CPU are the ones that we want.
constexpr std::string_view kPlatform = "cpu";
// Devices get the ids that they have on the stock backend.
constexpr int kMostDevicesInProcess = 2048;

// Part of the key of JAX's compilation cache.
const std::string& PlatformVersion() {
  static const auto* version =
      new std::string(absl::StrCat("braze ", kVersion, " (", CacheKey(), ")"));
  return *version;
}

// What jaxlib attaches to the memories.
struct Attachments {
  static Attachments& Get() {
    static auto* attachments = new Attachments;
    return *attachments;
  }

  std::mutex mutex;
  std::map<std::pair<PJRT_Memory*, const void*>, std::shared_ptr<void>> by_key;
};

const PJRT_Memory_FunctionTable kMemoryFunctions = {
    .struct_size = PJRT_Memory_FunctionTable_STRUCT_SIZE,
    .instance_struct_size = PJRT_Memory_STRUCT_SIZE,
    .get_user_data =
        [](PJRT_Memory* memory, const void* key) {
          const std::lock_guard lock(Attachments::Get().mutex);
          return Attachments::Get().by_key[{memory, key}].get();
        },
    .set_user_data =
        [](PJRT_Memory* memory, const void* key, void* data, void (*release)(void*)) {
          if (release == nullptr) release = [](void*) {};
          const std::lock_guard lock(Attachments::Get().mutex);
          Attachments::Get().by_key[{memory, key}] = std::shared_ptr<void>(data, release);
        },
};

void AddDevice(PJRT_Client& client, int process, int index) {
  const int id = process * kMostDevicesInProcess + index;
  PJRT_Device& device = client.owned_devices.emplace_back(
      PJRT_Device{{id, process, absl::StrCat("CpuDevice(id=", id, ")"), absl::StrCat("cpu:", id)},
                  index,
                  process == client.process});
  for (int kind = 0; kind < std::ssize(kMemoryKinds); ++kind) {
    device.memories[kind] =
        &client.owned_memories.emplace_back(Memory{{&kMemoryFunctions}, &device, kind});
    if (device.is_local) client.local_memories.push_back(device.memories[kind]);
  }
  client.devices.push_back(&device);
  client.topology.descriptions.push_back(&device);
  if (device.is_local) client.local_devices.push_back(&device);
}

// How many devices each process has.
absl::StatusOr<std::vector<int64_t>> CountDevices(int64_t own, int64_t process, int64_t processes) {
  if (own < 1 || own > kMostDevicesInProcess) {
    return InvalidArgument("a process has from 1 to ", kMostDevicesInProcess, " devices, not ",
                           own);
  }
  if (processes == 1) return std::vector{own};
  BRAZE_ASSIGN_OR_RETURN(const network::Place place, network::Join());
  if (place.rank == process && place.size == processes) return network::ShareNumber(own);
  return InvalidArgument("jax.distributed says that this is process ", process, " of ", processes,
                         ", but MPI that it is rank ", place.rank, " of ", place.size,
                         "; start the processes with mpirun, and give each its rank as process_id");
}

absl::Status CreateClient(PJRT_Client_Create_Args& a) {
  std::map<std::string_view, int64_t> options = {{"devices", 1}, {"processes", 1}};
  for (const PJRT_NamedValue& option : absl::MakeSpan(a.create_options, a.num_options)) {
    if (option.type == PJRT_NamedValue_kInt64)
      options[{option.name, option.name_size}] = option.int64_value;
  }
  BRAZE_ASSIGN_OR_RETURN(
      const std::vector<int64_t> counts,
      CountDevices(options["devices"], options["process"], options["processes"]));
  // JAX makes its clients one at a time.
  static auto* clients = new std::map<std::vector<int64_t>, PJRT_Client>;
  a.client = &(*clients)[counts];
  if (!a.client->devices.empty()) return absl::OkStatus();
  a.client->process = static_cast<int>(options["process"]);
  a.client->processes = static_cast<int>(counts.size());
  a.client->topology.text = absl::StrCat(PlatformVersion(), " ", absl::StrJoin(counts, "+"));
  for (int process = 0; process < a.client->processes; ++process) {
    for (int index = 0; index < counts[process]; ++index) AddDevice(*a.client, process, index);
  }
  return absl::OkStatus();
}

constexpr auto kNoAttributes = [](auto& a) {
  a.attributes = nullptr;
  a.num_attributes = 0;
};
constexpr auto kGiveName = [](auto& a) { Give(kPlatform, a.platform_name, a.platform_name_size); };
constexpr auto kGiveVersion = [](auto& a) {
  Give(PlatformVersion(), a.platform_version, a.platform_version_size);
};

void AddDevices(PJRT_Api& api) {
  Implement(api.PJRT_Device_GetDescription, [](auto& a) { a.device_description = a.device; });
  Implement(api.PJRT_Device_IsAddressable, [](auto& a) { a.is_addressable = a.device->is_local; });
  Implement(api.PJRT_Device_LocalHardwareId,
            [](auto& a) { a.local_hardware_id = a.device->index; });
  Implement(api.PJRT_Device_DefaultMemory, [](auto& a) { a.memory = a.device->memories[0]; });
  Implement(api.PJRT_Device_AddressableMemories,
            [](auto& a) { Give(a.device->memories, a.memories, a.num_memories); });
  Implement(api.PJRT_Device_GetAttributes, [](auto& a) {
    kNoAttributes(a);
    a.device_attributes = nullptr;
    a.attributes_deleter = [](PJRT_Device_Attributes*) {};
  });

  Implement(api.PJRT_DeviceDescription_Id, [](auto& a) { a.id = a.device_description->id; });
  Implement(api.PJRT_DeviceDescription_ProcessIndex,
            [](auto& a) { a.process_index = a.device_description->process; });
  Implement(api.PJRT_DeviceDescription_Attributes, kNoAttributes);
  Implement(api.PJRT_DeviceDescription_Kind,
            [](auto& a) { Give(kPlatform, a.device_kind, a.device_kind_size); });
  Implement(api.PJRT_DeviceDescription_ToString,
            [](auto& a) { Give(a.device_description->text, a.to_string, a.to_string_size); });
  Implement(api.PJRT_DeviceDescription_DebugString, [](auto& a) {
    Give(a.device_description->debug_text, a.debug_string, a.debug_string_size);
  });
}

void AddMemory(PJRT_Api& api) {
  static constexpr auto kOf = [](auto& a) { return static_cast<const Memory*>(a.memory); };
  Implement(api.PJRT_Memory_Id,
            [](auto& a) { a.id = kOf(a)->device->id * std::ssize(kMemoryKinds) + kOf(a)->kind; });
  Implement(api.PJRT_Memory_Kind_Id, [](auto& a) { a.kind_id = kOf(a)->kind; });
  Implement(api.PJRT_Memory_Kind,
            [](auto& a) { Give(kMemoryKinds[kOf(a)->kind], a.kind, a.kind_size); });
  Implement(api.PJRT_Memory_ToString,
            [](auto& a) { Give(kMemoryKinds[kOf(a)->kind], a.to_string, a.to_string_size); });
  Implement(api.PJRT_Memory_DebugString,
            [](auto& a) { Give(kMemoryKinds[kOf(a)->kind], a.debug_string, a.debug_string_size); });
  Implement(api.PJRT_Memory_AddressableByDevices,
            [](auto& a) { Give(absl::MakeSpan(&kOf(a)->device, 1), a.devices, a.num_devices); });
}

void AddTopology(PJRT_Api& api) {
  Implement(api.PJRT_TopologyDescription_PlatformName, kGiveName);
  Implement(api.PJRT_TopologyDescription_PlatformVersion, kGiveVersion);
  Implement(api.PJRT_TopologyDescription_Attributes, kNoAttributes);
  Implement(api.PJRT_TopologyDescription_GetDeviceDescriptions,
            [](auto& a) { Give(a.topology->descriptions, a.descriptions, a.num_descriptions); });
  Implement(api.PJRT_TopologyDescription_Fingerprint,
            [](auto& a) { a.fingerprint = std::hash<std::string>()(a.topology->text); });
  Implement(api.PJRT_TopologyDescription_Serialize, [](auto& a) {
    GiveOwned(a.topology->text, a, a.serialized_topology, a.serialized_topology_deleter);
  });
}

}  // namespace

int MemoryKindOf(std::string_view kind) {
  const auto* found = std::ranges::find(kMemoryKinds, kind);
  return found == kMemoryKinds.end() ? 0 : static_cast<int>(found - kMemoryKinds.begin());
}

void AddClient(PJRT_Api& api) {
  Implement(api.PJRT_Client_Create, [](auto& a) { return CreateClient(a); });
  Implement(api.PJRT_Client_Destroy, [](auto&) {});
  Implement(api.PJRT_Client_PlatformName, kGiveName);
  Implement(api.PJRT_Client_PlatformVersion, kGiveVersion);
  Implement(api.PJRT_Client_ProcessIndex, [](auto& a) { a.process_index = a.client->process; });
  Implement(api.PJRT_Client_TopologyDescription, [](auto& a) { a.topology = &a.client->topology; });
  Implement(api.PJRT_Client_Devices,
            [](auto& a) { Give(a.client->devices, a.devices, a.num_devices); });
  Implement(api.PJRT_Client_AddressableDevices, [](auto& a) {
    Give(a.client->local_devices, a.addressable_devices, a.num_addressable_devices);
  });
  Implement(api.PJRT_Client_AddressableMemories, [](auto& a) {
    Give(a.client->local_memories, a.addressable_memories, a.num_addressable_memories);
  });
  Implement(api.PJRT_Client_LookupDevice, [](auto& a) -> absl::Status {
    BRAZE_ASSIGN_OR_RETURN(a.device, a.client->Find(a.id));
    return absl::OkStatus();
  });
  Implement(api.PJRT_Client_LookupAddressableDevice, [](auto& a) -> absl::Status {
    BRAZE_ASSIGN_OR_RETURN(a.addressable_device,
                           a.client->Find(a.client->local_devices[0]->id + a.local_hardware_id));
    return absl::OkStatus();
  });
  Implement(api.PJRT_Client_DefaultDeviceAssignment, [](auto& a) {
    const int count = a.num_replicas * a.num_partitions;
    const auto& devices =
        count <= a.client->local_devices.size() ? a.client->local_devices : a.client->devices;
    if (count > devices.size()) return InvalidArgument("there are not ", count, " devices");
    if (count > a.default_assignment_size) {
      return InvalidArgument("there is no room for an assignment of ", count, " devices");
    }
    for (int i = 0; i < count; ++i) a.default_assignment[i] = devices[i]->id;
    return absl::OkStatus();
  });
  AddDevices(api);
  AddMemory(api);
  AddTopology(api);
}

}  // namespace braze::jax

void braze_jax_leave() { braze::network::Leave(); }
