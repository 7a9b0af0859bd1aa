// libzip writes to a temporary file beside the target and renames it on success.
#include <zip.h>

#include <filesystem>
#include <memory>
#include <system_error>

#include "absl/strings/match.h"
#include "api/npy/header.h"
#include "api/npy/npy.h"
#include "api/npy/zip_status.h"
#include "runtime/status.h"

namespace braze {
namespace {

// 1 January 1980, the earliest date that a member can have, so that equal results give equal files.
constexpr uint16_t kDosEpoch = (1 << 5) | 1;

absl::Status WriteNpy(const char* path, const Tensor& array) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> file(
      zip_source_file_create(path, 0, ZIP_LENGTH_TO_END, nullptr), zip_source_free);
  if (file == nullptr) return InvalidArgument("cannot be opened for writing");
  const auto write = [&](const void* data, int64_t size) {
    return size == 0 || zip_source_write(file.get(), data, size) == size;
  };
  const std::string header = FormatNpyHeader(array.shape());
  if (zip_source_begin_write(file.get()) == 0 && write(header.data(), std::ssize(header)) &&
      write(array.data(), array.shape().bytes()) && zip_source_commit_write(file.get()) == 0) {
    return absl::OkStatus();
  }
  return InvalidArgument(zip_error_strerror(zip_source_error(file.get())));
}

// The archive reads `header` and `array` when it is closed.
bool AddMember(zip_t* archive, const std::string& name, std::string& header, const Tensor& array) {
  const zip_buffer_fragment_t fragments[] = {
      {reinterpret_cast<uint8_t*>(header.data()), header.size()},
      {reinterpret_cast<uint8_t*>(array.data()), static_cast<uint64_t>(array.shape().bytes())}};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments, 2, /*freep=*/0);
  const int64_t index = source == nullptr ? -1 : zip_file_add(archive, name.c_str(), source, 0);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kDosEpoch, 0) == 0;
}

absl::Status WriteNpz(const char* path, absl::Span<const Tensor> arrays) {
  int code = 0;
  zip_t* archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, &code);
  if (archive == nullptr) return ZipStatus(code);
  bool ok = zip_set_archive_flag(archive, ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) == 0;
  std::vector<std::string> headers(arrays.size());
  for (size_t i = 0; ok && i < arrays.size(); ++i) {
    headers[i] = FormatNpyHeader(arrays[i].shape());
    ok = AddMember(archive, PositionalName(i) + ".npy", headers[i], arrays[i]);
  }
  if (ok && zip_close(archive) == 0) return absl::OkStatus();
  absl::Status status = InvalidArgument(zip_strerror(archive));
  zip_discard(archive);
  return status;
}

absl::Status Write(const std::string& path, absl::Span<const Tensor> arrays) {
  // The rename would replace a link or a device, rather than write to it.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) return InvalidArgument(error.message());
  const std::filesystem::file_status existing = std::filesystem::status(target, error);
  if (exists(existing) && !is_regular_file(existing)) return InvalidArgument("not a regular file");
  if (!absl::EndsWithIgnoreCase(path, ".npy")) return WriteNpz(target.c_str(), arrays);
  if (arrays.size() == 1) return WriteNpy(target.c_str(), arrays[0]);
  return InvalidArgument("an .npy holds one array, not ", arrays.size(), "; name an .npz instead");
}

}  // namespace

absl::Status WriteArrays(const std::string& path, absl::Span<const Tensor> arrays) {
  return At(path, Write(path, arrays));
}

}  // namespace braze
