// Moves an array between the layout that it has in a buffer and the one that a primitive wants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/onednn/primitive.h"
#include "runtime/onednn/strided_copy.h"

namespace braze {

// Strided copies, a reorder, or the one and then the other.
class Relayout {
 public:
  // `from` is strided, in any way that StridedCopy reads.
  static absl::StatusOr<Relayout> Pack(const MemorySpec& from, const MemoryLayout& to);
  static absl::StatusOr<Relayout> Unpack(const MemoryLayout& from, const MemorySpec& to);

  int64_t scratch_bytes() const;
  // False if oneDNN fails.
  bool Run(std::byte* from, std::byte* to, std::byte* scratch, PrimitiveCall& call) const;

 private:
  struct Piece {
    StridedCopy copy;
    // In bytes.
    int64_t from_offset = 0;
    int64_t to_offset = 0;
    // The bytes that are cleared first, since oneDNN expects zeros in a blocked layout's padding.
    int64_t clear_begin = 0;
    int64_t clear_end = 0;
  };

  std::vector<Piece> pieces_;
  PrimitivePtr reorder_;
  // What the pieces hand to the reorder.
  int64_t staged_bytes_ = 0;
};

}  // namespace braze
