// How a .braze file's options combine with those of whoever loads it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "api/program.h"
#include "api/saved/saved_file.h"

namespace braze {

// Takes from the file what `options` leave open: the frozen weights, the precision, the seed and
// the disabled passes. Gives the reason why its machine code does not then serve, or "".
absl::StatusOr<std::string> AdoptOptions(const saved::SavedFile& file, ProgramOptions& options);

// Whether `weight` is what the file froze at `position`.
absl::StatusOr<bool> IsFrozenAs(const saved::SavedFile& file, int position, const Tensor& weight);

}  // namespace braze
