// Convolutions and pooling. Arrays are [batch, channels, spatial axes...].
#include <algorithm>
#include <utility>

#include "compiler/import/onnx/formulas.h"
#include "runtime/element_bits.h"

namespace braze::onnx {
namespace {

using enum ElementType;

// Keeps the arithmetic on windows far from overflow.
constexpr int64_t kMostWindowExtent = 1 << 30;

DimSpan Spatial(const Expr& x) {
  Require(Rank(x) > 2, "needs a batch, channels and spatial axes, not ", x.shape());
  return DimSpan(x.dims()).subspan(2);
}

int64_t SpanOf(const WindowAxis& axis) { return (axis.size - 1) * axis.window_dilation + 1; }

Window OverSpace(Window window) {
  window.insert(window.begin(), 2, WindowAxis{});
  return window;
}

Dims PerAxis(const OpImporter& op, std::string_view name, size_t count, int64_t least) {
  Dims values = op.Ints(name);
  if (values.empty()) values.assign(count, least);
  Require(values.size() == count, "needs ", count, " numbers as its '", name, "'");
  for (const int64_t value : values) {
    Require(value >= least && value <= kMostWindowExtent, "has ", value, " among its '", name, "'");
  }
  return values;
}

// As the attributes give it, before any automatic padding.
Window PlainWindow(const OpImporter& op, DimSpan sizes, size_t rank) {
  Require(sizes.size() == rank, "has a kernel of ", sizes.size(), " axes for ", rank,
          " spatial axes");
  const Dims strides = PerAxis(op, "strides", rank, 1);
  const Dims dilations = PerAxis(op, "dilations", rank, 1);
  const Dims pads = PerAxis(op, "pads", 2 * rank, 0);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    Require(sizes[i] > 0 && sizes[i] <= kMostWindowExtent, "has a kernel of size ", sizes[i]);
    window.push_back({sizes[i], strides[i], pads[i], pads[rank + i], 1, dilations[i]});
  }
  return window;
}

std::string_view AutoPad(const OpImporter& op) {
  const std::string_view mode =
      op.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  return mode.empty() ? "NOTSET" : mode;
}

void SplitPadding(int64_t total, bool more_at_end, WindowAxis& axis) {
  axis.pad_low = more_at_end ? total / 2 : total - total / 2;
  axis.pad_high = total - axis.pad_low;
}

Expr PlusChannels(Expr x, const OptionalExpr& bias) {
  return bias ? x + Along(*bias, 1, Rank(x)) : x;
}

Exprs ImportConv(OpImporter& op) {
  const Expr y =
      Plus(PlusChannels(ConvolutionOfAny(op, op[0], op[1]), op.Optional(2)), op.Optional(3));
  if (!op.Has("activation")) return {y};
  Activation activation{op.node().String("activation")};
  if (const Attribute* parameters = op.node().Find("activation_params")) {
    if (!parameters->floats.empty()) activation.alpha = parameters->floats[0];
    if (parameters->floats.size() > 1) activation.beta = parameters->floats[1];
  }
  return {activation(y)};
}

// A convolution of the input with holes, by the mirrored kernel.
Exprs ImportConvTranspose(OpImporter& op) {
  const Expr x = op[0];
  const DimSpan extents = Spatial(x);
  const size_t rank = extents.size();
  Window window = PlainWindow(op, Spatial(op[1]), rank);
  const Dims extra = PerAxis(op, "output_padding", rank, 0);
  const Dims asked = op.Ints("output_shape");
  Require(asked.empty() || asked.size() >= rank, "its 'output_shape' lacks an axis");
  const std::string_view mode = AutoPad(op);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window[i];
    const int64_t full = (extents[i] - 1) * axis.stride + SpanOf(axis) + extra[i];
    if (!asked.empty() || mode.starts_with("SAME")) {
      const int64_t extent =
          asked.empty() ? extents[i] * axis.stride : asked[asked.size() - rank + i];
      Require(extent >= 0, "its 'output_shape' is negative");
      SplitPadding(std::max<int64_t>(full - extent, 0), mode == "SAME_UPPER", axis);
      if (!asked.empty()) axis.pad_high = full - extent - axis.pad_low;
    }
    axis.pad_low = SpanOf(axis) - 1 - axis.pad_low;
    axis.pad_high = SpanOf(axis) - 1 - axis.pad_high + extra[i];
    axis.base_dilation = std::exchange(axis.stride, 1);
    axis.reversed = true;
  }
  const int64_t groups = op.Int("group", 1);
  const Expr weights = Merge(MoveAxis(SplitAxis(op[1], 0, groups), 2, 1), 0, 1);
  return {PlusChannels(Convolve(x, weights, window, groups, x.type()), op.Optional(2))};
}

