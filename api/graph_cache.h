// Executables by the structure of their graphs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "runtime/executable.h"

namespace braze {

// Thread-safe. Callers that ask for one graph at once share its compilation.
class GraphCache {
 public:
  using Compiler =
      absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Executable>>(const Module&)>;

  // Keeps the `capacity` most recently used executables of each family.
  explicit GraphCache(size_t capacity) : capacity_(capacity) {}

  absl::StatusOr<std::shared_ptr<const Executable>> Get(const Module& module, uint64_t family,
                                                        Compiler compile);

  // Null unless it is ready.
  std::shared_ptr<const Executable> Find(const Module& module, uint64_t family);

  // Those that are ready, but for one family's.
  std::vector<std::pair<GraphPtr, std::shared_ptr<const Executable>>> List(uint64_t but_family);

 private:
  struct Entry {
    Module module;
    std::once_flag compiled;
    absl::StatusOr<std::shared_ptr<const Executable>> executable;
    // Written under `mutex_`.
    bool ready = false;
  };

  // Moves the module's entry to the front and gives it, or null. Needs `mutex_`.
  std::shared_ptr<Entry> Touch(const Module& module, uint64_t family);

  size_t capacity_;
  std::mutex mutex_;
  // Most recently used first.
  std::map<uint64_t, std::list<std::shared_ptr<Entry>>> families_;
};

}  // namespace braze
