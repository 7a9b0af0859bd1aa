// A graph once its values have buffers and its nodes an order: the form between the IR and a Plan.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "compiler/ir/graph.h"

namespace braze {

// Values that are tied or aliased share a buffer.
using BufferId = int;
using BufferIds = absl::InlinedVector<BufferId, 4>;

// Every array that a kernel computes is seen as outer * span equal rows, in row-major order. A
// tile is `rows` consecutive rows of one span, or the fewer that end it.
struct Tiling {
  int64_t outer = 1;
  int64_t span = 1;
  int64_t rows = 1;
  bool parallel = false;
  // One thread takes this many consecutive tiles, in order, since they add to the same sums.
  int64_t chain = 1;

  int64_t total_rows() const { return outer * span; }
  int64_t tiles() const { return outer * CeilDiv(span, rows); }
};

inline constexpr int64_t kTilesPerThread = 4;

// Whether this many equal pieces of work keep all threads busy.
inline bool SharesOutEvenly(int64_t pieces, int threads) {
  return pieces >= kTilesPerThread * threads || pieces % threads == 0;
}

struct Task;

struct Sequence {
  std::vector<Task> tasks;
  BufferIds results;
};

struct Task {
  enum class Kind : uint8_t {
    kFusion,
    kCopy,
    // A oneDNN node or a library call.
    kCall,
    // The regions are the condition and the body. The body's results are the next values of the
    // carries; where one is another buffer than the carry, it becomes the carry between trips.
    kLoop,
    // Every region leaves its results in the task's.
    kBranch,
    // One generated function that runs the tasks of its region, tile by tile.
    kKernel,
  };

  Kind kind;
  // Null for copies and kernels.
  const Node* node = nullptr;
  BufferIds operands;
  BufferIds results;
  std::vector<Sequence> regions;
  // What a copy moves.
  Shape shape;
  // A kernel's.
  Tiling tiling;
  // For a fusion in a kernel: whether it runs in the loop nest of the task before it.
  bool shares_nest = false;
  // For a fusion or a copy in a kernel: whether every tile does all of it, not just its own rows.
  bool is_replicated = false;
  // For a fusion in a kernel: whether the rows are terms of its sum. Each tile then adds its own to
  // the result.
  bool accumulates = false;
};

// The positions of a loop's carries whose next values are in other buffers, in an order in which
// they can be moved one by one.
std::vector<size_t> MovedCarries(const Task& loop);

// The invariant operands of a loop that a oneDNN node in it reads, at a fixed place, as its rhs.
std::vector<BufferId> InvariantWeights(const Task& loop);

using BufferNames = absl::flat_hash_map<BufferId, BufferId>;
void Rename(Task& task, const BufferNames& names);
void Rename(Sequence& sequence, const BufferNames& names);

// For people.
std::string ToString(const Sequence& sequence);

}  // namespace braze
