// A program's executables by the shapes of its inputs.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/executable.h"

namespace braze {

// Thread-safe. The least recently used shapes go first.
class ShapeCache {
 public:
  using Outcome = absl::StatusOr<std::shared_ptr<const Executable>>;

  struct Made {
    Outcome executable;
    // What `executable` runs on padded arrays, if it does.
    const Executable* padded = nullptr;
  };

  // Holds at most `capacity` compiled executables, and a few times as many shapes.
  explicit ShapeCache(size_t capacity) : capacity_(capacity) {}

  // Calls `make` unless it has the shapes, with an `exact` executable if that is asked for. Callers
  // that ask at once share one call, and hold up no one else. Of errors it keeps
  // FailedPrecondition.
  Outcome Get(absl::Span<const Shape> shapes, bool exact, absl::FunctionRef<Made()> make);
  // Allocates nothing.
  std::optional<Outcome> Find(absl::Span<const Tensor> arguments);
  // Unless it has the shapes.
  void Add(absl::Span<const Shape> shapes, Made made);

  // The shapes that Get or Find were asked for, the least recent first.
  std::vector<std::vector<Shape>> List();

 private:
  struct Entry {
    // What it keeps alive, and may share with others.
    const void* code() const {
      return made.padded != nullptr ? made.padded : static_cast<const void*>(this);
    }

    std::vector<Shape> shapes;
    size_t hash = 0;
    std::once_flag once;
    // These are written under `mutex_`.
    Made made;
    bool ready = false, listed = true, asked_for = false;
  };
  using Entries = std::list<std::shared_ptr<Entry>>;

  // These need `mutex_`. Entries that are dropped move to `dropped`, to be freed outside it.
  template <typename Array>
  std::shared_ptr<Entry> Touch(absl::Span<const Array> arrays);
  std::shared_ptr<Entry> Insert(absl::Span<const Shape> shapes, Entries& dropped);
  void Drop(size_t hash, Entries& dropped);
  void Finish(Entry& entry, Made made, Entries& dropped);

  size_t capacity_;
  std::mutex mutex_;
  // Most recently used first.
  Entries entries_;
  // Of shapes with one hash, only the last stays.
  absl::flat_hash_map<size_t, Entries::iterator> by_hash_;
  // How many entries that are ready have each code().
  absl::flat_hash_map<const void*, int> users_;
};

}  // namespace braze
