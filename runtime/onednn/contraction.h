// Plain descriptions of contractions, cut into tiles. Braze's threads walk the tiles, a
// single-threaded primitive computes each, and generated code finishes it while it is in cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/machine_code.h"
#include "runtime/onednn/primitive_spec.h"
#include "runtime/routine.h"

namespace braze {

// Where an operand starts. Buffers are numbered as in Invocation, and offsets are in bytes.
struct OperandAddress {
  // A number in another buffer, which is clamped to [0, limit] and adds that many strides.
  struct Index {
    int buffer = 0;
    ElementType type = ElementType::kS32;
    int64_t stride = 0;
    int64_t limit = 0;
  };

  int buffer = 0;
  int64_t offset = 0;
  std::vector<Index> indices;

  std::byte* Resolve(const Invocation& call) const;
};

// A part of the result, which is seen as a matrix.
struct TileBounds {
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
};

// Generated code that makes results from tiles of the product.
struct Epilogue {
  // It has no code where the product is the only result.
  EpilogueKernel kernel;
  // The kernel's inputs after the first, which is the tile; and then its results.
  std::vector<int> buffers;

  int64_t scratch_bytes() const { return kernel.scratch_bytes; }
  void Run(const Invocation& call, std::byte* tile, const TileBounds& bounds,
           std::byte* scratch) const;
};

// Generated code that makes the rhs, a panel at a time. It sees the rhs as a matrix in which each
// panel is some whole rows.
struct Prologue {
  // It has no tile to read, and no buffer for its result.
  Epilogue generator;
  int64_t columns = 0;
  int64_t row_bytes = 0;

  // Writes the `bytes` that the rhs would have from `offset` on.
  void Run(const Invocation& call, int64_t offset, int64_t bytes, std::byte* panel,
           std::byte* scratch) const;
};

// What tiles of one shape have in common.
struct TileKind {
  PrimitiveSpec primitive;
  // A tile's panel of the rhs, as it lies in the operand. It is packed for the primitive.
  MemorySpec rhs;
  // The tile as it lies in the result, where it has to be copied there from scratch memory.
  std::optional<MemorySpec> unpacked;
  // The rows after the primitive's, during which a StreamingProduct fetches the next tile's panel.
  int64_t streamed_rows = 0;

  bool operator==(const TileKind&) const = default;
};

struct Tile {
  int kind = 0;
  // In bytes.
  int64_t lhs_offset = 0;
  int64_t rhs_offset = 0;
  int64_t result_offset = 0;
  absl::InlinedVector<int64_t, 2> post_op_offsets;
  TileBounds bounds;
};

// What a contraction reads and writes, however it is cut.
struct ContractionBuffers {
  OperandAddress lhs, rhs;
  std::vector<int> post_ops;
  // The result that is the product itself. Without one, tiles live in scratch memory alone.
  std::optional<int> product;
  std::optional<Prologue> prologue;
  Epilogue epilogue;
  // Whether to keep a packed copy of an unchanging rhs with its storage.
  bool keep_packed = true;
  // The buffer of an s32 that counts the rows in use. The product may be zeros in the others.
  std::optional<int> row_count;
};

struct TileGrid {
  std::vector<TileKind> kinds;
  // Each thread starts on a run of neighbours, so neighbours should share their data.
  std::vector<Tile> tiles;
  int threads = 1;
};

std::shared_ptr<Routine> MakeTiledContraction(std::string name, TileGrid grid,
                                              ContractionBuffers buffers);

}  // namespace braze
