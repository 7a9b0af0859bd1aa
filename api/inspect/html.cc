#include "absl/strings/str_replace.h"
#include "api/inspect/formats.h"

namespace braze {

// The files of page/, as one. The build makes it.
const char* PageTemplate();

std::string ToHtml(const Profile& profile) {
  // Only a '<' can end a script early, and JSON has them in strings alone.
  const std::string data = absl::StrReplaceAll(ToJson(profile), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(PageTemplate(), {{"{ \"programs\": [] }", data}});
}

}  // namespace braze
