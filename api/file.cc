#include "api/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "runtime/status.h"

namespace braze {
namespace {

// For calls that give a negative number when they fail.
absl::Status CheckWriting(int64_t result, const std::string& path) {
  const int error = errno;
  return result >= 0 ? absl::OkStatus() : absl::ErrnoToStatus(error, "cannot write " + path);
}

absl::Status WriteTo(int descriptor, const std::string& path,
                     absl::FunctionRef<absl::Status(ByteSink)> produce) {
  BRAZE_RETURN_IF_ERROR(CheckWriting(descriptor, path));
  return produce([&](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return CheckWriting(count, path);
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<File> OpenForReading(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  return file;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const absl::StatusOr<File> file = OpenForReading(path);
  if (!file.ok()) return file.status();
  std::string bytes;
  if (struct stat info; fstat(fileno(file->get()), &info) == 0) bytes.reserve(info.st_size);
  std::string chunk(1 << 16, '\0');
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file->get())) {
    bytes.append(chunk, 0, count);
  }
  if (std::ferror(file->get()) != 0) return absl::ErrnoToStatus(errno, path);
  return bytes;
}

absl::StatusOr<FileStamp> StampOf(const File& file) {
  struct stat info;
  if (fstat(fileno(file.get()), &info) != 0) return absl::ErrnoToStatus(errno, "cannot read it");
  return FileStamp{info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
}

absl::Status WriteAtomically(const std::string& path,
                             absl::FunctionRef<absl::Status(ByteSink)> write) {
  int descriptor = -1;
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return WriteTo(descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC), path, write);
  }

  // A link stays, and its target is replaced.
  std::error_code error;
  std::filesystem::path target = std::filesystem::canonical(path, error);
  if (error) target = path;
  const std::filesystem::path folder = target.has_parent_path() ? target.parent_path() : ".";
  const std::string draft = folder / absl::StrCat(".braze-", getpid(), "-", std::random_device()());
  const absl::Cleanup remover = [&] { unlink(draft.c_str()); };
  // Where it can, the draft has no name until it is whole, so a killed process leaves nothing.
  constexpr mode_t kMode = 0666;
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode);
  const bool unnamed = descriptor >= 0;
  if (!unnamed) descriptor = open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kMode);
  if (exists && descriptor >= 0) fchmod(descriptor, old.st_mode & ACCESSPERMS);
  BRAZE_RETURN_IF_ERROR(WriteTo(descriptor, path, write));
  BRAZE_RETURN_IF_ERROR(CheckWriting(fsync(descriptor), path));
  if (unnamed) {
    const std::string self = absl::StrCat("/proc/self/fd/", descriptor);
    BRAZE_RETURN_IF_ERROR(CheckWriting(
        linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW), path));
  }
  return CheckWriting(rename(draft.c_str(), target.c_str()), path);
}

}  // namespace braze
