// Computations that the rules of several families share.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/import/onnx/op_importer.h"
#include "compiler/ir/window.h"

namespace braze::onnx {

// ops_elementwise.cc: a conversion that gives the nearest finite value where `type` has no room.
Expr SaturatingCast(Expr x, ElementType type);

// ops_activation.cc: by the name of its op, in any case. Missing parameters take its defaults.
struct Activation {
  // How many of alpha and beta it takes.
  int parameter_count() const;
  Expr operator()(Expr x) const;

  std::string_view name;
  std::optional<double> alpha, beta;
};

// ops_normalization.cc: `x`, less its mean if `centered`, times `precision`, which is one over
// its root mean square along `axes`. All three are at least as wide as f32.
struct Normalized {
  Expr values, mean, precision;
};
Normalized Normalize(Expr x, DimSpan axes, double epsilon, bool centered = true);

// ops_window.cc: the node's sliding window over `extents`, and its convolution or average.
Window ReadWindow(const OpImporter& op, DimSpan extents, DimSpan sizes);
Window ConvolutionWindow(const OpImporter& op, Expr x, Expr weights);
Expr Convolve(Expr x, Expr weights, Window window, int64_t groups, ElementType type);
Expr AveragePool(const OpImporter& op, Expr x);
// `combiner` is add or maximum, and `window` has all axes.
Expr ReduceWindow(Op combiner, Expr x, const Window& window);

// ops_quantized.cc: in `type`. Later ops can ask the scope for the bytes behind the result.
Expr DequantizeLinear(const OpImporter& op, const Quantized& x, ElementType type);
// Those bytes, if they have one scale and it is known to be positive.
std::optional<Quantized> UniformBytesOf(const OpImporter& op, Expr x);

// integer_products.cc. Products of bytes less their zero points, as s32 or f32.
Expr IntegerMatMul(const OpImporter& op, Expr a, const OptionalExpr& a_zero, Expr b,
                   const OptionalExpr& b_zero, ElementType type);
Expr IntegerConvolution(const OpImporter& op, Expr x, const OptionalExpr& x_zero, Expr weights,
                        const OptionalExpr& weights_zero, ElementType type);
// The same, times their scales.
Expr QuantizedMatMul(const OpImporter& op, const Quantized& a, const Quantized& b);
Expr QuantizedConvolution(const OpImporter& op, const Quantized& x, const Quantized& weights);
// Products of floats, which are those above where DequantizeLinear gave both operands.
Expr MatMulOfAny(const OpImporter& op, Expr a, Expr b);
Expr ConvolutionOfAny(const OpImporter& op, Expr x, Expr weights);

// ops_attention.cc. The arrays are [batch, heads, positions, channels].
struct Attention {
  // The scores after each step, and then the result.
  struct Steps {
    Expr scaled, capped, masked, weights, result;
  };
  Steps Compute() const;
  // Leaves only the keys where `visible` holds.
  void Restrict(Expr visible);

  Expr query, key, value;
  // 0 stands for one over the root of the channels, and for no cap.
  double scale = 0;
  double softcap = 0;
  // Added to the scores. A row that is all minus infinity gives zeros.
  OptionalExpr bias;
};
// From [batch, positions, heads * channels], and back.
Expr SplitHeads(Expr x, int64_t heads);
Expr MergeHeads(Expr x);
// Turns pairs of the leading channels of `x` by angles that broadcast against half of them.
Expr Rotate(Expr x, Expr cosines, Expr sines, bool interleaved);

}  // namespace braze::onnx