Exprs ImportCausalConv(OpImporter& op) {
  const Expr x = op.OfRank(0, 3);
  const WindowAxis axis{.size = Dim(op.OfRank(1, 3), 2), .window_dilation = op.Int("dilation", 1)};
  Require(axis.window_dilation > 0 && axis.window_dilation <= kMostWindowExtent,
          "has a bad 'dilation'");
  const int64_t kept = SpanOf(axis) - 1;
  const Expr all = op.Has(3) ? Concatenate({op[3], x}, 2) : Pad(x, 2, kept, 0, 0);
  Require(Dim(all, 2) == kept + Dim(x, 2), "needs ", kept, " samples in its state");
  const OptionalExpr bias = op.Has(2) ? OptionalExpr(Widen(op[2])) : std::nullopt;
  Expr y = PlusChannels(Convolve(all, op[1], {axis}, Dim(x, 1), Widen(x).type()), bias);
  if (op.Choice("activation", {"none", "silu", "swish"}) != "none") y = Activation{"Swish"}(y);
  return {y.Convert(x.type()), Slice(all, 2, Dim(x, 2), Dim(all, 2))};
}

// With `ceil_mode` the last window may hang over the end, if it starts before the padding there.
Window PoolingWindow(const OpImporter& op, Expr x) {
  const DimSpan extents = Spatial(x);
  Window window = ReadWindow(op, extents, op.Ints("kernel_shape"));
  for (size_t i = 0; i < window.size() && op.Flag("ceil_mode") && AutoPad(op) == "NOTSET"; ++i) {
    WindowAxis& axis = window[i];
    const int64_t room = extents[i] + axis.pad_low + axis.pad_high - SpanOf(axis);
    const int64_t last = CeilDiv(std::max<int64_t>(room, 0), axis.stride) * axis.stride;
    if (room > -axis.stride && last < extents[i] + axis.pad_low) axis.pad_high += last - room;
  }
  return window;
}

// The position in `x` of each window's first greatest element.
Expr MaxPoolIndices(const OpImporter& op, Expr x, const Window& window) {
  Builder region("first_maximum");
  const Expr kept{&region, region.Parameter({x.type(), {}})};
  const Expr kept_index{&region, region.Parameter({kS64, {}})};
  const Expr next{&region, region.Parameter({x.type(), {}})};
  const Expr next_index{&region, region.Parameter({kS64, {}})};
  const Expr stays = (kept > next) | ((kept == next) & (kept_index < next_index));
  const Values results = {Where(stays, kept, next), Where(stays, kept_index, next_index)};

  const Values operands = {x, Reshape(Arange(op.b(), x.shape().size()), x.dims()),
                           op.Constant(Tensor::ScalarFromBits(x.type(), LowestBits(x.type()))),
                           op.Constant(Tensor::ScalarFromBits(kS64, HighestBits(kS64)))};
  const Expr index = Wrap(op.b(), op.b()
                                      .Add(Op::kReduceWindow, operands, WindowAttrs{window}, {},
                                           {Checked(std::move(region).Build(results))})
                                      .back());
  if (!op.Flag("storage_order")) return index;
  const int64_t area = Product(Spatial(x));
  Expr turned = index - index % area;
  for (int64_t before = 1, after = area; const int64_t extent : Spatial(x)) {
    after /= std::max<int64_t>(extent, 1);
    turned = turned + index / after % extent * before;
    before *= extent;
  }
  return turned;
}

