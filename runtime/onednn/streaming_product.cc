#include "runtime/onednn/streaming_product.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/onednn/lanes.h"

#pragma clang fp contract(on)

namespace braze {
namespace {

using Floats = Lanes<float>;

// With the weights beside them, this many rows of sums fill the registers.
constexpr int64_t kMostRows = 6;
constexpr int64_t kLine = 64;

// A register tile's place, and the part of the next panel that it fetches: `pace` bytes a term.
struct Block {
  int64_t row, column;
  const std::byte* fetch;
  int64_t pace;
};

BRAZE_INLINE inline void Finish(const StreamingProduct& p, int64_t row, int64_t column,
                                Floats& sum) {
  for (const auto& [kind, operand, row_stride, column_stride] : p.post_ops) {
    Floats other = operand[row * row_stride];
    if (column_stride != 0) std::memcpy(&other, operand + row * row_stride + column, sizeof(other));
    sum = kind == PostOpSpec::Kind::kMultiply ? sum * other : sum + other;
  }
  std::memcpy(p.result + row * p.result_stride + column, &sum, sizeof(sum));
}

template <int kRows, int kVectors>
BRAZE_INLINE inline void Multiply(const StreamingProduct& p, Block block) {
  std::array<std::array<Floats, kVectors>, kRows> sums = {};
  const float* lhs = p.lhs + block.row * p.lhs_stride;
  const float* weights = p.panel + block.column;
  for (int64_t k = 0; k < p.depth; ++k, weights += kStreamedColumns, block.fetch += block.pace) {
    constexpr int kIntoL2 = 2;
    __builtin_prefetch(block.fetch, 0, kIntoL2);
    __builtin_prefetch(block.fetch + block.pace / 2, 0, kIntoL2);
    for (int v = 0; v < kVectors; ++v) {
      Floats weight;
      std::memcpy(&weight, weights + v * kLanes, sizeof(weight));
      for (int r = 0; r < kRows; ++r) sums[r][v] += lhs[r * p.lhs_stride + k] * weight;
    }
  }
  // Indexing a copy leaves the sums themselves in registers.
  auto finished = sums;
#pragma clang loop unroll(disable)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const auto [r, v] = std::pair(i / kVectors, i % kVectors);
    Finish(p, block.row + r, block.column + v * kLanes, finished[r][v]);
  }
}

template <int kVectors, int kRows = kMostRows>
BRAZE_INLINE inline void MultiplyRows(const StreamingProduct& p, const Block& block, int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyRows<kVectors, kRows - 1>(p, block, rows);
  }
  Multiply<kRows, kVectors>(p, block);
}

template <int kVectors>
BRAZE_INLINE inline void MultiplyAll(const StreamingProduct& p) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t bands = CeilDiv(p.rows, kMostRows);
  const int64_t pace = std::min(
      2 * kLine, CeilDiv(kStreamedColumns * sizeof(float), bands * (kStreamedColumns / kWidth)));
  Block block{.fetch = reinterpret_cast<const std::byte*>(p.next_panel), .pace = pace};
  for (int64_t band = 0; band < bands; ++band) {
    block.row = p.rows * band / bands;
    for (block.column = 0; block.column < kStreamedColumns; block.column += kWidth) {
      MultiplyRows<kVectors>(p, block, p.rows * (band + 1) / bands - block.row);
      block.fetch += pace * p.depth;
    }
  }
}

}  // namespace

void StreamingProduct::Run() const {
  if (HostIsa() == Isa::kAvx512) return WithAvx512([&]() BRAZE_INLINE { MultiplyAll<4>(*this); });
  WithAvx2([&]() BRAZE_INLINE { MultiplyAll<1>(*this); });
}

}  // namespace braze
