#include "api/saved/container.h"

#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "api/version.h"
#include "runtime/shape.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze::saved {
namespace {

// As in PNG, the first byte and the line ending show a transfer in text mode.
constexpr std::string_view kMagic = "\211BRAZE\r\n";
// Each has a checksum of its own, so that threads can share the work.
constexpr int64_t kBlockBytes = int64_t{1} << 20;
constexpr int64_t kAlignment = 64;
constexpr std::array<char, kAlignment> kPadding = {};

struct Header {
  std::array<char, kMagic.size()> magic;
  uint32_t version;
  // Of all from here to the data.
  uint32_t checksum;
  uint64_t index_bytes;
  uint64_t data_bytes;
};

constexpr size_t kFirstChecked = offsetof(Header, index_bytes);

int64_t BlockCount(uint64_t bytes) { return CeilDiv(static_cast<int64_t>(bytes), kBlockBytes); }

uint64_t Aligned(uint64_t offset) { return RoundUp(static_cast<int64_t>(offset), kAlignment); }

}  // namespace

bool IsSavedModel(std::string_view bytes) { return bytes.starts_with(kMagic.substr(0, 6)); }

uint32_t Checksum(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

absl::Status Damaged(std::string_view reason) {
  return absl::DataLossError(absl::StrCat("the file is damaged: ", reason));
}

Extent ContainerWriter::Add(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (auto after = by_start_.upper_bound(bytes.data()); after != by_start_.begin()) {
    const auto& [start, piece] = *--after;
    const uint64_t offset = bytes.data() - start;
    if (offset + bytes.size() <= piece.size) return {piece.offset + offset, bytes.size()};
  }
  auto& [twin, extent] = by_checksum_[Checksum(bytes)];
  if (twin != bytes) {
    twin = bytes;
    extent = {Aligned(size_), bytes.size()};
    pieces_.insert(pieces_.end(), {{kPadding.data(), extent.offset - size_}, bytes});
    size_ = extent.offset + extent.size;
  }
  return by_start_[bytes.data()] = extent;
}

std::vector<uint32_t> ContainerWriter::BlockChecksums() const {
  std::vector<uint32_t> checksums(BlockCount(size_));
  uint64_t offset = 0;
  for (std::string_view piece : pieces_) {
    while (!piece.empty()) {
      const std::string_view part = piece.substr(0, kBlockBytes - offset % kBlockBytes);
      uint32_t& checksum = checksums[offset / kBlockBytes];
      checksum = libdeflate_crc32(checksum, part.data(), part.size());
      piece.remove_prefix(part.size());
      offset += part.size();
    }
  }
  return checksums;
}

absl::Status ContainerWriter::Write(std::string_view index, ByteSink sink) const {
  const std::vector<uint32_t> checksums = BlockChecksums();
  std::string head(sizeof(Header), '\0');
  head.append(reinterpret_cast<const char*>(checksums.data()), checksums.size() * sizeof(uint32_t));
  head.append(index);
  head.resize(Aligned(head.size()));
  Header header{.version = kFormatVersion, .index_bytes = index.size(), .data_bytes = size_};
  std::ranges::copy(kMagic, header.magic.begin());
  std::memcpy(head.data(), &header, sizeof header);
  header.checksum = Checksum(std::string_view(head).substr(kFirstChecked));
  std::memcpy(head.data(), &header, sizeof header);
  BRAZE_RETURN_IF_ERROR(sink(head));
  for (const std::string_view piece : pieces_) BRAZE_RETURN_IF_ERROR(sink(piece));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<const Container>> Container::Open(SharedBytes content, File mapped) {
  std::unique_ptr<Container> container(new Container(std::move(content), std::move(mapped)));
  BRAZE_RETURN_IF_ERROR(container->ReadHead());
  if (container->mapped_ == nullptr) BRAZE_RETURN_IF_ERROR(container->CheckData());
  return container;
}

absl::Status Container::ReadHead() {
  const std::string_view file = content_.bytes;
  Header header{};
  if (file.size() < sizeof header) return Damaged("it ends within its header");
  if (!file.starts_with(kMagic)) return Damaged("it has been treated as text");
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version > kFormatVersion) {
    return Unimplemented("the file has format version ", header.version,
                         ", from a newer release; Braze ", kVersion, " reads up to version ",
                         kFormatVersion);
  }
  if (header.version == 0 || std::max(header.index_bytes, header.data_bytes) > kMaxArrayBytes) {
    return Damaged("its header is not valid");
  }
  const uint64_t index_start = sizeof header + BlockCount(header.data_bytes) * sizeof(uint32_t);
  const uint64_t data_start = Aligned(index_start + header.index_bytes);
  if (const uint64_t size = data_start + header.data_bytes; size != file.size()) {
    return Damaged(absl::StrCat("it has ", file.size(), " bytes, but its header says ", size,
                                size > file.size() ? ", so it may be truncated" : ""));
  }
  if (Checksum(file.substr(kFirstChecked, data_start - kFirstChecked)) != header.checksum) {
    return Damaged("the checksum of its index does not match");
  }
  checksums_.resize(BlockCount(header.data_bytes));
  file.copy(reinterpret_cast<char*>(checksums_.data()), index_start - sizeof header, sizeof header);
  index_ = file.substr(index_start, header.index_bytes);
  data_ = file.substr(data_start);
  return absl::OkStatus();
}

absl::StatusOr<SharedBytes> Container::At(Extent extent) const {
  if (extent.offset > data_.size() || extent.size > data_.size() - extent.offset) {
    return Damaged("its index points outside its data");
  }
  return SharedBytes{data_.substr(extent.offset, extent.size), content_.owner};
}

absl::Status Container::CheckData() const {
  std::vector<uint32_t> found(checksums_.size());
  ParallelFor(DefaultThreadCount(), std::ssize(found), [&](int64_t block, int) {
    found[block] = Checksum(data_.substr(block * kBlockBytes, kBlockBytes));
  });
  const auto bad = std::ranges::mismatch(found, checksums_).in1;
  if (bad == found.end()) return absl::OkStatus();
  const int64_t start = data_.data() - content_.bytes.data() + (bad - found.begin()) * kBlockBytes;
  return Damaged(absl::StrCat("the checksum of the block at byte ", start, " does not match"));
}

absl::Status Container::Check() const {
  if (mapped_ == nullptr) return absl::OkStatus();
  BRAZE_ASSIGN_OR_RETURN(const FileStamp stamp, StampOf(mapped_));
  const std::scoped_lock lock(mutex_);
  if (!status_.ok() || stamp == checked_) return status_;
  // Reading a mapping past the end of its file would kill the process.
  const bool same_size = stamp.size == std::ssize(content_.bytes);
  if (same_size) status_ = CheckData();
  if (!same_size || (checked_ && !status_.ok())) {
    status_ = absl::DataLossError(
        "the file was overwritten while it was loaded; load it again, and in future replace it by "
        "renaming another over it");
  }
  checked_ = stamp;
  return status_;
}

}  // namespace braze::saved