Exprs ImportMaxPool(OpImporter& op) {
  const Window window = OverSpace(PoolingWindow(op, op[0]));
  std::optional<Quantized> bytes = UniformBytesOf(op, op[0]);
  if (bytes) bytes->values = ReduceWindow(Op::kMaximum, bytes->values, window);
  Exprs outputs = {bytes ? DequantizeLinear(op, *bytes, op[0].type())
                         : ReduceWindow(Op::kMaximum, op[0], window)};
  if (op.Wants(1)) outputs.push_back(MaxPoolIndices(op, op[0], window));
  return outputs;
}

Exprs ImportLpPool(OpImporter& op) {
  const auto p = static_cast<double>(op.Int("p", 2));
  const Expr powers = Map(Op::kPower, Widen(op[0]).Map(Op::kAbs), p);
  const Expr sum = op.name() == "LpPool"
                       ? ReduceWindow(Op::kAdd, powers, OverSpace(PoolingWindow(op, powers)))
                       : Reduce(Op::kAdd, powers, AxesFrom(2, Rank(powers)));
  return {Map(Op::kPower, sum, 1 / p).Convert(op[0].type())};
}

Exprs ImportGlobalPool(OpImporter& op) {
  const Expr x = Widen(op[0]);
  const Dims axes = AxesFrom(2, Rank(x));
  return {(op.name() == "GlobalMaxPool" ? Reduce(Op::kMaximum, x, axes) : Mean(x, axes))
              .Convert(op[0].type())};
}

Exprs ImportMaxUnpool(OpImporter& op) {
  const Expr x = op[0];
  Dims dims = x.dims();
  for (size_t i = 2;
       const WindowAxis& axis : PlainWindow(op, op.Ints("kernel_shape"), Spatial(x).size())) {
    dims[i] = (dims[i] - 1) * axis.stride + axis.size - axis.pad_low - axis.pad_high;
    ++i;
  }
  if (op.Has(2)) dims = op.KnownInts(2);
  const Expr flat = Merge(Full(x, 0, dims), 0, -1);
  const Expr indices = op.CheckIndices(op[1], 0, Dim(flat, 0));
  return {Reshape(Scatter(flat, indices, x, {{}, {0}, {0}, {}, {}, Rank(x)}, std::nullopt), dims)};
}

// Adds each element to its pixel in the padded image.
Exprs ImportCol2Im(OpImporter& op) {
  const Dims image = op.KnownInts(1);
  const Dims block = op.KnownInts(2);
  const auto rank = std::ssize(image);
  const Window window = PlainWindow(op, block, rank);
  Dims padded;
  Dims positions;
  Expr pixel = op.Scalar(kS64, 0);
  for (int64_t i = 0; i < rank; ++i) {
    const WindowAxis& axis = window[i];
    Require(image[i] >= 0 && image[i] <= kMostWindowExtent, "has an image of extent ", image[i]);
    padded.push_back(image[i] + axis.pad_low + axis.pad_high);
    positions.push_back(axis.Positions(image[i]));
    pixel = pixel * padded[i] +
            Along(Arange(op.b(), axis.size), i, 2 * rank) * axis.window_dilation +
            Along(Arange(op.b(), positions[i]), rank + i, 2 * rank) * axis.stride;
  }
  const Expr x = op.OfRank(0, 3);
  const Dims planes = {Dim(x, 0), Share(Dim(x, 1), Product(block))};
  const Expr zeros = Full(x, 0, Concat(planes, padded));
  const Expr sums = Scatter(Merge(zeros, 2, -1), pixel, Reshape(x, Concat(planes, pixel.dims())),
                            {{0, 1}, {2}, {2}, {}, {}, Rank(pixel)}, Op::kAdd);
  Expr y = Reshape(sums, zeros.dims());
  for (int64_t i = 0; i < rank; ++i)
    y = Slice(y, 2 + i, window[i].pad_low, window[i].pad_low + image[i]);
  return {y};
}

