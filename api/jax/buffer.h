// An array that JAX holds.
#pragma once

#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "api/jax/pjrt.h"
#include "runtime/tensor.h"

// Its storage counts as immutable, and so keeps packed weights, while no one else can write to it.
// The buffers of one array on several devices share a storage.
struct PJRT_Buffer {
 public:
  enum class Owner : uint8_t { kBraze, kSomeoneElse };

  struct Bytes {
    std::shared_ptr<braze::Storage> storage;
    int64_t offset = 0;

    std::byte* data() const { return storage->data() + offset; }
  };

  PJRT_Buffer(braze::Shape shape, Bytes bytes, PJRT_Memory* memory, Owner owner = Owner::kBraze);
  // The result of a run that failed. Whatever uses it fails too.
  PJRT_Buffer(braze::Shape shape, PJRT_Memory* memory, absl::Status error);
  ~PJRT_Buffer();

  const braze::Shape& shape() const { return shape_; }
  PJRT_Memory* memory() const { return memory_; }
  bool is_deleted() const;

  absl::StatusOr<Bytes> Read() const;
  // Whether no one outside JAX uses its memory.
  bool IsPrivate() const;
  void Delete();
  // These do nothing unless it is private. One deletes it, and the other gives it a copy's memory.
  void Donate();
  void MoveTo(Bytes copy);

  // NumPy views and DLPack capsules keep the memory alive, even past Delete().
  absl::Status Export();
  absl::Status EndExport();
  absl::StatusOr<void*> Address() const;

 private:
  absl::Status WhyUnreadable() const;

  braze::Shape shape_;
  PJRT_Memory* memory_ = nullptr;
  Owner owner_ = Owner::kBraze;
  absl::Status error_;

  mutable std::mutex mutex_;
  Bytes bytes_;
  bool deleted_ = false;
  int exports_ = 0;
};
