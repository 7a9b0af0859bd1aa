#include "api/saved_options.h"

#include <cstring>

#include "api/saved/saved_code.h"
#include "passes/pipeline.h"
#include "runtime/status.h"

namespace braze {

absl::StatusOr<bool> IsFrozenAs(const saved::SavedFile& file, int position, const Tensor& weight) {
  const auto found = file.portable().frozen.find(position);
  if (found == file.portable().frozen.end() || found->second.shape() != weight.shape())
    return false;
  if (found->second.storage() == weight.storage()) return true;
  BRAZE_RETURN_IF_ERROR(file.Check());
  return std::memcmp(found->second.data(), weight.data(), weight.shape().bytes()) == 0;
}

absl::StatusOr<std::string> AdoptOptions(const saved::SavedFile& file, ProgramOptions& options) {
  const saved::Portable& portable = file.portable();
  CompileOptions& compile = options.compile;
  if (!options.precision_is_chosen && compile.precision == Precision::kExact) {
    compile.precision = portable.precision;
  }
  options.precision_is_chosen = true;
  if (compile.seed == 0) compile.seed = portable.seed;
  if (compile.disabled_passes.empty()) {
    compile.disabled_passes = portable.disabled_passes;
    // A later release may have other passes.
    std::erase_if(compile.disabled_passes, [](const auto& name) { return !FindPass(name).ok(); });
  }

  bool same_weights = true;
  for (auto& [position, weight] : options.frozen) {
    BRAZE_ASSIGN_OR_RETURN(const bool same, IsFrozenAs(file, position, weight));
    if (same) weight = portable.frozen.at(position);
    same_weights &= same;
  }
  options.frozen.insert(portable.frozen.begin(), portable.frozen.end());
  return same_weights ? saved::Mismatch(file, compile)
                      : "it was compiled with other frozen weights";
}

}  // namespace braze
