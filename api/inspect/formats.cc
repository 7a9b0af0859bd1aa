#include "api/inspect/formats.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "runtime/status.h"

namespace braze {
namespace {

struct NamedFormat {
  std::string_view name, ending;
  Format format;
};

constexpr NamedFormat kFormats[] = {{"trace", "trace.json", ToTrace},
                                    {"json", ".json", ToJson},
                                    {"html", ".html", ToHtml},
                                    {"dot", ".dot", ToDot},
                                    {"text", "", ToText}};

}  // namespace

std::string ToText(const Profile& profile) {
  return profile.is_timed() ? ToTable(profile) : ToExplanation(profile);
}

absl::StatusOr<Format> FindFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &NamedFormat::name);
  if (found != std::end(kFormats)) return found->format;
  return InvalidArgument("the format must be text, json, html, dot or trace, not '", name, "'");
}

Format FormatOfFile(std::string_view path) {
  return std::ranges::find_if(kFormats, [&](auto& one) { return path.ends_with(one.ending); })
      ->format;
}

absl::Status WriteText(const std::string& path, std::string_view text) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  const bool written = text.empty() || std::fwrite(text.data(), text.size(), 1, file) == 1;
  return std::fclose(file) == 0 && written ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
}

}  // namespace braze
