// A tile of a matmul is a block of rows by a block of columns of one matrix of the batch.
#include <algorithm>
#include <numeric>
#include <vector>

#include "compiler/ir/strided_view.h"
#include "compiler/plan/onednn/tiling.h"
#include "runtime/cpu.h"

namespace braze {
namespace {

// oneDNN copies a transposed lhs on every call, which takes as long as this many more columns.
constexpr int64_t kTransposedLhsColumns = 20;
constexpr int64_t kWidestTile = 1024;
// Weights this large are taken to come from memory, and up to this many rows wait for them
// noticeably.
constexpr int64_t kLeastStreamedBytes = 512 << 10;
constexpr int64_t kMostStreamingRows = 400;
// A panel arrives in about the time that this many rows take to be multiplied by one.
constexpr int64_t kRowsToFetchPanel = 20;

// How many rows of a tile are the primitive's. Few different counts mean few primitives.
int64_t PrimitiveRows(int64_t rows) {
  // One register tile reads a panel slowly enough for the hardware to keep ahead.
  constexpr int64_t kRegisterRows = 6;
  return rows <= kRegisterRows ? rows : std::max<int64_t>((rows - kRowsToFetchPanel) / 12 * 12, 2);
}

PostOpSpec::Kind SpecKind(PostOpKind kind) {
  switch (kind) {
    case PostOpKind::kBias: return PostOpSpec::Kind::kBias;
    case PostOpKind::kScale: return PostOpSpec::Kind::kMultiply;
    case PostOpKind::kSum: return PostOpSpec::Kind::kSum;
    case PostOpKind::kBinaryAdd: break;
  }
  return PostOpSpec::Kind::kAdd;
}

// A block of the matrices in the last two axes. An extent of 1 gets the stride that it would have
// in a plain matrix, since oneDNN tells layouts by their strides.
MemorySpec Block(ElementType type, int64_t rows, int64_t columns, DimSpan strides) {
  const int64_t row_stride = strides[strides.size() - 2];
  const int64_t column_stride = columns == 1 ? 1 : strides.back();
  return {type,
          {rows, columns},
          {rows > 1             ? row_stride
           : column_stride == 1 ? columns
                                : 1,
           column_stride}};
}

// oneDNN's fast code adds a column to a product only if that has a batch axis.
void AddBatchAxis(TileKind& kind) {
  const auto add = [](MemorySpec& spec) {
    if (spec.is_strided()) {
      spec.strides.insert(spec.strides.begin(),
                          std::max(spec.dims[0] * spec.strides[0], spec.dims[1] * spec.strides[1]));
    }
    spec.dims.insert(spec.dims.begin(), 1);
  };
  for (MemorySpec* spec :
       {&kind.rhs, &kind.primitive.lhs, &kind.primitive.rhs, &kind.primitive.result})
    add(*spec);
  for (PostOpSpec& post_op : kind.primitive.post_ops) add(post_op.operand);
}

class MatMulTiler {
 public:
  explicit MatMulTiler(const TilingRequest& request)
      : request_(request),
        attrs_(request.attrs),
        batch_rank_(attrs_.product.dims.size() - 2),
        rows_(attrs_.product.dims[batch_rank_]),
        columns_(attrs_.product.dims.back()),
        depth_(attrs_.lhs.dims.back()) {}

  Tiling Cut() && {
    const TileProblem problem = Problem();
    size_ = ChooseTileSize(problem, request_.threads);
    tiling_.grid.threads = size_.threads;
    tiling_.columns = rows_ == 1 ? columns_ : attrs_.product.strides[batch_rank_];
    tiling_.tile_stride = request_.keeps_product ? tiling_.columns : size_.width;

    // Every row that needs a group of panels is done while the group is in cache.
    const int64_t group = PanelsInCache(problem, size_.width) * size_.width;
    const std::vector<Dims> batches = BatchesByRhs();
    for (auto first = batches.begin(); first != batches.end();) {
      const auto last = std::find_if(first, batches.end(), [&](const Dims& batch) {
        return Offset(attrs_.rhs.strides, batch) != Offset(attrs_.rhs.strides, *first);
      });
      for (int64_t column = 0; column < columns_; column += group) {
        for (auto batch = first; batch != last; ++batch) {
          AddTiles(*batch, column, std::min(column + group, columns_));
        }
      }
      first = last;
    }
    return std::move(tiling_);
  }

 private:
  // Whether a prologue cuts the rows of the rhs into panels.
  bool HasCutRows() const { return request_.generates_rhs && attrs_.rhs.strides[batch_rank_] != 1; }

  bool StreamsWeights() const {
    const bool has_one_rhs =
        std::ranges::count(DimSpan(attrs_.rhs.strides).first(batch_rank_), 0) == batch_rank_;
    const int64_t rows = has_one_rhs ? Product(attrs_.product.dims) / columns_ : rows_;
    return request_.may_keep_rhs && request_.lhs_type == ElementType::kF32 &&
           HostIsa() != Isa::kBaseline && attrs_.lhs.strides.back() == 1 &&
           columns_ >= 2 * kColumnBlock && rows <= kMostStreamingRows &&
           depth_ * columns_ * ByteWidth(ElementType::kF32) >= kLeastStreamedBytes;
  }

