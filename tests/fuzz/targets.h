// Braze's parsers, as a fuzzer sees them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace braze::fuzz {

struct Target {
  std::string_view name;
  // Any bytes must give a Status.
  absl::Status (*read)(std::string_view bytes);
  // Inputs that it accepts, made from files under the current folder, the repository's root.
  std::vector<std::string> (*seeds)();
};

absl::Span<const Target> Targets();

}  // namespace braze::fuzz
