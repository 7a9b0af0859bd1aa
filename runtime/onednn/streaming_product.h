// An f32 product by one panel of weights, which fetches the next panel from memory as it goes.
// oneDNN's kernels wait for each panel instead, which costs a product of 24 rows a quarter of its
// time and one of 128 rows 7% (Zen 5).
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "runtime/onednn/primitive_spec.h"

namespace braze {

inline constexpr int64_t kStreamedColumns = 64;

// Strides are in elements.
struct StreamingProduct {
  // Its operand has a stride of 0 along each axis that it does not vary on.
  struct PostOp {
    PostOpSpec::Kind kind;
    const float* operand;
    int64_t row_stride, column_stride;
  };

  int64_t rows, depth;
  const float* lhs;
  int64_t lhs_stride;
  // `depth` dense rows of kStreamedColumns each. The next is never read, so it may be any address.
  const float* panel;
  const float* next_panel;
  float* result;
  int64_t result_stride;
  absl::Span<const PostOp> post_ops;

  void Run() const;
};

}  // namespace braze
