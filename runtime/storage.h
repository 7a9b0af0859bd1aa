// A block of memory that tensors share, and the data derived from it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace braze {

inline constexpr int64_t kBufferAlignment = 64;

class Storage {
 public:
  // Whether the bytes may change. Only unchanging bytes keep derived data such as packed weights.
  enum class Stability : uint8_t {
    kMutable,
    // Fixed, but perhaps used once, like a training step's weights: derive on the second use.
    kImmutable,
    // Fixed and here to stay: derive on the first use.
    kConstant,
  };

  // Uninitialized and aligned to kBufferAlignment. Large blocks are recycled, since faulting in
  // fresh pages costs more than most kernels that fill them.
  static absl::StatusOr<std::shared_ptr<Storage>> Allocate(int64_t bytes);
  // Someone else's memory, aligned to its elements. `release` runs when the last owner lets go.
  static std::shared_ptr<Storage> Wrap(void* data, std::function<void()> release = nullptr);

  Storage(void* data, std::function<void()> release);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  std::byte* data() const { return data_; }

  Stability stability() const {
    return writers_.load(std::memory_order_relaxed) > 0
               ? Stability::kMutable
               : stability_.load(std::memory_order_relaxed);
  }
  // kMutable also drops all derived data, so call it before the bytes change.
  void set_stability(Stability stability);
  // While someone outside Braze may write to the bytes, they count as mutable.
  void AddWriter();
  void RemoveWriter() { --writers_; }

  // Says what was derived: `recipe` by identity, applied to the bytes from `offset` on.
  struct Derivation {
    std::shared_ptr<const void> recipe;
    int64_t offset = 0;
    bool operator==(const Derivation&) const = default;
  };

  // The result of `derive`, which runs once and lives as long as this storage; or null where the
  // stability says not to keep it (yet), or `derive` gives null. Thread-safe.
  std::shared_ptr<Storage> Derived(const Derivation& derivation,
                                   absl::FunctionRef<std::shared_ptr<Storage>()> derive);

 private:
  struct Entry {
    Derivation derivation;
    std::shared_ptr<Storage> data;
  };

  std::byte* data_;
  std::function<void()> release_;
  std::atomic<Stability> stability_ = Stability::kMutable;
  std::atomic<int> writers_ = 0;
  std::mutex mutex_;
  std::vector<Entry> derived_;
};

}  // namespace braze
