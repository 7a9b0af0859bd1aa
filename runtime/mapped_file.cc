#include "runtime/mapped_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "runtime/status.h"

namespace braze {
namespace {

// A copy in memory of a smaller file costs little.
constexpr int64_t kSmallestMapped = int64_t{8} << 20;

struct Mappings {
  static Mappings& Get() {
    static auto* mappings = new Mappings;
    return *mappings;
  }

  std::mutex mutex;
  std::map<const std::byte*, std::byte*> start_by_end;
};

std::optional<SharedBytes> Map(int descriptor, size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (pages == MAP_FAILED) return std::nullopt;
  auto* start = static_cast<std::byte*>(pages);
  Mappings& mappings = Mappings::Get();
  const auto unmap = [&mappings, start, size] {
    const std::scoped_lock lock(mappings.mutex);
    mappings.start_by_end.erase(start + size);
    munmap(start, size);
  };
  const std::scoped_lock lock(mappings.mutex);
  mappings.start_by_end[start + size] = start;
  return SharedBytes{{static_cast<const char*>(pages), size}, Storage::Wrap(pages, unmap)};
}

// Maps a new file that `fill` writes, in the first folder where it succeeds.
std::optional<SharedBytes> MapScratchFile(int64_t size, absl::FunctionRef<bool(int)> fill) {
  // Writing beyond this limit would raise SIGXFSZ.
  rlimit limit{};
  if (size < kSmallestMapped || getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) {
    return std::nullopt;
  }
  // /tmp comes last since it is often in memory.
  const char* const folders[] = {std::getenv("TMPDIR"), "/var/tmp", "/tmp"};
  for (const char* folder : folders) {
    if (folder == nullptr || *folder == '\0') continue;
    std::string path = absl::StrCat(folder, "/braze-XXXXXX");
    const int scratch = mkostemp(path.data(), O_CLOEXEC);
    if (scratch < 0) continue;
    const absl::Cleanup closer = [scratch] { close(scratch); };
    if (unlink(path.c_str()) != 0 || !fill(scratch)) continue;
    if (std::optional<SharedBytes> mapped = Map(scratch, size)) return mapped;
  }
  return std::nullopt;
}

// Calls `move` on what is left of a range of a file until nothing is; it says how much it moved.
bool MoveAll(off_t start, off_t end, absl::FunctionRef<ssize_t(off_t start, size_t size)> move) {
  while (start < end) {
    const ssize_t count = move(start, end - start);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    start += std::max<ssize_t>(count, 0);
  }
  return true;
}

// Shares the blocks where the file system can, and leaves holes as they are.
bool CopyFile(int source, int target, off_t size) {
  if (ftruncate(target, size) != 0) return false;
  if (ioctl(target, FICLONE, source) == 0) return true;
  for (off_t start = 0, end = 0; end < size;) {
    if ((start = lseek(source, end, SEEK_DATA)) < 0) return errno == ENXIO;
    end = std::min(lseek(source, start, SEEK_HOLE), size);
    if (end <= start || lseek(target, start, SEEK_SET) < 0) return false;
    // Writing is a quarter faster into blocks that exist.
    if (fallocate(target, 0, start, end - start) != 0 && errno == ENOSPC) return false;
    const auto send = [&](off_t at, size_t count) { return sendfile(target, source, &at, count); };
    if (!MoveAll(start, end, send)) return false;
  }
  return true;
}

absl::StatusOr<SharedBytes> ReadAll(int descriptor) {
  std::string bytes;
  std::string chunk(1 << 16, '\0');
  while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot read it");
    if (count > 0) bytes.append(chunk, 0, count);
  }
  return SharedBytes::CopyOf(bytes);
}

}  // namespace

absl::StatusOr<SharedBytes> SharedBytes::CopyOf(std::string_view bytes) {
  const auto fill = [&](int scratch) {
    return MoveAll(0, std::ssize(bytes),
                   [&](off_t at, size_t count) { return write(scratch, &bytes[at], count); });
  };
  if (auto mapped = MapScratchFile(std::ssize(bytes), fill)) return *std::move(mapped);
  BRAZE_ASSIGN_OR_RETURN(auto storage, Storage::Allocate(std::ssize(bytes)));
  char* data = reinterpret_cast<char*>(storage->data());
  std::ranges::copy(bytes, data);
  return SharedBytes{{data, bytes.size()}, std::move(storage)};
}

absl::StatusOr<SharedBytes> SharedBytes::CopyOfFile(int descriptor) {
  struct stat info;
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
    return ReadAll(descriptor);
  const auto fill = [&](int scratch) { return CopyFile(descriptor, scratch, info.st_size); };
  if (auto mapped = MapScratchFile(info.st_size, fill)) return *std::move(mapped);
  BRAZE_ASSIGN_OR_RETURN(auto storage, Storage::Allocate(info.st_size));
  char* data = reinterpret_cast<char*>(storage->data());
  const auto read = [&](off_t at, size_t count) { return pread(descriptor, data + at, count, at); };
  if (!MoveAll(0, info.st_size, read)) return absl::DataLossError("cannot read all of it");
  return SharedBytes{{data, static_cast<size_t>(info.st_size)}, std::move(storage)};
}

std::shared_ptr<Storage> SharedBytes::AsConstant() const {
  struct Constants {
    std::mutex mutex;
    // A storage keeps its range in use, so no other bytes can take its place while it lives.
    std::map<std::pair<const char*, size_t>, std::weak_ptr<Storage>> by_range;
    size_t next_sweep = 0;
  };
  static auto* constants = new Constants;
  const std::scoped_lock lock(constants->mutex);
  if (constants->by_range.size() >= constants->next_sweep) {
    std::erase_if(constants->by_range, [](const auto& entry) { return entry.second.expired(); });
    constants->next_sweep = 2 * constants->by_range.size() + 1;
  }
  std::weak_ptr<Storage>& known = constants->by_range[{bytes.data(), bytes.size()}];
  std::shared_ptr<Storage> storage = known.lock();
  if (storage == nullptr) {
    known = storage = Storage::Wrap(const_cast<char*>(bytes.data()), [owner = owner] {});
    storage->set_stability(Storage::Stability::kConstant);
  }
  return storage;
}

absl::StatusOr<SharedBytes> MapFile(int descriptor) {
  // Reading this much takes 0.2 ms, a small part of even the shortest compilation.
  constexpr int64_t kLargestRead = int64_t{1} << 20;
  struct stat info;
  if (fstat(descriptor, &info) != 0 || info.st_size < kLargestRead)
    return SharedBytes::CopyOfFile(descriptor);
  const std::optional<SharedBytes> mapped = Map(descriptor, info.st_size);
  if (!mapped) return ReadAll(descriptor);
  return SharedBytes{mapped->bytes, mapped->owner, /*is_copy=*/false};
}

void ReleaseMappedPages(const std::byte* data, int64_t bytes) {
  Mappings& mappings = Mappings::Get();
  const std::scoped_lock lock(mappings.mutex);
  const auto found = mappings.start_by_end.upper_bound(data);
  if (found == mappings.start_by_end.end() || data < found->second) return;
  const auto [end, start] = *found;
  std::byte* first = start + (data - start) / getpagesize() * getpagesize();
  madvise(first, std::min(data - first + bytes, end - first), MADV_DONTNEED);
}

}  // namespace braze
