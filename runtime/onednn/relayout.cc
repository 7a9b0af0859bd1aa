#include "runtime/onednn/relayout.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "runtime/status.h"
#include "runtime/storage.h"

namespace braze {
namespace {

absl::StatusOr<PrimitivePtr> GetReorder(const MemorySpec& from, const MemorySpec& to) {
  return GetPrimitive({.kind = PrimitiveSpec::Kind::kReorder, .lhs = from, .result = to});
}

StridedCopy CopyBetween(const MemorySpec& from, const MemorySpec& to) {
  return {from.dims, from.type, from.strides, to.type, to.strides};
}

// The dense array from which oneDNN reorders fastest. For a matrix that is row-major, for which it
// has a kernel several times faster than its general one. Anything else keeps its order of axes.
MemorySpec Staged(const MemorySpec& from, ElementType type) {
  Dims order = AllAxes(std::ssize(from.dims));
  if (order.size() > 2) {
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t axis) { return std::abs(from.strides[axis]); });
  }
  return {type, from.dims,
          Pick(RowMajorStrides(Pick(from.dims, order)), InversePermutation(order))};
}

}  // namespace

absl::StatusOr<Relayout> Relayout::Pack(const MemorySpec& from, const MemoryLayout& to) {
  Relayout relayout;
  const ElementType type = to.spec.type;
  if (to.spec.is_strided()) {
    relayout.pieces_.push_back({CopyBetween(from, to.spec)});
    return relayout;
  }
  if (to.column_blocks) {
    const auto [width, stride] = *to.column_blocks;
    for (int64_t column = 0; column < from.dims[1]; column += width) {
      const Dims dims = {from.dims[0], std::min(width, from.dims[1] - column)};
      const int64_t start = column / width * stride * ByteWidth(type);
      const int64_t filled = dims[1] == width ? dims[0] * width * ByteWidth(type) : 0;
      // The stride says nothing where there is only one block.
      const int64_t end =
          column + width < from.dims[1] ? start + stride * ByteWidth(type) : to.bytes;
      relayout.pieces_.push_back({StridedCopy(dims, from.type, from.strides, type, {width, 1}),
                                  column * from.strides[1] * ByteWidth(from.type), start,
                                  start + filled, end});
    }
    return relayout;
  }
  const MemorySpec staged = Staged(from, type);
  if (from != staged) {
    relayout.pieces_.push_back({CopyBetween(from, staged)});
    relayout.staged_bytes_ = RoundUp(Product(from.dims) * ByteWidth(type), kBufferAlignment);
  }
  BRAZE_ASSIGN_OR_RETURN(relayout.reorder_, GetReorder(staged, to.spec));
  return relayout;
}

absl::StatusOr<Relayout> Relayout::Unpack(const MemoryLayout& from, const MemorySpec& to) {
  Relayout relayout;
  if (from.spec.is_strided()) {
    relayout.pieces_.push_back({CopyBetween(from.spec, to)});
  } else {
    BRAZE_ASSIGN_OR_RETURN(relayout.reorder_, GetReorder(from.spec, to));
  }
  return relayout;
}

int64_t Relayout::scratch_bytes() const {
  return staged_bytes_ + (reorder_ == nullptr ? 0 : reorder_->scratchpad_bytes());
}

bool Relayout::Run(std::byte* from, std::byte* to, std::byte* scratch, PrimitiveCall& call) const {
  std::byte* copied = reorder_ == nullptr ? to : scratch;
  for (const Piece& piece : pieces_) {
    std::fill(copied + piece.clear_begin, copied + piece.clear_end, std::byte{0});
    piece.copy.Run(from + piece.from_offset, copied + piece.to_offset);
  }
  return reorder_ == nullptr ||
         call.Execute(*reorder_, {pieces_.empty() ? from : copied, to}, scratch + staged_bytes_);
}

}  // namespace braze
