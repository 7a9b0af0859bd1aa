#include "api/inspect/formats.h"

#include <cerrno>
#include <cstdio>

namespace braze {

std::string ToFormOf(std::string_view path, const Profile& profile) {
  if (path.ends_with(".html")) return ToHtml(profile);
  if (path.ends_with(".dot")) return ToDot(profile);
  if (path.ends_with("trace.json")) return ToTrace(profile);
  if (path.ends_with(".json")) return ToJson(profile);
  return profile.is_timed() ? ToTable(profile) : ToExplanation(profile);
}

absl::Status WriteText(const std::string& path, std::string_view text) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  const bool written = text.empty() || std::fwrite(text.data(), text.size(), 1, file) == 1;
  return std::fclose(file) == 0 && written ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
}

}  // namespace braze