constexpr OpRule kRules[] = {
    {"Conv", ImportConv},
    {"com.microsoft.FusedConv", ImportConv},
    {"ConvTranspose", ImportConvTranspose},
    {"CausalConvWithState", ImportCausalConv},
    {"AveragePool", [](OpImporter& op) -> Exprs { return {AveragePool(op, op[0])}; }},
    {"MaxPool", ImportMaxPool},
    {"LpPool", ImportLpPool},
    {"GlobalLpPool", ImportLpPool},
    {"GlobalAveragePool", ImportGlobalPool},
    {"GlobalMaxPool", ImportGlobalPool},
    {"MaxUnpool", ImportMaxUnpool},
    {"Col2Im", ImportCol2Im},
};

}  // namespace

Window ReadWindow(const OpImporter& op, DimSpan extents, DimSpan sizes) {
  Window window = PlainWindow(op, sizes, extents.size());
  const std::string_view mode = AutoPad(op);
  for (size_t i = 0; i < window.size() && mode != "NOTSET"; ++i) {
    WindowAxis& axis = window[i];
    const int64_t needed = (CeilDiv(extents[i], axis.stride) - 1) * axis.stride + SpanOf(axis);
    SplitPadding(mode == "VALID" ? 0 : std::max<int64_t>(needed - extents[i], 0),
                 mode == "SAME_UPPER", axis);
  }
  return window;
}

Window ConvolutionWindow(const OpImporter& op, Expr x, Expr weights) {
  return ReadWindow(op, Spatial(x), Spatial(weights));
}

Expr Convolve(Expr x, Expr weights, Window window, int64_t groups, ElementType type) {
  const Dims axes = AllAxes(Rank(x));
  return Wrap(*x.builder, x.builder->Convolution(
                              x, weights, {std::move(window), axes, axes, axes, groups}, type));
}

Expr ReduceWindow(Op combiner, Expr x, const Window& window) {
  Builder& b = *x.builder;
  const uint64_t start = combiner == Op::kAdd ? 0 : LowestBits(x.type());
  return Wrap(b, b.Add(Op::kReduceWindow, {x, b.Constant(Tensor::ScalarFromBits(x.type(), start))},
                       WindowAttrs{window}, {}, {BinaryRegion(combiner, x.type())})[0]);
}

// The number of elements in a window is the product of its numbers along each axis.
Expr AveragePool(const OpImporter& op, Expr x) {
  const Expr wide = Widen(x);
  const Window declared = ReadWindow(op, Spatial(x), op.Ints("kernel_shape"));
  const Window window = PoolingWindow(op, x);
  Expr count = wide.Like(1);
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    WindowAxis axis = window[i];
    int64_t extent = Dim(x, 2 + i);
    if (op.Flag("count_include_pad")) {
      extent += std::exchange(axis.pad_low, 0) + declared[i].pad_high;
      axis.pad_high -= declared[i].pad_high;
      // The overhang of `ceil_mode` is no padding in PyTorch and ONNX Runtime, whose models these
      // are. Dilated ones come from neither, and ONNX's own reference does count it.
      RequireSupported(axis.pad_high <= 0 || axis.window_dilation == 1,
                       "count_include_pad with a dilated window that hangs over the end");
    }
    const bool full = axis.pad_low == 0 && axis.pad_high <= 0;
    count = count *
            (full ? wide.Like(axis.size)
                  : Along(ReduceWindow(Op::kAdd, Full(wide, 1, {extent}), {axis}), 2 + i, Rank(x)));
  }
  return (ReduceWindow(Op::kAdd, wide, OverSpace(window)) / count).Convert(x.type());
}

absl::Span<const OpRule> WindowRules() { return kRules; }

}  // namespace braze::onnx
