// Maps an object file of kernels into the process.
#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/machine_code.h"

namespace braze::codegen {

struct LoadedObject {
  // The relocatable file, from which it can be loaded again in another process.
  std::string file;
  absl::flat_hash_map<std::string, KernelEntry> entries;
  std::shared_ptr<const void> pages;
};

// Calls are bound to SLEEF and the C library.
absl::StatusOr<std::shared_ptr<const LoadedObject>> LoadObject(std::string object);

}  // namespace braze::codegen
