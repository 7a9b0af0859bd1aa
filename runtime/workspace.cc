#include "runtime/workspace.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/status.h"

namespace braze {
namespace {

// A smaller claim keeps a block of its own, and so takes no lock.
constexpr int64_t kLeastSharedBytes = 32 << 10;

struct Block {
  int64_t bytes;
  std::shared_ptr<Storage> storage;
};

struct SharedBlocks {
  static SharedBlocks& Get() {
    static auto* blocks = new SharedBlocks;
    return *blocks;
  }

  std::mutex mutex;
  // The last was used most recently.
  std::vector<Block> idle;
  std::multiset<int64_t> claims;
};

}  // namespace

WorkspaceClaim::WorkspaceClaim(int64_t bytes) : bytes_(bytes) {
  if (bytes_ < kLeastSharedBytes) return;
  SharedBlocks& shared = SharedBlocks::Get();
  const std::lock_guard lock(shared.mutex);
  shared.claims.insert(bytes_);
}

WorkspaceClaim::~WorkspaceClaim() {
  if (bytes_ < kLeastSharedBytes) return;
  SharedBlocks& shared = SharedBlocks::Get();
  const std::lock_guard lock(shared.mutex);
  shared.claims.erase(shared.claims.find(bytes_));
  const int64_t largest = shared.claims.empty() ? 0 : *shared.claims.rbegin();
  std::erase_if(shared.idle, [&](const Block& block) { return block.bytes > 2 * largest; });
}

absl::StatusOr<std::byte*> WorkspaceClaim::Acquire() {
  if (bytes_ >= kLeastSharedBytes) {
    SharedBlocks& shared = SharedBlocks::Get();
    const std::lock_guard lock(shared.mutex);
    if (!shared.idle.empty()) {
      // Where several runs go on at once, each finds its last block in its own core's cache.
      const auto idle = std::ranges::find(shared.idle.begin(), shared.idle.end() - 1, last_block_,
                                          [](const Block& block) { return block.storage.get(); });
      // One that is too small is given up for the one that replaces it.
      Block block = std::move(*idle);
      shared.idle.erase(idle);
      if (block.bytes >= bytes_)
        std::tie(block_bytes_, block_) = std::pair(block.bytes, std::move(block.storage));
    }
  }
  if (block_ == nullptr) {
    BRAZE_ASSIGN_OR_RETURN(block_, Storage::Allocate(bytes_));
    block_bytes_ = bytes_;
  }
  last_block_ = block_.get();
  return block_->data();
}

void WorkspaceClaim::Release() {
  if (bytes_ < kLeastSharedBytes) return;
  SharedBlocks& shared = SharedBlocks::Get();
  const std::lock_guard lock(shared.mutex);
  shared.idle.push_back({block_bytes_, std::move(block_)});
}

}  // namespace braze
