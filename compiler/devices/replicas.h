// Programs that are written for one device among several.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/devices/mesh.h"
#include "compiler/ir/graph.h"

namespace braze {

// Runs `module` on each device. Its parameters and results gain a first axis for the devices.
absl::StatusOr<Module> Replicate(const Module& module, DeviceGrid grid);

// An importer's last step. Replicates `module` if it declares several replicas, or has collectives
// or device ids outside manual nodes. Where it declares one device, its groups tell their number.
absl::StatusOr<Module> ReplicateIfPerDevice(Module module, DeviceGrid declared);

// These look into loops and branches too.
bool IsPerDevice(const Graph& graph);
bool HasManualNode(const Graph& graph);

}  // namespace braze
