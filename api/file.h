// Opens, reads and writes files, with errors that name them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace braze {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

absl::StatusOr<File> OpenForReading(const std::string& path);

// Also reads pipes.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Writing to a file changes its stamp, even if its time of modification is put back.
struct FileStamp {
  int64_t size = 0;
  int64_t changed_seconds = 0;
  int64_t changed_nanoseconds = 0;
  bool operator==(const FileStamp&) const = default;
};
absl::StatusOr<FileStamp> StampOf(const File& file);

// Takes the next bytes of a file.
using ByteSink = absl::FunctionRef<absl::Status(std::string_view)>;

// Replaces the file with what `write` gives, by renaming: whatever fails, and whoever reads it
// meanwhile, `path` is either the old file or all of the new one. A pipe or a device is written to.
absl::Status WriteAtomically(const std::string& path,
                             absl::FunctionRef<absl::Status(ByteSink)> write);

}  // namespace braze
