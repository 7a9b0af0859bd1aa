// Identifies a build of the compiler and the runtime, whichever binary they are linked into.
#pragma once

namespace braze::saved {

// A digest of their object files, which build_id.bzl makes.
extern const char* const kBuildId;

}  // namespace braze::saved
