// Files of weights, used where they lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/storage.h"

namespace braze {

// Read-only bytes, and what keeps them alive.
struct SharedBytes {
  // A large copy is a mapped scratch file that has no name, so nothing can change it, and its pages
  // can be released. It is in memory only where no folder has room.
  static absl::StatusOr<SharedBytes> CopyOf(std::string_view bytes);
  static absl::StatusOr<SharedBytes> CopyOfFile(int descriptor);

  // The storage of a constant with these bytes. All who ask for one range get the same, and so
  // share its packed forms.
  std::shared_ptr<Storage> AsConstant() const;

  std::string_view bytes;
  std::shared_ptr<Storage> owner;
  // Otherwise they change with a file.
  bool is_copy = true;
};

// The content of an open file or pipe. A large file is mapped, so it must not be overwritten while
// the bytes are in use.
absl::StatusOr<SharedBytes> MapFile(int descriptor);

// Where the range lies in a mapped file, takes it out of the process's memory until it is next
// read. Call this on weights that have been copied into another form.
void ReleaseMappedPages(const std::byte* data, int64_t bytes);

}  // namespace braze
