#include "compiler/options.h"

#include <cstdlib>

#include "absl/strings/str_split.h"

namespace braze {

std::vector<std::string> PassesDisabledByEnvironment() {
  const char* list = std::getenv("BRAZE_DISABLE");
  if (list == nullptr) return {};
  return absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty());
}

}  // namespace braze
