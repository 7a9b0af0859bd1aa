// The attributes of onednn-matmul and onednn-convolution.
//
// Both compute a product of their first two operands, apply the post-ops to it in order, and hand
// it to the epilogue, if they have that region. The operands are
//   (lhs, rhs, the lhs's indices..., the rhs's indices..., one for each post-op..., side
//   inputs...).
// The epilogue takes the product, in row-major order, and the side inputs. Its results are the
// node's, and each has as many elements as the product. Without one, the product is converted to
// the result's type. A float lhs has the rhs converted to its type first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compiler/ir/window.h"
#include "runtime/element_type.h"
#include "runtime/shape.h"

namespace braze {

// An array that lies within the elements of another.
struct StridedView {
  Dims dims;
  // In elements. Zero repeats an element, and a negative stride runs backwards.
  Dims strides;
  int64_t offset = 0;
  // Each index is a rank-0 integer operand. It is clamped to [0, limit] and adds that many strides
  // to the offset, as a start of dynamic-slice does.
  Dims index_strides;
  Dims index_limits;

  bool operator==(const StridedView&) const = default;
};

enum class PostOpKind : uint8_t { kBias, kScale, kSum, kBinaryAdd };

// A step that oneDNN itself applies. A bias varies along the product's last axis alone, a scale is
// one number, and a sum's operand is overwritten with the node's first result.
struct PostOp {
  PostOpKind kind = PostOpKind::kBias;
  // The operand's stride along each axis of the product.
  Dims strides;

  bool operator==(const PostOp&) const = default;
};

// Which of a convolution's three arrays is the product of the other two. The arrays' axes are
//   source       (image, spatial..., feature)
//   weights      (group, destination feature, source feature, spatial...)
//   destination  (image, spatial..., feature)
enum class ConvolutionPass : uint8_t {
  kForward,       // (source, weights) give the destination.
  kBackwardData,  // (destination, weights) give the source: a transposed convolution.
  // (source, destination) give the weights, with one more axis in front: the images are dealt
  // into that many runs, equal but for the last, and each run has a sum of its own.
  kBackwardWeights,
};

struct OneDnnAttrs {
  // A matmul multiplies (batch..., rows, depth) by (batch..., depth, columns).
  StridedView lhs, rhs;
  // Where each element of the product lies in the result.
  StridedView product;
  // The type in which sums are taken and post-ops applied.
  ElementType accumulator = ElementType::kF32;
  std::vector<PostOp> post_ops;
  // Whether the one index of the lhs, whose stride is 0, is an s32 that counts the rows in use. The
  // others of the one product may come out as anything.
  bool counts_rows = false;

  // The rest is for convolutions. The window is that of the forward pass, with no base dilation,
  // reversal or negative padding.
  ConvolutionPass pass = ConvolutionPass::kForward;
  Window window;
  int64_t groups = 1;
  // The side of the output tiles of Winograd's algorithm, or 0 for the direct one.
  int64_t winograd_tile = 0;

  size_t first_post_op_operand() const {
    return 2 + lhs.index_strides.size() + rhs.index_strides.size();
  }
  size_t first_side_input() const { return first_post_op_operand() + post_ops.size(); }

  bool operator==(const OneDnnAttrs&) const = default;
};

}  // namespace braze
