// Padded calls as records of a .braze file. Each padded executable is stored and loaded once,
// however many shapes go through it.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/padded_call.h"
#include "api/saved/saved_file.h"

namespace braze {

class PaddingRecorder {
 public:
  void Record(const Padding& padding, saved::Records& records);

 private:
  std::map<std::shared_ptr<const Executable>, size_t> indices_;
};

// Thread-safe.
class PaddingLoader {
 public:
  // Null if the file has no padded call for these inputs.
  absl::StatusOr<std::shared_ptr<const Executable>> Load(
      const std::shared_ptr<const saved::SavedFile>& file, absl::Span<const Shape> shapes,
      const CustomCallResolver& resolve);

 private:
  std::mutex mutex_;
  std::map<size_t, std::weak_ptr<const Executable>> loaded_;
};

}  // namespace braze
