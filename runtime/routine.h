// The unit of work in an executable: a generated kernel, a oneDNN contraction or a library call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "runtime/storage.h"

namespace braze {

struct Shard;

struct RunOptions {
  // Polled now and then by loops, on the calling thread. An error stops the run with that error.
  std::function<absl::Status()> interrupt;
  // Passed through to custom calls.
  void* user_context = nullptr;
  // In the body of a manual node, the device that this run is for.
  Shard* shard = nullptr;
};

// What a routine returns to leave its run standing, so that it can be resumed with the next step.
inline absl::Status Pause() { return absl::Status(absl::StatusCode::kUnavailable, ""); }
inline bool IsPause(const absl::Status& status) {
  return status.code() == absl::StatusCode::kUnavailable && status.message().empty();
}

// What a routine changes as it runs, such as oneDNN's memory objects. Each execution context has
// its own, so concurrent runs share nothing.
class RoutineState {
 public:
  virtual ~RoutineState() = default;
};

struct Invocation {
  // The node's operands, then its results. A result that is tied to an operand has its address.
  void* const* buffers;
  // For each buffer, the storage that it lies in if that is a constant's or an argument's, else
  // null.
  Storage* const* sources;
  // Worker w of ParallelFor owns the scratch_bytes() from scratch + w * scratch_stride.
  std::byte* scratch;
  int64_t scratch_stride;
  int threads;
  RoutineState* state;
  const RunOptions& options;

  std::byte* Scratch(int worker) const { return scratch + worker * scratch_stride; }
  template <typename T>
  T* Buffer(int index) const {
    return static_cast<T*>(buffers[index]);
  }
};

// What a routine that calls oneDNN can tell once it is prepared.
struct LibraryUse {
  // Such as "brg_matmul:avx512_core".
  std::string implementation;
  // The size of the weights in the layout that it reads; 0 if it reads them where they lie.
  int64_t packed_bytes = 0;
  // Whether it keeps the packed copy of weights that do not change.
  bool keeps_packed = false;
};

// Immutable, and built from a plain description.
class Routine {
 public:
  virtual ~Routine() = default;

  virtual absl::Status Run(const Invocation& call) const = 0;
  // One line, for people.
  virtual std::string Describe() const = 0;
  virtual LibraryUse library_use() const { return {}; }
  // For each worker; aligned to kBufferAlignment, and not kept between runs.
  virtual int64_t scratch_bytes() const { return 0; }
  virtual std::unique_ptr<RoutineState> NewState(int threads) const { return nullptr; }
  // Finishes slow set-up, such as creating primitives. Called once, before any run and in
  // parallel with that of other routines; scratch_bytes() is read after it.
  virtual absl::Status Prepare() { return absl::OkStatus(); }
};

}  // namespace braze
