// Inspection that the environment asks for, with BRAZE_DUMP and BRAZE_PROFILE.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/options.h"

namespace braze {

// Whether someone wants the report of a compilation. Saved machine code has none, so the program
// must then be compiled again.
bool IsInspected(const CompileOptions& options);
// Whether someone also wants the times of its runs.
bool IsTimed(const CompileOptions& options);

// Makes the next numbered folder in BRAZE_DUMP. Gives "" if that is not set.
absl::StatusOr<std::string> NewDumpFolder(std::string_view name);

// Hands a report to all who want it. BRAZE_PROFILE's files are written when the process exits.
absl::Status Publish(const std::shared_ptr<Inspection>& inspection, const CompileOptions& options);

}  // namespace braze