  TileProblem Problem() const {
    TileProblem problem{.copies = Product(DimSpan(attrs_.product.dims).first(batch_rank_)),
                        .units = rows_,
                        .depth = depth_,
                        .columns = columns_,
                        .type = request_.lhs_type};
    // Alone, the last row would be a matrix-vector product, for which oneDNN has other code.
    problem.height_multiple = 2;
    if (depth_ > 1 && attrs_.lhs.strides.back() != 1) problem.lhs_overhead = kTransposedLhsColumns;
    for (int64_t width = kColumnBlock; width < std::min(columns_, kWidestTile);
         width += kColumnBlock) {
      problem.widths.push_back(width);
    }
    problem.widths.push_back(std::min(columns_, kWidestTile));
    if (HasCutRows()) problem.widths = {kProloguePanel};
    if (StreamsWeights()) problem.widths = {kColumnBlock};
    return problem;
  }

  std::vector<Dims> BatchesByRhs() const {
    std::vector<Dims> batches;
    Dims batch(batch_rank_, 0);
    do {
      batches.push_back(batch);
    } while (Advance(batch, DimSpan(attrs_.product.dims).first(batch_rank_)));
    std::ranges::stable_sort(batches, {},
                             [&](const Dims& b) { return Offset(attrs_.rhs.strides, b); });
    return batches;
  }

  int64_t Offset(DimSpan strides, DimSpan batch, int64_t row = 0, int64_t column = 0) const {
    return std::inner_product(batch.begin(), batch.end(), strides.begin(),
                              row * strides[batch_rank_] + column * strides.back());
  }

  // Packing pays where its result is kept, or where rows would compete for a few cache sets.
  bool ReadsRhsInPlace(const MemorySpec& rhs) const {
    constexpr int64_t kCriticalStride = 512;
    return !request_.may_keep_rhs && rhs.type == ElementType::kF32 &&
           request_.lhs_type == rhs.type && rhs.strides[1] == 1 && rhs.strides[0] >= rhs.dims[1] &&
           rhs.strides[0] % kCriticalStride != 0;
  }

  TileKind Kind(int64_t rows, int64_t columns) const {
    TileKind kind{.rhs = Block(request_.rhs_type, depth_, columns, attrs_.rhs.strides)};
    const bool streams = StreamsWeights() && columns == kColumnBlock;
    if (streams) kind.streamed_rows = rows - PrimitiveRows(rows);
    rows -= kind.streamed_rows;
    if (HasCutRows()) kind.rhs.strides[0] = kProloguePanel;
    kind.primitive = {.kind = PrimitiveSpec::Kind::kMatMul,
                      .lhs = Block(request_.lhs_type, rows, depth_, attrs_.lhs.strides),
                      .rhs = {request_.packed_type(), {depth_, columns}},
                      .result = Block(attrs_.accumulator, rows, columns, {tiling_.tile_stride, 1})};
    if (streams) kind.primitive.rhs.strides = {kColumnBlock, 1};
    if (ReadsRhsInPlace(kind.rhs)) kind.primitive.rhs = kind.rhs;
    bool adds_column = false;
    for (const auto& [post_op, strides] : attrs_.post_ops) {
      const MemorySpec operand = Block(attrs_.accumulator, strides[batch_rank_] == 0 ? 1 : rows,
                                       strides.back() == 0 ? 1 : columns, strides);
      kind.primitive.post_ops.push_back({SpecKind(post_op), operand});
      adds_column |= operand.dims[0] > 1 && operand.dims[1] < columns;
    }
    if (adds_column) AddBatchAxis(kind);
    return kind;
  }

  void AddTiles(DimSpan batch, int64_t first_column, int64_t last_column) {
    const int64_t width = ByteWidth(attrs_.accumulator);
    for (int64_t row = 0; row < rows_; row += size_.height) {
      for (int64_t column = first_column; column < last_column; column += size_.width) {
        const int64_t place = Offset(attrs_.product.strides, batch, row, column);
        const int64_t rhs =
            HasCutRows() ? column * depth_ : Offset(attrs_.rhs.strides, batch, 0, column);
        Tile tile{
            .lhs_offset = Offset(attrs_.lhs.strides, batch, row, 0) * ByteWidth(request_.lhs_type),
            .rhs_offset = rhs * ByteWidth(request_.rhs_type),
            .result_offset = place * width,
            .bounds = {place / tiling_.columns, std::min(size_.height, rows_ - row),
                       place % tiling_.columns, std::min(size_.width, columns_ - column)}};
        for (const PostOp& post_op : attrs_.post_ops) {
          tile.post_op_offsets.push_back(Offset(post_op.strides, batch, row, column) * width);
        }
        AddTile(tiling_.grid, Kind(tile.bounds.rows, tile.bounds.columns), tile);
      }
    }
  }

  const TilingRequest& request_;
  const OneDnnAttrs& attrs_;
  size_t batch_rank_;
  int64_t rows_, columns_, depth_;
  TileSize size_;
  Tiling tiling_;
};

}  // namespace

Tiling TileMatMul(const TilingRequest& request) { return MatMulTiler(request).Cut(); }

}  // namespace braze
