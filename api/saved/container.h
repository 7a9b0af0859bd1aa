// The outer layer of a .braze file: a header, checksums, an index, and data that is used where it
// lies. docs/saved-models.md describes it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "api/file.h"
#include "runtime/mapped_file.h"

namespace braze::saved {

inline constexpr uint32_t kFormatVersion = 1;

// Whether the bytes begin as a .braze file does.
bool IsSavedModel(std::string_view bytes);

// CRC-32, as zlib computes it.
uint32_t Checksum(std::string_view bytes);

// A range of the data.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

class ContainerWriter {
 public:
  // Where `bytes` will be. They must outlive the writer. What lies within an earlier piece, or
  // equals one, is not stored again.
  Extent Add(std::string_view bytes);

  absl::Status Write(std::string_view index, ByteSink sink) const;

 private:
  std::vector<uint32_t> BlockChecksums() const;

  // With the padding between them.
  std::vector<std::string_view> pieces_;
  uint64_t size_ = 0;
  std::map<const char*, Extent> by_start_;
  std::map<uint32_t, std::pair<std::string_view, Extent>> by_checksum_;
};

// Any number of threads may use it at once.
class Container {
 public:
  // `mapped` is the file if `content` is a mapping of it. Its data is then left unread until the
  // first Check(); all else is checked now.
  static absl::StatusOr<std::unique_ptr<const Container>> Open(SharedBytes content, File mapped);

  const std::string& index() const { return index_; }
  absl::StatusOr<SharedBytes> At(Extent extent) const;

  // Whether the data is as it was written. That takes one system call unless the file has been
  // touched since the last time. A failure is final, as weights may have been packed from bad data.
  absl::Status Check() const;

 private:
  Container(SharedBytes content, File mapped)
      : content_(std::move(content)), mapped_(std::move(mapped)) {}

  absl::Status ReadHead();
  absl::Status CheckData() const;

  SharedBytes content_;
  File mapped_;
  std::string index_;
  std::vector<uint32_t> checksums_;
  std::string_view data_;

  mutable std::mutex mutex_;
  mutable std::optional<FileStamp> checked_;
  mutable absl::Status status_;
};

absl::Status Damaged(std::string_view reason);

}  // namespace braze::saved
