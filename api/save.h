// Saves a program as a .braze file, which Model::Load reads back.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "api/program.h"

namespace braze {

// The file has machine code for each set of input shapes that the program keeps or was loaded
// with, and for the stages that it has run. It is written atomically.
absl::Status Save(const Program& program, const std::string& path);

}  // namespace braze
