// The devices of all processes, and their memories.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/jax/pjrt.h"

namespace braze::jax {

// There are host memories too, as on the stock backend, but they differ in name alone.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host",
                                                                 "unpinned_host"};

// The position of `kind` among them; the first if it is unknown.
int MemoryKindOf(std::string_view kind);

struct Memory : PJRT_Memory {
  PJRT_Device* device = nullptr;
  int kind = 0;
};

inline PJRT_Device* DeviceOf(const PJRT_Memory* memory) {
  return static_cast<const Memory*>(memory)->device;
}

}  // namespace braze::jax

struct PJRT_DeviceDescription {
  int id = 0;
  int process = 0;
  std::string text;
  std::string debug_text;
};

struct PJRT_Device : PJRT_DeviceDescription {
  // Its position among those of its process.
  int index = 0;
  bool is_local = true;
  // By kind.
  std::array<PJRT_Memory*, braze::jax::kMemoryKinds.size()> memories = {};
};

struct PJRT_TopologyDescription {
  std::vector<PJRT_DeviceDescription*> descriptions;
  std::string text;
};

// It lives as long as the process, since arrays may outlive JAX's handle to it.
struct PJRT_Client {
  absl::StatusOr<PJRT_Device*> Find(int64_t id) const;

  int process = 0;
  int processes = 1;
  std::vector<PJRT_Device*> devices;
  std::vector<PJRT_Device*> local_devices;
  std::vector<PJRT_Memory*> local_memories;
  PJRT_TopologyDescription topology;

  std::deque<PJRT_Device> owned_devices;
  std::deque<braze::jax::Memory> owned_memories;
};
