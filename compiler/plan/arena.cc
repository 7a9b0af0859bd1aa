#include "compiler/plan/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/shape.h"
#include "runtime/storage.h"

namespace braze {
namespace {

// Best fit, growing at the top.
class Heap {
 public:
  int64_t top() const { return top_; }

  int64_t Take(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Remove(offset);
      if (size > bytes) Insert(offset + bytes, size - bytes);
      return offset;
    }
    const int64_t offset = AbsorbHoleEndingAt(top_);
    top_ = offset + bytes;
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (holes_.contains(end)) end += Remove(end);
    offset = AbsorbHoleEndingAt(offset);
    Insert(offset, end - offset);
  }

 private:
  int64_t AbsorbHoleEndingAt(int64_t end) {
    auto hole = holes_.lower_bound(end);
    if (hole == holes_.begin()) return end;
    --hole;
    return hole->first + hole->second == end ? end - Remove(hole->first) : end;
  }

  void Insert(int64_t offset, int64_t bytes) {
    holes_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t Remove(int64_t offset) {
    const int64_t bytes = holes_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  int64_t top_ = 0;
  std::map<int64_t, int64_t> holes_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

int64_t Pack(absl::Span<ArenaBlock* const> blocks, int64_t start) {
  // At equal times, starts come before ends and large blocks before small ones.
  std::vector<std::tuple<int64_t, bool, int64_t, ArenaBlock*>> events;
  for (ArenaBlock* block : blocks) {
    if (block->bytes == 0) continue;
    events.emplace_back(block->first, false, -block->bytes, block);
    events.emplace_back(block->last, true, -block->bytes, block);
  }
  std::ranges::sort(events);
  Heap heap;
  for (const auto& [time, ends, order, block] : events) {
    const int64_t bytes = RoundUp(block->bytes, kBufferAlignment);
    if (ends) {
      heap.Give(block->offset - start, bytes);
    } else {
      block->offset = start + heap.Take(bytes);
    }
  }
  return start + heap.top();
}

}  // namespace

int64_t PackArena(absl::Span<ArenaBlock> blocks) {
  std::vector<ArenaBlock*> all;
  for (ArenaBlock& block : blocks) all.push_back(&block);
  return Pack(all, 0);
}

int64_t PackSharedArena(absl::Span<ArenaBlock> blocks) {
  constexpr int64_t kLeastSharedBytes = 16 << 10;
  // Worth 5 to 10% on image models where the cores share no cache.
  constexpr int64_t kSpareBytesPerBlock = 256 << 10;
  constexpr int64_t kMostSpareBytes = 16 << 20;
  std::map<int64_t, std::vector<ArenaBlock*>> by_size;
  for (ArenaBlock& block : blocks)
    by_size[block.bytes < kLeastSharedBytes ? 0 : block.bytes].push_back(&block);
  const int64_t shared = std::ssize(blocks) - std::ssize(by_size[0]);
  const int64_t most = PackArena(blocks) + std::min(shared * kSpareBytesPerBlock, kMostSpareBytes);
  int64_t bytes = 0;
  for (const auto& [size, alike] : by_size) bytes = Pack(alike, bytes);
  return bytes <= most ? bytes : PackArena(blocks);
}

}  // namespace braze
