// Reads an ONNX file.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/import/onnx/definitions.h"
#include "runtime/mapped_file.h"

namespace braze::onnx {

inline constexpr int64_t kNewestOpset = 29;

// Whether the bytes begin as a ModelProto does.
bool LooksLikeOnnx(std::string_view bytes);

struct Source {
  SharedBytes file;
  // Stands for the file in error messages.
  std::string name;
  // External data may lie beside it.
  std::optional<std::filesystem::path> path;
  // The inputs whose initializers are to be ignored.
  std::vector<std::string> overridden;
  // External data that is already at hand, by location. Load adds what it opens.
  std::map<std::string, SharedBytes> external;
};

// The error lists every op that is not supported.
absl::StatusOr<std::shared_ptr<const ModelDef>> Load(Source& source);

}  // namespace braze::onnx
