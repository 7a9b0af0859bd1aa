// Which devices a program runs on, and which part of each array each of them holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/jax/client.h"
#include "compiler/ir/device_attributes.h"
#include "compiler/options.h"

namespace braze::jax {

class Assignment {
 public:
  // `xla_options` is a CompileOptionsProto.
  static absl::StatusOr<Assignment> Read(const PJRT_Client& client, std::string_view xla_options);

  // In the program's order.
  const std::vector<PJRT_Device*>& devices() const { return devices_; }
  const std::vector<PJRT_Device*>& local_devices() const { return local_devices_; }
  // Their positions in the program's order.
  const Dims& local_positions() const { return local_positions_; }
  std::vector<PJRT_LogicalDeviceIds>& logical_ids() { return logical_ids_; }

  // Tells the compiler which devices are in which process.
  void Describe(CompileOptions& options) const;
  // A DeviceAssignmentProto.
  std::string Serialize() const;

 private:
  const PJRT_Client* client_ = nullptr;
  std::vector<PJRT_Device*> devices_;
  std::vector<PJRT_Device*> local_devices_;
  Dims local_positions_;
  std::vector<PJRT_LogicalDeviceIds> logical_ids_;
};

// The parameters or the results of an executable. Each is a stack of this process's tiles.
struct Stacks {
  struct Stack {
    Shape tile;
    // For each local device its tile's place in the stack, and for each tile the first holder.
    Dims places;
    Dims holders;
  };

  // No shardings means one device.
  Stacks(const std::vector<Shape>& shapes, const std::vector<Sharding>& shardings,
         const Assignment& assignment);
  Stacks() = default;

  std::vector<Stack> stacks;
  // OpSharding protos, in the lists that PJRT asks for. Empty for one device.
  std::vector<std::string> protos;
  std::vector<const char*> proto_data;
  std::vector<size_t> proto_sizes;
};

}  // namespace braze::jax
