// What libFuzzer calls. BRAZE_FUZZ_TARGET names the parser, and its seeds are written into the
// folder BRAZE_FUZZ_CORPUS.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "tests/fuzz/targets.h"

namespace {

const braze::fuzz::Target* target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const auto targets = braze::fuzz::Targets();
  const std::string_view name = absl::NullSafeStringView(std::getenv("BRAZE_FUZZ_TARGET"));
  target = std::ranges::find(targets, name, &braze::fuzz::Target::name);
  if (target == targets.end()) {
    std::fputs("the target must be hlo, stablehlo, onnx, npy or braze\n", stderr);
    std::exit(2);
  }
  if (const char* corpus = std::getenv("BRAZE_FUZZ_CORPUS")) {
    for (int number = 0; const std::string& seed : target->seeds()) {
      std::ofstream(absl::StrCat(corpus, "/seed-", number++), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->read({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
