// The forms in which a profile, timed or not, is written. docs/inspect.md describes them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/inspect/profile.h"

namespace braze {

// The steps in order, with what went into each.
std::string ToExplanation(const Profile& profile);

inline constexpr size_t kUsualRows = 40;
// The slowest `rows` steps of a timed profile, or all if that is 0.
std::string ToTable(const Profile& profile, size_t rows = kUsualRows);

std::string ToJson(const Profile& profile);
// Chrome's trace events, which Perfetto opens.
std::string ToTrace(const Profile& profile);
// One page that needs no other file.
std::string ToHtml(const Profile& profile);
// The steps as a graph for Graphviz.
std::string ToDot(const Profile& profile);

// The table if the profile is timed, and else the explanation.
std::string ToText(const Profile& profile);

using Format = std::string (*)(const Profile& profile);
// "text", "json", "html", "dot" or "trace".
absl::StatusOr<Format> FindFormat(std::string_view name);
// By the end of the name: trace.json, .json, .html, .dot, or anything else for text.
Format FormatOfFile(std::string_view path);

absl::Status WriteText(const std::string& path, std::string_view text);

}  // namespace braze
