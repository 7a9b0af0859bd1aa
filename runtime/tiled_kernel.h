// Runs generated code tile by tile.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "runtime/machine_code.h"
#include "runtime/routine.h"

namespace braze {

// What a tiled kernel's `arguments` point to.
struct TileArguments {
  int64_t tile;
  // Loops call it now and then, and return at once if it gives true.
  bool (*interrupted)(TileArguments* self);
};

class TiledKernel final : public Routine {
 public:
  struct Description {
    std::shared_ptr<const MachineCode> code;
    int64_t tiles = 1;
    // One thread runs this many consecutive tiles, in order.
    int64_t chain = 1;
    bool parallel = false;
    int64_t scratch_bytes = 0;
  };

  explicit TiledKernel(Description description) : description_(std::move(description)) {}

  absl::Status Run(const Invocation& call) const override;
  std::string Describe() const override;
  int64_t scratch_bytes() const override { return description_.scratch_bytes; }

 private:
  Description description_;
};

inline std::shared_ptr<Routine> MakeTiledKernel(TiledKernel::Description description) {
  return std::make_shared<TiledKernel>(std::move(description));
}

// Calls options.interrupt, but no more often than a person could notice.
absl::Status PollInterrupt(const RunOptions& options);

}  // namespace braze
