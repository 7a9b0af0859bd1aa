#include "runtime/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <deque>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/shape.h"

namespace braze {
namespace {

// malloc serves smaller blocks from memory that it keeps; larger ones it may hand back to the
// kernel.
constexpr int64_t kSmallestRecycled = int64_t{64} << 10;
constexpr int64_t kMostRecycledBytes = int64_t{256} << 20;
constexpr int64_t kHugePage = int64_t{2} << 20;

// Eight sizes for each power of two, so at most an eighth is wasted.
int64_t SizeClass(int64_t bytes) {
  return RoundUp(bytes, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8));
}

// A block that can hold a huge page starts on one. Null if there is no memory.
void* MapPages(int64_t bytes) {
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  size_t space = bytes + slack;
  void* data = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  if (slack == 0) return data;
  void* const mapped = data;
  std::align(kHugePage, bytes, data, space);
  munmap(mapped, bytes + slack - space);
  munmap(static_cast<std::byte*>(data) + bytes, space - bytes);
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

// Keeps the most recently freed large blocks.
class BlockRecycler {
 public:
  static BlockRecycler& Get() {
    static auto* recycler = new BlockRecycler;
    return *recycler;
  }

  // Sets `bytes` to the size of the block, which may be up to twice as large.
  void* Take(int64_t& bytes) {
    {
      const std::lock_guard lock(mutex_);
      auto found = blocks_.end();
      for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
        const int64_t limit = found == blocks_.end() ? 2 * bytes + 1 : found->bytes;
        if (block->bytes >= bytes && block->bytes < limit) found = block;
        if (block->bytes == bytes) break;
      }
      if (found != blocks_.end()) {
        void* data = found->data;
        kept_bytes_ -= bytes = found->bytes;
        blocks_.erase(found);
        return data;
      }
      // The new block replaces one that it has outgrown. Otherwise an array that keeps growing,
      // such as a cache of keys and values, would leave blocks of every size behind.
      const auto outgrown = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& block) {
        return block.bytes < bytes && 2 * block.bytes >= bytes;
      });
      if (outgrown != blocks_.rend()) {
        munmap(outgrown->data, outgrown->bytes);
        kept_bytes_ -= outgrown->bytes;
        blocks_.erase(std::next(outgrown).base());
      }
    }
    if (void* data = MapPages(bytes)) return data;
    const std::lock_guard lock(mutex_);
    KeepAtMost(0);
    return MapPages(bytes);
  }

  // Destructors call this, so it cannot throw.
  void Give(void* data, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    try {
      blocks_.push_front({data, bytes});
    } catch (const std::bad_alloc&) {
      munmap(data, bytes);
      return;
    }
    kept_bytes_ += bytes;
    KeepAtMost(kMostRecycledBytes);
  }

 private:
  struct Block {
    void* data;
    int64_t bytes;
  };

  void KeepAtMost(int64_t bytes) {
    for (; kept_bytes_ > bytes; blocks_.pop_back()) {
      munmap(blocks_.back().data, blocks_.back().bytes);
      kept_bytes_ -= blocks_.back().bytes;
    }
  }

  std::mutex mutex_;
  std::deque<Block> blocks_;
  int64_t kept_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Storage>> Storage::Allocate(int64_t bytes) {
  if (bytes < kSmallestRecycled) {
    // Aligning by hand keeps to malloc's per-thread fast path, which aligned_alloc leaves.
    if (void* block = std::malloc(bytes + kBufferAlignment)) {
      size_t space = bytes + kBufferAlignment;
      void* data = block;
      std::align(kBufferAlignment, bytes, data, space);
      return Wrap(data, [block] { std::free(block); });
    }
  } else if (int64_t size = SizeClass(bytes); void* data = BlockRecycler::Get().Take(size)) {
    return Wrap(data, [data, size] { BlockRecycler::Get().Give(data, size); });
  }
  return absl::ResourceExhaustedError(absl::StrCat("out of memory allocating ", bytes, " bytes"));
}

std::shared_ptr<Storage> Storage::Wrap(void* data, std::function<void()> release) {
  return std::make_shared<Storage>(data, std::move(release));
}

Storage::Storage(void* data, std::function<void()> release)
    : data_(static_cast<std::byte*>(data)), release_(std::move(release)) {}

Storage::~Storage() {
  if (release_) release_();
}

void Storage::set_stability(Stability stability) {
  if (stability_.exchange(stability) == stability || stability != Stability::kMutable) return;
  const std::lock_guard lock(mutex_);
  derived_.clear();
}

void Storage::AddWriter() {
  ++writers_;
  const std::lock_guard lock(mutex_);
  derived_.clear();
}

std::shared_ptr<Storage> Storage::Derived(const Derivation& derivation,
                                          absl::FunctionRef<std::shared_ptr<Storage>()> derive) {
  if (stability() == Stability::kMutable) return nullptr;
  const std::lock_guard lock(mutex_);
  auto entry = std::ranges::find(derived_, derivation, &Entry::derivation);
  if (entry == derived_.end()) {
    // A recipe that nothing else holds can never be asked for again.
    std::erase_if(derived_, [](const Entry& e) { return e.derivation.recipe.use_count() == 1; });
    entry = derived_.insert(derived_.end(), {derivation, nullptr});
    if (stability() != Stability::kConstant) return nullptr;
  }
  if (entry->data == nullptr) entry->data = derive();
  return entry->data;
}

}  // namespace braze
