// The memory of a run's arena and scratch. All executables share it, so a process that holds many
// needs the largest's for each run in progress, not the sum of all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/storage.h"

namespace braze {

// A standing need for `bytes`. Idle blocks are kept only while some claim is about their size.
class WorkspaceClaim {
 public:
  explicit WorkspaceClaim(int64_t bytes);
  WorkspaceClaim(const WorkspaceClaim&) = delete;
  WorkspaceClaim& operator=(const WorkspaceClaim&) = delete;
  ~WorkspaceClaim();

  // The memory is the claim's alone until Release, and has arbitrary contents.
  absl::StatusOr<std::byte*> Acquire();
  void Release();

 private:
  int64_t bytes_;
  int64_t block_bytes_ = 0;
  std::shared_ptr<Storage> block_;
  // Only ever compared.
  const Storage* last_block_ = nullptr;
};

}  // namespace braze
