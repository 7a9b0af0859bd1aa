// Executables as .braze files, for JAX's persistent cache and
// jax.experimental.serialize_executable.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/jax/executable.h"
#include "api/saved/saved_file.h"
#include "compiler/options.h"

namespace braze::jax {

// What saved code must have in common with this process to be of use.
std::string CacheKey();

absl::StatusOr<std::string> Serialize(const Compiled& compiled);

struct SavedProgram {
  static absl::StatusOr<SavedProgram> Open(std::string_view bytes);

  // Fills in the executable and the facts, unless `options` need the program compiled again.
  absl::Status Restore(const CompileOptions& options, Compiled& compiled) const;

  std::shared_ptr<const saved::SavedFile> file;
  // As in Compiled.
  std::string_view program, xla_options;
};

}  // namespace braze::jax
